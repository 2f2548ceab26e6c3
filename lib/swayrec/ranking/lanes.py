"""Shortlist for 64 groups at once, one SIMD lane each."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from swayrec.arrays.kernels import Array, kernel
from swayrec.ranking.rules import PLAIN, RAISED
from swayrec.ranking.shortlists import DistinctVectors, Gate, Shortlists, keep_best, offer, unboosted_bound
from swayrec.ranking.simd import LANES, aligned_zeros, score_lanes

_SAMPLE_EVERY = 32
_FIXED_ONE = 2.0**16


@kernel
def sweep(
    distinct: DistinctVectors,
    values: Array,
    table: Array,
    found: Shortlists,
    wanted: int,
    gate: Gate,
    standings: Array,
) -> None:
    """Fill `found` with about the `wanted` best vectors above its bounds, for `table` [slots × LANES].

    A sample first sets bounds that few will pass. If it errs high a lane comes out short, never wrong.
    `standings` [vectors] is from `vector_standings`, or empty.
    """
    scores, bounds, lowered = (
        aligned_zeros(LANES, table),
        aligned_zeros(LANES, table),
        aligned_zeros(LANES, table),
    )
    starts, slots, count = distinct.starts, distinct.slots, len(distinct.starts) - 1
    expected, top = wanted / _SAMPLE_EVERY, _FIXED_ONE - 1 if table.itemsize == 2 else np.inf
    is_sampled = count > 8 * _SAMPLE_EVERY * np.sqrt(wanted) + 8 * wanted
    for step in (_SAMPLE_EVERY, 1):
        if step > 1 and not is_sampled:
            continue
        most = min(wanted, int(expected + 3 * np.sqrt(expected) + 3)) if step > 1 else wanted
        for lane in range(LANES):
            found.counts[lane], bounds[lane] = 0, min(found.bounds[lane], top)
            lowered[lane] = min(unboosted_bound(found, gate, lane), top) if lane < len(gate.requests) else top
        for vector in range(np.uint64(0), np.uint64(count), np.uint64(step)):
            standing = standings[vector] if len(standings) else PLAIN
            start, end = starts[vector], starts[vector + np.uint64(1)]
            if standing == PLAIN:
                bits = score_lanes(table, slots, values, start, end, bounds, scores)
            elif standing == RAISED:
                bits = score_lanes(table, slots, values, start, end, lowered, scores)
            else:
                continue
            while bits:
                lane = int(np.int64(trailing_zeros(bits)))
                bits &= bits - np.uint64(1)
                offer(found, gate, lane, int(np.int64(vector)), np.float64(scores[lane]), most)
                if found.counts[lane] == most:
                    bounds[lane] = min(found.bounds[lane], top)
                    lowered[lane] = min(unboosted_bound(found, gate, lane), top)
        for lane in range(LANES):
            keep_best(found, lane, most)


@kernel
def vector_standings(of_items: Array, vector_of: Array, vectors: int) -> Array:
    """The highest of its items' standings under the rules, for each vector."""
    standings = np.zeros(vectors, np.uint8)
    for item, vector in enumerate(vector_of):
        standings[vector] = max(standings[vector], of_items[item])
    return standings


def fixed_point_values(distinct: DistinctVectors) -> Array:
    """uint32: each value as a fraction of the largest, rounded up to 16 bits, twice."""
    fractions = distinct.values.astype(np.float64) / distinct.values.max()
    return np.ceil(fractions * (_FIXED_ONE - 1)).astype(np.uint32) * np.uint32(0x10001)


def sweep_in_fixed_point(
    distinct: DistinctVectors,
    in_fixed: tuple[Array, float, float],
    table: Array,
    found: Shortlists,
    wanted: int,
    gate: Gate,
    standings: Array,
) -> None:
    """Twice as fast, where nothing is negative. All rounding is upward, so the bounds hold.

    No vector is longer than `reach` in norm, and its `largest` value stands for 1 in `values`.
    """
    (values, reach, largest), lanes = in_fixed, table.reshape(-1, LANES)
    # By Cauchy-Schwarz no sum passes 3/4 of the range, which leaves room for the rounding of 2,048 terms.
    units = np.maximum(np.sqrt(np.einsum("sl,sl->l", lanes, lanes)), 1) * reach / (0.75 * _FIXED_ONE)
    fixed = aligned_zeros(len(table), distinct.slots)
    fixed[:] = np.ceil(lanes * (largest * _FIXED_ONE / (_FIXED_ONE - 1) / units)).ravel()
    np.clip(found.bounds, 0, _FIXED_ONE - 1, out=found.bounds)
    sweep(distinct, values, fixed, found, wanted, gate, standings)
    found.bounds[:] *= units
