"""Tables in memory, in the few Arrow types that both Spark and the parsers take."""

import contextlib
import json
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from swayrec.errors import InputError
from swayrec.parsing.column_names import fold_name


def as_table(frame: Any, nested: Collection[str] = ()) -> pa.Table:
    """From a pandas DataFrame, a dict of columns, or anything else that `pyarrow.table` takes.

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
        try:
            is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
            read = _nested_column if fold_name(str(name)) in nested else partial(pa.array, from_pandas=True)
            column = values if is_arrow else read(values)
        except (pa.ArrowException, OverflowError) as error:
            raise InputError(f"column {name!r} mixes types ({error}). Convert it to one type.") from None
        names.append(str(name))
        columns.append(plain(column))
    return pa.table(columns, names=names)


def _nested_column(cells: Any) -> pa.Array:
    """As JSON where Arrow would refuse the cells, or would give every row a field for each key of any dict."""
    if not any(isinstance(cell, Mapping) for cell in cells):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return pa.array(cells, from_pandas=True)
    objects = map(as_objects, cells)
    return pa.array(
        [each if each is None or isinstance(each, str) else json.dumps(each) for each in objects], pa.string()
    )


def as_objects(value: Any) -> Any:
    """In the types that JSON has."""
    if isinstance(value, str | int):
        return value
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
    if column.type == pa.uuid():
        return pa.array([each and str(each) for each in column.to_pylist()], pa.string())
    return column if (kind := _plain(column.type)) == column.type else column.cast(kind, safe=False)


def _plain(kind: pa.DataType) -> pa.DataType:
    """The nearest type that Spark takes from Arrow without changing the values."""
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_fixed_size_binary(kind) or kind == pa.large_binary():
        return pa.binary()
    if kind == pa.float16():
        return pa.float32()
    if pa.types.is_duration(kind):
        return pa.duration("us")
    if kind in (pa.null(), pa.uint64(), pa.large_string(), pa.string_view()) or pa.types.is_time(kind):
        return pa.string()
    return pa.int64() if pa.types.is_unsigned_integer(kind) else kind


def is_plain(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType)
