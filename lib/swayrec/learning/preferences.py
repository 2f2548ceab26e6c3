"""Phase 1: each user's sums over the items that they chose, in each context and in the universal one."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.data.contexts import NOWHERE, UNIVERSAL
from swayrec.data.latest import latest_matrix
from swayrec.data.profiles import TOTALS, Profiles, Total, distinct_pairs, summing_matrix, verdict_matrix
from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.learning.shared_model import SharedModel
from swayrec.ranking.windows import EVER


def learn_preferences(shared: SharedModel, records: Records, are_recent: bool = False) -> Profiles:
    """Records that `are_recent` may be later than all that the model has seen."""
    model, items = shared.preferences, records.rows["item"]
    users, contexts, pair = distinct_pairs(records.user, records.rows["context"])
    totals, sums = np.zeros((len(users), len(TOTALS))), None
    if records.kind == Kind.SOLO:
        totals[:, Total.SOLO_ROWS] = np.bincount(pair)
    if (taste := shared.taste.get(records.kind.name.lower())) is not None:
        sums = summing_matrix(pair, len(users), items, len(shared.items), records.rows["weight"]) @ taste
        totals[:, Total.EVIDENCE] = np.bincount(pair, (np.diff(taste.indptr) > 0)[items])
    if records.kind == Kind.SCORE:
        return _as_given(records, users, contexts, totals, sums)
    levels = np.concatenate(model.levels(contexts) if sums is not None else [np.full(len(users), UNIVERSAL)])
    source = np.flatnonzero(levels != NOWHERE)
    levels, source = levels[source], source % len(users)
    profiles = Profiles.gather(records.user_ids, users[source], levels, totals, sums, source=source)
    if model.latest_until is not None:
        profiles = _with_latest(
            profiles, records, len(shared.items), EVER if are_recent else model.latest_until
        )
    return with_chosen(profiles, records, len(shared.items)) if records.kind == Kind.SOLO else profiles


def _with_latest(profiles: Profiles, records: Records, items: int, until: int) -> Profiles:
    times = records.rows["time"]
    timed = (times != NO_TIME) & (times <= until)
    rows = np.flatnonzero(profiles.context == UNIVERSAL)[records.user[timed]]
    return replace(
        profiles,
        latest=latest_matrix(rows, records.rows["item"][timed], times[timed], (len(profiles), items)),
    )


def _as_given(records: Records, users: Array, contexts: Array, totals: Array, sums: csr_array) -> Profiles:
    """A score holds in its own context alone, but any score makes its user known in the universal one."""
    contextual = contexts != UNIVERSAL
    known = Profiles.gather(records.user_ids, users[contextual], 0 * contexts[contextual], totals[contextual])
    return Profiles.total([Profiles.gather(records.user_ids, users, contexts, totals, sums), known])


def with_chosen(profiles: Profiles, records: Records, items: int) -> Profiles:
    """Put the items of `records` on their users' universal rows."""
    rows = np.flatnonzero(profiles.context == UNIVERSAL)[records.user]
    return replace(profiles, chosen=_verdicts(rows, records, (len(profiles), items)))


def learn_met(records: Records, items: int) -> Profiles:
    """Rows that hold nothing but the items of `records`."""
    users, contexts, pair = distinct_pairs(records.user, records.rows["context"])
    chosen = _verdicts(pair, records, (len(users), items))
    return Profiles.gather(
        records.user_ids, users, contexts, np.zeros((len(users), len(TOTALS))), None, chosen
    )


def _verdicts(rows: Array, records: Records, shape: tuple[int, int]) -> csr_array:
    return verdict_matrix(rows, records.rows["item"], records.rows["verdict"], shape)
