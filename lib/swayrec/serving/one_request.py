"""One request in one compiled call, with any context and exclusions.

It runs the general path's own two kernels back to back, since the Python between them takes as long as they do.
"""

from typing import Any

import numba
import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import take
from swayrec.arrays.kernels import Array, kernel
from swayrec.learning.member_weights import BASES, weigh_members
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import NO_FILTERS, Filters
from swayrec.ranking.scales import NO_SCALES
from swayrec.ranking.scan import LONGEST_PREFILTERED, Search, scan_cost, scan_each, shortlist_length
from swayrec.ranking.scoring import Groups
from swayrec.serving.recommender import Recommender, Strategy
from swayrec.serving.requests import Requests

_WALK_SETUP = 100_000  # nanoseconds in Python, before the threshold algorithm starts on one request


class OneRequest:
    def __init__(self, recommender: Recommender, strategy: Strategy) -> None:
        ranker, self._k, self._ids = recommender.catalogue.ranker, strategy.plan.k, recommender.catalogue.ids
        self._ranks = pa.array(np.arange(1, self._k + 1, dtype=np.int32))
        self._bases = [pa.repeat(basis, self._k) for basis in BASES]
        index = ranker.space, ranker.index.layout, ranker.index.prefilter, False, NO_SCALES
        self._fixed = recommender.profiles.counts, strategy.policy, recommender.stored_vectors, index, self._k
        # Compiled for these very types, which numba would otherwise look up on every call.
        example = np.zeros(0, np.int32), (np.zeros(0, np.int64),) * 2, NO_FILTERS, 0, self._fixed
        self._rank = _rank.compile(tuple(map(numba.typeof, example)))  # type: ignore[attr-defined]

    @staticmethod
    def of(recommender: Recommender, strategy: Strategy) -> "OneRequest | None":
        """None unless the general path would send such requests through the prefilter."""
        catalogue, ranker, plan = recommender.catalogue, recommender.catalogue.ranker, strategy.plan
        options = strategy.options
        if options.explain or options.diversity or options.lists_remembered or catalogue.shown:
            return None
        if strategy.policy.composed or catalogue.availability is not None:
            return None
        is_plain_mean = ranker.mixes(plan.method) and not len(plan.caps.starts) and not plan.method.vetoes
        if not is_plain_mean or not ranker.index.prefilter:
            return None
        may_pay = scan_cost(ranker.index, 1) > _WALK_SETUP and ranker.threshold_budget(plan, 1)
        walks = strategy.uses_lists and (plan.search == "ta" or may_pay)
        return None if walks else OneRequest(recommender, strategy)

    def recommend(self, request: Requests) -> pa.Table | None:
        """None if it takes more than the prefilter. Candidates are quicker scored one by one."""
        filters, contexts = request.filters, (request.contexts, request.complete)
        length = shortlist_length(self._k, filters)
        if len(filters.has_candidates) or request.member_weights is not None or length > LONGEST_PREFILTERED:
            return None
        items, scores, basis = self._rank(request.users, contexts, filters, length, self._fixed)
        if len(items) < self._k:
            return None
        columns = [self._ranks, take(self._ids, items), pa.array(scores), self._bases[basis]]
        return pa.Table.from_arrays(columns, ["rank", "item_id", "score", "basis"])


@kernel
def _rank(
    users: Array, contexts: tuple[Array, Array], filters: Filters, length: int, fixed: Any
) -> tuple[Array, Array, int]:
    counts, policy, vectors, (space, layout, prefilter, positive_only, scales), k = fixed
    weighed = weigh_members(counts, np.array([0, len(users)]), users, contexts, policy)
    groups = Groups(weighed.starts, weighed.rows, weighed.weights, vectors)
    search, first = Search(space, layout, groups, filters, positive_only, scales), np.zeros(1, np.int64)
    lists = Lists(np.empty((1, k), np.int32), np.empty((1, k)), np.zeros(1, np.int32))
    is_proven = len(weighed.rows) > 0 and not len(scan_each(search, prefilter, first, length, lists))
    listed = lists.lengths[0] * is_proven
    return lists.items[0, :listed], lists.scores[0, :listed], weighed.basis[0]
