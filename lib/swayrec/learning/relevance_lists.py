"""§4.2's relevance lists: each profile's best items, one for each distinct vector."""

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, Sparse, starts_of
from swayrec.data.contexts import UNIVERSAL
from swayrec.data.profiles import Profiles, Total
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.preference_model import PreferenceModel
from swayrec.ranking.eligibility import NO_FILTERS
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.ranker import Plan, empty_lists, runs
from swayrec.ranking.scan import scan
from swayrec.ranking.scoring import alone


def is_listed(model: PreferenceModel, profiles: Profiles) -> Array:
    """bool [profiles]. A composed model has lists for its universal profiles only."""
    return (profiles.totals[:, Total.EVIDENCE] > 0) & ((profiles.context == UNIVERSAL) | (not model.composed))


def learn_relevance_lists(catalogue: Catalogue, profiles: Profiles, depth: int) -> Ragged:
    """In item codes."""
    if depth == 0:
        return Ragged.empty(len(profiles))
    model = catalogue.shared.preferences
    listed = is_listed(model, profiles)
    best = favourites(
        catalogue, model.compose(profiles, profiles.user[listed], profiles.context[listed]), depth
    )
    lengths = np.zeros(len(profiles), np.int64)
    lengths[listed] = np.diff(best.starts)
    return Ragged(starts_of(lengths), catalogue.index_codes[best.values])


def favourites(catalogue: Catalogue, vectors: csr_array, depth: int) -> Ragged:
    """The first item of each profile's `depth` best vectors, among those that score above 0."""
    firsts, ranker = catalogue.distinct
    profiles, plan = Sparse.of(vectors), Plan(min(depth, len(firsts)), Average())
    lengths, items = [], []
    for rows in runs(
        np.arange(vectors.shape[0]), np.full(vectors.shape[0], plan.k), max(1 << 21, 64 * plan.k)
    ):
        groups = alone(profiles, rows)
        if ranker.mixes(plan.method):
            lists = empty_lists(len(rows), plan.k)
            scan(ranker.space, ranker.index, groups, NO_FILTERS, rows - rows[:1], lists, positive_only=True)
        else:
            lists = ranker.rank(groups, NO_FILTERS, plan).lists
        kept = lists.is_used & (lists.scores > 0)
        lengths.append(kept.sum(axis=1))
        items.append(firsts[lists.items[kept]])
    return Ragged(starts_of(np.concatenate(lengths)), np.concatenate(items))
