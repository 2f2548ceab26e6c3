"""How each input's rows are read, and what makes one of them bad."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from swayrec.data.feedback import Feedback
from swayrec.parsing.column_names import fold_name, matches
from swayrec.parsing.requests import GROUP_MEMBERS, request_columns
from swayrec.spark.inputs.cells.ids import as_id, as_label
from swayrec.spark.inputs.cells.vectors import WRITTEN_VECTOR, is_stored_vector
from swayrec.spark.inputs.input import Input
from swayrec.spark.inputs.members import join_groups, read_members
from swayrec.spark.inputs.reading import Reading

_TEXTS = ("string", "array<string>")
_VECTOR_REMEDY = "Give every item one or the other. Vectors written as text are told by the first rows."
_FIRST_ROWS = 2000

Groups = Callable[[], Input | None]


def read_choices(reading: Reading) -> Input:
    reading.id("user_id")
    return _finish_event(reading, needs_context=True)


def read_app_ratings(reading: Reading) -> Input:
    """A dimension that they state wins over their time."""
    reading.id("user_id")
    reading.id("item_id")
    reading.time("time")
    reading.number("rating")
    for index, name in enumerate(reading.context.dimensions):
        _context(reading, index, name)
    ratings = reading.finish()
    return replace(ratings, judged=ratings.judged.withColumnRenamed("rating", "weight"))


def read_log(reading: Reading) -> Input:
    reading.id("choice_id", required=False)
    return read_choices(reading)


def read_group_choices(reading: Reading, groups: Groups) -> Input:
    if not reading.columns.has("members") and not reading.columns.has("group_id"):
        raise reading.columns.missing("members", "group_id")
    read_members(reading, groups)
    return _finish_event(reading, needs_context=True)


def read_test(reading: Reading, groups: Groups) -> Input:
    read_members(reading, groups)
    if reading.columns.has("candidates"):
        reading.limit_list(reading.add_costly("candidates", reading.id_list("candidates")), "candidates")
    return _finish_event(reading, needs_context=False)


def read_requests(reading: Reading, groups: Groups) -> Input:
    """The cells as they are, for `RequestParser`."""
    known = groups() if reading.columns.has("group_id") else None
    positions = request_columns(reading.columns, reading.context, known is not None)
    if known:
        join_groups(reading, known.rows, as_id(*reading.cell(positions["group_id"])))
        reading.add(GROUP_MEMBERS, F.col("known"))
    for name, position in positions.items():
        is_nested = name == "rules" and isinstance(
            reading.table.types[position], T.ArrayType | T.MapType | T.StructType
        )
        reading.add(name, F.to_json(f"c{position}") if is_nested else F.col(f"c{position}"))
    return reading.finish(with_others=True)


def read_factors(reading: Reading, id_column: str) -> Input:
    reading.id(id_column)
    reading.reject(reading.vector("factors", "factors").isNull(), "no factors")
    return reading.finish()


def read_scores(reading: Reading) -> Input:
    reading.id("user_id")
    reading.id("item_id")
    reading.number("score")
    for index, name in enumerate(reading.context.dimensions):
        _context(reading, index, name)
    return reading.finish()


def read_items(reading: Reading, attributes: Sequence[str]) -> Input:
    item_id = reading.id("item_id")
    absent = F.array(*map(F.lit, [None, "", *reading.source.null_values]))
    vectors = _vector_attributes(reading, [name for name in attributes if name != "item_id"])
    for index, name in enumerate(attributes):
        if name in vectors:
            reading.vector(name, f"attribute_{index}")
            continue
        if name == "item_id":
            values = F.array(item_id.cast("string"))
        else:
            if (text := _as_text(reading, name)) is not None:
                reading.stop(
                    text.rlike(WRITTEN_VECTOR), f"attribute {name!r} mixes labels and vectors", _VECTOR_REMEDY
                )
            values = reading.values(
                reading.columns.require(name), lambda cell, kind: F.trim(as_label(cell, kind))
            )
        present = F.coalesce(F.array_except(values, absent), F.array())
        reading.limit_list(reading.add(f"attribute_{index}", present), name)
    _title(reading)
    columns = {name: f"attribute_{attributes.index(name)}" for name in vectors}
    return replace(reading.finish(with_others=True), vectors=columns)


def _vector_attributes(reading: Reading, names: Sequence[str]) -> list[str]:
    """Those stored as vectors, and those whose first cells are written as such."""
    texts = {name: text for name in names if (text := _as_text(reading, name)) is not None}
    table, first = reading.table, {}
    if table.samples:
        first = {name: table.samples.get(fold_name(reading.columns.name_of(name)), ()) for name in texts}
    elif texts:
        rows = table.frame.select(*(text.substr(1, 200) for text in texts.values())).take(_FIRST_ROWS)
        first = dict(zip(texts, zip(*rows, strict=True), strict=False))
    return [
        name
        for name in names
        if is_stored_vector(table.types[reading.columns.require(name)])
        or any(re.match(WRITTEN_VECTOR, cell or "") for cell in first.get(name, ()))
    ]


def _as_text(reading: Reading, name: str) -> Column | None:
    position = reading.columns.require(name)
    kind = reading.table.types[position].simpleString()
    if kind not in _TEXTS:
        return None
    return F.col(f"c{position}") if kind == "string" else F.array_join(f"c{position}", " ")


def _title(reading: Reading) -> None:
    """For explanations. It is a list, as attributes are, since an item may have several rows."""
    columns = reading.columns
    found = [columns.find("title")] if columns.is_mapped("title") else matches("title", columns.names)
    for position in (found or matches("name", columns.names))[:1]:
        if position is not None and reading.table.types[position].simpleString() in _TEXTS:
            cell, kind = reading.cell(position, may_be_list=True)
            reading.add("title", F.array_compact(cell if isinstance(kind, T.ArrayType) else F.array(cell)))


def read_availability(reading: Reading) -> Input:
    reading.id("item_id")
    # A misnamed bound must not pass for an open one, so going without takes `columns: {end: null}`.
    is_open = {name: not reading.source.columns.get(name, name) for name in ("start", "end")}
    never = F.lit(None).cast("long")
    start, end = (reading.add(name, never) if is_open[name] else reading.time(name) for name in is_open)
    reading.reject(end < start, "end is before start")
    windows = reading.finish(with_others=True)
    counts = F.col("problem").isNotNull() | start.isNull() | ~start.eqNullSafe(end)
    return replace(windows, judged=windows.judged.where(counts))


def read_users(reading: Reading) -> Input:
    reading.id("user_id")
    our_names = {reading.columns.find(name): name for name in [*reading.source.columns, "user_id"]}
    traits = [
        (position, our_names.get(position, name))
        for position, name in enumerate(reading.table.names)
        if name and our_names.get(position) != "user_id"
    ]
    for index, (position, _) in enumerate(traits):
        kind = reading.table.types[position]
        is_nested = kind.typeName() in ("array", "map", "struct")
        trait = F.to_json(f"c{position}") if is_nested else as_label(*reading.cell(position))
        reading.add(f"trait_{index}", trait)
    return replace(reading.finish(), traits=tuple(name for _, name in traits))


def _finish_event(reading: Reading, needs_context: bool) -> Input:
    """What was chosen, when, how much and in which context."""
    has = reading.columns.has
    reading.id("item_id")
    is_span = has("start") and has("end") and not has("weight")
    has_time = has("time") or has("start")
    if has("time"):
        reading.time("time")
    if is_span or (has("start") and not has("time")):
        start = reading.time("start", keep=False)
        if not has("time"):
            reading.add("time", start)
    if is_span:
        seconds = reading.add("weight", (reading.time("end", keep=False) - start) / 1e6)
        reading.reject(seconds.isNull(), "no start or end")
        reading.reject(seconds < 0, "end is before start")
    elif has("weight"):
        reading.weight()
    else:
        reading.add("weight", F.lit(1.0))

    for index, (name, dimension) in enumerate(reading.context.dimensions.items()):
        if needs_context and has_time and not dimension.is_column:
            continue
        if needs_context and not has(name):
            if dimension.is_column:
                raise reading.columns.missing(name, why=", which is a dimension of the context")
            raise reading.columns.missing("time", why=f", which the dimension {name!r} comes from")
        _context(reading, index, name)
    name_of = reading.columns.name_of
    feedback = Feedback(
        time=name_of("time" if has("time") else "start") if has_time else None,
        weight=f"seconds to {name_of('end')}" if is_span else name_of("weight") if has("weight") else None,
    )
    return replace(reading.finish(), feedback=feedback)


def _context(reading: Reading, index: int, name: str) -> None:
    if reading.columns.has(name):
        reading.add(f"context_{index}", as_label(*reading.cell(reading.columns.require(name))))
