"""The members' own view of a request: how much their tastes differ, and what a list is worth to each."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.arrays.sparse import Ragged, row_ids
from swayrec.ranking.block import Block, Lists
from swayrec.ranking.direct import score_block
from swayrec.ranking.eligibility import Filters, list_eligible, most_eligible
from swayrec.ranking.methods.members import request_view
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.ranker import NO_CAPS, Ranker, runs
from swayrec.ranking.scales import NO_SCALES, Scales
from swayrec.ranking.scoring import Groups

FOOTRULE_K = 3


def judge(
    ranker: Ranker, groups: Groups, filters: Filters, served: Array, ks: Array, scales: Scales = NO_SCALES
) -> tuple[Array, Array]:
    """`served` is int32 [requests, methods, ks, any], padded with -1.

    Returns each request's heterogeneity, NaN with under two known members, and the utility of its worst-off
    member [requests, methods, ks], NaN with none.
    """
    count, sizes = len(served), np.diff(groups.starts)
    heterogeneity, worst_off = np.full(count, np.nan), np.full(served.shape[:3], np.nan, np.float32)
    most = most_eligible(filters, count, ranker.items)
    counted_members = np.flatnonzero(sizes)
    for run in runs(counted_members, (most * sizes)[counted_members]) if len(counted_members) else ():
        eligible = list_eligible(filters, run, most, ranker.items, ranker.items)
        block = score_block(ranker.space, groups, run, eligible, False, None, scales)
        own = _own_lists(block, max(FOOTRULE_K, int(ks.max())))
        heterogeneity[run] = footrules(block.member_starts, own)
        worst_off[run] = _worst_off(block, own, served[run], ks)
    return heterogeneity, worst_off


def _own_lists(block: Block, k: int) -> Lists:
    """The list that each member would be served alone."""
    eligible = Ragged(block.item_starts, block.items).take(row_ids(block.member_starts))
    count = len(block.weights)
    alone = Block(np.arange(count + 1), np.ones(count), *eligible, eligible.starts, block.scores)
    return Average().rank(alone, k, NO_CAPS)


@kernel
def footrules(member_starts: Array, own: Lists) -> Array:
    """Footnote 10: the distance between two members' top 3, from 0 to 12, averaged over a request's pairs."""
    means = np.full(len(member_starts) - 1, np.nan)
    for request in range(len(means)):
        total = pairs = 0
        for one in range(member_starts[request], member_starts[request + 1]):
            for other in range(member_starts[request], one):
                pairs += 1
                for place in range(min(FOOTRULE_K, own.lengths[one])):
                    total += abs(place - _place(own, other, own.items[one, place]))
                    if _place(own, one, own.items[other, place]) == FOOTRULE_K:
                        total += FOOTRULE_K - place
        if pairs:
            means[request] = total / pairs
    return means


@inline_kernel
def _place(own: Lists, member: int, item: int) -> int:
    """From 0. An item outside the top stands just after it."""
    for place in range(min(FOOTRULE_K, own.lengths[member])):
        if own.items[member, place] == item:
            return place
    return FOOTRULE_K


@kernel
def _worst_off(block: Block, own: Lists, served: Array, ks: Array) -> Array:
    """A member's utility is their summed score over the list, over that of their own best k.

    Scores count from the member's lowest eligible one, so ratings and shares are on one scale. A member who
    is indifferent is content with any list. Returns float32 [requests, methods, ks].
    """
    worst = np.ones(served.shape[:3], np.float32)
    for request in range(len(served)):
        _, items, scores = request_view(block, request)
        if len(items) == 0:
            worst[request] = np.nan
            continue
        places = np.searchsorted(items, served[request].ravel()).reshape(served.shape[1:])
        for member in range(len(scores)):
            lowest, row = scores[member].min(), block.member_starts[request] + member
            for at, k in enumerate(ks):
                ideal = 0.0
                for item in own.items[row, : min(k, own.lengths[row])]:
                    ideal += scores[member, np.searchsorted(items, item)] - lowest
                for method in range(served.shape[1] if ideal > 0 else 0):
                    gained = 0.0
                    for rank in range(min(k, served.shape[3])):
                        if served[request, method, at, rank] >= 0:
                            gained += scores[member, places[method, at, rank]] - lowest
                    worst[request, method, at] = min(worst[request, method, at], gained / ideal)
    return worst
