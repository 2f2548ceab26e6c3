"""Run a method on the few items that may be listed, and prove that no other would have been.

The contenders are the best items by the members' mean, and each member's own best. The quick routes find both.
No score may be negative.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, incidence, row_ids
from swayrec.ranking.block import Block, Lists
from swayrec.ranking.order import ROUNDING_ERROR
from swayrec.ranking.scoring import Groups, alone

# The best k items by the mean, for groups that each have the filters of the request beside them.
ByMean = Callable[[Groups, Array, int], Lists]


class Needs(NamedTuple):
    """The contenders of a method."""

    by_mean: int
    own: int = 0  # of each member
    relative: bool = False  # in the mean, a member's scores are divided by the sum of their `own` best


class Contenders(NamedTuple):
    items: Ragged  # [requests], ascending
    own_scores: Array  # float64 [members, own]: descending, and 0 where a member has fewer
    ceilings: Array  # float64 [requests]: above the mean of any other item
    lightest: Array  # float64 [requests]: the least of the members' weights


def find_contenders(by_mean: ByMean, groups: Groups, needs: Needs, items: int) -> Contenders:
    """Every request has a member."""
    requests, request, firsts = np.arange(len(groups.starts) - 1), row_ids(groups.starts), groups.starts[:-1]
    found, own_scores, ceilings = [], np.zeros((len(request), needs.own)), np.zeros(len(requests))
    if needs.own:
        own = by_mean(alone(groups.profiles, groups.rows), request, needs.own)
        own_scores[:, : own.scores.shape[1]] = np.where(own.is_used, own.scores, 0)
        found.append((request.repeat(own.lengths), own.listed.values))
    if needs.by_mean:
        divisors = own_scores.sum(axis=1) if needs.relative else np.ones(len(request))
        weights = np.divide(groups.weights, divisors, out=np.zeros(len(request)), where=divisors > 0)
        best = by_mean(groups._replace(weights=weights), requests, needs.by_mean)
        lowest = np.where(best.lengths == needs.by_mean, best.scores[:, -1], 0)
        ceilings = lowest + ROUNDING_ERROR * (1 + lowest)  # the methods add scores to numbers near 1
        found.append((requests.repeat(best.lengths), best.listed.values))
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    sets = incidence(rows, columns, (len(requests), items), bool)
    lightest = np.minimum.reduceat(groups.weights, firsts)
    return Contenders(Ragged.of(sets.indptr, sets.indices), own_scores, ceilings, lightest)


def lowest_scores(block: Block) -> Array:
    """[members]: each one's lowest. Every request has an item."""
    lengths = np.diff(block.item_starts).repeat(np.diff(block.member_starts))
    return np.minimum.reduceat(block.scores, np.cumsum(lengths) - lengths)
