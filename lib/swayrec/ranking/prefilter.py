"""Shortlist for a single group, where lanes would stand empty: one SIMD lane for each vector instead.

It serves tag-like vectors, whose values are (at most) a scale of the slot times a scale of the vector. With w
the profile times the slots' scales, and λ the largest w outside a few dozen leading slots,

    score <= vector's scale × (Σ (w - λ) over its leading slots + λ × its length).

The sum needs only one bit for each slot and vector, and few vectors pass the bound. Half of the tiles
are not even summed: a vector of n slots scores at most its scale × the sum of the n largest w.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.arrays.sparse import row_ids
from swayrec.ranking.shortlists import (
    DistinctVectors,
    Gate,
    Shortlists,
    keep_best,
    offer,
    select,
    unboosted_bound,
)
from swayrec.ranking.simd import LANES, TILE, aligned_zeros, at_least, sum_tile

LEADING = 52
_MOST_BITS = 1 << 29
_WORDS = TILE // LANES
_UNSATURATED = 14  # sums stop at 255, which a vector with so many of the best slots just reaches
_BARS = (0.7, 0.61, 0.52, 0.35, 0.0)  # as shares of the highest score that any vector could have


class Prefilter(NamedTuple):
    bits: Array  # uint64 [slots × words]: which vectors hold each slot
    slot_scales: Array  # float32 [slots]
    extremes: (
        Array  # float32 [words + tiles, 2]: the largest scale and length in each word, then in each tile
    )

    @staticmethod
    def of(distinct: DistinctVectors, slot_scales: Array, scales: Array) -> "Prefilter | None":
        """None unless the scales describe the values closely."""
        vector, slots = row_ids(distinct.starts), len(slot_scales)
        room = -(-len(scales) // TILE) * TILE
        tightness = np.mean(distinct.values / (slot_scales[distinct.slots] * scales[vector]))
        if room * slots > _MOST_BITS or tightness < 0.95:
            return None
        bits = aligned_zeros(slots * room // LANES, np.zeros(0, np.uint64))
        _set_bits(bits, distinct.slots.astype(np.int64) * room + vector)
        each = np.zeros((room, 2), np.float32)
        each[: len(scales)] = np.column_stack([scales, np.diff(distinct.starts)])
        extremes = np.vstack([each.reshape(-1, size, 2).max(axis=1) for size in (LANES, TILE)])
        return Prefilter(bits, slot_scales.astype(np.float32), extremes)


def factor_scales(rows: csr_array) -> tuple[Array, Array]:
    """A scale for each column and each row of a positive matrix, whose product is at least each entry."""
    logs = csr_array((np.log(rows.data), rows.indices, rows.indptr), rows.shape)
    ones = csr_array((np.ones(rows.nnz), rows.indices, rows.indptr), rows.shape)
    (by_row, in_row), (by_column, in_column) = (
        (logs.sum(axis), np.maximum(ones.sum(axis), 1)) for axis in (1, 0)
    )
    columns = np.zeros(rows.shape[1])
    for _ in range(8):
        columns = (by_column - ((by_row - ones @ columns) / in_row) @ ones) / in_column
    logs.data = rows.data / np.exp(columns)[rows.indices]
    return np.exp(columns), logs.max(axis=1).toarray().ravel()


@kernel
def _set_bits(words: Array, positions: Array) -> None:
    for position in positions:
        words[position >> 6] |= np.uint64(1) << np.uint64(position & 63)


@inner_kernel
def shortlist_one(
    distinct: DistinctVectors,
    prefilter: Prefilter,
    profile: Array,
    found: Shortlists,
    gate: Gate,
    lane: int,
    wanted: int,
) -> None:
    """Fill one lane of `found` for `profile` [slots], which has no negative entry."""
    slots = len(profile)
    words = len(prefilter.bits) // slots
    tiles, leading = words // _WORDS, min(LEADING, slots - 1)
    weights, rows = profile * prefilter.slot_scales, np.arange(slots) * words
    rest = np.float64(select(weights, rows, slots, leading))
    best, counted = _sums_of_largest(weights[:leading]), min(_UNSATURATED, leading)
    unit = max(best[counted] - counted * rest, 1e-6 * best[counted], 1e-30) / 250
    steps = np.empty(leading, np.uint32)
    for at in range(leading):
        steps[at] = int(np.ceil((weights[at] - rest) / unit)) * 0x01010101

    ceilings, is_summed = _tile_ceilings(prefilter, words, best, rest), np.zeros(tiles, np.bool_)
    sums, unscored = np.empty(words * LANES, np.uint8), np.empty(words, np.uint64)
    highest, found.counts[lane] = ceilings.max(), 0
    # The vectors with the highest bounds go first, so that the others meet a bar that is nearly final.
    for share in _BARS:
        for tile in range(tiles):
            bar = max(share * highest, unboosted_bound(found, gate, lane))
            if ceilings[tile] > bar and not is_summed[tile]:
                largest, is_summed[tile] = sum_tile(prefilter.bits, rows, steps, tile, sums, leading), True
                scale, length = prefilter.extremes[words + tile, 0], prefilter.extremes[words + tile, 1]
                if largest < 255:
                    ceilings[tile] = min(ceilings[tile], 1.00001 * scale * (largest * unit + rest * length))
                for word in range(tile * _WORDS, (tile + 1) * _WORDS):
                    unscored[word] = ~np.uint64(0)
            for word in range(tile * _WORDS, (tile + (ceilings[tile] > bar)) * _WORDS):
                bits = _may_pass(prefilter, sums, word, bar, unit, rest) & unscored[word]
                unscored[word] ^= bits
                while bits:
                    vector = word * LANES + int(np.int64(trailing_zeros(bits)))
                    _score(distinct, profile, vector, found, gate, lane, wanted)
                    bits &= bits - np.uint64(1)
        keep_best(found, lane, wanted)
        if unboosted_bound(found, gate, lane) >= share * highest:
            break


@inner_kernel
def _sums_of_largest(leading: Array) -> Array:
    """Entry n is the sum of the n largest."""
    best = np.zeros(len(leading) + 1)
    for at in range(len(leading)):  # a sort by counting, which vectorises
        place = np.int32(0)
        for other in range(len(leading)):
            is_before = (leading[other] > leading[at]) | ((leading[other] == leading[at]) & (other < at))
            place = np.int32(place + np.int32(is_before))
        best[place + 1] = leading[at]
    for at in range(len(leading)):
        best[at + 1] += best[at]
    return best


@inner_kernel
def _tile_ceilings(prefilter: Prefilter, words: int, best: Array, rest: float) -> Array:
    """What a vector of each tile would score if it held the very best slots."""
    ceilings = np.empty(len(prefilter.extremes) - words)
    for tile in range(len(ceilings)):
        scale, length = prefilter.extremes[words + tile, 0], int(prefilter.extremes[words + tile, 1])
        led = min(length, len(best) - 1)
        ceilings[tile] = 1.00001 * scale * (best[led] + rest * (length - led))
    return ceilings


@inline_kernel
def _may_pass(
    prefilter: Prefilter, sums: Array, word: int, bar: float, unit: float, rest: float
) -> np.uint64:
    least = (
        0.99999 * bar / max(prefilter.extremes[word, 0], 1e-30) - rest * prefilter.extremes[word, 1]
    ) / unit
    return at_least(sums, word, int(min(255.0, max(0.0, least + 1))))


@inline_kernel
def _score(
    distinct: DistinctVectors,
    profile: Array,
    vector: int,
    found: Shortlists,
    gate: Gate,
    lane: int,
    wanted: int,
) -> None:
    if vector < len(distinct.starts) - 1:
        total = np.float32(0)
        for at in range(np.uint64(distinct.starts[vector]), np.uint64(distinct.starts[vector + 1])):
            total += profile[distinct.slots[at]] * distinct.values[at]
        if total > unboosted_bound(found, gate, lane):
            offer(found, gate, lane, vector, np.float64(total), wanted)
