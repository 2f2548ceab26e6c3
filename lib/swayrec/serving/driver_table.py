"""Requests given on the driver as an Arrow table, put into the input layer's columns without Spark."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec import limits
from swayrec.columns import Codes, distinct, flatten, nest, texts, whole
from swayrec.errors import InputError
from swayrec.ranking.sparse import starts_of
from swayrec.serving.requests import micros
from swayrec.settings import Settings
from swayrec.settings.recommend import Recommend, read_moment

_OURS = ("request_id", "members", "group_id", "time", "until", "candidates", "exclude")


def standardise(given: pa.Table, settings: Settings, options: Recommend, groups: pa.Table | None) -> pa.Table:
    columns = _find_columns(given, settings)
    if "request_id" not in columns or not columns.keys() & {"members", "group_id"}:
        missing = "'members' or 'group_id'" if "request_id" in columns else "'request_id'"
        raise InputError(f"requests: no column {missing}. The table has: {', '.join(given.column_names)}.")
    ids = columns["request_id"]
    if ids.null_count or len(pc.unique(ids)) < len(ids):
        counts = pc.value_counts(ids)
        wrong = None if ids.null_count else counts.filter(pc.greater(counts.field(1), 1))[0][0].as_py()
        raise InputError(
            f"requests: request_id {wrong!r} is empty or occurs more than once. Each must be unique."
        )

    source = settings.inputs.requests
    separator = source.list_separator if source else "|"
    for name in columns.keys() & {"members", "candidates", "exclude"}:
        columns[name] = _as_lists(name, columns[name], separator)
    if "group_id" in columns and ("members" not in columns or columns["members"].null_count):
        members = _members_of(columns["group_id"], groups)
        columns["members"] = pc.coalesce(columns["members"], members) if "members" in columns else members
    for name in columns.keys() & {"time", "until"}:
        columns[name] = _as_micros(name, columns[name], settings.context.timezone)
    if options.time is not None:
        times = columns.get("time", pa.nulls(len(ids), pa.int64()))
        columns["time"] = times.fill_null(micros(options.time, settings.context.timezone))
    for position, (name, dimension) in enumerate(settings.context.dimensions.items()):
        if (column := columns.pop(name, None)) is not None:
            columns[f"context_{position}"] = (
                _as_lists(name, column, separator) if dimension.per_item else texts(column)
            )
    return pa.table(columns)


def _find_columns(given: pa.Table, settings: Settings) -> dict[str, pa.Array]:
    mapping = settings.inputs.requests.columns if settings.inputs.requests else {}
    free, columns = list(given.column_names), {}
    # Exact names first, so that a dimension called `Time` is not taken for our `time`.
    for fold in (str, lambda name: name.strip().casefold()):
        for ours in (*settings.context.dimensions, *_OURS):
            found = [name for name in free if fold(name) in (fold(ours), fold(mapping.get(ours) or ours))]
            if found and ours not in columns:
                free.remove(found[0])
                columns[ours] = whole(given[found[0]])
    return columns


def _as_lists(name: str, column: pa.Array, separator: str) -> pa.Array:
    if pa.types.is_map(column.type) or pa.types.is_struct(getattr(column.type, "value_type", column.type)):
        raise InputError(f"requests: `{name}` holds dicts, whose values would be lost. Give lists of ids.")
    if not hasattr(column.type, "value_type") or pa.types.is_dictionary(column.type):
        cells = pc.utf8_trim_whitespace(texts(column))
        column = pc.split_pattern(pc.if_else(pc.equal(cells, ""), None, cells), separator)
    starts, values = flatten(column)
    limit = limits.GROUP_SIZE if name == "members" else limits.LIST_CELL
    if np.diff(starts).max(initial=0) > limit:
        raise InputError(f"requests: a `{name}` list has over {limit:,} values, which is the limit.")
    values = pc.utf8_trim_whitespace(
        texts(values.cast(pa.int64()) if pa.types.is_floating(values.type) else values)
    )
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), values, mask=column.is_null())


def _members_of(group_ids: pa.Array, groups: pa.Table | None) -> pa.Array:
    if groups is None:
        raise InputError("requests: they name a group_id, but there is no `groups` input.")
    row = Codes(texts(groups["group_id"])).find(group_ids)
    starts, members = flatten(groups["members"].take(row[row >= 0]))
    return nest(starts[starts_of(row >= 0)], texts(members))


def _as_micros(name: str, column: pa.Array, timezone: str) -> pa.Array:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return column.cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64())
    if pa.types.is_timestamp(
        column.type
    ):  # clocks change on the minute, so only the distinct minutes are looked up
        local = column.cast(pa.timestamp("us"), safe=False)
        minutes = pc.floor_temporal(local, unit="minute")
        return pc.add(
            _as_micros(name, texts(minutes), timezone), pc.subtract(local, minutes).cast(pa.int64())
        )
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        seconds = pc.less(pc.abs(column), 1e11)  # the year 5138 in seconds, 1973 in milliseconds
        return pc.multiply(column.cast(pa.float64()), pc.if_else(seconds, 1e6, 1e3)).cast(
            pa.int64(), safe=False
        )
    cells, indices = distinct(column)
    try:
        moments = [
            micros(read_moment(cell), timezone) if cell.strip() else None for cell in cells.to_pylist()
        ]
    except ValueError as error:
        raise InputError(f"requests: `{name}`: {error}") from None
    return pa.array([*moments, None], pa.int64()).take(indices % (len(moments) + 1))
