"""The fit job, which `update` shares: survey the inputs, learn, write, publish."""

from importlib.metadata import version

from pyspark.sql import DataFrame

from swayrec.arrays.arrow import to_bytes
from swayrec.data.anchors import anchors_to_bytes
from swayrec.data.habits import Habits
from swayrec.data.manifest import Manifest, Version, listed_items, understanding
from swayrec.errors import InputError
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.preference_model import PreferenceModel
from swayrec.learning.shared_model import SharedModel
from swayrec.progress import Summary, size
from swayrec.settings.checks import FACTORS
from swayrec.spark.arrow_maps import small_rows
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.fit import checks, depth
from swayrec.spark.fit.guide import with_logged_windows
from swayrec.spark.fit.habits import learn_habits
from swayrec.spark.fit.log_stats import without_users
from swayrec.spark.fit.profiles import bucket_count, count_people, learn_profiles
from swayrec.spark.fit.training import SparkTraining
from swayrec.spark.fit.training_data import (
    Base,
    TrainingData,
    gather,
    id_types,
    learn_shared,
    logs_by_kind,
    row_counts,
)
from swayrec.spark.inputs import Inputs
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.upkeep import clean_up, erase_users, only_warning
from swayrec.spark.validator import Validator


def fit(validator: Validator, inputs: Inputs, store: Store) -> Version:
    store.prepare()
    history = store.history()
    data = gather(validator, inputs, store)
    return publish(validator, store, data, learn_shared(validator.settings, data), history)


def dry_run(validator: Validator, inputs: Inputs, store: Store) -> Summary:
    data = gather(validator, inputs, store)
    habits = _learn_habits(validator, data)
    catalogue, trained = _train(validator, store, data, learn_shared(validator.settings, data), habits)
    with validator.progress.step("Learning a sample of the users"):
        broadcast = Broadcast(store.spark, catalogue)
        projection = depth.project(broadcast, logs_by_kind(data), trained, data.records)
    chosen = (
        0
        if depth.keeps_no_lists(catalogue)
        else depth.choose_depth(validator.settings, len(catalogue), projection)
    )
    counts = row_counts(data, len(catalogue), None) | validator.counts
    sizes = (
        f"profiles {size(projection.profile_bytes)}, relevance lists {size(projection.list_bytes(chosen))}"
    )
    notes = understanding(data.feedback, habits, validator.settings.recommend.exclude_chosen)
    notes.append(f"Projected from a sample, before compression: {sizes}.")
    return Summary(
        "Dry run: nothing was written.",
        {**counts, "relevance lists": projection.lists, "depth": chosen},
        notes,
    )


def publish(
    validator: Validator,
    store: Store,
    data: TrainingData,
    shared: SharedModel,
    history: list[Version],
    base: Base | None = None,
) -> Version:
    """Write a new run's rows, check them, and make them the model with one commit."""
    counts = row_counts(data, int(shared.items.described.sum()), base)
    before = history[-1].manifest.counts if history else {}
    if data.items is not None and data.items.num_rows < counts["items"]:
        counts["items from the past"] = counts["items"] - data.items.num_rows
    validator.shrinkage("items", listed_items(counts), listed_items(before))
    for name in (name.replace("_", " ") for name in [*data.logs, *(FACTORS if data.factors else ())]):
        validator.shrinkage(name, counts[name], before.get(name, 0))
    manifest = write_run(validator, store, data, shared, base)
    manifest.counts, manifest.notes = (
        counts | validator.counts,
        [*validator.notes, *validator.progress.warnings],
    )
    with validator.progress.step("Publishing"):
        # A `forget` during this run may have come before its rows were there.
        if (late := store.forgotten_users()) is not None:
            late = late if data.forgotten is None else late.subtract(data.forgotten)
            if not late.isEmpty():
                erase_users(store, late)
        published = store.publish(validator.run, manifest)
        with only_warning(store, validator.progress):
            clean_up(store, [*history, published])
    return published


