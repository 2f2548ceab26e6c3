"""The attribute values that a model knows."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from swayrec import limits
from swayrec.arrays.arrow import Codes, combine_chunks, distinct, flatten, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import incidence, row_ids
from swayrec.data.items import attribute_columns
from swayrec.errors import InputError

OWN = -1  # the attribute of a value that stands for one item
_ITEMS_AT_ONCE = 1 << 16  # to encode them takes six times the memory of the result


def values_held(items: pa.Table, column: str) -> tuple[pa.Array, csr_array]:
    """One attribute's distinct values, and the matrix items × those values."""
    starts, cells = flatten(items[column])
    values, indices = distinct(cells)
    return values, incidence(row_ids(starts), indices, (items.num_rows, len(values)))


class Vocabulary:
    """Columns: attribute (its position in the settings, or OWN) and value. Rows are only ever appended."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.attribute, self.values = numbers(table["attribute"]), combine_chunks(table["value"])

    def __len__(self) -> int:
        return self.table.num_rows

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return Vocabulary, (self.table,)

    @staticmethod
    def learn(
        items: pa.Table, max_values: int | None, min_items: int, known: "Vocabulary | None"
    ) -> "Vocabulary":
        vocabulary = known or Vocabulary(_entries(OWN, pa.array([], pa.string())))
        valued = np.zeros(items.num_rows, bool)
        for attribute, column in enumerate(attribute_columns(items)):
            values, held = values_held(items, column)
            counts = pa.table({"items": np.bincount(held.indices, minlength=len(values)), "value": values})
            order = numbers(pc.sort_indices(counts, [("items", "descending"), ("value", "ascending")]))
            kept = order[numbers(counts["items"])[order] >= min_items][:max_values].astype(np.int64)
            vocabulary = vocabulary._with(attribute, values.take(kept))
            valued |= np.diff(held[:, kept].indptr) > 0
        vocabulary = vocabulary._with(OWN, pc.filter(texts(items["item_id"]), ~valued))
        if len(vocabulary) > limits.ATTRIBUTE_VALUES:
            raise InputError(
                f"inputs.items: {len(vocabulary):,} attribute values; the limit is {limits.ATTRIBUTE_VALUES:,}. "
                "Drop rare ones with preferences.min_items or preferences.max_values."
            )
        return vocabulary

    def _with(self, attribute: int, values: pa.Array) -> "Vocabulary":
        new = pc.filter(values, self._find(attribute, values) < 0)
        return Vocabulary(pa.concat_tables([self.table, _entries(attribute, new)]).combine_chunks())

    @cached_property
    def _codes(self) -> dict[int, tuple[Codes, Array]]:
        rows = {
            attribute: np.flatnonzero(self.attribute == attribute) for attribute in np.unique(self.attribute)
        }
        return {attribute: (Codes(self.values.take(at)), np.append(at, -1)) for attribute, at in rows.items()}

    def _find(self, attribute: int, values: pa.Array) -> Array:
        if attribute not in self._codes:
            return np.full(len(values), -1)
        codes, rows = self._codes[attribute]
        return rows[codes.find(values)]

    def encode(self, items: pa.Table) -> csr_array:
        """items × values, of ones. Unknown values are ignored, and an item with none is its own value."""
        firsts = range(0, max(1, items.num_rows), _ITEMS_AT_ONCE)
        return vstack([self._encode(items.slice(first, _ITEMS_AT_ONCE)) for first in firsts], format="csr")

    def _encode(self, items: pa.Table) -> csr_array:
        rows, columns = [], []
        unvalued = np.ones(items.num_rows, bool)
        for attribute, column in enumerate(attribute_columns(items)):
            starts, cells = flatten(items[column])
            found = self._find(attribute, cells)
            rows.append(row_ids(starts)[found >= 0])
            columns.append(found[found >= 0])
            unvalued[rows[-1]] = False
        own = self._find(OWN, pc.filter(combine_chunks(items["item_id"]), unvalued))
        rows.append(np.flatnonzero(unvalued)[own >= 0])
        columns.append(own[own >= 0])
        return incidence(np.concatenate(rows), np.concatenate(columns), (items.num_rows, len(self)))

    def without_own(self, values: csr_array) -> csr_array:
        """Drop the columns of `values` that stand for single items. They come last in a first vocabulary."""
        return values[:, : np.count_nonzero(self.attribute != OWN)]

    def attribute_names(self, attributes: list[str]) -> pa.Array:
        """Each value's attribute by name."""
        return pa.array(["item_id", *attributes]).take(self.attribute + 1)


def _entries(attribute: int, values: pa.Array) -> pa.Table:
    return pa.table({"attribute": np.full(len(values), attribute, np.int32), "value": values})
