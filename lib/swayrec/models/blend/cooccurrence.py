"""Count the pairs of items in a block of baskets, keeping each item's strongest."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.arrays.sparse import compressed, row_ids
from swayrec.models.blend.baskets import Baskets
from swayrec.ranking.simd import prefetch

_BASKET_POWER = -0.6  # a pair counts less in a large basket
_WINDOW, _BACKWARD = 10, 0.3  # in order, a pair counts 1 / its distance, and this much of that backwards
_FINE_BITS, _MINUS_ZERO = 19, 1 << 31  # of a float32
_AHEAD = 2  # baskets that are fetched while one is read


class Pairs(NamedTuple):
    """Each is a sum over users, so blocks add up."""

    together: csr_array  # float32 [source items, target items]
    holders: Array  # [items]: the users who chose each
    own: Array  # [items]: the weight of an item's pairs with itself
    mass: Array  # [items]: that of all its pairs, kept or not


class _Kept(NamedTuple):
    starts: Array
    targets: Array
    sums: Array


class _Row(NamedTuple):
    """Room for the pairs of one source."""

    targets: Array
    sums: Array
    strengths: Array  # float32: what they are kept by
    bits: Array  # those, as uint32
    counts: Array  # of strengths by their leading bits; 0 between sources


def count_pairs(baskets: Baskets, in_order: bool, damping: Array, quotas: Array, most_visits: float) -> Pairs:
    """An item keeps its `quotas` of targets, by their sum times their `damping`.

    Past `most_visits` of pairs in all, the commonest items' pairs are scaled up from a part of their holders.
    """
    items, sizes, basket = len(damping), np.diff(baskets.starts), row_ids(baskets.starts).astype(np.int32)
    weights = np.maximum(sizes, 1) ** (0.0 if in_order else _BASKET_POWER)
    reach = np.minimum(sizes, 2 * _WINDOW) if in_order else sizes
    visits = np.bincount(baskets.items, reach[basket], items)
    own = np.bincount(baskets.items, weights[basket] * baskets.likings**2, items)
    totals = weights * np.bincount(basket, abs(baskets.likings), len(sizes))
    mass = np.bincount(baskets.items, totals[basket] * abs(baskets.likings), items)
    starts, entries = _entries_by_item(baskets.items, items)
    holders = np.diff(starts)
    used = np.ceil(holders * np.minimum(1, water_level(visits, most_visits) / np.maximum(visits, 1)))
    holdings = starts, entries, basket[entries], used.astype(np.int64)
    quotas = np.minimum(quotas, visits.astype(np.int64))
    kept = _count(baskets, holdings, weights, in_order, damping.astype(np.float32), quotas)
    return Pairs(
        compressed(kept.sums, kept.targets, kept.starts, (items, items)), holders.astype(float), own, mass
    )


def _entries_by_item(entries: Array, items: int) -> tuple[Array, Array]:
    by_item = compressed(
        np.ones(len(entries), bool), entries, np.arange(len(entries) + 1), (len(entries), items)
    ).tocsc()
    return by_item.indptr, by_item.indices


def water_level(amounts: Array, total: float) -> float:
    """The highest cap under which the amounts sum to no more than `total`."""
    ascending = np.sort(amounts)
    levels = (total - np.append(0, np.cumsum(ascending)[:-1])) / np.arange(len(amounts), 0, -1)
    return float(np.append(levels[levels < ascending], np.inf)[0])


def strongest(matrix: csr_array, damping: Array, quotas: Array) -> csr_array:
    """Each row's `quotas` of entries above 0, by their value times their column's `damping`."""
    targets, sums = matrix.indices.astype(np.int32, copy=False), matrix.data.astype(np.float32, copy=False)
    rows = _Kept(matrix.indptr.astype(np.int64), targets, sums)
    kept = _strongest(rows, damping.astype(np.float32), np.minimum(quotas, np.diff(rows.starts)))
    return compressed(kept.sums, kept.targets, kept.starts, matrix.shape)


@inner_kernel
def _room(quotas: Array, targets: int) -> tuple[_Kept, _Row]:
    room = quotas.sum()
    kept = _Kept(np.zeros(len(quotas) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    strengths = np.empty(targets + 1, np.float32)
    sums, counts = np.empty(targets + 1, np.float32), np.zeros(1 << (32 - _FINE_BITS), np.int32)
    return kept, _Row(np.empty(targets + 1, np.int32), sums, strengths, strengths.view(np.uint32), counts)


@inline_kernel
def _drop_weak(row: _Row, length: int, quota: int) -> int:
    """Leave `quota` entries above 0 and the few that are nearly as strong, in order. Returns how many."""
    level, above, left = 0, 0, 0
    for at in range(np.uint64(length)):
        row.counts[row.bits[at] >> np.uint32(_FINE_BITS)] += 1
        level = max(level, np.int64(row.bits[at] >> np.uint32(_FINE_BITS)) * (row.strengths[at] > 0))
    while level > 0 and (above := above + row.counts[level]) < quota:
        level -= 1
    for at in range(np.uint64(length)):
        own = np.int64(row.bits[at] >> np.uint32(_FINE_BITS))
        strength, to = row.strengths[at], np.uint64(left)
        row.targets[to], row.sums[to], row.strengths[to] = row.targets[at], row.sums[at], strength
        row.counts[np.uint64(own)] = 0
        left += (own >= level) & (strength > 0)
    return left


@inline_kernel
def _keep(kept: _Kept, source: int, row: _Row, length: int, quota: int) -> None:
    """Of equals, the earlier ones."""
    left = _drop_weak(row, length, quota) * (quota > 0)
    end, bar, ties = kept.starts[source], np.uint32(0), quota
    for bit in range(30 if left > quota else -1, -1, -1):  # the bits of floats above 0 rank as those do
        higher, reaching = np.uint32(bar | (1 << bit)), 0
        for at in range(np.uint64(left)):
            reaching += row.bits[at] >= higher
        bar = higher if reaching >= quota else bar
    for at in range(np.uint64(left)):
        ties -= row.bits[at] > bar
    for at in range(np.uint64(left)):
        ties -= row.bits[at] == bar
        if row.bits[at] > bar or (row.bits[at] == bar and ties >= 0):
            kept.targets[end], kept.sums[end] = row.targets[at], row.sums[at]
            end += 1
    kept.starts[source + 1] = end


@kernel
def _strongest(rows: _Kept, damping: Array, quotas: Array) -> _Kept:
    kept, row = _room(quotas, len(damping))
    for source, quota in enumerate(quotas):
        first, length = rows.starts[source], rows.starts[source + 1] - rows.starts[source]
        for at in range(length):
            row.targets[at], row.sums[at] = rows.targets[first + at], rows.sums[first + at]
            row.strengths[at] = row.sums[at] * damping[row.targets[at]]
        _keep(kept, source, row, length, quota)
    return _Kept(kept.starts, kept.targets[: kept.starts[-1]], kept.sums[: kept.starts[-1]])


@kernel
def _count(
    baskets: Baskets,
    holdings: tuple[Array, ...],
    weights: Array,
    in_order: bool,
    damping: Array,
    quotas: Array,
) -> _Kept:
    """`holdings` has each item's entries in the baskets, their baskets, and how many of an item's to use."""
    starts, entries, basket_of, used = holdings
    (kept, row), items, likings = _room(quotas, len(damping)), baskets.items, baskets.likings
    # A sum stays -0 until it is added to, though likings may then cancel to +0.
    together = np.full(len(damping), -0.0, np.float32)
    bits = together.view(np.uint32)
    for source, quota in enumerate(quotas):
        count, scale = 0, (starts[source + 1] - starts[source]) / max(1, used[source])
        for place in range(starts[source], starts[source] + used[source]):
            entry, coming = entries[place], entries[min(place + _AHEAD, len(entries) - 1)]
            for at in range(coming - 48, coming + 49, 16):
                prefetch(items, at)
                prefetch(likings, at)
            first, end = baskets.starts[basket_of[place]], baskets.starts[basket_of[place] + 1]
            weight = np.float32(scale * weights[basket_of[place]] * likings[entry])
            if in_order:
                first, end = max(first, entry - _WINDOW), min(end, entry + _WINDOW + 1)
            for at in range(np.uint64(first), np.uint64(end)):
                item, amount = np.uint32(items[at]), weight * likings[at]
                if in_order:
                    later = np.sign(baskets.times[at] - baskets.times[entry])
                    direction = (1 + _BACKWARD + later * (1 - _BACKWARD)) / 2
                    amount *= np.float32(direction / max(1, abs(np.int64(at) - entry)))
                row.targets[np.uint64(count)] = item
                count += bits[item] == _MINUS_ZERO
                together[item] += amount + np.float32(0)  # never -0
        together[source] = -0.0
        for at in range(np.uint64(count)):
            item = np.uint32(row.targets[at])
            row.sums[at], row.strengths[at] = together[item], together[item] * damping[item]
            together[item] = -0.0
        _keep(kept, source, row, count, quota)
    return _Kept(kept.starts, kept.targets[: kept.starts[-1]], kept.sums[: kept.starts[-1]])
