"""The jobs as functions. `config` is a path or a dict, and a DataFrame passed by name stands in for that input.

Spark is imported only once the settings have passed their checks.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from swayrec.failures import storage_errors
from swayrec.progress import Progress, Summary
from swayrec.session import spark_session
from swayrec.settings import Settings
from swayrec.settings.checks import check_for, names_tables
from swayrec.settings.loading import Config, load_settings

if TYPE_CHECKING:
    from swayrec.evaluation.results import Evaluation
    from swayrec.inputs import Inputs
    from swayrec.model import Model
    from swayrec.screening import Screening
    from swayrec.store.model_store import Store
    from swayrec.store.status import Status


@storage_errors()
def fit(config: Config, *, progress: Progress | None = None, **frames: Any) -> Model:
    """Learn preferences, influences and relevance lists, and publish them as a new model version."""
    screening, inputs, store = _prepare("fit", config, progress, frames)
    from swayrec.fitting import job
    from swayrec.model import Model

    return Model(store, screening.settings, job.fit(screening, inputs, store), frames, progress)


@storage_errors()
def dry_run(config: Config, *, progress: Progress | None = None, **frames: Any) -> Summary:
    """Check the inputs and project the model's size from a sample of users. Writes nothing."""
    screening, inputs, store = _prepare("fit", config, progress, frames)
    from swayrec.fitting import job

    screening.store = None
    return job.dry_run(screening, inputs, store)


@storage_errors()
def update(config: Config, *, progress: Progress | None = None, **frames: Any) -> Model:
    """Fold in what was appended since the published version; refit in full where that cannot be done."""
    screening, inputs, store = _prepare("fit", config, progress, frames)
    from swayrec.fitting import update as job
    from swayrec.model import Model

    return Model(store, screening.settings, job.update(screening, inputs, store), frames, progress)


@storage_errors()
def load(
    config: Config, version: int | None = None, *, progress: Progress | None = None, **frames: Any
) -> Model:
    """The published model, or a kept version."""
    settings, store = _open("load", config, progress, frames)
    from swayrec.model import Model

    model = Model(store, settings, store.version(version), frames, progress)
    if changed := [
        name for name in settings.model_fields_set if getattr(settings, name) != getattr(model.settings, name)
    ]:
        message = (
            f"{', '.join(sorted(changed))}: changed since the last fit, and not in force until the next."
        )
        (progress or Progress()).warn(message)
    return model


@storage_errors()
def recommend(
    config: Config, batch: str = "default", *, progress: Progress | None = None, **frames: Any
) -> Summary:
    """Replace `batch` in the output table with lists from the published model."""
    settings = load_settings(config)
    check_for("recommend", settings, frames)
    return load(settings, progress=progress, **frames).write_recommendations(batch=batch)


@storage_errors()
def evaluate(config: Config, *, progress: Progress | None = None, **frames: Any) -> Evaluation:
    """Compare methods on held-out choices, and write tables and a report. The published model is left alone."""
    settings = load_settings(config)
    settings.evaluate.place(settings.model)  # refuses to start with nowhere to write
    store = _open("evaluate", settings, progress, frames)[1]
    from swayrec.evaluation import job

    return job.evaluate(store.spark, settings, frames, progress or Progress())


@storage_errors()
def status(config: Config, *, progress: Progress | None = None) -> Status:
    """The kept versions, with their inputs, settings, row counts, sizes and timings."""
    store = _open("status", config, progress)[1]
    from swayrec.store.status import read_status

    return read_status(store)


@storage_errors()
def rollback(config: Config, version: int, *, progress: Progress | None = None) -> Model:
    """Publish a kept version again."""
    settings, store = _open("rollback", config, progress)
    from swayrec.model import Model
    from swayrec.store.upkeep import roll_back

    return Model(store, settings, roll_back(store, version), {}, progress)


@storage_errors()
def forget(config: Config, user_ids: Iterable[str | int], *, progress: Progress | None = None) -> Summary:
    """Delete users from every kept version, and keep them out of later fits."""
    ids = [str(user_ids)] if isinstance(user_ids, str | int) else [str(user) for user in user_ids]
    settings, store = _open("forget", config, progress)
    from swayrec.store import upkeep
    from swayrec.store.output import work_store

    work = work_store(store, settings.output) if settings.output.path or settings.output.table else None
    counts = {"users named": len(set(ids)), "found in a kept version": upkeep.forget(store, ids, work)}
    note = f"Their files go with the first fit, update or forget after {settings.model.min_age_days:g} days."
    return Summary(f"Forgot users in {store.label}.", dict(counts), [note])


def _open(
    job: str, config: Config, progress: Progress | None, frames: Mapping[str, Any] | None = None
) -> tuple[Settings, Store]:
    settings = load_settings(config)
    check_for(job, settings, [name for name, frame in (frames or {}).items() if frame is not None])
    # A local session's default catalog forgets its tables when the process ends.
    conf = {"spark.sql.catalogImplementation": "hive"} if names_tables(settings) else {}
    with (progress or Progress()).step("Starting Spark"):
        spark = spark_session(**conf)
        from swayrec.store.model_store import Store
    return settings, Store(spark, settings.model)


def _prepare(
    job: str, config: Config, progress: Progress | None, frames: Mapping[str, Any]
) -> tuple[Screening, Inputs, Store]:
    settings, store = _open(job, config, progress, frames)
    from swayrec.inputs import Inputs
    from swayrec.screening import Screening

    inputs = Inputs.for_learning(store.spark, settings, settings.attributes, frames)
    return Screening(settings, progress or Progress(), store), inputs, store
