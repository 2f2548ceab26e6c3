"""The weighted means, least misery and maximum satisfaction: what the threshold algorithm can serve."""

from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.methods.aggregates import MAX, MEAN, MIN, rank_by_aggregate
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import fill_lists


class Average(Method):
    """The mean of the members' scores."""

    monotone = MEAN

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(rank_by_aggregate, block, k, caps, self.monotone)


class ContextualInfluence(Average):
    """The mean, weighted by influence in the context if every member has some there."""

    weights = "influence"


class MixedInfluence(ContextualInfluence):
    """The same, with the context for each member who has feedback in it."""

    context = "each"


class UniversalInfluence(ContextualInfluence):
    """The mean, weighted by influence over all contexts."""

    context = "universal"


class Sway(Average):
    """The mean, weighted by how well each member's taste explains their groups' choices."""

    weights, context = "sway", "each"


class Expertise(Average):
    """The mean, weighted by each member's number of solo choices."""

    weights = "rows"


class LeastMisery(Average):
    """The lowest of the members' scores. The mean breaks ties."""

    monotone, vetoes = MIN, True


class MaximumSatisfaction(Average):
    """The highest of the members' scores."""

    monotone = MAX


class Popularity(Average):
    """The baseline, which ignores the members."""

    context = "none"
