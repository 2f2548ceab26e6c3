"""A model fitted on the training part. It is never published, and its rows are erased afterwards."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from swayrec.arrays.arrow import texts
from swayrec.data.items import attribute_columns, merge_rows
from swayrec.data.manifest import Manifest
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.shared_model import SharedModel
from swayrec.progress import Progress
from swayrec.serving.rule_book import RuleBook
from swayrec.settings import Settings
from swayrec.settings.recommend import Recommend
from swayrec.spark.fit.job import write_run
from swayrec.spark.fit.training_data import TrainingData, learn_shared
from swayrec.spark.sql_text import literal
from swayrec.spark.store.model_store import Store, run_prefix
from swayrec.spark.validator import Validator

_ABANDONED_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class TrialModel:
    catalogue: Catalogue  # as it stands in the test period
    manifest: Manifest
    profiles: DataFrame
    counts: dict[str, int]
    options: Recommend

    def served_with(self, options: Recommend, progress: Progress) -> "TrialModel":
        self.catalogue.caps(options.max_per)  # refuses an unknown column here, and not on the executors
        for message in RuleBook(self.catalogue, options.rules).review(options.rules):
            progress.warn(message)
        return replace(self, options=options)


def under(model: str, settings: Settings) -> Settings:
    """The settings with another preference model. Relevance lists change no answer, so none are kept."""
    no_lists = settings.relevance_lists.model_copy(update={"depth": 0})
    preferences = settings.preferences.model_copy(update={"model": model})
    return settings.model_copy(update={"preferences": preferences, "relevance_lists": no_lists})


def attributes_read(settings: Settings) -> list[str]:
    """The columns of `items` that any of the models learns from."""
    learned = (name for model in settings.evaluate.models for name in under(model, settings).attributes)
    return list(dict.fromkeys([*settings.attributes, *learned]))


def fit_trial(
    validator: Validator, work: Store, data: TrainingData, cut: int | None, joining: pa.Array
) -> TrialModel:
    settings = validator.settings
    known = as_known(data, cut, settings)
    manifest = write_run(validator, work, known, learn_shared(settings, known))
    shared = SharedModel.from_parts(settings, work.get_parts(validator.run, but="availability"))
    listed = shared.items.described_items(pa.string()) if data.items is None else data.items
    catalogue = Catalogue(shared, _joined(listed, joining), data.availability, data.others)
    trial = TrialModel(
        catalogue, manifest, work.get(work.profiles, validator.run), validator.counts, settings.recommend
    )
    return trial.served_with(settings.recommend, validator.progress)


def as_known(data: TrainingData, cut: int | None, settings: Settings) -> TrainingData:
    """What a fit at `cut` would have had. An item first available later must not count towards idf."""
    items, windows = data.items, data.availability
    logs = {name: log for name, log in data.logs.items() if name != "scores" or settings.takes_scores}
    if items is not None:
        items = items.select(["item_id", *attribute_columns(items)[: len(settings.attributes)]])
    if cut is not None and windows is not None:
        is_early = pc.less(windows["start"], cut).fill_null(True)
        if items is not None:
            seen = [
                texts(table["item_id"])
                for table in (windows.filter(is_early), *(log.items for log in logs.values()))
            ]
            items = items.filter(pc.is_in(texts(items["item_id"]), pa.concat_arrays(seen)))
        windows = windows.filter(is_early)
    return replace(
        data,
        logs=logs,
        items=items,
        availability=windows,
        factors=data.factors if settings.takes_scores else None,
    )


def _joined(items: pa.Table, ids: pa.Array) -> pa.Table:
    """With the items among `ids` that it lacks, which have no attribute values."""
    titles = ["title"] * ("title" in items.column_names)
    items = items.select(["item_id", *attribute_columns(items), *titles]).set_column(
        0, "item_id", texts(items["item_id"])
    )
    return merge_rows(pa.concat_tables([items, pa.table({"item_id": ids})], promote_options="default"))


@contextlib.contextmanager
def erased_afterwards(work: Store, validator: Validator) -> Iterator[None]:
    """`forget` does not look here, so no file may keep a user's rows, from this run or a killed one."""
    try:
        yield
    finally:
        abandoned = run_prefix(datetime.now(UTC) - _ABANDONED_AFTER)
        with validator.progress.step("Erasing the trial model"):
            for table in work.run_tables:
                table.delete(f"startswith(run, {literal(validator.run)}) OR run < {literal(abandoned)}")
                table.vacuum()
