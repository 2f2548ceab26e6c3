"""Average without misery: the mean, with the items that some member dislikes ranked last."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.contenders import Contenders, Needs
from swayrec.ranking.methods.aggregates import MEAN, aggregate_all
from swayrec.ranking.methods.members import request_view, scaled
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import Scratch, fill_lists, finish, serve_best
from swayrec.ranking.order import ROUNDING_ERROR, round_score
from swayrec.settings.section import Section, Share

_MISERABLE = -1e308  # the key of a miserable item; the mean, as second key, orders those that share one
_DISLIKED = -1.5e308


@inline_kernel
def _mark_misery(scores: Array, threshold: float, keys: Array) -> None:
    """Sink the keys of items under `threshold` of the best of one member's `scores` [eligible] in [0, 1]."""
    best = 0.0
    for at in range(len(scores)):
        best = max(best, scores[at])
    bar = threshold * best * (1 - ROUNDING_ERROR)  # a score that meets it on paper is not under it
    for at in range(len(scores)):
        keys[at] = _MISERABLE if scores[at] < bar else keys[at]


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch, threshold: float, floor: float) -> None:
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        aggregate_all(MEAN, weights, scores, scratch.seconds)
        for at in range(len(items)):
            scratch.keys[at] = max(scratch.seconds[at], _MISERABLE / 2)
        shares = scaled(scores)
        for member in range(len(weights)):
            _mark_misery(shares[member], threshold, scratch.keys)
        for member in range(len(weights) if floor > -np.inf else 0):
            for at in range(len(items)):
                if round_score(scores[member, at]) < floor:
                    scratch.keys[at] = _DISLIKED
        serve_best(request, items, caps, lists, scratch)
        reported = np.inf  # a miserable item's mean may exceed those above it
        for rank in range(lists.lengths[request]):
            reported = min(reported, round_score(scratch.seconds[lists.items[request, rank]]))
            lists.scores[request, rank] = reported
        finish(request, items, caps, lists, scratch)


class AverageWithoutMisery(Method):
    class Settings(Section):
        """Settings of the method `avg_without_misery`."""

        threshold: Share = 0.2
        """An item is ranked last if a member scores it under this share of their best eligible item."""
        floor: float | None = None
        """A score under this is a dislike, which is ranked after those. With ratings, their scale gives the default."""

    vetoes = True

    @property
    def _floor(self) -> float:
        floor = self.misery_floor if self.settings.floor is None else self.settings.floor
        return -np.inf if floor is None else floor

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(_rank, block, k, caps, self.settings.threshold, self._floor)

    def needs(self, k: int) -> Needs | None:
        return Needs(2 * k, own=1) if self._floor <= 0 else None

    def is_proven(self, lists: Lists, block: Block, contenders: Contenders) -> Array:
        """Every other item makes someone miserable, and has a lower mean than those listed."""
        bests = np.add.reduceat(block.weights * contenders.own_scores[:, 0], block.member_starts[:-1])
        bars = self.settings.threshold * bests * (1 - 2 * ROUNDING_ERROR)
        return contenders.ceilings < np.minimum(bars, lists.scores[:, -1])
