"""Columns of users' own that rules and `max_per` name: of items, of windows or of requests."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from swayrec.arrays.arrow import Column, combine_chunks, distinct, flatten, nest, numbers, texts
from swayrec.arrays.bits import to_bits
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, incidence, row_ids, starts_of
from swayrec.errors import InputError, SettingsError, suggest
from swayrec.parsing.cells import NO_VALUE, as_labels, as_lists
from swayrec.parsing.column_names import matches
from swayrec.parsing.tables import plain
from swayrec.settings.inputs import Source
from swayrec.settings.rules import Range, Wanted

_BOOLEANS = {"true": ("1", "yes", "y", "t"), "false": ("0", "no", "n", "f")}
# A boolean meets each of its spellings, which do not meet one another: `no` may be Norway.
_SPELLINGS = _BOOLEANS | {each: (boolean,) for boolean, spellings in _BOOLEANS.items() for each in spellings}
_CACHED_BYTES = 64 << 20


def as_label_lists(cells: Column, source: Source) -> pa.Array:
    """A list of texts for each cell, with none for an empty one."""
    starts, values = flatten(as_lists(plain(combine_chunks(cells)), source.list_separator))
    labels = pc.utf8_trim_whitespace(as_labels(values))
    is_value = numbers(labels.is_valid())
    if source.null_values:
        is_value &= ~numbers(pc.is_in(labels, pa.array(source.null_values)))
    return nest(starts_of(is_value)[starts], pc.filter(labels, is_value))


def as_numbers(labels: pa.Array, source: Source) -> tuple[Array, Array]:
    """NaN where there is none; and which labels are neither a number nor a usual word for none."""
    text = pc.replace_substring(labels, ",", ".") if source.decimal == "," else labels
    read = np.array(pd.to_numeric(text.to_numpy(zero_copy_only=False), errors="coerce"), float)
    return read, np.isnan(read) & ~numbers(pc.is_in(labels, pa.array([*NO_VALUE, "nan", "NaN"])))


def folded(labels: pa.Array) -> pa.Array:
    """In one letter case and Unicode form, and with 4.50 as 4.5."""
    lower = pc.utf8_lower(pc.utf8_normalize(labels, "NFKC"))
    return pc.replace_substring_regex(lower, r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2")


class Values:
    """The values of one column. Row r of `lists` belongs to `owners[r]`, one of `count`, or to none at -1."""

    def __init__(
        self,
        label: str,
        lists: Column,
        source: Source,
        owners: Array | None = None,
        count: int = 0,
        are_ids: bool = False,
    ) -> None:
        starts, labels = flatten(lists)
        self._label, self._source, self._are_ids = label, source, are_ids
        self.count = len(lists) if owners is None else count
        self.labels, value = distinct(labels)
        owner = row_ids(starts) if owners is None else owners[row_ids(starts)]
        self._pairs = value[owner >= 0], owner[owner >= 0]

    @functools.cached_property
    def held(self) -> csr_array:
        """[owners, labels]"""
        return incidence(*self._pairs[::-1], (self.count, len(self.labels)))

    @functools.cached_property
    def _holders(self) -> Ragged:
        holders = incidence(*self._pairs, (len(self.labels), self.count), bool)
        return Ragged.of(holders.indptr, holders.indices)

    @functools.cached_property
    def _keys(self) -> pa.Array:
        return self.labels if self._are_ids else folded(self.labels)

    @functools.cached_property
    def _numbers(self) -> Array:
        read, is_wrong = as_numbers(self.labels, self._source)
        if is_wrong.any():
            example = pc.filter(self.labels, is_wrong)[0].as_py()
            hint = ' If that is a decimal comma, say so with  decimal: ","' * ("," in example)
            raise InputError(f"{self._label} holds {example!r}, and a rule's range needs numbers.{hint}")
        return read

    def _keys_of(self, wanted: tuple[str, ...]) -> pa.Array:
        labels = as_labels(pa.array(wanted, pa.string()))
        return labels if self._are_ids else folded(pc.utf8_trim_whitespace(labels))

    def _are_wanted(self, wanted: Wanted) -> Array:
        """bool [labels]"""
        if isinstance(wanted, Range):
            least, greatest = (
                -np.inf if wanted.min is None else wanted.min,
                np.inf if wanted.max is None else wanted.max,
            )
            return (self._numbers >= least) & (self._numbers <= greatest)
        keys = self._keys_of(wanted)
        if not self._are_ids:
            others = [other for key in keys.to_pylist() for other in _SPELLINGS.get(key, ())]
            keys = pa.concat_arrays([keys, pa.array(others, pa.string())])
        return numbers(pc.is_in(self._keys, keys))

    def absent(self, wanted: Wanted) -> list[str]:
        """The `wanted` values that nobody has."""
        if isinstance(wanted, Range):
            return []
        keys = self._keys_of(wanted)
        unseen = pa.array(wanted).filter(pc.invert(pc.is_in(keys, self._keys))).to_pylist()
        return [
            each for each in unseen if each.lower() not in _SPELLINGS or not self._are_wanted((each,)).any()
        ]

    def holding(self, wanted: Wanted) -> Array:
        """bool [owners]: those with a value that is `wanted`."""
        found = np.zeros(self.count, bool)
        found[self._holders.take(np.flatnonzero(self._are_wanted(wanted))).values] = True
        return found


class RawColumns(NamedTuple):
    """An input's columns as they are stored. `names` has them all, and `cells` those that were fetched."""

    label: str
    names: Sequence[str]
    cells: dict[str, Column]
    source: Source
    remedy: str = ""  # for one that was not


class UserColumns:
    """Reads each column when it is first named. Rows have `owners`, as in `Values`."""

    def __init__(self, raw: RawColumns, owners: Array, count: int) -> None:
        self.raw, self.count, self._owners = raw, count, owners
        self.values, self.cells = functools.cache(self._values), functools.cache(self._cells)
        self.bits = functools.lru_cache(max(8, 8 * _CACHED_BYTES // max(1 << 16, count)))(self._bits)

    def has(self, name: str) -> bool:
        return bool(matches(name, self.raw.names))

    def _values(self, name: str) -> Values:
        found, column = self._find(name)
        label, source, is_id = self.raw.label, self.raw.source, found == "item_id"
        lists = nest(np.arange(len(column) + 1), texts(column)) if is_id else as_label_lists(column, source)
        return Values(f"{label}: `{name}`", lists, source, self._owners, self.count, is_id)

    def _cells(self, name: str) -> pa.Array:
        """Each owner's first cell that is not null."""
        column = combine_chunks(self._find(name)[1])
        rows, firsts = (
            np.flatnonzero(numbers(column.is_valid()) & (self._owners >= 0))[::-1],
            np.full(self.count, -1),
        )
        firsts[self._owners[rows]] = rows
        return column.take(pa.array(firsts, mask=firsts < 0))

    def _find(self, name: str) -> tuple[str, Column]:
        label, names, cells, _, remedy = self.raw
        if not (found := matches(name, names)):
            raise SettingsError(f"{label} has no column {name!r} of plain values. {suggest(name, names)}")
        if names[found[0]] not in cells:
            raise SettingsError(f"{label}: its column {name!r} is not stored. {remedy}")
        return names[found[0]], cells[names[found[0]]]

    def _bits(self, name: str, wanted: Wanted) -> Array:
        """The owners that have a `wanted` value in the column."""
        return to_bits(self.values(name).holding(wanted))
