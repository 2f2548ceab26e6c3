"""Consensus with pairwise disagreement (Amer-Yahia et al. 2009)."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.contenders import Contenders, Needs
from swayrec.ranking.methods.aggregates import MEAN, aggregate_all
from swayrec.ranking.methods.members import request_view, scaled
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import Scratch, fill_lists, finish, serve_best
from swayrec.ranking.methods.sorting import sort_scores
from swayrec.ranking.order import ROUNDING_ERROR, round_score
from swayrec.settings.section import Section, Share

_PAIRWISE_MEMBERS = 200  # in larger groups, sorting an item's scores is quicker than visiting the pairs


@inline_kernel
def _add_pairs(scores: Array, totals: Array) -> None:
    for one in range(len(scores)):
        for other in range(one):
            for at in range(scores.shape[1]):
                totals[at] += abs(scores[one, at] - scores[other, at])


@inner_kernel
def _add_gaps(scores: Array, totals: Array) -> None:
    """As `_add_pairs`: the gap above the j lowest of m scores lies between j·(m - j) pairs."""
    members = len(scores)
    column = np.empty(members)
    for at in range(scores.shape[1]):
        for member in range(members):
            column[member] = scores[member, at]
        _, order = sort_scores(column)
        for lower in range(1, members):
            totals[at] += (column[order[lower]] - column[order[lower - 1]]) * (lower * (members - lower))


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch, mean_weight: float) -> None:
    """Items rank without the constant 1 - w, which would swamp tiny scores; it is added to those served."""
    differences = np.empty(len(scratch.keys))
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        scores, members = scaled(scores), len(weights)
        aggregate_all(MEAN, weights, scores, scratch.keys)
        for at in range(len(items)):
            differences[at] = 0.0
        if members <= _PAIRWISE_MEMBERS:
            _add_pairs(scores, differences)
        else:
            _add_gaps(scores, differences)
        pair_weight = (1 - mean_weight) / max(1, members * (members - 1) // 2)
        for at in range(len(items)):
            liking = mean_weight * scratch.keys[at]
            key = liking - pair_weight * differences[at]
            scratch.keys[at] = key if abs(key) > liking * ROUNDING_ERROR else 0.0  # noise never rounds to 0
        serve_best(request, items, caps, lists, scratch)
        for rank in range(lists.lengths[request]):
            lists.scores[request, rank] = round_score(lists.scores[request, rank] + (1 - mean_weight))
        finish(request, items, caps, lists, scratch)


class Disagreement(Method):
    class Settings(Section):
        """Settings of the method `dis`."""

        mean_weight: Share = 0.8
        """The weight of the members' mean score. The rest goes to their agreement."""

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(_rank, block, k, caps, self.settings.mean_weight)

    def needs(self, k: int) -> Needs:
        return Needs(3 * k)

    def is_proven(self, lists: Lists, block: Block, contenders: Contenders) -> Array:
        """At best, the members agree on another item. A score of over 1 there would rescale all the others."""
        share, ceilings = self.settings.mean_weight, contenders.ceilings
        return (lists.scores[:, -1] - (1 - share) > ceilings * max(share, 0.1)) & (
            ceilings < contenders.lightest
        )
