"""A bucket sort for scores, several times quicker than comparing them."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.ranking.order import float_bits, round_score

_FEW = 12  # buckets up to this size are left to the insertion sort


@inline_kernel
def _spread(keys: Array, order: Array, spare_keys: Array, spare_order: Array, ends: Array) -> int:
    """Group `keys` and `order` [run] into buckets of equal width, in order, and return how many.

    Bucket b then ends at `ends[b]`. A run of equal keys needs none.
    """
    low = high = keys[0]
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, keys[at])
    if low == high:
        return 0
    span, shift = np.uint64(high - low), np.uint64(0)
    while span >> shift >= np.uint64(2 * len(keys)):
        shift += np.uint64(1)
    buckets = np.int64(span >> shift) + 1
    for bucket in range(buckets):
        ends[bucket] = 0
    for at in range(len(keys)):
        spare_keys[at], spare_order[at] = keys[at], order[at]
    for at in range(len(keys)):
        ends[np.uint64(keys[at] - low) >> shift] += 1
    start = 0
    for bucket in range(buckets):
        ends[bucket], start = start, start + ends[bucket]
    for at in range(len(keys)):
        home = np.uint64(spare_keys[at] - low) >> shift
        to = ends[home]
        keys[to], order[to], ends[home] = spare_keys[at], spare_order[at], to + 1
    return int(buckets)


@kernel
def sort_scores(scores: Array) -> tuple[Array, Array]:
    """Integer keys that compare as the rounded `scores` [n] do, ascending, and the position of each.

    Crowded buckets are spread again over their own range, so no distribution of scores is slow.
    """
    size = len(scores)
    keys, order = np.empty(size, np.int64), np.empty(size, np.uint32)
    for at in range(size):
        bits = float_bits(round_score(scores[at]))
        keys[at], order[at] = bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF), at
    spare_keys, spare_order = np.empty(size, np.int64), np.empty(size, np.uint32)
    ends = np.empty(2 * size, np.uint32)
    crowded = np.empty(2 * (size // _FEW + 1), np.int64)  # a stack of starts and ends
    crowded[0], crowded[1], top = 0, size, 2 if size > _FEW else 0
    while top:
        top -= 2
        first, last = crowded[top], crowded[top + 1]
        start = first
        for bucket in range(_spread(keys[first:last], order[first:last], spare_keys, spare_order, ends)):
            end = first + ends[bucket]
            if end - start > _FEW:
                crowded[top], crowded[top + 1] = start, end
                top += 2
            start = end
    for at in range(1, size):
        key, position, to = keys[at], order[at], at
        while to > 0 and keys[to - 1] > key:
            keys[to], order[to] = keys[to - 1], order[to - 1]
            to -= 1
        keys[to], order[to] = key, position
    return keys, order
