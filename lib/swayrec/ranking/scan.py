"""The vectorised scan: Eq. 3 over the whole catalogue.

Quick arithmetic only shortlists. A list is final once its worst exact score beats all that was left out.
"""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import Filters, is_eligible
from swayrec.ranking.lanes import sweep, sweep_in_fixed_point, vector_standings
from swayrec.ranking.order import ROUNDING_ERROR, beats, drain, insert, push, round_score, to_heap, wanted
from swayrec.ranking.prefilter import Prefilter, shortlist_one
from swayrec.ranking.rules import Rules, boost_of, boosted, highest_boost, is_allowed, steepest_boost
from swayrec.ranking.scales import NO_SCALES, Scales, scale_of
from swayrec.ranking.scan_index import Layout, ScanIndex
from swayrec.ranking.scoring import Groups, Space, mix, score, unmix
from swayrec.ranking.shortlists import Gate, Shortlists, roughly_sorted
from swayrec.ranking.simd import LANES, aligned_zeros

_FEW_REQUESTS, LONGEST_PREFILTERED = 16, 256
_LONGER_IF_SCALED = 4  # most items fall well short of their peak


class Search(NamedTuple):
    """What stays the same for all requests of a scan."""

    space: Space
    layout: Layout
    groups: Groups
    filters: Filters
    positive_only: bool
    scales: Scales  # the layout has each item at its peak


class _Round(NamedTuple):
    """Up to LANES requests on their way through the scan."""

    table: Array  # float32 [slots × lanes]: their mixed profiles, each in its unit
    units: Array  # float64 [lanes]
    errors: Array  # float64 [lanes]: absolute; 0 where no term is negative, so that errors are relative
    found: Shortlists


class _Workspace(NamedTuple):
    dense: Array  # float64 [width]: one group's mixed profile
    rare_sums: Array  # float64 [items]; empty, like the next three, if no item is ever visited
    visited: Array  # int32 [items + 1]
    is_visited: Array  # bool [items]
    is_shortlisted: Array  # bool [vectors]
    best: Array  # float64 [k, 3]: sorted, or a heap
    ordered: Array  # int32 [shortlisted]
    exact: Array  # float64 [shortlisted]
    buckets: Array  # int32 [4 × shortlisted + 2]


def scan(
    space: Space,
    index: ScanIndex,
    groups: Groups,
    filters: Filters,
    requests: Array,
    lists: Lists,
    positive_only: bool = False,
    scales: Scales = NO_SCALES,
) -> None:
    """Write the lists of `requests`. Those that ties or filters leave unproven go round again, longer."""
    k, layout, is_first = lists.items.shape[1], index.layout, True
    length = shortlist_length(k, filters) * (_LONGER_IF_SCALED if len(scales.items.peaks) else 1)
    search = Search(space, layout, groups, filters, positive_only, scales)
    while len(requests):
        length = min(length, len(layout.first_item))
        if is_first and len(requests) <= _FEW_REQUESTS and length <= LONGEST_PREFILTERED and index.prefilter:
            requests = scan_each(search, index.prefilter, requests, length, lists)
        else:
            work, unproven = _workspace(search, k, length), []
            may_be_fixed = is_first and index.has_shortcuts and 2 * length < len(layout.first_item)
            standings = _standings(layout, filters.rules, requests)
            for first in range(0, len(requests), LANES):
                batch = requests[first : first + LANES]
                lanes = _begin(layout, groups, batch, LANES, length, work.dense)
                gate = Gate(filters.rules, batch, layout.first_item, layout.next_item)
                swept = lanes.table, lanes.found, length, gate, standings
                if may_be_fixed and not lanes.errors.any():
                    fixed = index.fixed_values, layout.largest_norm, index.largest_value
                    sweep_in_fixed_point(layout.distinct, fixed, *swept)
                else:
                    sweep(layout.distinct, layout.distinct.values, *swept)
                unproven.append(_finish(search, batch, lanes, work, lists))
            requests = np.concatenate(unproven)
        length, is_first = 4 * length, False


def _standings(layout: Layout, rules: Rules, requests: Array) -> Array:
    if not len(rules.kind_of):
        return np.zeros(0, np.uint8)
    of_items = rules.standings(requests, len(layout.vector_of))
    return vector_standings(of_items, layout.vector_of, len(layout.first_item))


