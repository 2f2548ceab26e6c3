"""Send each request down the cheapest exact route."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Ragged, Sparse, scale_rows
from swayrec.ranking.block import Block, Caps, Lists, admit, release
from swayrec.ranking.contenders import Needs, find_contenders
from swayrec.ranking.direct import score_block
from swayrec.ranking.eligibility import Filters, list_eligible, most_eligible
from swayrec.ranking.link_scan import scan_links
from swayrec.ranking.methods.aggregates import MEAN
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.postings import NO_HOLDERS, LinkIndex, Sections, postings_of
from swayrec.ranking.rules import boost_block
from swayrec.ranking.scales import NO_ITEM_SCALES, NO_SCALES, ItemScales, Scales
from swayrec.ranking.scan import scan, scan_cost
from swayrec.ranking.scan_index import ScanIndex
from swayrec.ranking.scoring import Groups, Space, alone
from swayrec.ranking.threshold import Duplicates, Relevance, threshold_algorithm

Stored = Callable[[], tuple[Duplicates, Relevance]]  # called only if some request walks the lists
NO_CAPS = Caps(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32))
_ANYONE = Sparse.of(csr_array([[1.0]]))  # the profile for vectors that hold popularity alone
BLOCK_CELLS = 1 << 20
_FEW_LEFT = 16
_ITEMS_A_CONTENDER = 16  # with fewer, to score them all is as quick
SMALL_CATALOGUE = 2048  # below this, no shortcut pays for reading a list


class Route(IntEnum):
    SCAN = 0
    TA = 1
    POPULARITY = 2


@dataclass(frozen=True)
class Plan:
    k: int
    method: Method
    search: str = "auto"
    caps: Caps = NO_CAPS
    walk: float = 0  # the items that the threshold algorithm usually scores, as far as is known


class Ranked(NamedTuple):
    lists: Lists
    routes: Array  # int8 [requests]
    processed: Array  # int64 [requests]: items scored, where one may stand for all with its vector


class _Batch(NamedTuple):
    """The requests of one call, and their lists so far."""

    groups: Groups
    filters: Filters
    plan: Plan
    most: Array  # int64 [requests]: an upper bound on each one's eligible items
    stored: Stored | None
    shifts: Sparse | None
    scales: Scales
    ranked: Ranked


def empty_lists(requests: int, k: int) -> Lists:
    return Lists(np.empty((requests, k), np.int32), np.empty((requests, k)), np.zeros(requests, np.int32))


class Ranker:
    """Top-k lists over items that are numbered in the order that breaks ties."""

    def __init__(
        self,
        vectors: csr_array,
        factor_of: Array,
        popularity: Array,
        baseline: Array | None = None,
        scales: ItemScales = NO_ITEM_SCALES,
        sections: Sections | None = None,
        item_of_code: Array = NO_CAPS.values,
    ) -> None:
        """Strangers get `popularity` [items]. The method that ignores the members gets `baseline`, if there is one.

        With `sections`, requests follow links. See `Postings` for `item_of_code`.
        """
        self.sections, self._item_of_code = sections, item_of_code
        self._scores_without_members = popularity, popularity if baseline is None else baseline
        self._by_popularity: dict[bool, Ranker] = {}
        vectors.sort_indices()
        self.vectors, self.popularity, self.unscaled = vectors, popularity, NO_SCALES._replace(items=scales)
        self.items, width = vectors.shape
        factors = int(factor_of.max(initial=-1)) + 1
        self.space = Space(Sparse.of(vectors), width, factors, factor_of.astype(np.int32))

    @cached_property
    def index(self) -> ScanIndex:
        """With each item at its highest scale, so that its bounds hold for every request."""
        peaks = self.unscaled.items.peaks
        return ScanIndex(scale_rows(self.vectors, 1 / peaks) if len(peaks) else self.vectors)

    @cached_property
    def links(self) -> LinkIndex:
        assert self.sections
        return LinkIndex(
            postings_of(self.space.vectors, self.sections, self.unscaled.items.peaks, self._item_of_code)
        )

    @cached_property
    def links_apart(self) -> tuple[Space, Sparse]:
        """The space without the linked features, and their holders."""
        if not self.sections:
            return self.space, NO_HOLDERS
        rest = self.vectors @ diags_array(1.0 * (np.arange(self.space.width) >= self.sections.linked))
        rest.eliminate_zeros()
        return self.space._replace(vectors=Sparse.of(rest)), self.links.postings.holders

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """Each feature's lowest and highest value over the items."""
        return self.vectors.min(axis=0).toarray().ravel(), self.vectors.max(axis=0).toarray().ravel()

    def mixes(self, method: Method) -> bool:
        """Whether a group can be scored as one mixed profile."""
        return method.monotone == MEAN and self.space.factors == 0

    def rank(
        self,
        groups: Groups,
        filters: Filters,
        plan: Plan,
        stored: Stored | None = None,
        shifts: Sparse | None = None,
        scales: Scales | None = None,
    ) -> Ranked:
        count = len(groups.starts) - 1
        most = most_eligible(filters, count, self.items)
        k = max(1, min(plan.k, int(most.max(initial=0))))
        ranked = Ranked(empty_lists(count, k), np.zeros(count, np.int8), np.zeros(count, np.int64))
        has_members = groups.starts[1:] > groups.starts[:-1]
        batch = _Batch(groups, filters, plan, most, stored, shifts, scales or self.unscaled, ranked)
        self._fill(batch, has_members)
        if not has_members.all():
            anyone, by_mean = (
                alone(_ANYONE, np.zeros(count, np.int64)),
                replace(plan, method=Average(), search="scan"),
            )
            self.by_popularity(plan.method)._fill(
                _Batch(anyone, filters, by_mean, most, None, None, NO_SCALES, ranked), ~has_members
            )
            ranked.routes[~has_members] = Route.POPULARITY
            ranked.processed[~has_members] = ranked.lists.lengths[~has_members]
        return ranked

    def by_popularity(self, method: Method) -> "Ranker":
        is_baseline = method.context == "none"
        if is_baseline not in self._by_popularity:
            scores = self._scores_without_members[is_baseline]
            self._by_popularity[is_baseline] = Ranker(
                csr_array(scores[:, None]), np.zeros(0, np.int32), scores
            )
        return self._by_popularity[is_baseline]

    def _fill(self, batch: _Batch, wanted: Array) -> None:
        """Write the lists of the requests that are `wanted`."""
        pending = wanted.copy()
        if batch.shifts is None:
            few = min(self.items - 1, self.items // 8 + 256)  # so few are quickest scored directly
            worth_it = (pending if batch.plan.search == "ta" else pending & (batch.most > few)).nonzero()[0]
            shortcut = (
                self._take_shortcuts if batch.plan.method.monotone is not None else self._try_contenders
            )
            pending[shortcut(batch, worth_it)] = False
        if pending.any():
            self._score_all(batch, pending.nonzero()[0])

    def _take_shortcuts(self, batch: _Batch, requests: Array) -> Array:
        """The threshold algorithm, the links, then the vectorised scan. Returns the requests that they finished."""
        groups, filters, plan, _, stored, _, scales, ranked = batch
        count, k = ranked.lists.items.shape
        capped = len(plan.caps.starts) > 0
        lists = empty_lists(count, min(self.items, 4 * k + 32)) if capped else ranked.lists
        left, kind = requests, plan.method.monotone
        if stored and kind is not None and len(left) and (budget := self.threshold_budget(plan, count)):
            duplicates, relevance = stored()
            left = threshold_algorithm(
                self.space, duplicates, groups, relevance, filters, left, kind, budget, lists,
                ranked.processed,
            )  # fmt: skip
            ranked.routes[requests] = Route.TA
            ranked.routes[left] = Route.SCAN
        if self.sections and kind is not None and len(left):
            postings, sums = self.links.postings, self.links.sums
            left = scan_links(postings, sums, groups, filters, scales, left, kind, lists, ranked.processed)
        # The few that links leave are not worth the memory of a second index.
        are_few = self.sections and len(left) <= max(_FEW_LEFT, len(requests) // _FEW_LEFT)
        if len(left) and (are_few or not self.mixes(plan.method)):
            requests = np.setdiff1d(requests, left)
        elif len(left):
            scan(self.space, self.index, groups, filters, left, lists, scales=scales)
            ranked.processed[left] = self.items
        return _apply_caps(lists, plan.caps, requests, ranked.lists) if capped else requests

    def threshold_budget(self, plan: Plan, requests: int) -> int:
        """How many items the threshold algorithm may score for a request; 0 where the scan should be cheaper."""
        if plan.search == "ta":
            return self.items
        if not self.mixes(plan.method):
            return self.items // 8
        item_cost = 15 + 1.5 * self.vectors.nnz / self.items  # ns; thrice that in a call too short to warm up
        break_even = scan_cost(self.index, requests) / (item_cost * (1 if requests > 1 else 3))
        return int(4 * break_even) if plan.walk < break_even else 0

    @cached_property
    def _has_contenders(self) -> bool:
        return (
            self.items >= SMALL_CATALOGUE and not self.space.factors and self.vectors.data.min(initial=0) >= 0
        )

    def _try_contenders(self, batch: _Batch, requests: Array) -> Array:
        """With ever more of them. Returns the requests that were finished."""
        needs, left = batch.plan.method.needs(batch.plan.k), requests
        if not needs or not self._has_contenders or batch.groups.profiles.values.min(initial=0) < 0:
            return requests[:0]
        while len(left) and max(needs[:2]) <= self.items // _ITEMS_A_CONTENDER:
            members = np.diff(batch.groups.starts)[left]
            cells = members * (needs.by_mean + members * needs.own)
            left = np.concatenate([self._rank_contenders(batch, run, needs) for run in runs(left, cells)])
            if not needs.by_mean:
                break
            needs = needs._replace(by_mean=4 * needs.by_mean)
        return np.setdiff1d(requests, left)

    def _rank_contenders(self, batch: _Batch, requests: Array, needs: Needs) -> Array:
        """Returns the requests whose lists are not proven."""

        def by_mean(groups: Groups, places: Array, k: int) -> Lists:
            filters, scales = batch.filters.take(requests[places]), batch.scales.take(requests[places])
            return self.rank(groups, filters, Plan(k, Average()), scales=scales).lists

        plan, ranked = batch.plan, batch.ranked
        contenders = find_contenders(by_mean, batch.groups.take(requests), needs, self.items)
        if not np.diff(contenders.items.starts).all():
            return requests
        block = self._block(batch, requests, contenders.items)
        lists = plan.method.rank(block, plan.k, plan.caps)
        copy_lists(lists, requests, ranked.lists)
        ranked.processed[requests] = np.diff(block.item_starts)
        return requests[(lists.lengths < plan.k) | ~plan.method.is_proven(lists, block, contenders)]

    def _score_all(self, batch: _Batch, requests: Array) -> None:
        groups, filters, plan, most, *_, ranked = batch
        cells = most[requests] * (1 if self.mixes(plan.method) else np.diff(groups.starts)[requests])
        # A large catalogue takes larger blocks, to fill the lanes.
        for run in runs(requests, cells, min(max(BLOCK_CELLS, 32 * int(most.max())), 6 * BLOCK_CELLS)):
            eligible = list_eligible(filters, run, most, self.items, self.items)
            copy_lists(
                plan.method.rank(self._block(batch, run, eligible), plan.k, plan.caps), run, ranked.lists
            )
            ranked.routes[run], ranked.processed[run] = Route.SCAN, np.diff(eligible.starts)

    def _block(self, batch: _Batch, requests: Array, items: Ragged) -> Block:
        mixed = self.mixes(batch.plan.method)
        block = score_block(
            self.space, batch.groups, requests, items, mixed, batch.shifts, batch.scales, True
        )
        if len(batch.filters.rules.boosts.values):
            boost_block(block, requests, batch.filters.rules)
        return block


def runs(requests: Array, cells: Array, most: int = BLOCK_CELLS) -> list[Array]:
    """Split `requests` into runs of about `most` cells."""
    return np.split(requests, np.flatnonzero(np.diff(np.cumsum(cells) // most)) + 1)


def _apply_caps(longer: Lists, caps: Caps, requests: Array, lists: Lists) -> Array:
    """Cap lists made longer than asked. Returns the requests for which they were long enough."""
    copy_lists(Lists(*(part[requests] for part in longer)), requests, lists, caps)
    full = lists.lengths[requests] == lists.items.shape[1]
    return requests[full | (longer.lengths[requests] < longer.items.shape[1])]


def copy_lists(source: Lists, requests: Array, target: Lists, caps: Caps = NO_CAPS) -> None:
    """Each list of `source` goes to one of `requests`, as far as there is room under the caps."""
    _copy_admitted(Lists(*map(np.ascontiguousarray, source)), requests, target, caps)


@kernel
def _copy_admitted(source: Lists, requests: Array, target: Lists, caps: Caps) -> None:
    taken = np.zeros(len(caps.most), np.int32)
    for position, request in enumerate(requests):
        length = 0
        for rank in range(source.lengths[position]):
            if length < target.items.shape[1] and admit(caps, taken, source.items[position, rank]):
                target.items[request, length] = source.items[position, rank]
                target.scores[request, length] = source.scores[position, rank]
                length += 1
        target.lengths[request] = length
        for item in target.items[request, :length]:
            release(caps, taken, item)
