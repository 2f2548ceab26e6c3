"""More weight for the members whom a group's last lists served worst."""

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, row_ids
from swayrec.learning.catalogue import Catalogue
from swayrec.ranking.direct import score_block
from swayrec.ranking.eligibility import Filters
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.ranker import Plan
from swayrec.ranking.scales import Scales
from swayrec.ranking.scoring import Groups, alone

_STRENGTH, _MOST_FACTOR = 2.0, 10.0


def turn_factors(
    catalogue: Catalogue, groups: Groups, filters: Filters, scales: Scales, shown: Ragged, k: int
) -> Array:
    """[members]: a factor on each one's weight. `shown` [requests] has the items of the last lists.

    A member's utility is their mean score for those, over that for their own k best now. Both count from their
    score for the average item, so ratings and shares are on one scale.
    """
    request, factors = row_ids(groups.starts), np.ones(len(groups.rows))
    members = np.flatnonzero(((np.diff(groups.starts) > 1) & (np.diff(shown.starts) > 0))[request])
    if not len(members):
        return factors
    ranker, request = catalogue.ranker, request[members]
    each, shown, scales = (
        alone(groups.profiles, groups.rows[members]),
        shown.take(request),
        scales.take(request),
    )
    filters = filters._replace(rules=filters.rules.without_boosts()).take(request)
    own = ranker.rank(each, filters, Plan(k, Average()), scales=scales).lists
    best = np.where(own.is_used, own.scores, 0).cumsum(axis=1)[:, -1] / np.maximum(own.lengths, 1)
    scores = score_block(ranker.space, each, np.arange(len(members)), shown, True, None, scales).scores
    got, usual = np.bincount(row_ids(shown.starts), scores) / np.diff(shown.starts), np.zeros(len(members))
    if not ranker.space.factors:
        starts, features, values = groups.profiles
        profiles = csr_array((values, features, starts), (len(starts) - 1, ranker.space.width))
        usual = profiles[each.rows] @ catalogue.mean_vector
    utilities = np.divide(got - usual, best - usual, out=np.ones(len(members)), where=best > usual).clip(
        0.01, 100
    )
    logs = np.log(utilities)
    leads = logs - (np.bincount(request, logs) / np.maximum(np.bincount(request), 1))[request]
    factors[members] = np.exp(-_STRENGTH * leads).clip(1 / _MOST_FACTOR, _MOST_FACTOR).round(6)
    return factors
