"""Ids, labels and lists of them. `spark/inputs/cells` reads the logs' cells likewise, in Spark's SQL."""

import ast
import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import Codes, flatten, nest, texts
from swayrec.arrays.kernels import Array
from swayrec.errors import InputError
from swayrec.parsing.tables import is_plain

POINT_ZERO = r"^(0|-?[1-9]\d*)\.0$"  # how pandas writes a whole number in a column that has gaps
ROUNDED = r"^\d[.,]\d+[eE]\+\d\d$"  # a long id as a spreadsheet saves it, 1.23457E+18, stands for many
NO_VALUE = ("NA", "N/A", "NULL", "null", "None", "\\N")
# By a float's bits, the largest whole number that it holds with no neighbour rounding to it.
EXACT_UP_TO = {32: 2**24 - 1, 64: 2**53 - 1}

_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++(?:\.\d*+)?|None|null|nan"""
_WRITTEN_LIST = re.compile(rf"\[\s*+(?:(?:{_VALUE})(?:\s*+,\s*+|\s++|(?=\])))*+\]")


def as_ids(cells: pa.Array) -> pa.Array:
    """Integers or text. Null for an empty cell, and for a number that is not an exact whole one."""
    if not is_plain(cells.type):
        raise InputError(f"an id is a number or text, not {cells.type}.")
    if pa.types.is_integer(cells.type):
        return cells
    return _whole(cells) if _is_fractional(cells.type) else as_labels(cells)


def as_labels(cells: pa.Array) -> pa.Array:
    """Text, in which a whole number has no decimal point however it was stored. Null for an empty cell."""
    if _is_fractional(cells.type):
        return pc.coalesce(
            texts(_whole(cells)), pc.if_else(cells.is_null(nan_is_null=True), None, texts(cells))
        )
    if pa.types.is_binary(cells.type):
        return for_distinct(cells, _decoded, pa.string())
    text = texts(cells)
    if pc.any(pc.ends_with(trimmed := pc.utf8_trim(text, " "), ".0")).as_py():
        text = pc.if_else(
            pc.match_substring_regex(trimmed, POINT_ZERO), pc.utf8_slice_codeunits(trimmed, 0, -2), text
        )
    return pc.if_else(pc.utf8_length(trimmed).cast(pa.bool_()), text, pa.nulls(len(text), pa.string()))


def as_lists(cells: pa.Array, separator: str) -> pa.Array:
    """A list for each cell that is not empty: from a list, one value, `a|b`, or `['a', 'b']` as text."""
    if pa.types.is_list(cells.type):
        return cells
    if not pa.types.is_string(cells.type):
        return nest(np.arange(len(cells) + 1), cells, cells.is_null(nan_is_null=True))
    cells = pc.ascii_trim_whitespace(cells)
    lists = pc.split_pattern(pc.if_else(pc.equal(cells, ""), None, cells), separator)
    if pc.any(bracketed := pc.starts_with(cells, "[")).as_py():
        lists = pc.coalesce(
            for_distinct(pc.if_else(bracketed, cells, None), _written_list, lists.type), lists
        )
    starts, values = flatten(lists)
    return nest(starts, pc.utf8_trim(values, " "), lists.is_null())


def look_up(ids: pa.Array, known: Codes) -> Array:
    """The position of each id, or -1. One that is not known as it is written is tried without its outer spaces."""
    found = known.find(ids)
    if pa.types.is_string(ids.type) and (missed := found < 0).any():
        found[missed] = known.find(pc.utf8_trim_whitespace(pc.filter(ids, missed)))
    return found


def spellings(ids: pa.Array) -> pa.Array:
    """All that `look_up` may try for these ids."""
    return pc.unique(pa.concat_arrays([texts(ids), pc.utf8_trim_whitespace(texts(ids))]))


def _is_fractional(kind: pa.DataType) -> bool:
    """Spark reads Parquet's unsigned 64-bit integers as decimal(20, 0)."""
    return pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind != pa.decimal128(20, 0))


def _whole(cells: pa.Array) -> pa.Array:
    is_float = pa.types.is_floating(cells.type)
    size = pc.abs(cells.cast(pa.float64()))
    fits = pc.less_equal(size, float(EXACT_UP_TO[cells.type.bit_width]) if is_float else 9.223372036854775e18)
    whole = pc.if_else(fits, cells, None).cast(pa.int64(), safe=False)
    return pc.if_else(pc.equal(whole, cells), whole, None)


def for_distinct(cells: pa.Array, read: Callable[[Any], Any], kind: pa.DataType) -> pa.Array:
    encoded = cells.dictionary_encode()
    return pa.array([*map(read, encoded.dictionary.to_pylist())], kind).take(encoded.indices)


def _decoded(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex().upper()


def _written_list(text: str) -> list[str | None] | None:
    """As JSON, Python or NumPy write one. None for any other text, such as the title [REC]."""

    def read(value: str) -> str | None:
        if value[0] not in "'\"":
            return None if value.isalpha() else value
        return (
            value[1:-1] if "\\" not in value else (json.loads if value[0] == '"' else ast.literal_eval)(value)
        )

    with contextlib.suppress(ValueError, SyntaxError):
        return [*map(read, re.findall(_VALUE, text))] if _WRITTEN_LIST.fullmatch(text) else None
    return None
