"""The arithmetic of the mean, the least and the greatest of the members' scores."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.methods.members import request_view
from swayrec.ranking.methods.selection import Scratch, finish, serve_best
from swayrec.ranking.order import round_score

MEAN, MIN, MAX = 0, 1, 2


@inline_kernel
def _start(kind: int) -> float:
    return 0.0 if kind == MEAN else np.inf if kind == MIN else -np.inf


@inline_kernel
def _fold(kind: int, so_far: float, weight: float, score: float) -> float:
    if kind == MEAN:
        return so_far + weight * score
    return min(so_far, score) if kind == MIN else max(so_far, score)


@inline_kernel
def aggregate(kind: int, weights: Array, member_scores: Array) -> tuple[float, float]:
    """One item's rounded score and second key, from `weights` and `member_scores` [members]."""
    score, mean = _start(kind), _start(MEAN)
    for member in range(len(weights)):
        score = _fold(kind, score, weights[member], member_scores[member])
        mean = _fold(MEAN, mean, weights[member], member_scores[member])
    return round_score(score), round_score(mean) if kind == MIN else 0.0


@inline_kernel
def aggregate_all(kind: int, weights: Array, scores: Array, totals: Array) -> None:
    """The same arithmetic for `scores` [members, eligible], a member at a time, not yet rounded, into `totals`."""
    for at in range(scores.shape[1]):
        totals[at] = _start(kind)
    for member in range(len(weights)):
        weight = weights[member]
        for at in range(scores.shape[1]):
            totals[at] = _fold(kind, totals[at], weight, scores[member, at])


@kernel
def rank_by_aggregate(block: Block, caps: Caps, lists: Lists, scratch: Scratch, kind: int) -> None:
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        aggregate_all(kind, weights, scores, scratch.keys)
        if kind == MIN:
            aggregate_all(MEAN, weights, scores, scratch.seconds)
        serve_best(request, items, caps, lists, scratch)
        finish(request, items, caps, lists, scratch)
