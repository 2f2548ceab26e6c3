"""The fit job, which `update` shares: survey the inputs, learn, write, publish."""

from collections.abc import Callable
from importlib.metadata import version

from pyspark.sql import DataFrame

from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import small_rows
from swayrec.cluster.parcel import Parcel
from swayrec.columns import to_bytes
from swayrec.errors import InputError
from swayrec.fitting import checks, depth
from swayrec.fitting.blend import train_blend
from swayrec.fitting.camf import train_camf
from swayrec.fitting.guide import with_logged_windows
from swayrec.fitting.habits import learn_habits
from swayrec.fitting.material import Base, Material, gather, id_types, learn_shared, logs_by_kind, row_counts
from swayrec.fitting.popularity import count_people
from swayrec.fitting.profiles import bucket_count, learn_profiles
from swayrec.fitting.survey import without_users
from swayrec.fitting.training import Training
from swayrec.habits import Habits
from swayrec.inputs import Inputs
from swayrec.progress import Summary, size
from swayrec.screening import Screening
from swayrec.shared_model import SharedModel
from swayrec.store.manifest import Manifest, Version, listed_items, understanding
from swayrec.store.model_store import Store
from swayrec.store.upkeep import clean_up, erase_users, only_warning

TRAINERS: dict[str, Callable[[Training], DataFrame | None]] = {"blend": train_blend, "camf": train_camf}


def fit(screening: Screening, inputs: Inputs, store: Store) -> Version:
    store.prepare()
    history = store.history()
    material = gather(screening, inputs, store)
    return publish(screening, store, material, learn_shared(screening.settings, material), history, "fit")


def dry_run(screening: Screening, inputs: Inputs, store: Store) -> Summary:
    material = gather(screening, inputs, store)
    habits = _learn_habits(screening, material)
    catalogue, trained = _train(
        screening, store, material, learn_shared(screening.settings, material), habits
    )
    with screening.progress.step("Learning a sample of the users"):
        parcel = Parcel(store.spark, catalogue)
        projection = depth.project(parcel, logs_by_kind(material), trained, material.records)
    chosen = depth.choose_depth(screening.settings, len(catalogue), projection)
    counts = (
        row_counts(material, len(catalogue), None)
        | screening.counts
        | {"relevance lists": projection.lists, "depth": chosen}
    )
    sizes = (
        f"profiles {size(projection.profile_bytes)}, relevance lists {size(projection.list_bytes(chosen))}"
    )
    return Summary(
        "Dry run: nothing was written.",
        dict(counts),
        [
            *understanding(material.feedback, habits, screening.settings.recommend.exclude_chosen),
            f"Projected from a sample, before compression: {sizes}.",
        ],
    )


def publish(
    screening: Screening,
    store: Store,
    material: Material,
    shared: SharedModel,
    history: list[Version],
    job: str,
    base: Base | None = None,
    notes: tuple[str, ...] = (),
) -> Version:
    """Write a new run's rows, check them, and make them the model with one commit."""
    counts = row_counts(material, int(shared.book.described.sum()), base)
    before = history[-1].manifest.counts if history else {}
    if material.items is not None and material.items.num_rows < counts["items"]:
        counts["items from the past"] = counts["items"] - material.items.num_rows
    screening.shrinkage("items", listed_items(counts), listed_items(before))
    for name in (name.replace("_", " ") for name in material.logs):
        screening.shrinkage(name, counts[name], before.get(name, 0))
    manifest = write_run(screening, store, material, shared, base)
    manifest = manifest.model_copy(
        update={
            "job": job,
            "counts": counts | screening.counts,
            "notes": [*notes, *screening.progress.warnings],
        }
    )
    with screening.progress.step("Publishing"):
        # A `forget` during this run may have come before its rows were there.
        if (late := store.forgotten_users()) is not None:
            late = late if material.forgotten is None else late.subtract(material.forgotten)
            if not late.isEmpty():
                erase_users(store, late)
        published = store.publish(screening.run, manifest)
        with only_warning(store, screening.progress):
            clean_up(store, [*history, published])
    return published


