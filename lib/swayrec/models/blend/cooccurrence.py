"""Count the pairs of items in a block of baskets, keeping each item's strongest."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import compressed, row_ids
from swayrec.models.blend.baskets import Baskets

_BASKET_POWER = -0.6  # a pair counts less in a large basket
_WINDOW, _BACKWARD = 10, 0.3  # in order, a pair counts 1 / its distance, and this much of that backwards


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
    holdings = starts, entries, basket, used.astype(np.int64)
    kept = _count(baskets, holdings, weights, in_order, damping, np.minimum(quotas, visits.astype(np.int64)))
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
    kept = _strongest(rows, damping, np.minimum(quotas, np.diff(rows.starts)))
    return compressed(kept.sums, kept.targets, kept.starts, matrix.shape)


@kernel
def _room(quotas: Array) -> _Kept:
    return _Kept(
        np.zeros(len(quotas) + 1, np.int64),
        np.empty(quotas.sum(), np.int32),
        np.empty(quotas.sum(), np.float32),
    )


@kernel
def _keep(kept: _Kept, row: int, targets: Array, sums: Array, damping: Array, quota: int) -> None:
    strengths, end = sums * damping[targets], kept.starts[row]
    bar = max(0.0, np.partition(strengths, -quota)[-quota]) if 0 < quota < len(targets) else 0.0
    for takes_ties in (False, True):
        for at, strength in enumerate(strengths):
            if end < kept.starts[row] + quota and (strength == bar > 0 if takes_ties else strength > bar):
                kept.targets[end], kept.sums[end] = targets[at], sums[at]
                end += 1
    kept.starts[row + 1] = end


@kernel
def _strongest(rows: _Kept, damping: Array, quotas: Array) -> _Kept:
    kept = _room(quotas)
    for row, quota in enumerate(quotas):
        first, end = rows.starts[row], rows.starts[row + 1]
        _keep(kept, row, rows.targets[first:end], rows.sums[first:end], damping, quota)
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
    """`holdings` has each item's entries in the baskets, each entry's basket, and how many of an item's to use."""
    starts, entries, basket_of, used = holdings
    kept, together = _room(quotas), np.zeros(len(damping), np.float32)
    met, last_source = np.empty(len(damping) + 1, np.int32), np.full(len(damping), -1, np.int32)
    for source, quota in enumerate(quotas):
        count, scale = 0, (starts[source + 1] - starts[source]) / max(1, used[source])
        for entry in entries[starts[source] : starts[source] + used[source]]:
            first, end = baskets.starts[basket_of[entry]], baskets.starts[basket_of[entry] + 1]
            weight = np.float32(scale * weights[basket_of[entry]] * baskets.likings[entry])
            if in_order:
                first, end = max(first, entry - _WINDOW), min(end, entry + _WINDOW + 1)
            for at in range(np.uint64(first), np.uint64(end)):
                item, amount = np.uint32(baskets.items[at]), weight * baskets.likings[at]
                if in_order:
                    later = np.sign(baskets.times[at] - baskets.times[entry])
                    direction = (1 + _BACKWARD + later * (1 - _BACKWARD)) / 2
                    amount *= np.float32(direction / max(1, abs(np.int64(at) - entry)))
                met[np.uint64(count)] = item
                count += last_source[item] != source
                last_source[item] = source
                together[item] += amount
        together[source] = 0
        _keep(kept, source, met[:count], together[met[:count]], damping, quota)
        together[met[:count]] = 0
    return _Kept(kept.starts, kept.targets[: kept.starts[-1]], kept.sums[: kept.starts[-1]])
