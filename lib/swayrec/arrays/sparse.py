"""Rows of unequal length, as kernels take them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, inline_kernel, kernel


class Ragged(NamedTuple):
    """Row r is `values[starts[r]:starts[r + 1]]`."""

    starts: Array  # int64 [rows + 1]
    values: Array  # int32

    @staticmethod
    def of(starts: Array, values: Array) -> "Ragged":
        return Ragged(np.require(starts, np.int64, ["C", "W"]), np.require(values, np.int32, ["C", "W"]))

    @staticmethod
    def empty(rows: int = 0) -> "Ragged":
        return Ragged(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32))

    def take(self, rows: Array) -> "Ragged":
        starts, positions = spans(self.starts, rows)
        return Ragged(starts, self.values[positions])

    def heads(self, most: int) -> "Ragged":
        """The first `most` values of each row."""
        places = np.arange(len(self.values)) - self.starts[row_ids(self.starts)]
        return Ragged(starts_of(np.minimum(np.diff(self.starts), most)), self.values[places < most])

    def matrix(self, width: int) -> csr_array:
        ones = np.ones(len(self.values))
        return csr_array((ones, self.values, self.starts), shape=(len(self.starts) - 1, width))


class Sparse(NamedTuple):
    """Compressed sparse rows."""

    starts: Array  # int64 [rows + 1]
    features: Array  # int32
    values: Array  # float64

    @staticmethod
    def of(matrix: csr_array) -> "Sparse":
        return Sparse(
            *Ragged.of(matrix.indptr, matrix.indices), np.require(matrix.data, np.float64, ["C", "W"])
        )

    def matrix(self, width: int) -> csr_array:
        return csr_array((self.values, self.features, self.starts), (len(self.starts) - 1, width))


def starts_of(lengths: Array) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=starts[1:], dtype=np.int64)
    return starts


def lengths_of(starts: Array) -> Array:
    """`np.diff`, without the microseconds that it spends on options."""
    return starts[1:] - starts[:-1]


def row_ids(starts: Array) -> Array:
    """The row of each entry."""
    return np.arange(len(starts) - 1).repeat(lengths_of(starts))


def spans(starts: Array, rows: Array) -> tuple[Array, Array]:
    """The starts of `rows` laid end to end, and where each of their entries comes from."""
    lengths = starts[rows + 1] - starts[rows]
    packed = starts_of(lengths)
    return packed, np.arange(packed[-1]) + np.repeat(starts[rows] - packed[:-1], lengths)


def incidence(rows: Array, columns: Array, shape: tuple[int, int], dtype: type = np.float64) -> csr_array:
    """A matrix with a 1 at each pair, however often it is named. Its rows' indices ascend."""
    bits = int(shape[1]).bit_length()
    kind: Any = np.int32 if shape[0] << bits < 2**31 else np.int64
    keys = rows.astype(kind) << bits | columns.astype(kind, copy=False)
    keys.sort()  # NumPy's sort is vectorised, and SciPy's takes ten times as long
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    starts = np.searchsorted(keys, np.arange(shape[0] + 1, dtype=kind) << bits)
    index = np.int32 if len(keys) < 2**31 else np.int64
    held = (keys & ((1 << bits) - 1)).astype(index, copy=False)
    return csr_array((np.ones(len(keys), dtype), held, starts.astype(index)), shape)


def compressed(values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> csr_array:
    """Given 64-bit starts, SciPy would widen the columns too, here and in all that is made of the matrix."""
    return csr_array((values, columns, starts.astype(np.int32) if starts[-1] < 2**31 else starts), shape)


def scale_rows(matrix: csr_array, divisors: Array) -> csr_array:
    """Each row over its divisor. A row whose divisor is 0 stays as it is."""
    data = np.repeat(np.where(divisors == 0, 1.0, divisors), np.diff(matrix.indptr))
    np.divide(matrix.data, data, out=data)
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_shares(matrix: csr_array) -> csr_array:
    """Each row over the sum of its entries' sizes."""
    sizes = csr_array((np.abs(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)
    return scale_rows(matrix, sizes.sum(axis=1))


def unit_rows(matrix: csr_array) -> csr_array:
    squares = csr_array((matrix.data**2, matrix.indices, matrix.indptr), shape=matrix.shape)
    return scale_rows(matrix, np.sqrt(squares.sum(axis=1)))


def widen(matrix: csr_array, width: int) -> csr_array:
    return csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], width))


@inline_kernel
def holds(sets: Ragged, row: int, value: int) -> bool:
    """Whether a row that ascends holds `value`."""
    at = first_at_least(sets.values, sets.starts[row], sets.starts[row + 1], value)
    return at < sets.starts[row + 1] and sets.values[at] == value


@inline_kernel
def first_at_least(ascending: Array, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def first_equal_rows(matrix: csr_array) -> Array:
    """For each row, the first row that equals it."""
    matrix.sort_indices()
    rows = Sparse.of(matrix)
    return _first_equal_rows(rows.starts, rows.features, rows.values.view(np.uint64))


@kernel
def _first_equal_rows(starts: Array, features: Array, bits: Array) -> Array:
    first = np.empty(len(starts) - 1, np.int32)
    table = np.full(2 * len(first) + 1, -1, np.int32)
    for row in range(len(first)):
        start, length = starts[row], starts[row + 1] - starts[row]
        digest = np.uint64(length)
        for at in range(start, start + length):
            digest = (digest + bits[at] + np.uint64(features[at])) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(31)
        slot = np.int64(digest % np.uint64(len(table)))
        while table[slot] >= 0:
            other, same = starts[table[slot]], 0
            if starts[table[slot] + 1] - other == length:
                while same < length and features[start + same] == features[other + same]:
                    if bits[start + same] != bits[other + same]:
                        break
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot] = row
        first[row] = table[slot]
    return first


def chains(first: Array) -> Array:
    """For each row, the next row with the same `first`, or -1."""
    order = np.argsort(first, kind="stable")
    following = np.full(len(first), -1, np.int32)
    linked = first[order[1:]] == first[order[:-1]]
    following[order[:-1][linked]] = order[1:][linked]
    return following


@kernel
def added_rows(left: Sparse, left_rows: Array, right: Sparse, right_rows: Array, width: int) -> Sparse:
    """Row r is the sum of `left_rows[r]` and `right_rows[r]`."""
    most = 0
    for row in range(len(left_rows)):
        most += left.starts[left_rows[row] + 1] - left.starts[left_rows[row]]
        most += right.starts[right_rows[row] + 1] - right.starts[right_rows[row]]
    starts, features, values = (
        np.zeros(len(left_rows) + 1, np.int64),
        np.empty(most, np.int32),
        np.empty(most),
    )
    pending, end = np.zeros(width), 0
    for row in range(len(left_rows)):
        first, last = right.starts[right_rows[row]], right.starts[right_rows[row] + 1]
        for at in range(first, last):
            pending[right.features[at]] = right.values[at]
        for at in range(np.uint64(left.starts[left_rows[row]]), np.uint64(left.starts[left_rows[row] + 1])):
            feature = np.uint32(left.features[at])
            features[end], values[end], pending[feature] = feature, left.values[at] + pending[feature], 0.0
            end += 1
        for alone in right.features[first:last]:
            if pending[alone] != 0:
                features[end], values[end], pending[alone] = alone, pending[alone], 0.0
                end += 1
        starts[row + 1] = end
    return Sparse(starts, features[:end], values[:end])
