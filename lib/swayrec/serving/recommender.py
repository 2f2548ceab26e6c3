"""Lists for a batch of requests, from a catalogue and the members' profiles. The driver and executors share it."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_array, csr_array

from swayrec.catalogue import Catalogue
from swayrec.compiled import Array
from swayrec.habits import Exclusion, exclusion_of
from swayrec.profiles import Profiles, distinct_pairs
from swayrec.ranking.eligibility import NO_FILTERS
from swayrec.ranking.methods import METHODS
from swayrec.ranking.ranker import NO_CAPS, SMALL_CATALOGUE, Plan, Ranked, Route
from swayrec.ranking.scoring import Groups
from swayrec.ranking.sparse import Sparse, owners, spans
from swayrec.ranking.threshold import Relevance
from swayrec.serving.members import BASES, CHOOSING, WEIGHTS, Policy, Seating, seat
from swayrec.serving.requests import Requests, encode, excluding_disliked
from swayrec.settings.recommend import Recommend
from swayrec.store.manifest import Manifest

_TRIAL_GROUPS = 16


class Answer(NamedTuple):
    requests: Requests
    seating: Seating
    groups: Groups
    ranked: Ranked


def uses_lists(catalogue: Catalogue, manifest: Manifest, options: Recommend) -> bool:
    method = METHODS[options.method]
    if manifest.depth == 0 or method.monotone is None or options.search == "scan":
        return False
    return options.search == "ta" or catalogue.needs_lists(method)


def policy_of(catalogue: Catalogue, manifest: Manifest, weights: int = 0, choosing: int = 0) -> Policy:
    shared = catalogue.shared
    learned = float(manifest.mean_influence), float(manifest.mean_sway), shared.preferences.sway_power
    smoothing = float(shared.settings.influence.smoothing)
    return Policy(weights, choosing, shared.preferences.composed, manifest.has_group_log, smoothing, *learned)


@dataclass(frozen=True)
class Recommender:
    catalogue: Catalogue
    profiles: Profiles
    manifest: Manifest

    @cached_property
    def stored_vectors(self) -> Sparse:
        return Sparse.of(self.catalogue.shared.preferences.normalise(self.profiles.sums))

    def exclusion(self, options: Recommend) -> Exclusion:
        return exclusion_of(options.exclude_chosen, self.manifest.habits)

    def encode(self, table: pa.Table, options: Recommend) -> Requests:
        return encode(table, self.catalogue, self.profiles, self.exclusion(options))

    def plan(self, options: Recommend) -> tuple[Plan, Policy, bool]:
        """All that follows from the options alone, and whether relevance lists are used."""
        method = METHODS[options.method]
        policy = policy_of(
            self.catalogue,
            self.manifest,
            WEIGHTS.index(method.weights(options)),
            CHOOSING.index(method.context),
        )
        misery = options.avg_without_misery
        if misery.floor is None:
            misery = misery.model_copy(update={"floor": self.catalogue.shared.preferences.misery_floor})
        parameters = options.model_copy(update={"avg_without_misery": misery})
        plan = Plan(options.k, method, parameters, options.search, self.catalogue.caps(options.max_per))
        if uses_lists(self.catalogue, self.manifest, options):
            return plan, policy, True
        in_memory = len(self.profiles.lists.values) > 0 and len(self.catalogue) >= SMALL_CATALOGUE
        if (
            in_memory
            and options.search == "auto"
            and method.monotone is not None
            and method.context != "none"
        ):
            return replace(plan, walk=self._usual_walk(plan, policy)), policy, True
        return plan, policy, False

    def _usual_walk(self, plan: Plan, policy: Policy) -> float:
        """The mean items processed by the threshold algorithm for a few random groups of three."""
        users = np.random.default_rng(0).integers(
            len(self.profiles.user_ids), size=3 * _TRIAL_GROUPS, dtype=np.int32
        )
        universal = np.zeros(_TRIAL_GROUPS, np.int64)
        trial = Requests(np.arange(0, len(users) + 1, 3), None, users, universal, universal, NO_FILTERS)
        return self.answer(
            trial, replace(plan, search="ta", caps=NO_CAPS), policy, True
        ).ranked.processed.mean()

    def answer(self, requests: Requests, plan: Plan, policy: Policy, with_lists: bool) -> Answer:
        profiles, model = self.profiles, self.catalogue.shared.preferences
        if plan.method.vetoes and model.scale:
            requests = requests._replace(filters=excluding_disliked(requests, self.catalogue, profiles))
        seating = seat(
            profiles.user_starts, profiles.context, profiles.totals, requests.starts, requests.users,
            requests.contexts, requests.complete, policy,
        )  # fmt: skip
        vectors = None
        if model.composed:
            users, contexts, rows = distinct_pairs(
                profiles.user[seating.rows], requests.contexts[owners(seating.starts)]
            )
            vectors = model.compose(profiles, users, contexts)
            groups = Groups(seating.starts, rows, seating.weights, Sparse.of(vectors))
        else:
            groups = Groups(seating.starts, seating.rows, seating.weights, self.stored_vectors)
        stored = (
            (lambda: (self.catalogue.twins, self._relevance(seating, groups, vectors)))
            if with_lists
            else None
        )
        ranked = self.catalogue.ranker.rank(
            groups, requests.filters, plan, stored, self.shifts(requests, seating)
        )
        return Answer(requests, seating, groups, ranked)

    def _relevance(self, seating: Seating, groups: Groups, composed: csr_array | None) -> Relevance:
        """A composed profile borrows its user's universal list, with slack for all that its context can change."""
        profiles, rows = self.profiles, seating.rows
        slack = rise = np.zeros(len(rows))
        if composed is not None:
            universal = self.catalogue.shared.preferences.compose(
                profiles, profiles.user[rows], profiles.context[rows]
            )
            change = composed[groups.rows] - universal
            lowest, highest = self.catalogue.ranker.extremes
            slack, rise = (
                abs(change) @ (highest - lowest),
                change.maximum(0) @ highest + change.minimum(0) @ lowest,
            )
        is_whole = profiles.lists.starts[rows + 1] - profiles.lists.starts[rows] < self.manifest.depth
        return Relevance(profiles.lists, rows, slack, np.where(is_whole, rise, np.inf))

    def shifts(self, requests: Requests, seating: Seating) -> Sparse | None:
        """[seated members, items]: what the conditions that come with candidates add."""
        if requests.item_conditions is None:
            return None
        request, item, condition = requests.item_conditions.T
        starts, member = spans(seating.starts, request)
        entry = owners(starts)
        own = self.catalogue.shared.preferences.own_effects(self.profiles, self.profiles.user[seating.rows])
        effects = self.item_effects(item, condition)[entry] + own[member, condition[entry]]
        return Sparse.of(coo_array((effects, (member, item[entry])), (len(own), len(self.catalogue))).tocsr())

    def item_effects(self, items: Array, conditions: Array) -> Array:
        """What each condition adds to the score of the item beside it, for a model that learns that."""
        features = self.catalogue.shared.preferences.condition_features[conditions]
        return self.catalogue.ranker.vectors[items, features] if len(items) else np.zeros(0)


def tally(answer: Answer, heeds_members: bool = True) -> Counter[str]:
    requests, seating, _, ranked = answer
    by_basis, by_route = (
        np.bincount(seating.basis, minlength=len(BASES)),
        np.bincount(ranked.routes, minlength=len(Route)),
    )
    counts = {
        "requests": len(seating.basis),
        "rows": ranked.lists.lengths.sum(),
        "members": len(requests.users),
        "unknown members": len(requests.users) - len(seating.rows)
        if heeds_members
        else np.sum(requests.users < 0),
        "members with weight 0": np.sum(seating.weights == 0),
        **{f"requests on basis {basis}": count for basis, count in zip(BASES, by_basis, strict=True)},
        "requests with equal weights, as influences sum to 0": seating.equalised.sum(),
        "requests with nothing eligible": np.sum(ranked.lists.lengths == 0),
        "requests by threshold algorithm": by_route[Route.TA],
        "requests by scan": by_route[Route.SCAN],
        "items processed": ranked.processed.sum(),
    }
    return Counter({name: int(count) for name, count in counts.items()})