def write_run(
    screening: Screening, store: Store, material: Material, shared: SharedModel, base: Base | None = None
) -> Manifest:
    """Phases 1 and 2 and the relevance lists, written under the screening's run but not yet published."""
    settings, progress, run = screening.settings, screening.progress, screening.run
    if not base and not any(log.count for log in material.logs.values()):
        raise InputError(
            f"{next(iter(material.logs.values())).label}: no usable rows. Nothing was published."
        )
    with small_rows(store.spark, material.has_small_rows):
        with progress.step("Matching the inputs"):
            checks.check_logs(shared, material, screening)
        habits = base.habits if base and base.habits else _learn_habits(screening, material)
        catalogue, stored = _train(screening, store, material, shared, habits)
        parcel, logs, records = Parcel(store.spark, catalogue), logs_by_kind(material), material.records
        if material.availability is not None and "group_choices" in material.logs:
            with progress.step("Matching the inputs"):
                checks.check_guide_covers(parcel, material.logs["group_choices"], screening)
        if base:
            stored = without_users(store.get(store.profiles, base.version.run), material.forgotten)
            list_depth = base.version.manifest.depth
            records += base.version.manifest.counts["profiles"] * 16
        else:
            with progress.step("Choosing the depth of the relevance lists"):
                list_depth = depth.settle_depth(catalogue, parcel, logs, stored, records)

    with (
        progress.step("Learning preferences, influences and relevance lists"),
        small_rows(store.spark, material.has_small_rows and stored is None),
    ):
        buckets = bucket_count(records, records // 40 * min(list_depth, len(catalogue)))
        learned = learn_profiles(
            parcel, logs, buckets, list_depth, stored, base.shared.contexts if base else None
        )
        store.put(store.profiles, run, learned)
    with progress.step("Checking the model"):
        measured = checks.measure_profiles(store.get(store.profiles, run))
        profile_bytes = checks.mean_profile_bytes(store.get(store.profiles, run))
        has_group_log = row_counts(material, 0, base).get("group choices", 0) > 0
        checks.check_people_meet(shared, measured, has_group_log, screening)
        shared.people = count_people(store.get(store.profiles, run), len(shared.book))
        parts = shared.to_parts()
        if material.availability is not None:
            parts["availability"] = to_bytes(material.availability)
        store.put_parts(run, parts)
        if stored is not None and not base:
            store.discard([run], [store.scratch])
    return Manifest(
        job="fit",
        swayrec=version("swayrec"),
        settings=settings.fitted(),
        sources=settings.inputs.model_dump(mode="json", exclude_defaults=True),
        marks=material.marks,
        id_types=id_types(material, base),
        depth=list_depth,
        has_group_log=has_group_log,
        has_items=material.items is not None,
        has_availability=material.availability is not None,
        mean_influence=1 if measured["mean_influence"] is None else measured["mean_influence"],
        mean_sway=measured["mean_sway"] or 1,
        profile_bytes=profile_bytes,
        seconds=progress.seconds,
        tuned=shared.preferences.tuned,
        feedback=material.feedback,
        habits=habits,
    )


def _learn_habits(screening: Screening, material: Material) -> Habits:
    with screening.progress.step("Learning whether people return to items"):
        met = {name: log.met for name, log in material.logs.items()}
        return learn_habits(met, material.feedback, sum(log.count for log in material.logs.values()))


def _train(
    screening: Screening, store: Store, material: Material, shared: SharedModel, habits: Habits
) -> tuple[Catalogue, DataFrame | None]:
    """The catalogue, once a model that needs it is trained, and any rows for `profiles` that this gave."""

    def park(parts: DataFrame) -> DataFrame:
        if screening.store is None:  # a dry run
            return parts
        store.put(store.scratch, screening.run, parts)
        return store.get(store.scratch, screening.run, pinned=True)  # `forget` empties scratch

    name, trained = screening.settings.preferences.model, None
    if (windows := material.availability) is not None:
        with screening.progress.step("Matching the inputs"):
            windows, unknown = with_logged_windows(windows, material.logs.values())
        if unknown:
            screening.counts["log rows at times that availability does not cover"] = unknown
    if name in TRAINERS:
        with screening.progress.step(f"Training {name}"):
            trained = TRAINERS[name](Training(Catalogue(shared, None, windows), material.logs, habits, park))
    return Catalogue(shared, None, windows), trained
