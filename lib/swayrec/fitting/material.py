"""What a model is learned from: the inputs after their first reading."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame

from swayrec.columns import numbers
from swayrec.contexts import Contexts
from swayrec.errors import InputError
from swayrec.feedback import Feedback
from swayrec.fitting.records import Kind
from swayrec.fitting.survey import Survey, survey
from swayrec.habits import Habits
from swayrec.inputs import Input, Inputs
from swayrec.items.book import ItemBook
from swayrec.screening import Screening
from swayrec.settings import Settings
from swayrec.shared_model import SharedModel
from swayrec.store.manifest import Version
from swayrec.store.model_store import Store

KINDS = {"scores": Kind.SCORE, "choices": Kind.SOLO, "group_choices": Kind.GROUP}


@dataclass(frozen=True)
class Base:
    """The version that an update adds to."""

    version: Version
    shared: SharedModel
    availability: pa.Table | None
    habits: Habits | None = None  # for the new version


@dataclass(frozen=True)
class Material:
    """What a model is learned from."""

    logs: dict[str, Survey]
    items: pa.Table | None
    availability: pa.Table | None
    marks: dict[str, object]
    forgotten: DataFrame | None  # user_id

    @property
    def records(self) -> int:
        return sum(log.records for log in self.logs.values())

    @property
    def feedback(self) -> dict[str, Feedback]:
        return {name: log.feedback for name, log in self.logs.items() if name != "scores"}

    @property
    def has_small_rows(self) -> bool:
        return all(log.largest_group <= 100 for log in self.logs.values())


def log_names(settings: Settings, inputs: Inputs) -> list[str]:
    return [
        name
        for name in KINDS
        if inputs.has(name) and (name != "scores" or settings.preferences.model == "given")
    ]


def gather(
    screening: Screening, inputs: Inputs, store: Store, logs: Mapping[str, Input] | None = None
) -> Material:
    """Read the inputs for the first time. `logs` stand in for the whole logs."""
    with screening.progress.step("Checking the inputs"):
        sources = logs or {
            name: source for name in log_names(screening.settings, inputs) if (source := inputs.get(name))
        }
        items, availability = screening.items(inputs), screening.availability(inputs)
        if "group_choices" in sources:
            screening.groups(inputs, sources["group_choices"])
        forgotten = store.forgotten_users()
        surveys = {name: survey(name, source, screening, forgotten) for name, source in sources.items()}
        for doubt in dict.fromkeys(
            f"{log.label}: {doubt}" for log in surveys.values() for doubt in log.feedback.doubts
        ):
            if doubt not in screening.progress.warnings:
                screening.progress.warn(doubt)
        if screening.settings.preferences.feedback == "ratings" and not any(
            log.feedback.scale for log in surveys.values()
        ):
            raise InputError(
                "preferences.feedback is `ratings`, and no log has any. Map their column with  columns: {weight: ...}"
            )
        return Material(
            surveys, items, availability, {name: source.mark for name, source in sources.items()}, forgotten
        )


def learn_shared(
    settings: Settings,
    material: Material,
    known: SharedModel | None = None,
    past_items: ItemBook | None = None,
) -> SharedModel:
    """`past_items` must begin with the book of the `known` model, if there is one."""
    # A score puts its item in the book, but is no row in a log.
    logged = [
        pa.table({"item_id": log.items["item_id"], "rows": numbers(log.items["rows"]) * (name != "scores")})
        for name, log in material.logs.items()
    ]
    book = ItemBook.learn(material.items, pa.concat_tables(logged), past_items)
    book = book.with_undescribed(pa.concat_arrays([log.light_items for log in material.logs.values()]))
    seen = {
        position: sum(
            (log.context_values.get(position, Counter()) for log in material.logs.values()), Counter[str]()
        )
        for position in range(len(settings.context.dimensions))
    }
    contexts = Contexts.learn(settings.context, seen, known.contexts if known else None)
    scales = (log.feedback.scale for log in material.logs.values() if log.feedback.scale)
    return SharedModel.learn(settings, book, contexts, known, next(scales, None))


def logs_by_kind(material: Material) -> dict[Kind, DataFrame]:
    return {KINDS[name]: log.met for name, log in material.logs.items()}


def row_counts(material: Material, items: int, base: Base | None) -> dict[str, int]:
    before = base.version.manifest.counts if base else {}
    counts = {name.replace("_", " "): log.count for name, log in material.logs.items()}
    return {name: count + before.get(name, 0) for name, count in counts.items()} | {"items": items}


def id_types(material: Material, base: Base | None) -> dict[str, str]:
    """Ids come back as given. Where inputs disagree, in a type that holds them all."""
    found = {"user_id": set[str](), "item_id": set[str]()}
    for log in material.logs.values():
        found["user_id"].add(log.id_type("user_id" if "user_id" in log.rows.columns else "members"))
        found["item_id"].add(log.id_type("item_id"))
    if material.items is not None:
        found["item_id"] = {str(material.items["item_id"].type)}
    for column, kind in base.version.manifest.id_types.items() if base else ():
        found[column].add(kind)
    return {
        column: kinds.pop() if len(kinds) == 1 else "string" if "string" in kinds else "int64"
        for column, kinds in found.items()
    }
