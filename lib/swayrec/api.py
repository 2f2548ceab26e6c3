"""The jobs as functions. Spark is imported only once the settings have passed their checks."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from swayrec.parsing.files.listing import is_local
from swayrec.parsing.in_memory import parse_ids
from swayrec.preflight import checked_settings
from swayrec.progress import Progress, Summary
from swayrec.serving.local import Ids
from swayrec.settings import Settings
from swayrec.settings.loading import Config
from swayrec.spark.failures import storage_errors
from swayrec.spark.session import is_set_up_elsewhere, require_spark, session_for

if TYPE_CHECKING:
    from swayrec.data.status import Status
    from swayrec.evaluation.result import Evaluation
    from swayrec.spark.inputs import Inputs
    from swayrec.spark.model import Model
    from swayrec.spark.store.model_store import Store
    from swayrec.spark.validator import Validator


@storage_errors()
def fit(config: Config, *, progress: Progress | None = None, **frames: Any) -> Model:
    """Learn preferences, influences and relevance lists, and publish them as a new model version.

    A log is read more than once, so save a DataFrame that is sampled at random or cut by `limit` first.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.
        **frames: A Spark, pandas or Arrow table in place of the input of that name, such as `choices=df`.

    Returns:
        The published model. Printed, it says what was made of the logs.

    Raises:
        SettingsError: A setting is wrong or missing.
        InputError: An input is missing or malformed, or does not meet the others.
        StoreError: The model's place cannot be written, or holds something else.
        SetupError: Java, Spark or Delta cannot start.
    """
    validator, inputs, store = _prepare("fit", config, progress, frames)
    from swayrec.spark.fit import job
    from swayrec.spark.model import Model

    return Model(store, validator.settings, job.fit(validator, inputs, store), frames, validator.progress)


@storage_errors()
def dry_run(config: Config, *, progress: Progress | None = None, **frames: Any) -> Summary:
    """Check the inputs and project the model's size from a sample of users. Writes nothing.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.
        **frames: A Spark, pandas or Arrow table in place of the input of that name, such as `choices=df`.

    Returns:
        A summary, with the projected sizes in its `notes` and the row counts in `counts`.

    Raises:
        SettingsError: A setting is wrong or missing.
        InputError: An input is missing or malformed, or does not meet the others.
        StoreError: The model's place cannot be read.
        SetupError: Java, Spark or Delta cannot start.
    """
    validator, inputs, store = _prepare("fit", config, progress, frames)
    from swayrec.spark.fit import job

    validator.store = None
    return job.dry_run(validator, inputs, store)


@storage_errors()
def update(config: Config, *, progress: Progress | None = None, **frames: Any) -> Model:
    """Add the rows that are new since the published version, or fit in full where that cannot be done.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.
        **frames: A Spark, pandas or Arrow table in place of the input of that name, such as `choices=df`.

    Returns:
        The published model, whose summary says which happened.

    Raises:
        SettingsError: A setting is wrong or missing.
        InputError: An input is missing or malformed, or does not meet the others.
        StoreError: The model's place cannot be written, or holds something else.
        SetupError: Java, Spark or Delta cannot start.
    """
    validator, inputs, store = _prepare("fit", config, progress, frames)
    from swayrec.spark.fit import update as job
    from swayrec.spark.model import Model

    return Model(store, validator.settings, job.update(validator, inputs, store), frames, validator.progress)


@storage_errors()
def load(
    config: Config, version: int | None = None, *, progress: Progress | None = None, **frames: Any
) -> Model:
    """Open a model that was fitted before.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        version: The number of a kept version. By default, the published one.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.
        **frames: A Spark, pandas or Arrow table in place of the input of that name, such as `choices=df`.

    Returns:
        The model.

    Raises:
        SettingsError: A setting is wrong or missing.
        StoreError: No model has been published there, or that version is not kept.
        SetupError: Java, Spark or Delta cannot start.
    """
    settings, store = _open("load", config, progress := progress or Progress(), frames)
    from swayrec.spark.model import Model

    model = Model(store, settings, store.version(version), frames, progress)
    changed = [name for name in settings.changed_since(model.settings) if name in settings.model_fields_set]
    if changed:
        progress.warn(
            f"{', '.join(sorted(changed))}: changed since the last fit, and not in force until the next."
        )
    return model


@storage_errors()
def recommend(
    config: Config, batch: str = "default", *, progress: Progress | None = None, **frames: Any
) -> Summary:
    """Write lists for the requests to the output table, from the published model.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        batch: The batch of the output table that this run replaces. Other batches stay.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.
        **frames: A Spark, pandas or Arrow table in place of the input of that name, such as `choices=df`.

    Returns:
        A summary, with the numbers of requests, rows and unknown members in its `counts`.

    Raises:
        SettingsError: A setting is wrong or missing.
        InputError: An input is missing or malformed, or does not meet the others.
        StoreError: There is no model, or the output cannot be written.
        SetupError: Java, Spark or Delta cannot start.
    """
    settings = checked_settings("recommend", config, _given(frames))
    return load(settings, progress=progress, **frames).write_recommendations(batch=batch)


@storage_errors()
def evaluate(config: Config, *, progress: Progress | None = None, **frames: Any) -> Evaluation:
    """Compare methods on held-out choices, and write tables and a report. The published model is left alone.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.
        **frames: A Spark, pandas or Arrow table in place of the input of that name, such as `choices=df`.

    Returns:
        The evaluation: its `verdict`, its Arrow `tables` by name, and the report as `html`.

    Raises:
        SettingsError: A setting is wrong or missing.
        InputError: An input is missing or malformed, or does not meet the others.
        StoreError: The results' place cannot be written, or holds something else.
        SetupError: Java, Spark or Delta cannot start.
    """
    settings, store = _open("evaluate", config, progress := progress or Progress(), frames)
    from swayrec.spark.evaluate import job

    return job.evaluate(store.spark, settings, frames, progress)


@storage_errors()
def status(config: Config, *, progress: Progress | None = None) -> Status:
    """Describe the kept model versions.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.

    Returns:
        The `published` version's number and the `versions`, with their inputs, settings, counts, sizes and timings.

    Raises:
        SettingsError: A setting is wrong or missing.
        StoreError: The model's place holds something else.
        SetupError: Java, Spark or Delta cannot start.
    """
    settings = checked_settings("status", config)
    require_spark()
    from swayrec.spark.store.status import read_status, read_status_on_disk

    path = settings.model.path
    on_disk = read_status_on_disk(path) if path and is_local(path) and not is_set_up_elsewhere() else None
    return on_disk or read_status(_start(settings, progress))


@storage_errors()
def rollback(config: Config, version: int, *, progress: Progress | None = None) -> Model:
    """Publish a kept version again.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        version: The version's number.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.

    Returns:
        The model, now published.

    Raises:
        SettingsError: A setting is wrong or missing.
        StoreError: That version is not kept.
        SetupError: Java, Spark or Delta cannot start.
    """
    settings, store = _open("rollback", config, progress)
    from swayrec.spark.model import Model

    kept = store.version(version)
    settings.as_fitted(
        kept.manifest.settings
    )  # refuses a plug-in that they do not name, before anything changes
    return Model(store, settings, store.publish_again(kept), {}, progress)


@storage_errors()
def forget(config: Config, user_ids: Ids, *, progress: Progress | None = None) -> Summary:
    """Delete users from every kept version, and keep them out of later fits.

    Args:
        config: The path of a YAML settings file, or the same settings as a dict.
        user_ids: One id or several.
        progress: Where steps and warnings are shown. By default they go to the `swayrec` logger.

    Returns:
        A summary, with how many of them were found in its `counts`.

    Raises:
        SettingsError: A setting is wrong or missing.
        StoreError: No model has been published there.
        SetupError: Java, Spark or Delta cannot start.
    """
    ids = parse_ids(user_ids).to_pylist()
    settings, store = _open("forget", config, progress)
    from swayrec.spark.store import upkeep
    from swayrec.spark.store.output import work_store

    work = work_store(store, settings.output) if settings.output.path or settings.output.table else None
    counts = {"users named": len(set(ids)), "found in a kept version": upkeep.forget(store, ids, work)}
    note = f"Their files go with the first fit, update or forget after {settings.model.min_age_days:g} days."
    return Summary(f"Forgot users in {store.label}.", dict(counts), [note])


def _open(
    job: str, config: Config, progress: Progress | None, frames: Mapping[str, Any] | None = None
) -> tuple[Settings, Store]:
    settings = checked_settings(job, config, _given(frames or {}))
    return settings, _start(settings, progress)


def _start(settings: Settings, progress: Progress | None) -> Store:
    progress = progress or Progress()
    with progress.step("Starting Spark"):
        spark = session_for(settings)
        from swayrec.spark.store.model_store import Store
        from swayrec.spark.tasks import counting_tasks
    progress.counting_tasks = partial(counting_tasks, spark)
    return Store(spark, settings.model)


def _given(frames: Mapping[str, Any]) -> list[str]:
    return [name for name, frame in frames.items() if frame is not None]


def _prepare(
    job: str, config: Config, progress: Progress | None, frames: Mapping[str, Any]
) -> tuple[Validator, Inputs, Store]:
    settings, store = _open(job, config, progress := progress or Progress(), frames)
    from swayrec.spark.inputs import Inputs
    from swayrec.spark.validator import Validator

    inputs = Inputs(store.spark, settings, settings.attributes, frames)
    return Validator(settings, progress, store), inputs, store
