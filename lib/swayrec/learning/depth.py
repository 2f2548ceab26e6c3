"""How deep the relevance lists go."""

import math
from dataclasses import dataclass

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, Sparse, starts_of
from swayrec.data.profiles import Profiles
from swayrec.errors import SettingsError
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.relevance_lists import favourites
from swayrec.plugins import METHODS
from swayrec.progress import size
from swayrec.ranking.eligibility import NO_FILTERS
from swayrec.ranking.ranker import SMALL_CATALOGUE, Plan, empty_lists
from swayrec.ranking.scoring import Groups
from swayrec.ranking.threshold import Relevance, threshold_algorithm
from swayrec.settings import Settings

SHORTEST = 100
ENTRY_BYTES = 4
_SAMPLE_GROUPS, _GROUP_SIZE = 64, 3
DEPTHS = SHORTEST * 2 ** np.arange(9)
_ENTRY_COST = 2  # of reading one list entry, in items scored


@dataclass(frozen=True)
class Projection:
    """From a sample of users. Bytes are before compression."""

    lists: int
    profile_bytes: int
    lengths: Array  # of sampled lists that are not cut
    costs: Array  # of a request in items scored, at each of DEPTHS

    def list_bytes(self, depth: int) -> int:
        return int(self.lists * ENTRY_BYTES * np.minimum(self.lengths, depth).mean())


def asked_depth(settings: Settings, items: int) -> int:
    depth = settings.relevance_lists.depth
    if isinstance(depth, str):
        depth = SHORTEST if depth == "auto" else math.ceil(float(depth.rstrip("% ")) * items / 100)
    return depth


def keeps_no_lists(catalogue: Catalogue) -> bool:
    """Under `auto`: where they could not be used, or would take much of the fit and lose to following links."""
    is_dear = bool(catalogue.shared.preferences.sections) and len(catalogue) >= SMALL_CATALOGUE
    return catalogue.shared.settings.relevance_lists.depth == "auto" and (is_dear or catalogue.is_scaled)


def choose_depth(settings: Settings, items: int, projection: Projection | None) -> int:
    """With `auto`, the shortest depth within the budget that costs at most 10% more than the best."""
    depth, budget = asked_depth(settings, items), settings.relevance_lists.budget_gb * 1e9
    if projection is None:
        return depth
    if projection.list_bytes(depth) > budget:
        raise SettingsError(
            f"relevance_lists.depth: about {projection.lists:,} lists of depth {depth:,} would take "
            f"{size(projection.list_bytes(depth))}, over relevance_lists.budget_gb ({size(budget)}). Lower the depth "
            "or raise the budget. Depth 0 stores no lists and gives the same recommendations."
        )
    if settings.relevance_lists.depth != "auto":
        return depth
    costs = projection.costs[[projection.list_bytes(depth) <= budget for depth in DEPTHS.tolist()]]
    return int(DEPTHS[np.argmax(costs <= 1.1 * costs.min())])


def try_depths(catalogue: Catalogue, sample: Profiles, listed: Array) -> tuple[Array, Array]:
    """Run the threshold algorithm on random groups at each depth."""
    settings, ranker = catalogue.shared.settings, catalogue.ranker
    rows = np.resize(np.random.default_rng(0).permutation(listed), _SAMPLE_GROUPS * _GROUP_SIZE)
    vectors = catalogue.shared.preferences.compose(sample, sample.user[rows], sample.context[rows])
    best = favourites(catalogue, vectors, int(DEPTHS[-1]))
    lengths = np.diff(best.starts)
    lengths = np.where(lengths < DEPTHS[-1], lengths, len(catalogue.distinct[0]))
    members, requests = np.arange(len(rows)), np.arange(_SAMPLE_GROUPS)
    starts, weights = np.arange(0, len(rows) + 1, _GROUP_SIZE), np.full(len(rows), 1 / _GROUP_SIZE)
    groups = Groups(starts, members, weights, Sparse.of(vectors))
    plan, costs = Plan(settings.recommend.k, METHODS.load(settings.recommend.method)()), []
    if plan.method.monotone is None or ranker.mixes(plan.method):
        return lengths, DEPTHS.astype(float)
    for depth in DEPTHS.tolist():
        cut = np.minimum(lengths, depth)
        lists = Ragged(starts_of(cut), catalogue.index_codes[best.heads(depth).values])
        relevance = Relevance(lists, members, np.zeros(len(rows)), np.where(cut < depth, 0.0, np.inf))
        processed = np.zeros(_SAMPLE_GROUPS, np.int64)
        failed = threshold_algorithm(
            ranker.space, catalogue.duplicates, groups, relevance, NO_FILTERS, requests, plan.method.monotone,
            ranker.items, empty_lists(_SAMPLE_GROUPS, plan.k), processed,
        )  # fmt: skip
        costs.append(
            (cut.sum() * _ENTRY_COST + processed.sum() + len(failed) * ranker.items) / _SAMPLE_GROUPS
        )
    return lengths, np.array(costs)