def shortlist_length(k: int, filters: Filters) -> int:
    return k + 3 + k // 32 + (k + 16) * (len(filters.choosers.values) + len(filters.excluded.values) > 0)


def scan_cost(index: ScanIndex, requests: int) -> float:
    """Nanoseconds for each of so many requests, roughly."""
    entries = len(index.layout.distinct.slots)
    if requests <= _FEW_REQUESTS and index.prefilter:
        return 0.15 * len(index.layout.first_item)
    return (0.7 if index.has_shortcuts else 1.0) * entries / min(requests, LANES)


@kernel
def scan_each(search: Search, prefilter: Prefilter, requests: Array, length: int, lists: Lists) -> Array:
    """One request at a time, through the prefilter. Returns those that are unproven."""
    layout, groups = search.layout, search.groups
    work, unproven = _workspace(search, lists.items.shape[1], length), np.ones(len(requests), np.bool_)
    for at in range(len(requests)):
        one = requests[at : at + 1]
        one_lane = len(one)  # not a literal, for which numba would compile the callees again
        lane = _begin(layout, groups, one, one_lane, length, work.dense)
        if lane.errors[0] == 0:
            gate = Gate(search.filters.rules, one, layout.first_item, layout.next_item)
            shortlist_one(layout.distinct, prefilter, lane.table, lane.found, gate, one_lane - 1, length)
            unproven[at] = len(_finish(search, one, lane, work, lists)) > 0
    return requests[unproven]


@kernel
def _workspace(search: Search, k: int, length: int) -> _Workspace:
    space, layout = search.space, search.layout
    rare = len(layout.next_item) if len(layout.holders.values) + len(search.scales.items.peaks) else 0
    return _Workspace(
        np.zeros(space.width),
        np.zeros(rare),
        np.empty(rare + 1, np.int32),
        np.zeros(rare, np.bool_),
        np.zeros(min(rare, len(layout.first_item)), np.bool_),
        np.empty((k, 3)),
        np.empty(length, np.int32),
        np.empty(length),
        np.empty(4 * length + 2, np.int32),
    )


@kernel
def _begin(layout: Layout, groups: Groups, requests: Array, lanes: int, length: int, dense: Array) -> _Round:
    shape, slots = (lanes, 2 * length + 16), len(layout.feature_of)
    bounds = np.full(lanes, np.inf, np.float32)  # a lane with no request takes nothing
    found = Shortlists(
        np.empty(shape, np.int32), np.empty(shape, np.float32), np.zeros(lanes, np.int64), bounds
    )
    table, units, errors = aligned_zeros(slots * lanes, bounds), np.ones(lanes), np.zeros(lanes)
    for lane, request in enumerate(requests):
        mix(groups, request, dense)
        scale, squares, signed = 1e-300, 0.0, not layout.nonnegative
        for feature in layout.feature_of:
            scale = max(scale, abs(dense[feature]))
        inverse = 1 / scale
        for slot in range(slots):
            value = dense[layout.feature_of[slot]] * inverse
            table[slot * lanes + lane] = value
            squares += value * value
            signed |= (value < 1e-20) & (value != 0)
        units[lane], errors[lane] = scale, np.sqrt(squares) * layout.largest_norm * layout.rounding * signed
        bounds[lane] = -np.inf if errors[lane] else 0
        unmix(groups, request, dense)
    return _Round(table, units, errors, found)


