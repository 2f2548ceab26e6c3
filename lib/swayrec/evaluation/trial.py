"""A model fitted on the training part. It is never published, and its rows are erased afterwards."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from swayrec.catalogue import Catalogue
from swayrec.columns import texts
from swayrec.fitting.job import write_run
from swayrec.fitting.material import Material, learn_shared
from swayrec.items.book import attribute_columns, merge_rows
from swayrec.screening import Screening
from swayrec.settings import Settings
from swayrec.settings.model import ModelName
from swayrec.shared_model import SharedModel
from swayrec.store.manifest import Manifest
from swayrec.store.model_store import Store, run_prefix
from swayrec.store.table import literal

_ABANDONED_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Trial:
    catalogue: Catalogue  # as it stands in the test period
    manifest: Manifest
    profiles: DataFrame
    counts: dict[str, int]


def under(model: ModelName, settings: Settings) -> Settings:
    """The settings with another preference model. Relevance lists change no answer, so none are kept."""
    no_lists = settings.relevance_lists.model_copy(update={"depth": 0})
    preferences = settings.preferences.model_copy(update={"model": model})
    return settings.model_copy(update={"preferences": preferences, "relevance_lists": no_lists})


def attributes_read(settings: Settings) -> list[str]:
    """The columns of `items` that any of the models, or `max_per`, needs."""
    learned = (name for model in settings.evaluate.models for name in under(model, settings).attributes)
    return list(dict.fromkeys([*settings.attributes, *learned, *settings.recommend.max_per]))


def fit_trial(
    screening: Screening, work: Store, material: Material, cut: int | None, joining: pa.Array
) -> Trial:
    settings = screening.settings
    known = as_known(material, cut, settings)
    manifest = write_run(screening, work, known, learn_shared(settings, known))
    shared = SharedModel.from_parts(settings, work.get_parts(screening.run, but="availability"))
    listed = shared.book.described_items(pa.string()) if material.items is None else material.items
    catalogue = Catalogue(shared, _joined(listed, joining), material.availability, attributes_read(settings))
    return Trial(catalogue, manifest, work.get(work.profiles, screening.run), screening.counts)


def as_known(material: Material, cut: int | None, settings: Settings) -> Material:
    """What a fit at `cut` would have had. An item first available later must not count towards idf."""
    items, windows = material.items, material.availability
    logs = {
        name: log
        for name, log in material.logs.items()
        if name != "scores" or settings.preferences.model == "given"
    }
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
    return replace(material, logs=logs, items=items, availability=windows)


def _joined(items: pa.Table, ids: pa.Array) -> pa.Table:
    """With the items among `ids` that it lacks, which have no attribute values."""
    items = items.select(["item_id", *attribute_columns(items)]).set_column(
        0, "item_id", texts(items["item_id"])
    )
    return merge_rows(pa.concat_tables([items, pa.table({"item_id": ids})], promote_options="default"))


@contextlib.contextmanager
def erased_afterwards(work: Store, screening: Screening) -> Iterator[None]:
    """`forget` does not look here, so no file may keep a user's rows, from this run or a killed one."""
    try:
        yield
    finally:
        abandoned = run_prefix(datetime.now(UTC) - _ABANDONED_AFTER)
        with screening.progress.step("Erasing the trial model"):
            for table in work.run_tables:
                table.delete(f"startswith(run, {literal(screening.run)}) OR run < {literal(abandoned)}")
                table.vacuum()
