"""One plain request, with any context and exclusions.

It calls the general path's own kernels back to back, since the Python between them takes longer than they do.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import take
from swayrec.arrays.kernels import Array, kernel
from swayrec.learning.member_weights import BASES, weigh_members
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import NO_FILTERS, Filters
from swayrec.ranking.link_scan import scan_links
from swayrec.ranking.methods.aggregates import MEAN
from swayrec.ranking.ranker import empty_lists
from swayrec.ranking.scales import NO_SCALES
from swayrec.ranking.scan import LONGEST_PREFILTERED, Search, scan_cost, scan_each, shortlist_length
from swayrec.ranking.scoring import Groups
from swayrec.serving.recommender import Recommender, Strategy
from swayrec.serving.requests import Requests

_WALK_SETUP = 100_000  # nanoseconds in Python, before the threshold algorithm starts on one request


Listed = tuple[Array, Array, int]  # items, scores and the basis
Route = Callable[[Recommender, Requests], Listed | None]


class OneRequest:
    def __init__(self, recommender: Recommender, strategy: Strategy, route: Route) -> None:
        self._k, self._ids, self._route = strategy.plan.k, recommender.catalogue.ids, route
        self._ranks = pa.array(np.arange(1, self._k + 1, dtype=np.int32))
        self._bases = [pa.repeat(basis, self._k) for basis in BASES]

    @staticmethod
    def of(recommender: Recommender, strategy: Strategy) -> "OneRequest | None":
        """None unless the general path would send such requests along the links or through the prefilter."""
        catalogue, ranker, plan = recommender.catalogue, recommender.catalogue.ranker, strategy.plan
        options, method = strategy.options, plan.method
        if options.explain or options.diversity or options.lists_remembered or catalogue.shown:
            return None
        if catalogue.availability is not None or len(plan.caps.starts) or plan.k > len(catalogue):
            return None
        if ranker.sections:
            vetoes = method.vetoes and catalogue.shared.preferences.scale
            is_plain = method.monotone is not None and not vetoes and not strategy.uses_lists
            return OneRequest(recommender, strategy, partial(_by_links, strategy)) if is_plain else None
        if (
            strategy.policy.composed
            or not ranker.mixes(method)
            or method.vetoes
            or not ranker.index.prefilter
        ):
            return None
        may_pay = scan_cost(ranker.index, 1) > _WALK_SETUP and ranker.threshold_budget(plan, 1)
        walks = strategy.uses_lists and (plan.search == "ta" or may_pay)
        return None if walks else OneRequest(recommender, strategy, _by_prefilter(recommender, strategy))

    def recommend(self, recommender: Recommender, request: Requests) -> pa.Table | None:
        """None if it takes more than this. Candidates are quicker scored one by one."""
        if len(request.filters.has_candidates) or request.member_weights is not None:
            return None
        if not (listed := self._route(recommender, request)) or len(listed[0]) < self._k:
            return None
        items, scores, basis = listed
        columns = [self._ranks, take(self._ids, items), pa.array(scores), self._bases[basis]]
        return pa.Table.from_arrays(columns, ["rank", "item_id", "score", "basis"])


def _by_links(strategy: Strategy, recommender: Recommender, request: Requests) -> Listed | None:
    weighed, groups = recommender.groups(request, strategy.policy)
    if not len(weighed.rows):
        return None
    links, plan = recommender.catalogue.ranker.links, strategy.plan
    scales = recommender.scales(request, weighed)
    lists, first, processed = empty_lists(1, plan.k), np.zeros(1, np.int64), np.zeros(1, np.int64)
    kind = plan.method.monotone or MEAN
    scan_links(links.postings, links.sums, groups, request.filters, scales, first, kind, lists, processed)
    return lists.items[0, : lists.lengths[0]], lists.scores[0], weighed.basis[0]


def _by_prefilter(own: Recommender, strategy: Strategy) -> Route:
    ranker, k = own.catalogue.ranker, strategy.plan.k
    index = ranker.space, ranker.index.layout, ranker.index.prefilter, False, NO_SCALES
    fixed = own.profiles.counts, strategy.policy, own.stored_vectors, index, k
    # Compiled for these very types, which numba would otherwise look up on every call.
    example = np.zeros(0, np.int32), (np.zeros(0, np.int64),) * 2, NO_FILTERS, 0, fixed
    rank = _rank.compile(tuple(map(numba.typeof, example)))  # type: ignore[attr-defined]

    def search(recommender: Recommender, request: Requests) -> Listed | None:
        if recommender is not own or (length := shortlist_length(k, request.filters)) > LONGEST_PREFILTERED:
            return None
        return rank(request.users, (request.contexts, request.complete), request.filters, length, fixed)

    return search


@kernel
def _rank(users: Array, contexts: tuple[Array, Array], filters: Filters, length: int, fixed: Any) -> Listed:
    counts, policy, vectors, (space, layout, prefilter, positive_only, scales), k = fixed
    weighed = weigh_members(counts, np.array([0, len(users)]), users, contexts, policy)
    groups = Groups(weighed.starts, weighed.rows, weighed.weights, vectors)
    search, first = Search(space, layout, groups, filters, positive_only, scales), np.zeros(1, np.int64)
    lists = Lists(np.empty((1, k), np.int32), np.empty((1, k)), np.zeros(1, np.int32))
    is_proven = len(weighed.rows) > 0 and not len(scan_each(search, prefilter, first, length, lists))
    listed = lists.lengths[0] * is_proven
    return lists.items[0, :listed], lists.scores[0, :listed], weighed.basis[0]
