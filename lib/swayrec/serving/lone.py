"""One plain request in one compiled call. The general path would spend longer in Python than in the sieve."""

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.compiled import Array, kernel
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import NO_FILTERS, Filters
from swayrec.ranking.ranker import Plan
from swayrec.ranking.scan import LONGEST_SIFTED, scan_cost, shortlist_length, sift_each
from swayrec.ranking.scan_index import Layout
from swayrec.ranking.scoring import Groups, Space
from swayrec.ranking.sieve import Sieve
from swayrec.ranking.sparse import Sparse
from swayrec.serving.members import BASES, POPULARITY, Policy, seat
from swayrec.serving.recommender import Recommender

_GENERAL_PATH_COST = 100_000  # nanoseconds in Python


class LoneRoute:
    def __init__(self, recommender: Recommender, plan: Plan, policy: Policy, length: int) -> None:
        profiles, ranker = recommender.profiles, recommender.catalogue.ranker
        self._ids, self._ranks = recommender.catalogue.ids, pa.array(np.arange(1, plan.k + 1, dtype=np.int32))
        self._bases = [pa.repeat(basis, plan.k) for basis in BASES]
        self._known = (
            (profiles.user_starts, profiles.context, profiles.totals), policy, recommender.stored_vectors,
            ranker.space, ranker.index.layout, ranker.index.sieve, False, plan.k, length,
        )  # fmt: skip
        # Compiled for these very types, which numba would otherwise look up on every call.
        types = tuple(map(numba.typeof, (np.zeros(0, np.int32), NO_FILTERS, *self._known)))
        self._rank = _rank.compile(types)  # type: ignore[attr-defined]

    @staticmethod
    def of(
        recommender: Recommender, plan: Plan, policy: Policy, with_lists: bool, excludes: bool
    ) -> "LoneRoute | None":
        """None where the sieve cannot serve, or the threshold algorithm is asked for or quicker."""
        ranker, length = recommender.catalogue.ranker, shortlist_length(plan.k, excludes)
        if (
            policy.composed
            or not ranker.mixes(plan.method)
            or len(plan.caps.starts)
            or length > LONGEST_SIFTED
            or (with_lists and plan.search == "ta")
            or ranker.index.sieve is None
        ):
            return None
        if (
            with_lists
            and scan_cost(ranker.index, 1) > _GENERAL_PATH_COST
            and ranker.threshold_budget(plan, 1)
        ):
            return None
        return LoneRoute(recommender, plan, policy, length)

    def recommend(self, users: Array, filters: Filters) -> pa.Table | None:
        """For distinct `users`, int32, in the universal context. None if it takes more than the sieve."""
        items, scores, basis = self._rank(users, filters, *self._known)
        if len(items) < len(self._ranks):
            return None
        ids = pc.call_function("array_take", [self._ids, pa.array(items)])
        columns = [self._ranks, ids, pa.array(scores), self._bases[basis]]
        return pa.Table.from_arrays(columns, ["rank", "item_id", "score", "basis"])


@kernel
def _rank(
    users: Array,
    filters: Filters,
    profiles: tuple[Array, Array, Array],
    policy: Policy,
    vectors: Sparse,
    space: Space,
    layout: Layout,
    sieve: Sieve,
    positive_only: bool,
    k: int,
    length: int,
) -> tuple[Array, Array, int]:
    zero = np.zeros(1, np.int64)  # the request's number, and its context
    seating = seat(*profiles, np.array([0, len(users)]), users, zero, zero, policy)
    lists = Lists(np.empty((1, k), np.int32), np.empty((1, k)), np.zeros(1, np.int32))
    groups = Groups(seating.starts, seating.rows, seating.weights, vectors)
    is_proven = seating.basis[0] != POPULARITY and not len(
        sift_each(space, layout, sieve, groups, filters, zero, length, positive_only, lists)
    )
    listed = lists.lengths[0] * is_proven
    return lists.items[0, :listed], lists.scores[0, :listed], seating.basis[0]