def write_run(
    validator: Validator, store: Store, data: TrainingData, shared: SharedModel, base: Base | None = None
) -> Manifest:
    """Phases 1 and 2 and the relevance lists, written under the validator's run but not yet published."""
    settings, progress, run = validator.settings, validator.progress, validator.run
    if not base and not data.factors and not any(log.count for log in data.logs.values()):
        raise InputError(f"{next(iter(data.logs.values())).label}: no usable rows. Nothing was published.")
    with small_rows(store.spark, data.has_small_rows):
        with progress.step("Matching the inputs"):
            checks.check_logs(shared, data, validator)
        habits = base.habits if base and base.habits else _learn_habits(validator, data)
        catalogue, stored = _train(validator, store, data, shared, habits, adds=base is not None)
        broadcast, logs, records = Broadcast(store.spark, catalogue), logs_by_kind(data), data.records
        if data.availability is not None and "group_choices" in data.logs:
            with progress.step("Matching the inputs"):
                checks.check_guide_covers(broadcast, data.logs["group_choices"], validator)
        if base:
            stored = without_users(store.get(store.profiles, base.version.run), data.forgotten)
            list_depth = base.version.manifest.depth
            records += base.version.manifest.counts["profiles"] * 16
        else:
            with progress.step("Choosing the depth of the relevance lists"):
                list_depth = depth.decide_depth(catalogue, broadcast, logs, stored, records)

    with (
        progress.step("Learning preferences, influences and relevance lists"),
        small_rows(store.spark, data.has_small_rows and stored is None),
    ):
        buckets = bucket_count(records, records // 40 * min(list_depth, len(catalogue)))
        learned = learn_profiles(
            broadcast, logs, buckets, list_depth, stored, base.shared.contexts if base else None
        )
        store.put(store.profiles, run, learned)
    with progress.step("Checking the model"):
        measured = checks.measure_profiles(store.get(store.profiles, run))
        profile_bytes = checks.mean_profile_bytes(store.get(store.profiles, run))
        has_group_log = row_counts(data, 0, base).get("group choices", 0) > 0
        checks.check_people_meet(shared, measured, has_group_log, validator)
        shared.people = count_people(store.get(store.profiles, run), len(shared.items))
        parts = shared.to_parts()
        if data.availability is not None:
            parts["availability"] = to_bytes(data.availability)
        if data.anchors:
            parts["anchors"] = anchors_to_bytes(data.anchors)
        store.put_parts(run, parts)
        if stored is not None and not base:
            store.discard([run], [store.scratch])
    return Manifest(
        job="update" if base else "fit",
        swayrec=version("swayrec"),
        settings=settings.fitted(),
        sources=settings.inputs.model_dump(mode="json", exclude_defaults=True),
        marks=data.checkpoints,
        id_types=id_types(data, base),
        depth=list_depth,
        has_group_log=has_group_log,
        has_items=data.items is not None,
        has_availability=data.availability is not None,
        window_columns=[*data.others["availability"].names[1:]] if "availability" in data.others else [],
        mean_influence=1 if measured["mean_influence"] is None else measured["mean_influence"],
        mean_sway=measured["mean_sway"] or 1,
        profile_bytes=profile_bytes,
        forgotten=0 if data.forgotten is None else data.forgotten.count(),
        seconds=progress.seconds,
        tuned=shared.preferences.tuned,
        feedback=data.feedback,
        habits=habits,
    )


def _learn_habits(validator: Validator, data: TrainingData) -> Habits:
    with validator.progress.step("Learning whether people return to items"):
        met = {name: log.met for name, log in data.logs.items()}
        return learn_habits(met, data.feedback, sum(log.count for log in data.logs.values()))


def _train(
    validator: Validator,
    store: Store,
    data: TrainingData,
    shared: SharedModel,
    habits: Habits,
    adds: bool = False,
) -> tuple[Catalogue, DataFrame | None]:
    """The catalogue, once a model that needs it is trained, and any rows for `profiles` that this gave."""

    def stage(parts: DataFrame) -> DataFrame:
        if validator.store is None:  # a dry run
            return parts
        store.put(store.scratch, validator.run, parts)
        return store.get(store.scratch, validator.run, pinned=True)  # `forget` empties scratch

    name, trained = validator.settings.preferences.model, data.factors.profiles() if data.factors else None
    if (windows := data.availability) is not None:
        with validator.progress.step("Matching the inputs"):
            windows, unknown = with_logged_windows(windows, data.logs.values())
        if unknown:
            validator.counts["log rows at times that availability does not cover"] = unknown
    if type(shared.preferences).train is not PreferenceModel.train:
        with validator.progress.step(f"Training {name}"):
            training = SparkTraining(Catalogue(shared, None, windows), data.logs, habits, stage)
            if not adds:
                shared.preferences.train(training)
            elif note := shared.preferences.add_rows(training):
                validator.notes.append(note)
            trained = training.profiles
    shared.preferences.check_learned()
    return Catalogue(shared, None, windows), trained
