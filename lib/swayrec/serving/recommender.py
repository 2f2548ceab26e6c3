"""Lists for a batch of requests, from a catalogue and the members' profiles. The driver and executors share it."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Sparse, lengths_of, row_ids, spans
from swayrec.data.habits import Exclusion, exclusion_of
from swayrec.data.manifest import Manifest
from swayrec.data.profiles import Profiles
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.member_weights import (
    BASES,
    MemberWeights,
    WeightPolicy,
    multiplied,
    policy_of,
    weigh_members,
)
from swayrec.learning.rating_model import RatingModel
from swayrec.plugins import METHODS
from swayrec.ranking.block import Lists
from swayrec.ranking.eligibility import NO_FILTERS, Filters
from swayrec.ranking.ranker import NO_CAPS, Plan, Ranked, Route
from swayrec.ranking.scales import NO_SCALES, Scales
from swayrec.ranking.scoring import Groups
from swayrec.ranking.threshold import Duplicates, Relevance
from swayrec.serving.recent import with_recent
from swayrec.serving.requests import (
    Requests,
    also_excluding,
    chosen_together,
    encode,
    excluding_chosen,
    excluding_disliked,
    lately_shown,
)
from swayrec.serving.rule_book import RuleBook
from swayrec.serving.variety.diversity import diversified
from swayrec.serving.variety.rotation import topped_up
from swayrec.serving.variety.turns import turn_factors
from swayrec.settings.recommend import TURN_LISTS, Recommend

_TRIAL_GROUPS = 16


class Strategy(NamedTuple):
    """All that follows from the `recommend` settings alone, worked out once for many requests."""

    options: Recommend
    plan: Plan
    policy: WeightPolicy
    exclusion: Exclusion
    uses_lists: bool
    rules: RuleBook


class Answer(NamedTuple):
    strategy: Strategy
    requests: Requests
    weighed: MemberWeights
    groups: Groups
    scales: Scales
    ranked: Ranked


def uses_lists(catalogue: Catalogue, manifest: Manifest, options: Recommend) -> bool:
    method = METHODS.load(options.method)
    if manifest.depth == 0 or method.monotone is None or options.search == "scan" or catalogue.is_scaled:
        return False
    return options.search == "ta" or catalogue.needs_lists(method)


@dataclass(frozen=True)
class Recommender:
    catalogue: Catalogue
    profiles: Profiles
    manifest: Manifest
    stored_rows: int = sys.maxsize  # those after them have new rows in them, and so no relevance lists

    @cached_property
    def stored_vectors(self) -> Sparse:
        return Sparse.of(self.catalogue.shared.preferences.profiles_from(self.profiles.sums))

    def receive(self, table: pa.Table, strategy: Strategy) -> tuple["Recommender", Requests]:
        """Parsed requests in codes, and the recommender that answers them: another, if they bring `recent` rows."""
        catalogue, exclusion = self.catalogue, strategy.exclusion
        recommender, requests = self, encode(table, catalogue, self.profiles, strategy.rules)
        if "recent" in table.column_names:
            profiles, stored_rows, requests = with_recent(
                catalogue, self.profiles, self.manifest, requests, table["recent"], exclusion
            )
            if profiles is not self.profiles:
                recommender = Recommender(catalogue, profiles, self.manifest, stored_rows)
        return recommender, excluding_chosen(requests, exclusion, catalogue, recommender.profiles)

    def prepare(self, options: Recommend) -> Strategy:
        catalogue, manifest = self.catalogue, self.manifest
        floor = catalogue.shared.preferences.misery_floor
        method = METHODS.load(options.method)(options.section_of(options.method), floor)
        strategy = Strategy(
            options,
            Plan(options.k, method, options.search, catalogue.caps(options.max_per)),
            policy_of(catalogue.shared, manifest, method),
            exclusion_of(options.exclude_chosen, manifest.habits),
            uses_lists(catalogue, manifest, options),
            RuleBook(catalogue, options.rules),
        )
        in_memory = len(self.profiles.lists.values) > 0 and catalogue.may_gain_by_lists
        may_walk = options.search == "auto" and method.monotone is not None and method.context != "none"
        if in_memory and may_walk and not strategy.uses_lists:
            return strategy._replace(
                plan=replace(strategy.plan, walk=self._usual_walk(strategy)), uses_lists=True
            )
        return strategy

    def _usual_walk(self, strategy: Strategy) -> float:
        """The mean items processed by the threshold algorithm for a few random groups of three."""
        users = np.random.default_rng(0).integers(
            len(self.profiles.user_ids), size=3 * _TRIAL_GROUPS, dtype=np.int32
        )
        universal = np.zeros(_TRIAL_GROUPS, np.int64)
        trial = Requests(np.arange(0, len(users) + 1, 3), None, users, universal, universal, NO_FILTERS)
        by_lists = strategy._replace(plan=replace(strategy.plan, search="ta", caps=NO_CAPS), uses_lists=True)
        return self.answer(trial, by_lists).ranked.processed.mean()

    def answer(self, requests: Requests, strategy: Strategy) -> Answer:
        if strategy.plan.method.vetoes and self.catalogue.shared.preferences.scale:
            requests = requests._replace(filters=excluding_disliked(requests, self.catalogue, self.profiles))
        weighed, groups = self.groups(requests, strategy.policy)

        def stored() -> tuple[Duplicates, Relevance]:
            return self.catalogue.duplicates, self._relevance(weighed, groups)

        shifts, scales = self.shifts(requests, weighed), self.scales(requests, weighed)
        weighed = self._reweighed(requests, strategy.options, weighed, groups, scales)
        groups = groups._replace(weights=weighed.weights)

        def rank(filters: Filters, plan: Plan) -> Ranked:
            lists = stored if strategy.uses_lists else None
            return self.catalogue.ranker.rank(groups, filters, plan, lists, shifts, scales)

        return Answer(strategy, requests, weighed, groups, scales, self._varied(requests, strategy, rank))

    def groups(self, requests: Requests, policy: WeightPolicy) -> tuple[MemberWeights, Groups]:
        contexts = requests.contexts, requests.complete
        weighed = weigh_members(self.profiles.counts, requests.starts, requests.users, contexts, policy)
        vectors, rows = (
            self.compose(weighed, requests.contexts)
            if policy.composed
            else (self.stored_vectors, weighed.rows)
        )
        return weighed, Groups(weighed.starts, rows, weighed.weights, vectors)

    def _reweighed(
        self, requests: Requests, options: Recommend, weighed: MemberWeights, groups: Groups, scales: Scales
    ) -> MemberWeights:
        if requests.member_weights is not None:
            weighed = multiplied(weighed, requests.member_weights[weighed.positions])
        if options.take_turns:
            shown = lately_shown(requests, TURN_LISTS, self.catalogue)
            factors = turn_factors(self.catalogue, groups, requests.filters, scales, shown, options.k)
            weighed = multiplied(weighed, factors)
        return weighed

    def _varied(
        self, requests: Requests, strategy: Strategy, rank: Callable[[Filters, Plan], Ranked]
    ) -> Ranked:
        catalogue, options, plan, filters = self.catalogue, strategy.options, strategy.plan, requests.filters
        if not options.rotation and not options.diversity:
            return rank(filters, plan)
        held_back = lately_shown(requests, options.rotation, catalogue)
        if len(held_back.values):
            filters = also_excluding(requests, row_ids(held_back.starts), held_back.values, catalogue)
        ranked = rank(filters, replace(plan, k=options.ranked_items))
        lists = ranked.lists
        if options.diversity:
            lists = diversified(lists, catalogue.unit_likeness, options.diversity, plan.k)

        def rank_again(filters: Filters, k: int) -> Lists:
            return rank(filters, replace(plan, k=k, caps=NO_CAPS)).lists

        lists = topped_up(lists, held_back, requests.filters, rank_again, plan.k, plan.caps, len(catalogue))
        return ranked._replace(lists=lists)

    def compose(self, weighed: MemberWeights, contexts: Array) -> tuple[Sparse, Array]:
        """The members' profiles, with each request in one of `contexts`, and each member's row."""
        users = self.profiles.user[weighed.rows]
        return self.catalogue.shared.preferences.compose_groups(
            self.profiles, weighed.starts, users, contexts
        )

    def scales(self, requests: Requests, weighed: MemberWeights) -> Scales:
        catalogue, model = self.catalogue, self.catalogue.shared.preferences
        if not catalogue.is_scaled:
            return NO_SCALES
        is_group, penalised = lengths_of(weighed.starts) > 1, NO_SCALES.penalised
        if model.repeat_penalty < 1:
            penalised = chosen_together(requests, is_group, catalogue, self.profiles)
        rows = model.scale_rows(requests.contexts, is_group)
        return Scales(catalogue.item_scales, rows, penalised, model.repeat_penalty)

    def _relevance(self, weighed: MemberWeights, groups: Groups) -> Relevance:
        """A composed profile borrows its user's universal list, with slack for all that its context can change."""
        profiles, rows = self.profiles, weighed.rows
        slack = rise = np.zeros(len(rows))
        if (model := self.catalogue.shared.preferences).composed:
            universal = model.compose(profiles, profiles.user[rows], profiles.context[rows])
            change = groups.profiles.matrix(universal.shape[1])[groups.rows] - universal
            lowest, highest = self.catalogue.ranker.extremes
            slack = abs(change) @ (highest - lowest)
            rise = change.maximum(0) @ highest + change.minimum(0) @ lowest
        is_whole = profiles.lists.starts[rows + 1] - profiles.lists.starts[rows] < self.manifest.depth
        is_whole &= rows < self.stored_rows
        return Relevance(profiles.lists, rows, slack, np.where(is_whole, rise, np.inf))

    @property
    def rating_model(self) -> RatingModel:
        model = self.catalogue.shared.preferences
        assert isinstance(model, RatingModel)
        return model

    def shifts(self, requests: Requests, weighed: MemberWeights) -> Sparse | None:
        """[counted members, items]: what the conditions that come with candidates add."""
        if requests.item_conditions is None:
            return None
        request, item, condition = requests.item_conditions.T
        starts, member = spans(weighed.starts, request)
        entry = row_ids(starts)
        own = self.rating_model.own_effects(self.profiles, self.profiles.user[weighed.rows])
        effects = self.item_effects(item, condition)[entry] + own[member, condition[entry]]
        return Sparse.of(coo_array((effects, (member, item[entry])), (len(own), len(self.catalogue))).tocsr())

    def item_effects(self, items: Array, conditions: Array) -> Array:
        """What each condition adds to the score of the item beside it, for a model that learns that."""
        features = self.rating_model.condition_features[conditions]
        return self.catalogue.ranker.vectors[items, features] if len(items) else np.zeros(0)


def tally(answer: Answer) -> Counter[str]:
    strategy, requests, weighed, *_, ranked = answer
    heeds_members = strategy.plan.method.context != "none"
    by_basis = np.bincount(weighed.basis, minlength=len(BASES))
    by_route = np.bincount(ranked.routes, minlength=len(Route))
    counts = {
        "requests": len(weighed.basis),
        "rows": ranked.lists.lengths.sum(),
        "members": len(requests.users),
        "unknown members": len(requests.users) - len(weighed.rows)
        if heeds_members
        else np.sum(requests.users < 0),
        "members with weight 0": np.sum(weighed.weights == 0),
        **{f"requests on basis {basis}": count for basis, count in zip(BASES, by_basis, strict=True)},
        "requests with equal weights, as influences sum to 0": weighed.equalised.sum(),
        "requests with nothing eligible": np.sum(ranked.lists.lengths == 0),
        "requests by threshold algorithm": by_route[Route.TA],
        "requests by scan": by_route[Route.SCAN],
        "items processed": ranked.processed.sum(),
        **requests.counts,
    }
    return Counter({name: int(count) for name, count in counts.items()})
