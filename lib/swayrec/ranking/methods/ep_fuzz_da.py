"""EP-FuzzDA (Maleček and Peška 2021): each member gets a share of the list's utility, by their weight."""

from typing import Any, Literal

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.contenders import Contenders, Needs
from swayrec.ranking.methods.members import add_weighted, request_view, scaled
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import Scratch, fill_lists, finish, serve_next
from swayrec.settings.section import Section


@inline_kernel
def _add_owed(gains: Array, scores: Array, totals: Array, weight: float, owed: float) -> None:
    """Add one member's `scores` [eligible], each only up to what their share would lack with that item."""
    for at in range(len(scores)):
        gains[at] += min(scores[at], max(0.0, owed + weight * totals[at]))


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch) -> None:
    totals = np.empty(len(scratch.keys))  # each item's scores, summed over the members
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        scores, gains = scaled(scores), scratch.keys[: len(items)]
        owed, reached = np.zeros(len(weights)), 0.0
        for at in range(len(items)):
            totals[at] = 0.0
        for member in range(len(weights)):
            add_weighted(totals, 1.0, scores[member])
        for _ in range(lists.items.shape[1]):
            for at in range(len(items)):
                gains[at] = 0.0
            for member in range(len(weights)):
                _add_owed(gains, scores[member], totals, weights[member], owed[member])
            best = serve_next(request, gains, reached, items, caps, lists, scratch)
            if best < 0:
                break
            reached += totals[best]
            for member in range(len(weights)):
                owed[member] += weights[member] * totals[best] - scores[member, best]
        finish(request, items, caps, lists, scratch)


class EpFuzzDa(Method):
    class Settings(Section):
        """Settings of the method `ep_fuzz_da`."""

        weights: Literal["equal", "influence"] = "equal"
        """Whether each member is owed an equal share of the list, or one that follows their influence."""

    def __init__(self, settings: Any = None, misery_floor: float | None = None) -> None:
        super().__init__(settings, misery_floor)
        self.weights = self.settings.weights

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(_rank, block, k, caps)

    def needs(self, k: int) -> Needs:
        return Needs(4 * k)

    def is_proven(self, lists: Lists, block: Block, contenders: Contenders) -> Array:
        """An item's gain is at most the sum of its scores. One of over 1 would rescale all the others."""
        return np.minimum(lists.scores.min(axis=1), 1) * contenders.lightest > contenders.ceilings
