"""Phase 2: how often a user's groups chose one of their favourites (Eq. 2), and how well their taste explains
those choices (`sway`).
"""

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, Sparse, row_ids
from swayrec.data.contexts import UNIVERSAL
from swayrec.data.profiles import DISLIKED, TOTALS, Profiles, Total, distinct_pairs, summing_matrix
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.preferences import with_chosen
from swayrec.learning.records import NO_TIME, Records
from swayrec.learning.relevance_lists import favourites
from swayrec.ranking.credit import Judge, credit_among_all, credit_among_available
from swayrec.ranking.direct import score_pairs
from swayrec.ranking.postings import NO_HOLDERS

_LEAST_LIFT = 0.05


def learn_influences(
    catalogue: Catalogue, preferences: Profiles, records: Records, with_eq2: bool = True
) -> Profiles:
    """Numerators and denominators for the members of `records`, with the items that they chose."""
    shared, rows = catalogue.shared, records.rows
    users = preferences.users.find(records.user_ids)[records.user]
    counted = (rows["time"] != NO_TIME) | (catalogue.availability is None)
    counted &= rows["verdict"] != DISLIKED  # the member did not get their way
    counted &= _has_preferences(preferences, users, np.full(len(users), UNIVERSAL))
    contexts = shared.contexts.complete(rows["context"])
    in_context = counted & (contexts != UNIVERSAL)
    if not shared.preferences.composed:
        in_context &= _has_preferences(preferences, users, contexts)

    everyone = np.arange(len(records.user_ids))  # each has a universal row, for what they chose
    choices = np.concatenate([np.flatnonzero(counted), np.flatnonzero(in_context)])
    contexts = np.concatenate([np.full(counted.sum(), UNIVERSAL), contexts[in_context]])
    totals = np.zeros((len(choices) + len(everyone), len(TOTALS)))
    judged = users[choices], contexts, rows["item"][choices], rows["time"][choices]
    totals[: len(choices)] = _credits(catalogue, preferences, judged, with_eq2)
    # Sway judges a choice once, by the taste in its context, and counts that in the universal context too.
    sway = slice(Total.SWAY_CHOICES, Total.SWAY_CREDIT + 1)
    totals[np.flatnonzero(in_context[counted]), sway] = totals[counted.sum() : len(choices), sway]
    totals[len(choices) :, Total.GROUP_ROWS] = np.bincount(records.user, minlength=len(everyone))
    users, contexts = np.append(records.user[choices], everyone), np.append(contexts, 0 * everyone)
    influences = Profiles.gather(records.user_ids, users, contexts, totals)
    return with_chosen(influences, records, len(shared.items))


def _has_preferences(preferences: Profiles, users: Array, contexts: Array) -> Array:
    return np.append(preferences.totals[:, Total.EVIDENCE] > 0, False)[preferences.find(users, contexts)]


def _credits(catalogue: Catalogue, preferences: Profiles, judged: tuple[Array, ...], with_eq2: bool) -> Array:
    """[choices, TOTALS], from each choice's user, context, item and time."""
    users, contexts, items, times = judged
    model, top_k = catalogue.shared.preferences, catalogue.shared.settings.influence.top_k
    users, contexts, pair = distinct_pairs(users, contexts)
    by_pair = summing_matrix(pair, len(users), np.arange(len(pair)), len(pair))
    totals = np.zeros((len(pair), len(TOTALS)))
    totals[:, Total.CHOICES] = 1
    at_once = max(64, min(2048 if model.composed else 65_536, (1 << 23) // top_k))
    for first in range(0, len(users), at_once):
        starts = by_pair.indptr[first : first + at_once + 1]
        choices = by_pair.indices[starts[0] : starts[-1]]
        chosen = Ragged.of(starts - starts[0], catalogue.item_of_code[items[choices]])
        asked = preferences, users[first : first + at_once], contexts[first : first + at_once]
        for_lift = model.lift_profiles(*asked)
        profiles = model.compose(*asked) if with_eq2 or for_lift is None else for_lift
        totals[choices, Total.SWAY_CHOICES], totals[choices, Total.SWAY_CREDIT] = _sway_credit(
            catalogue, profiles if for_lift is None else for_lift, chosen
        )
        if with_eq2:
            totals[choices, Total.CREDIT] = _top_k_credit(catalogue, profiles, chosen, times[choices], top_k)
    return totals


def _top_k_credit(
    catalogue: Catalogue, profiles: csr_array, chosen: Ragged, times: Array, top_k: int
) -> Array:
    if catalogue.availability is None:
        judge = Judge(catalogue.ranker.space, NO_HOLDERS, Sparse.of(profiles), top_k)
        return credit_among_all(judge, chosen, favourites(catalogue, profiles, top_k + 4), catalogue.copies)
    judge = Judge(*catalogue.ranker.links_apart, Sparse.of(profiles), top_k)
    return credit_among_available(judge, chosen, catalogue.unfiltered.windows, catalogue.changes, times)


def _sway_credit(catalogue: Catalogue, profiles: csr_array, chosen: Ragged) -> tuple[Array, Array]:
    """Whether each choice counts, and its credit: near 1 for a favourite, a half for an average item, never 0."""
    baselines = catalogue.shared.preferences.lift_baselines(profiles, lambda: catalogue.mean_vector)[
        row_ids(chosen.starts)
    ]
    counted = (baselines > 0) & (chosen.values >= 0)
    scores = score_pairs(
        catalogue.lift_space, Sparse.of(profiles), Ragged(chosen.starts, np.maximum(chosen.values, 0))
    )
    lifts = np.maximum(scores, 0) / np.where(counted, baselines, 1) + _LEAST_LIFT
    return counted, counted * lifts / (1 + lifts)
