"""GFAR (Kaya et al. 2020): every prefix of the list should hold something relevant to each member."""

import numpy as np
from pydantic import Field

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.contenders import Contenders, Needs, lowest_scores
from swayrec.ranking.methods.members import request_view
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import Scratch, fill_lists, finish, own_best, serve_best, serve_next
from swayrec.ranking.order import ROUNDING_ERROR, round_score
from swayrec.settings.section import Section


@inline_kernel
def _chances(scores: Array, best_keys: Array, chances: Array) -> None:
    """Share a probability of 1 by Borda points among a member's best items, whose scores are `best_keys`.

    Tied items take the points of the first of them. Those at the lowest of `scores` [eligible] take none, or
    the zeros that pad a member's few liked items would count nearly as much as these.
    """
    lowest, total, points = np.inf, 0.0, 0
    for at in range(len(scores)):
        lowest = min(lowest, scores[at])
    for at in range(len(best_keys)):
        if at == 0 or best_keys[at] != best_keys[at - 1]:
            points = 0 if best_keys[at] == round_score(lowest) else len(best_keys) - 1 - at
        chances[at] = points
        total += points
    for at in range(len(best_keys)):
        chances[at] /= max(total, 1.0)


@inner_kernel
def _relevant(scores: Array, depth: int, items: Array, caps: Caps, scratch: Scratch) -> tuple[Array, Array]:
    """The positions of each member's best items and the chances that they are relevant, [members, depth]."""
    positions, chances = np.empty((len(scores), depth), np.int32), np.empty((len(scores), depth))
    for member in range(len(scores)):
        own_best(scores[member], depth, items, caps, scratch)
        _chances(scores[member], scratch.best_keys[:depth], chances[member])
        for at in range(depth):
            positions[member, at] = scratch.best[at]
    return positions, chances


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch, relevant_items: int) -> None:
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        depth = min(relevant_items, len(items))
        positions, chances = _relevant(scores, depth, items, caps, scratch)
        # The chance that the list so far has nothing relevant to a member, times their say.
        unmet = weights * len(weights)
        gains = scratch.keys[: len(items)]
        for at in range(len(items)):
            gains[at] = 0.0
        for _ in range(lists.items.shape[1]):
            for member in range(len(weights)):
                for at in range(depth):
                    gains[positions[member, at]] += unmet[member] * chances[member, at]
            best = serve_next(request, gains, 0.0, items, caps, lists, scratch)
            if best < 0 or gains[best] == 0:
                break
            for member in range(len(weights)):
                for at in range(depth):
                    gains[positions[member, at]] = 0.0
                    if positions[member, at] == best:
                        unmet[member] *= 1 - chances[member, at]
        serve_best(request, items, caps, lists, scratch)  # no open item has a gain left: all tie at 0
        finish(request, items, caps, lists, scratch)


class Gfar(Method):
    class Settings(Section):
        """Settings of the method `gfar`."""

        relevant_items: int = Field(default=20, ge=2)
        """How many of a member's best items may be relevant to them. The last of these gets no points."""

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(_rank, block, k, caps, min(self.settings.relevant_items, len(block.items)))

    def needs(self, k: int) -> Needs:
        return Needs(0, own=self.settings.relevant_items + 1)

    def is_proven(self, lists: Lists, block: Block, contenders: Contenders) -> Array:
        """Other items gain nothing. They might show that a member's relevant items are not their worst."""
        has_worse = lowest_scores(block) < contenders.own_scores[:, -2] * (1 - ROUNDING_ERROR)
        return (lists.scores.min(axis=1) > 0) & np.logical_and.reduceat(has_worse, block.member_starts[:-1])
