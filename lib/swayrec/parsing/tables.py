"""Tables in memory, in the few Arrow types that both Spark and the parsers take."""

import contextlib
import json
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from swayrec.parsing.column_names import fold_name, matches

_WIDER = {
    pa.null(): pa.string(),
    pa.uint64(): pa.string(),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def as_table(frame: Any, nested: Collection[str] = ()) -> pa.Table:
    """From a pandas DataFrame, a dict of columns, or anything that offers an Arrow stream.

    The columns named in `nested`, in folded form, may hold any of Python's dicts and lists.
    """
    if isinstance(frame, pd.DataFrame):
        frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    elif not isinstance(frame, Mapping):
        frame = pa.table(frame)
    is_table = isinstance(frame, pa.Table)
    pairs = zip(frame.column_names, frame.columns, strict=True) if is_table else frame.items()
    names, columns = [], []
    for name, values in pairs:
        names.append(str(name))
        columns.append(plain(_column(values, may_nest=fold_name(str(name)) in nested)))
    return pa.table(columns, names=names)


def _column(cells: Any, may_nest: bool) -> pa.Array:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    # Arrow would give every row a field for each key of any dict.
    if not (may_nest and any(isinstance(cell, Mapping) for cell in cells)):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(cells, from_pandas=True)
    return _as_text(cells)


def _as_text(cells: Any) -> pa.Array:
    """For a column that mixes types, or has one that Spark lacks. The readers take numbers and lists from text."""
    objects = map(as_objects, cells)
    return pa.array(
        [each if each is None or isinstance(each, str) else json.dumps(each) for each in objects], pa.string()
    )


def as_objects(value: Any) -> Any:
    """In the types that JSON has."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=True, warnings=False)
    if isinstance(value, Mapping):
        return {str(key): as_objects(each) for key, each in value.items()}
    if isinstance(value, pa.Array | pa.ChunkedArray):
        value = value.to_pylist()
    if pd.api.types.is_list_like(value):
        return [*map(as_objects, value)]
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return None if pd.isna(value) else value if isinstance(value, int | float) else str(value)


def plain(column: pa.Array) -> pa.Array:
    if (kind := _plain(column.type)) == column.type:
        return column
    if kind is None and str(column.type) != "extension<arrow.uuid>":
        # It is refused if it is used. As text, a period would pass for the number that it is stored as.
        return pa.nulls(len(column), pa.struct({str(column.type): pa.int32()}))
    with contextlib.suppress(pa.ArrowNotImplementedError):
        if kind is not None:
            return column.cast(kind, safe=False)
    return _as_text(column.to_pylist())


def _plain(kind: pa.DataType) -> pa.DataType | None:
    """The nearest type that Spark takes from Arrow without changing the values, if there is one."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_union(kind) or pa.types.is_interval(kind):
        return None
    if pa.types.is_struct(kind) or pa.types.is_map(kind):
        fields = [*kind] if pa.types.is_struct(kind) else [kind.key_field, kind.item_field]
        kinds = [_plain(field.type) for field in fields]
        if not kinds or any(each is None for each in kinds):
            return None
        return pa.map_(*kinds) if pa.types.is_map(kind) else pa.struct(map(pa.Field.with_type, fields, kinds))
    if pa.types.is_nested(kind):
        return None if (element := _plain(kind.value_type)) is None else pa.list_(element)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if "binary" in str(kind):  # large, fixed in size, or a view
        return pa.binary()
    if "string" in str(kind) or pa.types.is_time(kind) or pa.types.is_decimal256(kind):
        return pa.string()
    return _WIDER.get(kind, pa.int64() if pa.types.is_unsigned_integer(kind) else kind)


def with_fields(table: pa.Table, paths: Iterable[str | None]) -> pa.Table:
    """With a column for each nested field, such as party.ids, that is there and is no column's name."""
    for path in [path for path in paths if path and "." in path and not matches(path, table.column_names)]:
        flat = table
        for _ in range(path.count(".")):
            flat = flat.flatten()
        if found := matches(path, flat.column_names):
            table = table.append_column(path, flat[found[0]])
    return table


def is_plain(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType)