@kernel
def _finish(search: Search, requests: Array, lanes: _Round, work: _Workspace, lists: Lists) -> Array:
    """Score the shortlists exactly and write the lists. Returns the requests that are unproven."""
    space, layout, groups, filters, positive_only, scales = search
    unproven, best, is_scaled = np.zeros(len(requests), np.bool_), work.best, len(scales.items.peaks) > 0
    for lane, request in enumerate(requests):
        mix(groups, request, work.dense)
        visits = _visit_holders(layout, groups, request, work)
        if is_scaled:  # items with one vector may differ in scale
            size, is_heap, visits = 0, True, _visit_shortlist(layout, lanes.found, lane, work, visits)
        elif len(filters.rules.boosts.values):
            size, is_heap = _rank_boosted(search, request, work, lanes.found, lane), True
        else:
            size, is_heap = _rank_shortlist(search, request, work, lanes.found, lane)
        bound, error = lanes.found.bounds[lane] * lanes.units[lane], lanes.errors[lane] * lanes.units[lane]
        ceiling = bound + error * steepest_boost(filters.rules, request)
        rest_is_zero = ceiling == 0 and lanes.errors[lane] == 0
        if visits or (rest_is_zero and not positive_only):
            is_heap = is_heap or to_heap(best, size)
            shortlisted = lanes.found.vectors[lane, : lanes.found.counts[lane] if visits else 0]
            size = _rank_visited(search, request, work, visits, size, shortlisted, (bound, error))
        if rest_is_zero and not positive_only:
            size = _fill_with_zeros(space, filters, request, work, size)
        if is_heap:
            drain(best, size, lists.items[request], lists.scores[request])
        for place in range(0 if is_heap else size):
            lists.items[request, place], lists.scores[request, place] = int(best[place, 2]), best[place, 0]
        lists.lengths[request] = size
        if not rest_is_zero and ceiling > -np.inf:
            ceiling = max(ceiling, 0.0) if is_scaled else ceiling
            unproven[lane] = (
                size < len(best)
                or lists.scores[request, size - 1] <= ceiling + abs(ceiling) * layout.rounding
            )
        for item in work.visited[:visits]:
            work.rare_sums[item], work.is_visited[item] = 0.0, False
        unmix(groups, request, work.dense)
    return requests[unproven]


@inline_kernel
def _visit_holders(layout: Layout, groups: Groups, request: int, work: _Workspace) -> int:
    """Sum the rare features' part of the score, for the items that hold any of the group's."""
    holders, profiles, visits = layout.holders, groups.profiles, 0
    for member in range(groups.starts[request], groups.starts[request + 1] if len(holders.values) else 0):
        for entry in range(profiles.starts[groups.rows[member]], profiles.starts[groups.rows[member] + 1]):
            feature, weight = profiles.features[entry], profiles.values[entry] * groups.weights[member]
            for at in range(
                np.uint64(holders.starts[feature]), np.uint64(holders.starts[feature + (weight != 0)])
            ):
                item = np.uint32(holders.features[at])
                work.rare_sums[item] += weight * holders.values[at]
                work.visited[np.uint64(visits)] = item
                visits += not work.is_visited[item]
                work.is_visited[item] = True
    return visits


@inline_kernel
def _visit_shortlist(layout: Layout, found: Shortlists, lane: int, work: _Workspace, visits: int) -> int:
    for at in range(found.counts[lane]):
        item = layout.first_item[found.vectors[lane, at]]
        while item >= 0:
            work.visited[visits] = item
            visits += not work.is_visited[item]
            work.is_visited[item], item = True, layout.next_item[item]
    return visits


@inner_kernel
def _rank_shortlist(
    search: Search, request: int, work: _Workspace, found: Shortlists, lane: int
) -> tuple[int, bool]:
    """Rank the unvisited items of the shortlisted vectors; returns how many, and whether `best` is a heap.

    They come nearly in order, so an insertion sort is quickest, until many ties make it move too much.
    """
    space, layout, filters = search.space, search.layout, search.filters
    best, size, moves, is_heap, count = work.best, 0, 0, False, found.counts[lane]
    roughly_sorted(found, lane, work.buckets, work.ordered)
    for at in range(count):  # on its own, so that the memory loads overlap
        item = layout.first_item[work.ordered[at]]
        while item >= 0 and len(work.is_visited) and work.is_visited[item]:
            item = layout.next_item[item]
        work.ordered[at] = item
        work.exact[at] = round_score(score(space, work.dense, item)) if item >= 0 else 0.0
    for at in range(count):
        item, value = work.ordered[at], work.exact[at]
        while item >= 0 and (size < len(best) or beats(best, 0 if is_heap else size - 1, value, 0.0, item)):
            if not (len(work.is_visited) and work.is_visited[item]) and is_eligible(filters, request, item):
                if is_heap:
                    size = push(best, size, value, 0.0, item)
                else:
                    size = min(size + 1, len(best))
                    moves += insert(best, size, value, item)
                    is_heap = moves > 32 * size + 256 and to_heap(best, size)
            item = layout.next_item[item]
    return size, is_heap


