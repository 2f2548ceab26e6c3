"""The columns of each input, and what makes one of its rows bad."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pyspark.sql import functions as F
from pyspark.sql import types as T

from swayrec.data.feedback import Feedback
from swayrec.errors import InputError
from swayrec.parsing.column_names import matches
from swayrec.parsing.requests import GROUP_MEMBERS, REQUEST_COLUMNS, request_columns
from swayrec.spark.inputs.cells.ids import as_id, as_label
from swayrec.spark.inputs.input import Input
from swayrec.spark.inputs.members import join_groups, read_members
from swayrec.spark.inputs.reading import Reading

_EVENT = ("item_id", "time", "weight", "start", "end")
OUR_COLUMNS = {
    "choices": ("user_id", *_EVENT),
    "group_choices": ("members", "group_id", *_EVENT),
    "log": ("choice_id", "user_id", *_EVENT),
    "test": ("members", "group_id", "user_id", *_EVENT, "candidates"),
    "groups": ("group_id", "user_id", "members"),
    "items": ("item_id",),
    "availability": ("item_id", "start", "end"),
    "scores": ("user_id", "item_id", "score"),
    "requests": REQUEST_COLUMNS,
    "users": ("user_id",),
}
_TEXTS = ("string", "array<string>")
# Three numbers or more, one of them with more decimals than a version or a price has.
_WRITTEN_VECTOR = r"^(?=[^a-df-zA-DF-Z]*?\.\d{3})\[?\s*(?:-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?[\s,;|\]]+){2}-?\d"
_VECTOR_REMEDY = "An attribute holds labels, such as genres. Take it out of preferences.attributes."

Groups = Callable[[], Input | None]


def read_choices(reading: Reading) -> Input:
    reading.id("user_id")
    return _finish_event(reading, needs_context=True)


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
        reading.add(name, F.col(f"c{position}"))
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
    for index, name in enumerate(attributes):
        if name == "item_id":
            values = F.array(item_id.cast("string"))
        else:
            _refuse_vectors(reading, name)
            values = reading.values(
                reading.columns.require(name), lambda cell, kind: F.trim(as_label(cell, kind))
            )
        present = F.coalesce(F.array_except(values, absent), F.array())
        reading.limit_list(reading.add(f"attribute_{index}", present), name)
    _title(reading)
    return reading.finish()


def _refuse_vectors(reading: Reading, name: str) -> None:
    """Each number of an embedding would become a tag that no other item has."""
    position = reading.columns.require(name)
    kind = reading.table.types[position]
    is_list = isinstance(kind, T.ArrayType)
    value = kind.elementType if isinstance(kind, T.ArrayType) else kind
    reason, remedy = f"attribute {name!r} holds a vector of numbers", _VECTOR_REMEDY
    if isinstance(kind, T.UserDefinedType) or (is_list and isinstance(value, T.FloatType | T.DoubleType)):
        raise InputError(f"{reason}. {remedy}")
    if isinstance(value, T.StringType):
        text = F.array_join(f"c{position}", " ") if is_list else F.col(f"c{position}")
        reading.stop(text.rlike(_WRITTEN_VECTOR), reason, remedy)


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
    windows = reading.finish()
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
