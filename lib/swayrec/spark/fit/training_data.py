"""What a model is learned from: the inputs after their first reading."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from swayrec.arrays.arrow import numbers, texts
from swayrec.data.anchors import Anchors
from swayrec.data.contexts import Contexts
from swayrec.data.feedback import Feedback
from swayrec.data.habits import Habits
from swayrec.data.items import ItemIndex
from swayrec.data.manifest import Version
from swayrec.errors import InputError
from swayrec.learning.records import Kind
from swayrec.learning.shared_model import SharedModel
from swayrec.models.given import Given
from swayrec.parsing.user_columns import RawColumns
from swayrec.settings import Settings
from swayrec.spark.fit.factors import Factors, read_factors
from swayrec.spark.fit.log_stats import LogStats, log_stats
from swayrec.spark.inputs import Input, Inputs
from swayrec.spark.listing import read_listing
from swayrec.spark.store.model_store import Store
from swayrec.spark.validator import Validator

KINDS = {"scores": Kind.SCORE, "choices": Kind.SOLO, "group_choices": Kind.GROUP}


@dataclass(frozen=True)
class Base:
    """The version that an update adds to."""

    version: Version
    shared: SharedModel
    availability: pa.Table | None
    habits: Habits | None = None  # for the new version


@dataclass(frozen=True)
class TrainingData:
    """What a model is learned from."""

    logs: dict[str, LogStats]
    items: pa.Table | None
    availability: pa.Table | None
    checkpoints: dict[str, object]
    forgotten: DataFrame | None  # user_id
    others: dict[str, RawColumns]
    anchors: dict[str, Anchors]
    factors: Factors | None

    @property
    def records(self) -> int:
        of_factors = self.factors.user_count * self.factors.item_factors.shape[1] // 2 if self.factors else 0
        return sum(log.records for log in self.logs.values()) + of_factors

    @property
    def feedback(self) -> dict[str, Feedback]:
        return {name: log.feedback for name, log in self.logs.items() if name != "scores"}

    @property
    def has_small_rows(self) -> bool:
        return all(log.largest_group <= 100 for log in self.logs.values())


def log_names(settings: Settings, inputs: Inputs) -> list[str]:
    return [name for name in KINDS if inputs.has(name) and (name != "scores" or settings.takes_scores)]


def gather(
    validator: Validator,
    inputs: Inputs,
    store: Store,
    logs: Mapping[str, Input] | None = None,
    anchors: Mapping[str, Anchors] | None = None,
    others: Collection[str] = (),
    with_factors: bool = False,
) -> TrainingData:
    """Read the inputs for the first time. `logs` stand in for the whole logs. See `read_listing` for the rest."""
    with validator.progress.step("Checking the inputs"):
        sources = logs or {
            name: source for name in log_names(validator.settings, inputs) if (source := inputs.get(name))
        }
        listing = read_listing(validator, inputs, others, anchors or {})
        if "group_choices" in sources:
            validator.groups(inputs, sources["group_choices"])
        forgotten = store.forgotten_users()
        stats = {name: log_stats(name, source, validator, forgotten) for name, source in sources.items()}
        for doubt in dict.fromkeys(
            f"{log.label}: {doubt}" for log in stats.values() for doubt in log.feedback.doubts
        ):
            if doubt not in validator.progress.warnings:
                validator.progress.warn(doubt)
        if validator.settings.preferences.feedback == "ratings" and not any(
            log.feedback.scale for log in stats.values()
        ):
            raise InputError(
                "preferences.feedback is `ratings`, and no log has any. Map their column with  columns: {weight: ...}"
            )
        checkpoints: dict[str, object] = {name: source.checkpoint for name, source in sources.items()}
        factors = (
            read_factors(validator, inputs, forgotten)
            if with_factors or validator.settings.takes_scores
            else None
        )
        return TrainingData(
            stats, *listing[:2], checkpoints, forgotten, listing.others, listing.anchors, factors
        )


def learn_shared(
    settings: Settings,
    data: TrainingData,
    known: SharedModel | None = None,
    past_items: ItemIndex | None = None,
) -> SharedModel:
    """`past_items` must begin with the index of the `known` model, if there is one."""
    # A score puts its item in the index, but is no row in a log.
    logged = [
        pa.table({"item_id": log.items["item_id"], "rows": numbers(log.items["rows"]) * (name != "scores")})
        for name, log in data.logs.items()
    ]
    if factors := data.factors:
        logged.append(
            pa.table({"item_id": texts(factors.item_ids), "rows": np.zeros(len(factors.item_ids), np.int64)})
        )
    index = ItemIndex.learn(data.items, pa.concat_tables(logged), past_items)
    index = index.with_undescribed(
        texts(pa.chunked_array([log.light_items for log in data.logs.values()], pa.string()))
    )
    seen: dict[int, Counter[str]] = {}
    for log in data.logs.values():
        seen |= {at: seen.get(at, Counter()) + counts for at, counts in log.context_values.items()}
    contexts = Contexts.learn(settings.context, seen, known.contexts if known else None)
    scales = (log.feedback.scale for log in data.logs.values() if log.feedback.scale)
    shared = SharedModel.learn(settings, index, contexts, known, next(scales, None))
    if factors and isinstance(shared.preferences, Given):
        shared.preferences.take_factors(
            index.codes.find(factors.item_ids), factors.item_factors, factors.user_length
        )
    return shared


def logs_by_kind(data: TrainingData) -> dict[Kind, DataFrame]:
    return {KINDS[name]: log.met for name, log in data.logs.items()}


def row_counts(data: TrainingData, items: int, base: Base | None) -> dict[str, int]:
    before = base.version.manifest.counts if base else {}
    counts = {name.replace("_", " "): log.count for name, log in data.logs.items()}
    if data.factors:
        counts |= {"user factors": data.factors.user_count, "item factors": len(data.factors.item_ids)}
    return {name: count + before.get(name, 0) for name, count in counts.items()} | {"items": items}


def id_types(data: TrainingData, base: Base | None) -> dict[str, str]:
    """Ids come back as given. Where inputs disagree, in a type that holds them all."""
    found = {"user_id": set[str](), "item_id": set[str]()}
    for log in data.logs.values():
        found["user_id"].add(log.id_type("user_id" if "user_id" in log.rows.columns else "members"))
        found["item_id"].add(log.id_type("item_id"))
    for column, kind in data.factors.id_types.items() if data.factors else ():
        found[column].add(kind)
    if data.items is not None:
        found["item_id"] = {str(data.items["item_id"].type)}
    for column, kind in base.version.manifest.id_types.items() if base else ():
        found[column].add(kind)
    return {
        column: kinds.pop() if len(kinds) == 1 else "string" if "string" in kinds else "int64"
        for column, kinds in found.items()
    }
