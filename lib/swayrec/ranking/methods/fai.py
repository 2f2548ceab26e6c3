"""GreedyVar (Lin et al. 2017): a list whose utility to the members is high and even."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.contenders import Contenders, Needs
from swayrec.ranking.methods.aggregates import MEAN, aggregate_all
from swayrec.ranking.methods.members import add_weighted, request_view, scaled
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import Scratch, fill_lists, finish, own_best, serve_next
from swayrec.settings.section import Section, Share


@inner_kernel
def _utilities(scores: Array, k: int, items: Array, caps: Caps, scratch: Scratch) -> Array:
    """`scores` [members, eligible] over the sum of each member's k best; 0 where that sum is 0."""
    utilities = np.empty(scores.shape)
    for member in range(len(scores)):
        ideal = 0.0
        for at in range(own_best(scores[member], k, items, caps, scratch)):
            ideal += scores[member, scratch.best[at]]
        for at in range(len(items)):
            utilities[member, at] = scores[member, at] / ideal if ideal > 0 else 0.0
    return utilities


@inline_kernel
def _first_gains(utilities: Array, weights: Array, mean_weight: float, means: Array, gains: Array) -> None:
    """What each item would add to an empty list: λ·mean(x) - (1 - λ)·variance(x), x being its utilities."""
    aggregate_all(MEAN, weights, utilities, means)
    for at in range(len(gains)):
        gains[at] = mean_weight * means[at]
    for member in range(len(weights)):
        weight = (1 - mean_weight) * weights[member]
        for at in range(len(gains)):
            gains[at] -= weight * (utilities[member, at] - means[at]) ** 2


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch, mean_weight: float) -> None:
    """variance(U + x) = variance(U) + variance(x) + 2·covariance(U, x), and covariance is linear in U.

    So serving an item lowers every gain by a multiple of its covariance with that item.
    """
    means = np.empty(len(scratch.keys))
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        utilities = _utilities(scaled(scores), lists.items.shape[1], items, caps, scratch)
        gains, reached = scratch.keys[: len(items)], 1 - mean_weight
        _first_gains(utilities, weights, mean_weight, means, gains)
        for _ in range(lists.items.shape[1]):
            best = serve_next(request, gains, reached, items, caps, lists, scratch)
            if best < 0:
                break
            reached += gains[best]
            for member in range(len(weights)):
                lead = utilities[member, best] - means[best]
                add_weighted(gains, -2 * (1 - mean_weight) * weights[member] * lead, utilities[member])
        finish(request, items, caps, lists, scratch)


class Fairness(Method):
    class Settings(Section):
        """Settings of the method `fai`."""

        mean_weight: Share = 0.8
        """The weight of the list's mean worth to the members. The rest goes to its evenness."""

    depends_on_k = True

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(_rank, block, k, caps, self.settings.mean_weight)

    def needs(self, k: int) -> Needs:
        return Needs(3 * k, own=k, relative=True)

    def is_proven(self, lists: Lists, block: Block, contenders: Contenders) -> Array:
        """No member's U passes 1, so covariance(U, x) is at least -mean(x)."""
        return lists.scores.min(axis=1) > (2 - self.settings.mean_weight) * contenders.ceilings
