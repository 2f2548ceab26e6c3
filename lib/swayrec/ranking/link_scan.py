"""Top-k by following the members' links: the mean, the least or the greatest of their scores.

An item's linked features are added in the order in which `score` adds them, so a score is that very number.
Bounds only decide which items are looked at.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from swayrec.arrays.kernels import Array, Integer, inline_kernel, kernel
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import Filters, is_eligible
from swayrec.ranking.methods.aggregates import MEAN, MIN, aggregate
from swayrec.ranking.order import ROUNDING_ERROR, drain, push, round_score, wanted
from swayrec.ranking.postings import MOST_MEMBERS, Postings, Sums
from swayrec.ranking.rules import boost_of, boosted, highest_boost, is_allowed
from swayrec.ranking.scales import Scales, scale_of
from swayrec.ranking.scoring import Groups
from swayrec.ranking.shortlists import select
from swayrec.ranking.simd import BLOCK, at_least_in_block, largest_in_block, prefetch

_ROUNDS = 8  # each lowers the bar to a quarter
_MOST_SCORED = 1 << 14  # beside a quarter of the items, before a mean is left to the scan
_AHEAD = 3  # lists of holders that are fetched while one is read
_ITEMS_A_LINK = 10  # that such a pass gets through in the same time
_MARGIN = 1 + ROUNDING_ERROR


class _Work(NamedTuple):
    features: Array  # int32: the linked ones of each member, ascending
    ends: Array  # int64 [members + 1], into those
    slopes: Array  # float64 [members]: what an item's reach is multiplied by
    by_family: Array  # float64 [families]
    bounds: Array  # float64 [blocks]
    highest: Array  # float64 [a few times k]: of every so many bounds
    labels: Array  # int32, likewise
    in_block: Array  # float64 [BLOCK]
    scores: Array  # float64 [members]
    heap: Array


@kernel
def scan_links(
    postings: Postings,
    sums: Sums,
    groups: Groups,
    filters: Filters,
    scales: Scales,
    requests: Array,
    kind: int,
    lists: Lists,
    processed: Array,
) -> Array:
    """Write lists and `processed`. Returns the requests for which the bounds skip too little."""
    k, most = lists.items.shape[1], 0
    for request in requests:
        entries = 0
        for row in groups.rows[groups.starts[request] : groups.starts[request + 1]]:
            entries += groups.profiles.starts[row + 1] - groups.profiles.starts[row]
        most = max(most, entries)
    folded = min(len(postings.block_reach), 64 + 4 * k)
    work = _Work(
        np.zeros(most + _AHEAD, np.int32),
        np.zeros(MOST_MEMBERS + 1, np.int64),
        np.empty(MOST_MEMBERS),
        np.zeros(postings.sections.family.max() + 1),
        np.empty(len(postings.block_reach)),
        np.empty(folded),
        np.empty(folded, np.int32),
        np.empty(BLOCK),
        np.empty(MOST_MEMBERS),
        np.empty((k, 3)),
    )
    is_left = np.ones(len(requests), np.bool_)
    for position, request in enumerate(requests):
        first, end = groups.starts[request], groups.starts[request + 1]
        members = 1 if kind == MEAN else end - first
        if members > MOST_MEMBERS:
            continue
        for member in range(members):
            _mark_chosen(postings, sums, filters, request, member, -np.inf)
            own = (first, end) if kind == MEAN else (first + member, first + member + 1)
            _gather(postings, sums, work, groups, own, member, kind == MEAN)
            _follow_links(postings, sums, work, member)
        _bound_blocks(postings, sums, work, members, kind)
        weights = groups.weights[first:end]
        processed[request] = _rank(postings, sums, work, filters, scales, request, weights, members, kind)
        if processed[request] > 0:
            drain(work.heap, k, lists.items[request], lists.scores[request])
            lists.lengths[request], is_left[position] = k, False
        for member in range(members):
            _mark_chosen(postings, sums, filters, request, member, 0.0)
            _clear(postings, sums, work, groups, request, member)
    return requests[is_left]


@inline_kernel
def _mark_chosen(
    postings: Postings, sums: Sums, filters: Filters, request: int, member: int, value: float
) -> None:
    """What members have chosen scores highest, and would keep many blocks in play for nothing."""
    if len(filters.choosers.values) and len(postings.item_of_code):
        for chooser in range(filters.choosers.starts[request], filters.choosers.starts[request + 1]):
            row = filters.choosers.values[chooser]
            for at in range(filters.chosen.starts[row], filters.chosen.starts[row + 1]):
                item = postings.item_of_code[filters.chosen.values[at]]
                if item >= 0:
                    sums.of_items[member, item] = value


@inline_kernel
def _gather(
    postings: Postings,
    sums: Sums,
    work: _Work,
    groups: Groups,
    own: tuple[int, int],
    member: int,
    mixed: bool,
) -> None:
    """Add up the profiles of the members `own`, list the linked features, and find the slope."""
    profiles, (linked, family, units), one = groups.profiles, postings.sections, np.uint64(1)
    for each in range(own[0], own[1]):
        row, weight = groups.rows[each], groups.weights[each] if mixed else 1.0
        for at in range(np.uint64(profiles.starts[row]), np.uint64(profiles.starts[row + 1])):
            feature = np.uint64(profiles.features[at])
            if profiles.features[at] < linked:
                sums.linked[feature] += weight * profiles.values[at]
                sums.is_linked[feature >> np.uint64(6)] |= one << (feature & np.uint64(63))
                sums.has_linked[feature >> np.uint64(12)] |= one << (
                    (feature >> np.uint64(6)) & np.uint64(63)
                )
            else:
                place = feature - np.uint64(linked)
                sums.rest[member, place] += weight * profiles.values[at]
                kin = np.uint32(family[place])
                work.by_family[kin] = max(work.by_family[kin], sums.rest[member, place] * units[place])
    work.slopes[member] = 0.0
    for each in range(len(work.by_family)):
        work.slopes[member] += work.by_family[each] * _MARGIN
        work.by_family[each] = 0.0
    count = work.ends[member]
    for outer in range(len(sums.has_linked)):
        words, sums.has_linked[outer] = sums.has_linked[outer], 0
        while words:
            word = 64 * outer + np.int64(trailing_zeros(words))
            bits, sums.is_linked[word] = sums.is_linked[word], 0
            words &= words - one
            while bits:
                work.features[count] = 64 * word + np.int64(trailing_zeros(bits))
                prefetch(postings.holders.starts, work.features[count])
                bits, count = bits & (bits - one), count + 1
    work.ends[member + 1] = count


@inline_kernel
def _reaches_most(postings: Postings, work: _Work, member: int) -> bool:
    """Then one pass over all items is quicker than to keep track of those that links lead to."""
    starts, followed = postings.holders.starts, 0
    for place in range(work.ends[member], work.ends[member + 1]):
        followed += starts[work.features[place] + 1] - starts[work.features[place]]
    return _ITEMS_A_LINK * followed > len(postings.reach)


@inline_kernel
def _follow_links(postings: Postings, sums: Sums, work: _Work, member: int) -> None:
    holders, of_items, of_blocks = postings.holders, sums.of_items[member], sums.of_blocks[member]
    reaches_most = _reaches_most(postings, work, member)
    for place in range(work.ends[member], work.ends[member + 1]):
        coming = np.uint32(work.features[place + _AHEAD])
        for at in range(
            holders.starts[coming], min(holders.starts[coming + 1], holders.starts[coming] + 128), 16
        ):
            prefetch(holders.features, at)
            prefetch(holders.values, at)
            prefetch(holders.values, at + 8)
        feature = np.uint32(work.features[place])
        weight, sums.linked[feature] = sums.linked[feature], 0.0
        start, end = np.uint64(holders.starts[feature]), np.uint64(holders.starts[feature + 1])
        for at in range(start, end):
            of_items[np.uint32(holders.features[at])] += weight * holders.values[at]
        for at in range(start, start if reaches_most else end):
            item = np.uint32(holders.features[at])
            total, top = of_items[item], of_blocks[item // np.uint32(BLOCK)]
            of_blocks[item // np.uint32(BLOCK)] = total if total > top else top
    for block in range(len(of_blocks) * reaches_most):
        of_blocks[block] = largest_in_block(of_items, block)


@inline_kernel
def _join(kind: int, is_first: bool, so_far: float, bound: float) -> float:
    is_new = is_first or (bound < so_far if kind == MIN else bound > so_far)
    return bound if is_new else so_far


@inline_kernel
def _bound_blocks(postings: Postings, sums: Sums, work: _Work, members: int, kind: int) -> None:
    """Before scales and boosts."""
    for member in range(np.uint64(members)):
        slope = work.slopes[member]
        for block in range(np.uint64(len(work.bounds))):
            bound = sums.of_blocks[member, block] + slope * postings.block_reach[block]
            work.bounds[block] = _join(kind, member == 0, work.bounds[block], bound)
            sums.of_blocks[member, block] = 0.0


@inline_kernel
def _first_bar(work: _Work) -> float:
    """Somewhat under what k blocks may reach."""
    highest, bounds, k = work.highest, work.bounds, len(work.heap)
    for at in range(len(highest)):
        highest[at] = 0.0
    for first in range(0, len(bounds), len(highest)):
        for at in range(np.uint64(min(len(highest), len(bounds) - first))):
            bound = bounds[np.uint64(first) + at]
            highest[at] = bound if bound > highest[at] else highest[at]
    return 0.95 * select(highest, work.labels, len(highest), min(k, len(highest) - 1))


@inline_kernel
def _rank(
    postings: Postings,
    sums: Sums,
    work: _Work,
    filters: Filters,
    scales: Scales,
    request: int,
    weights: Array,
    members: int,
    kind: int,
) -> int:
    """Score the items whose bounds lie between two bars, and lower both until the list is above the lower one.

    Returns how many were scored, or 0 if it gave up.
    """
    heap, rules, items = work.heap, filters.rules, len(postings.rest_starts)
    low, high, size, scored = _first_bar(work), np.inf, 0, 0
    most = highest_boost(rules, request) * _MARGIN**2
    for _ in range(_ROUNDS * (low > 0)):
        bar = low
        for block in range(np.uint64(len(work.bounds))):
            if work.bounds[block] * postings.block_peak[block] * most < bar:
                continue
            passing = _bound_items(postings, sums, work, scales, request, block, members, kind, bar / most)
            while passing:
                at = trailing_zeros(passing)
                item, passing = (
                    int(np.int64(block * np.uint64(BLOCK) + at)),
                    passing & (passing - np.uint64(1)),
                )
                if item >= items or not is_allowed(rules, request, item):
                    continue
                boost = boost_of(rules, request, item)
                if not bar <= work.in_block[at] * boost * _MARGIN < high:
                    continue
                # Under MIN, an item is out once any member scores it below the last of a full list.
                floor = heap[0, 0] / _MARGIN if kind == MIN and size == len(heap) else -np.inf
                scale, scored = scale_of(scales, request, item), scored + 1
                if not _score_members(postings, sums, work, members, item, scale, boost, floor):
                    continue
                value, second = round_score(work.scores[0]), 0.0
                if kind != MEAN:
                    value, second = aggregate(kind, weights, work.scores)
                if (
                    value > 0
                    and wanted(heap, size, value, second, item)
                    and is_eligible(filters, request, item)
                ):
                    size = push(heap, size, value, second, item)
                    bar = max(bar, heap[0, 0]) if size == len(heap) else bar
            if kind == MEAN and scored > items // 4 + _MOST_SCORED:
                return 0
        if size == len(heap) and heap[0, 0] >= low:
            return scored
        low, high = heap[0, 0] if size == len(heap) else low / 4, low
    return 0


@inline_kernel
def _bound_items(
    postings: Postings,
    sums: Sums,
    work: _Work,
    scales: Scales,
    request: int,
    block: Integer,
    members: int,
    kind: int,
    bar: float,
) -> np.uint64:
    """Write `in_block`, before boosts. Returns the bits of the items that reach the bar, and starts to fetch those."""
    first, items = np.uint64(block * np.uint64(BLOCK)), np.uint64(len(postings.rest_starts))
    for member in range(np.uint64(members)):
        for at in range(np.uint64(BLOCK)):
            bound = sums.of_items[member, first + at] + work.slopes[member] * postings.reach[first + at]
            work.in_block[at] = _join(kind, member == 0, work.in_block[at], bound)
    for factor in range(scales.rows.shape[1]):
        row = np.uint64(scales.rows[request, factor])
        for at in range(min(np.uint64(BLOCK), items - first)):
            work.in_block[at] *= scales.items.table[row, first + at]
    left = passing = at_least_in_block(work.in_block, bar)
    while left:
        start = postings.rest_starts[min(first + np.uint64(trailing_zeros(left)), items - np.uint64(1))]
        prefetch(postings.vectors.features, start)
        prefetch(postings.vectors.values, start)
        prefetch(postings.vectors.values, start + 7)
        left &= left - np.uint64(1)
    return passing


@inline_kernel
def _score_members(
    postings: Postings,
    sums: Sums,
    work: _Work,
    members: int,
    item: int,
    scale: float,
    boost: float,
    floor: float,
) -> bool:
    """Write `scores`. It stops, with False, at one under the floor."""
    for member in range(members):
        work.scores[member] = boosted(_score(postings, sums, member, item) * scale, boost)
        if work.scores[member] < floor:
            return False
    return True


@inline_kernel
def _score(postings: Postings, sums: Sums, member: int, item: int) -> float:
    vectors, total = postings.vectors, sums.of_items[member, item]
    for at in range(np.uint64(postings.rest_starts[item]), np.uint64(vectors.starts[item + 1])):
        place = np.uint32(vectors.features[at] - postings.sections.linked)
        total += sums.rest[np.uint64(member), place] * vectors.values[at]
    return total


@inline_kernel
def _clear(postings: Postings, sums: Sums, work: _Work, groups: Groups, request: int, member: int) -> None:
    holders, profiles, lane = postings.holders, groups.profiles, np.uint64(member)
    if _reaches_most(postings, work, member):
        for item in range(np.uint64(len(postings.reach))):
            sums.of_items[lane, item] = 0.0
    else:
        for place in range(work.ends[member], work.ends[member + 1]):
            feature = work.features[place]
            for at in range(np.uint64(holders.starts[feature]), np.uint64(holders.starts[feature + 1])):
                sums.of_items[lane, np.uint32(holders.features[at])] = 0.0
    for each in range(groups.starts[request], groups.starts[request + 1]):
        for at in range(profiles.starts[groups.rows[each]], profiles.starts[groups.rows[each] + 1]):
            sums.rest[lane, np.uint32(max(0, profiles.features[at] - postings.sections.linked))] = 0.0
