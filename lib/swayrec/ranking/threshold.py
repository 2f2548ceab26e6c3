"""Algorithm 1: walk the members' relevance lists until no unseen item can enter the top k."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.arrays.sparse import Ragged, chains, first_equal_rows
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import Filters, is_eligible
from swayrec.ranking.methods.aggregates import MEAN, aggregate
from swayrec.ranking.order import ROUNDING_ERROR, drain, push, round_score, wanted
from swayrec.ranking.rules import boost_of, boosted, highest_boost
from swayrec.ranking.scoring import Groups, Space, erase, mix, score, spread, unmix

_MOST_CELLS = 2**25  # of members × features, spread out at once
_EVERY_STEP_UNTIL = 256  # deeper than this, Eq. 4 is worked out on every 8th step only


class Relevance(NamedTuple):
    """Stored lists name one item for each distinct vector, best first, and hold positive scores only."""

    lists: Ragged
    rows: Array  # int64 [members], into lists
    slack: Array  # float64 [members]: how far an item can score above one listed before it
    beyond: Array  # float64 [members]: a bound on the items past the list's end, or inf


class Duplicates(NamedTuple):
    """Ties the lists, made for the catalogue as it was at fit, to the catalogue as it is."""

    item_of_entry: Array  # int32 [stored codes]: the first item that now has that entry's vector, or -1
    next_duplicate: Array  # int32 [items]: the next item with the same vector, or -1
    unlisted: Array  # int32: the first item of each vector that is new since fit

    @staticmethod
    def of(vectors: csr_array, at_fit: csr_array, stored_codes: Array) -> "Duplicates":
        items = vectors.shape[0]
        first = first_equal_rows(vstack([vectors, at_fit], format="csr"))
        item_of_entry = np.full(stored_codes.max(initial=0) + 1, -1, np.int32)
        item_of_entry[stored_codes] = np.where(first[items:] < items, first[items:], -1)
        unlisted = np.setdiff1d(first[:items], item_of_entry).astype(np.int32)
        return Duplicates(item_of_entry, chains(first[:items]), unlisted)


@inline_kernel
def _keys(
    kind: int, weights: Array, plain: Array, boost: float, mixed: bool, scores: Array
) -> tuple[float, float]:
    """As `aggregate`, with a boost, from each member's `plain` score or from the `mixed` profile's."""
    for member in range(len(plain)):
        scores[member] = boosted(plain[member], boost)
    return (round_score(scores[0]), 0.0) if mixed else aggregate(kind, weights, scores)


@kernel
def threshold_algorithm(
    space: Space,
    duplicates: Duplicates,
    groups: Groups,
    relevance: Relevance,
    filters: Filters,
    requests: Array,
    kind: int,
    budget: int,
    lists: Lists,
    processed: Array,
) -> Array:
    """Write lists and `processed` [all requests]; return the requests whose threshold was never reached.

    Exact because the aggregate is monotone, `ceilings` bounds each member's score on every unseen vector,
    and the walk stops only when the heap's worst is strictly above their aggregate.
    """
    mixed = kind == MEAN and space.factors == 0
    largest = min(np.diff(groups.starts).max(), max(1, _MOST_CELLS // max(1, space.width)))
    dense, mixture = np.zeros((largest, space.width)), np.zeros(space.width)
    ceilings, plain, scores = np.empty(largest), np.empty(largest), np.empty(largest)
    is_seen = np.zeros(len(duplicates.next_duplicate), np.bool_)
    seen = np.empty(len(duplicates.next_duplicate), np.int32)
    heap, step = np.empty((lists.items.shape[1], 3)), np.empty(largest, np.int32)
    reached = np.zeros(len(requests), np.bool_)
    for position, request in enumerate(requests):
        first, members = groups.starts[request], groups.starts[request + 1] - groups.starts[request]
        if members > largest:
            continue
        weights = groups.weights[first : first + members]
        scored, highest = 1 if mixed else members, highest_boost(filters.rules, request)
        mix(groups, request, mixture)
        for member in range(members):
            spread(groups.profiles, groups.rows[first + member], 1.0, dense[member])
        ceilings[:] = 1e300
        size, count, depth, ended, met = 0, 0, 0, False, duplicates.unlisted
        while True:
            for head in met:
                if head < 0 or is_seen[head]:
                    continue
                is_seen[head], seen[count] = True, head
                count += 1
                for member in range(scored):
                    plain[member] = score(space, mixture if mixed else dense[member], head)
                item, most = head, _keys(kind, weights, plain[:scored], highest, mixed, scores)
                while item >= 0 and wanted(heap, size, most[0], most[1], item):
                    boost = boost_of(filters.rules, request, item)
                    value, second = (
                        most
                        if boost == highest
                        else _keys(kind, weights, plain[:scored], boost, mixed, scores)
                    )
                    if wanted(heap, size, value, second, item) and is_eligible(filters, request, item):
                        size = push(heap, size, value, second, item)
                    item = duplicates.next_duplicate[item]
            if size == len(heap) and depth > 0:
                threshold = boosted(aggregate(kind, weights, ceilings[:members])[0], highest)  # Eq. 4
                if not mixed:
                    threshold = _keys(kind, weights, ceilings[:members], highest, mixed, scores)[0]
                reached[position] = heap[0, 0] > threshold + ROUNDING_ERROR * abs(threshold)
            if reached[position] or ended or count > budget:
                break
            ended, met = True, step[:members]
            for member in range(members):
                row = relevance.rows[first + member]
                at, end = relevance.lists.starts[row] + depth, relevance.lists.starts[row + 1]
                step[member] = -1
                if at >= end:
                    ceilings[member] = min(ceilings[member], relevance.beyond[first + member])
                elif weights[member] > 0 or kind != MEAN:
                    ended, step[member] = False, duplicates.item_of_entry[relevance.lists.values[at]]
                    if step[member] >= 0 and (depth < _EVERY_STEP_UNTIL or depth % 8 == 0 or at == end - 1):
                        listed = score(space, dense[member], step[member])
                        ceilings[member] = listed + relevance.slack[first + member]
            depth += 1
        processed[request] = count
        drain(heap, size, lists.items[request], lists.scores[request])
        lists.lengths[request] = size
        for head in seen[:count]:
            is_seen[head] = False
        unmix(groups, request, mixture)
        for member in range(members):
            erase(groups.profiles, groups.rows[first + member], dense[member])
    return requests[~reached]