@inner_kernel
def _rank_boosted(search: Search, request: int, work: _Workspace, found: Shortlists, lane: int) -> int:
    """As `_rank_shortlist`, into a heap, where the items of one vector may differ in their boosts."""
    space, layout, filters = search.space, search.layout, search.filters
    heap, size, highest = work.best, 0, highest_boost(filters.rules, request)
    roughly_sorted(found, lane, work.buckets, work.ordered)
    for vector in work.ordered[: found.counts[lane]]:
        item, plain, most = layout.first_item[vector], 0.0, np.inf
        while item >= 0 and wanted(heap, size, most, 0.0, item):
            if is_allowed(filters.rules, request, item) and not (
                len(work.is_visited) and work.is_visited[item]
            ):
                if most == np.inf:
                    plain = score(space, work.dense, item)
                    most = round_score(boosted(plain, highest))
                value = round_score(boosted(plain, boost_of(filters.rules, request, item)))
                if wanted(heap, size, value, 0.0, item) and is_eligible(filters, request, item):
                    size = push(heap, size, value, 0.0, item)
            item = layout.next_item[item]
    return size


@inner_kernel
def _rank_visited(
    search: Search,
    request: int,
    work: _Workspace,
    visits: int,
    size: int,
    shortlisted: Array,
    left_out: tuple[float, float],
) -> int:
    """`left_out` has the bound on the common features outside the `shortlisted` vectors, and its error."""
    (space, layout, _, filters, _, scales), (bound, error) = search, left_out
    heap, distinct, margin = work.best, layout.distinct, layout.rounding + ROUNDING_ERROR
    for vector in shortlisted:
        work.is_shortlisted[vector] = True
    _put_likeliest_first(work, visits)
    for item in work.visited[:visits]:
        if not is_allowed(filters.rules, request, item):
            continue
        scale, boost = scale_of(scales, request, item), boost_of(filters.rules, request, item)
        if size == len(heap):
            bar, ceiling = heap[0, 0], bound + error
            if boost != 1:
                bar, ceiling = boosted(bar, 1 / boost), boosted(bound, 1 / boost) + error
            bar = bar * scales.items.peaks[item] / scale if len(scales.items.peaks) else bar
            most = work.rare_sums[item] + ceiling + (abs(work.rare_sums[item]) + abs(ceiling)) * margin
            if most < bar and not work.is_shortlisted[layout.vector_of[item]]:
                continue
            estimate, terms = work.rare_sums[item], abs(work.rare_sums[item])
            for at in range(
                distinct.starts[layout.vector_of[item]], distinct.starts[layout.vector_of[item] + 1]
            ):
                term = work.dense[layout.feature_of[distinct.slots[at]]] * distinct.values[at]
                estimate, terms = estimate + term, terms + abs(term)
            if estimate + terms * margin < bar:
                continue
        value = round_score(boosted(score(space, work.dense, item) * scale, boost))
        if wanted(heap, size, value, 0.0, item) and is_eligible(filters, request, item):
            size = push(heap, size, value, 0.0, item)
    for vector in shortlisted:
        work.is_shortlisted[vector] = False
    return size


@inline_kernel
def _put_likeliest_first(work: _Workspace, visits: int) -> None:
    """So that the heap soon holds a bar that the other visited items fail at once."""
    visited, largest, front = work.visited, 0.0, 0
    for at in range(visits):
        rare = work.rare_sums[np.uint32(visited[at])]
        if rare > largest / 3:
            largest = max(largest, rare)
            visited[front], visited[at] = visited[at], visited[front]
            front += 1


@inner_kernel
def _fill_with_zeros(space: Space, filters: Filters, request: int, work: _Workspace, size: int) -> int:
    """All that was left out scores exactly 0, so the earliest eligible items among it are the best."""
    for item in range(len(space.vectors.starts) - 1):
        if not wanted(work.best, size, 0.0, 0.0, item):
            break
        is_left = not (len(work.is_visited) and work.is_visited[item]) and is_allowed(
            filters.rules, request, item
        )
        if is_left and score(space, work.dense, item) == 0 and is_eligible(filters, request, item):
            size = push(work.best, size, 0.0, 0.0, item)
    return size
