"""Average without misery: the mean, with the items that some member dislikes ranked last."""

import numpy as np

from swayrec.compiled import Array, kernel, leaf
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.methods.members import scaled, unpack
from swayrec.ranking.methods.monotone import MEAN, aggregate_all
from swayrec.ranking.methods.serving import Scratch, fill_lists, finish, serve_best
from swayrec.ranking.order import SETTLING_ERROR, settle
from swayrec.settings.methods import MethodParameters

_MISERABLE = -1e308  # the key of a miserable item; the mean, as second key, orders those that share one
_DISLIKED = -1.5e308


@leaf
def _mark_misery(scores: Array, threshold: float, keys: Array) -> None:
    """Sink the keys of items under `threshold` of the best of one member's `scores` [eligible] in [0, 1]."""
    best = 0.0
    for at in range(len(scores)):
        best = max(best, scores[at])
    bar = threshold * best * (1 - SETTLING_ERROR)  # a score that meets it on paper is not under it
    for at in range(len(scores)):
        keys[at] = _MISERABLE if scores[at] < bar else keys[at]


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch, threshold: float, floor: float) -> None:
    for request in range(len(lists.lengths)):
        weights, items, scores = unpack(block, request)
        aggregate_all(MEAN, weights, scores, scratch.seconds)
        for at in range(len(items)):
            scratch.keys[at] = max(scratch.seconds[at], _MISERABLE / 2)
        shares = scaled(scores)
        for member in range(len(weights)):
            _mark_misery(shares[member], threshold, scratch.keys)
        for member in range(len(weights) if floor > -np.inf else 0):
            for at in range(len(items)):
                if settle(scores[member, at]) < floor:
                    scratch.keys[at] = _DISLIKED
        serve_best(request, items, caps, lists, scratch)
        reported = np.inf  # a miserable item's mean may exceed those above it
        for rank in range(lists.lengths[request]):
            reported = min(reported, settle(scratch.seconds[lists.items[request, rank]]))
            lists.scores[request, rank] = reported
        finish(request, items, caps, lists, scratch)


def rank(block: Block, k: int, caps: Caps, parameters: MethodParameters) -> Lists:
    misery = parameters.avg_without_misery
    return fill_lists(
        _rank, block, k, caps, misery.threshold, -np.inf if misery.floor is None else misery.floor
    )
