"""A team's rules as the kernels take them: the items that each request may be given, and those that it boosts."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.bits import from_bits, has_bit
from swayrec.arrays.kernels import Array, Integer, inline_kernel, kernel
from swayrec.arrays.sparse import Ragged, first_at_least
from swayrec.ranking.block import Block
from swayrec.ranking.windows import Windows

# What an item is to a batch of requests: allowed for none, boosted for none, or perhaps boosted.
BARRED, PLAIN, RAISED = range(3)


class Rules(NamedTuple):
    """Requests that the same rules apply to are of one kind."""

    kind_of: Array  # int32 [requests]; empty without rules
    allowed: Array  # bits [kinds, items]
    counts: Array  # int64 [kinds]: of those
    allowed_windows: Array  # bits [kinds, windows], in their order by item; empty if no rule reads them
    window_closes: Array  # int64 [windows], likewise
    boosts: Ragged  # [kinds], into the next two
    boosted: Array  # bits [any, items]
    factors: Array  # float64 [any]
    highest: Array  # float64 [kinds]: the product of their factors that are over 1

    def without_boosts(self) -> "Rules":
        return self._replace(boosts=Ragged.empty(len(self.counts)), highest=np.ones(len(self.counts)))

    def standings(self, requests: Array, items: int) -> Array:
        """uint8 [items]: BARRED, PLAIN or RAISED."""
        kinds = np.unique(self.kind_of[requests])
        boosts = np.unique(self.boosts.take(kinds).values)
        allowed, raised = (
            from_bits(np.bitwise_or.reduce(sets, axis=0), items)
            for sets in (self.allowed[kinds], self.boosted[boosts[self.factors[boosts] > 1]])
        )
        return allowed.view(np.uint8) + (allowed & raised)


_NO_SETS = np.zeros((0, 0), np.uint64)
_NO_COUNTS = np.zeros(0, np.int64)
NO_RULES = Rules(
    np.zeros(0, np.int32),
    _NO_SETS,
    _NO_COUNTS,
    _NO_SETS,
    _NO_COUNTS,
    Ragged.empty(),
    _NO_SETS,
    *np.zeros((2, 0)),
)


@inline_kernel
def is_allowed(rules: Rules, request: int, item: Integer) -> bool:
    return len(rules.kind_of) == 0 or has_bit(rules.allowed, rules.kind_of[request], item)


@inline_kernel
def has_allowed_window(
    rules: Rules, windows: Windows, request: int, item: int, time: int, until: int
) -> bool:
    """Whether one of the item's windows that the rules allow is open at some moment in [time, until)."""
    first = windows.item_starts[item]
    at = first_at_least(windows.item_opens, first, windows.item_starts[item + 1], until) - 1
    while at >= first and windows.item_closes[at] > time:
        if rules.window_closes[at] > time and has_bit(rules.allowed_windows, rules.kind_of[request], at):
            return True
        at -= 1
    return False


@inline_kernel
def boosted(score: float, boost: float) -> float:
    """It rises with the score and with the boost, and a boost of 1 / b undoes one of b."""
    return score * boost if score > 0 else score / boost


@inline_kernel
def boost_of(rules: Rules, request: int, item: Integer) -> float:
    boost = 1.0
    if len(rules.boosts.values):
        kind = rules.kind_of[request]
        for at in range(rules.boosts.starts[kind], rules.boosts.starts[kind + 1]):
            if has_bit(rules.boosted, rules.boosts.values[at], item):
                boost *= rules.factors[rules.boosts.values[at]]
    return boost


@inline_kernel
def highest_boost(rules: Rules, request: int) -> float:
    return rules.highest[rules.kind_of[request]] if len(rules.kind_of) else 1.0


@inline_kernel
def steepest_boost(rules: Rules, request: int) -> float:
    """The most by which boosts can multiply an error in a score."""
    slope = 1.0
    if len(rules.boosts.values):
        kind = rules.kind_of[request]
        for at in range(rules.boosts.starts[kind], rules.boosts.starts[kind + 1]):
            factor = rules.factors[rules.boosts.values[at]]
            slope *= max(factor, 1 / factor)
    return slope


@kernel
def boosts_of(rules: Rules, items: Ragged) -> Array:
    """The boost of each of `items` [requests]."""
    found = np.empty(len(items.values))
    for request in range(len(items.starts) - 1):
        for at in range(items.starts[request], items.starts[request + 1]):
            found[at] = boost_of(rules, request, items.values[at])
    return found


@kernel
def boost_block(block: Block, requests: Array, rules: Rules) -> None:
    for position, request in enumerate(requests):
        items = block.items[block.item_starts[position] : block.item_starts[position + 1]]
        scores = block.scores[block.score_starts[position] : block.score_starts[position + 1]]
        for column, item in enumerate(items):
            boost = boost_of(rules, request, item)
            if boost != 1:
                for cell in range(column, len(scores), len(items)):
                    scores[cell] = boosted(scores[cell], boost)
