"""Rows that the model has not seen, added to their members' profiles for the one request that brings them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from swayrec.arrays.arrow import distinct, flatten, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, row_ids, starts_of, widen
from swayrec.data.contexts import UNIVERSAL
from swayrec.data.habits import Exclusion
from swayrec.data.manifest import Manifest
from swayrec.data.profiles import MET, Profiles, Total
from swayrec.learning.buckets import verdicts_of
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.fold_in import NewRows
from swayrec.learning.preferences import learn_met, learn_preferences
from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.learning.shared_model import SharedModel
from swayrec.parsing.cells import look_up
from swayrec.parsing.nested import find_members
from swayrec.serving.requests import Requests, also_excluding

OF_NO_MEMBER, OF_UNKNOWN_ITEM = "recent rows of somebody who is no member", "recent rows of an unknown item"
_NOW = 2**60  # a row with no time is later than any other


def with_recent(
    catalogue: Catalogue,
    profiles: Profiles,
    manifest: Manifest,
    requests: Requests,
    cells: pa.ChunkedArray,
    exclusion: Exclusion,
) -> tuple[Profiles, int, Requests]:
    """The members' profiles alone, how many rows of them are as stored, and the requests in terms of them.

    A member with new rows becomes a user of their own, so that one request's guest is not another's.
    """
    starts, rows = flatten(cells)
    user_ids, item_ids, weights, times = rows.flatten()
    member = find_members(requests.starts, requests.members, row_ids(starts), user_ids)
    codes, items = look_up(item_ids, catalogue.shared.items.codes), look_up(item_ids, catalogue.codes)
    is_unknown = (member >= 0) & (codes < 0) & (items < 0)
    counts = {"recent rows": len(rows), OF_NO_MEMBER: np.sum(member < 0), OF_UNKNOWN_ITEM: is_unknown.sum()}
    requests = requests._replace(counts=requests.counts | counts)
    is_listed = (member >= 0) & (items >= 0)
    requests = _excluding_seen(requests, member[is_listed], items[is_listed], exclusion, catalogue)
    if not len(usable := np.flatnonzero((member >= 0) & (codes >= 0))):
        return profiles, len(profiles), requests

    usable = usable[np.argsort(member[usable], kind="stable")]
    changed, user = np.unique(member[usable], return_inverse=True)
    stored = profiles.of_users(requests.users[changed], texts(pa.array(np.arange(len(changed)))))
    fields = codes[usable], numbers(weights, np.nan)[usable], times.take(usable)
    added = _learn(catalogue.shared, manifest, stored, user, *fields)
    users = requests.users.copy()
    users[changed] = -1
    others, users[users >= 0] = np.unique(users[users >= 0], return_inverse=True)
    users[changed] = len(others) + np.arange(len(changed))
    as_stored, total = (
        profiles.of_users(others, profiles.user_ids.take(others)),
        Profiles.total([stored, *added]),
    )
    return as_stored.followed_by(total), len(as_stored), requests._replace(users=users)


def _excluding_seen(
    requests: Requests, member: Array, items: Array, exclusion: Exclusion, catalogue: Catalogue
) -> Requests:
    """Profiles cannot hold an item that is newer than the model. What all members bring, they chose together."""
    request, sizes = row_ids(requests.starts)[member], np.diff(requests.starts)
    is_excluded = np.where(sizes > 1, exclusion.for_groups is True, exclusion.for_one)[request]
    if exclusion.for_groups == "group":
        pair = np.unique(request * len(catalogue) + items, return_inverse=True)[1]
        firsts = np.unique(member * len(catalogue) + items, return_index=True)[1]
        is_excluded |= (np.bincount(pair[firsts])[pair] == sizes[request]) & (sizes[request] > 1)
    if not is_excluded.any():
        return requests
    return requests._replace(
        filters=also_excluding(requests, request[is_excluded], items[is_excluded], catalogue)
    )


def _learn(
    shared: SharedModel,
    manifest: Manifest,
    stored: Profiles,
    user: Array,
    codes: Array,
    given: Array,
    times: pa.Array,
) -> list[Profiles]:
    """As `fit` learns from a solo log. A row with no weight is a favourite."""
    model, is_given, least = shared.preferences, ~np.isnan(given), shared.settings.min_weight
    likings = np.where(is_given, model.scale.liking_of(given) if model.scale else given, 1.0)
    is_light = given < least if least else np.zeros(len(given), bool)
    is_light |= (given == 0) & (model.scale is None and not model.predicts_ratings)
    parts = []

    def records(kind: Kind, kept: Array, **fields: Array) -> Records:
        fields = {name: each[kept] for name, each in (fields | {"item": codes}).items()}
        return Records.of(kind, *distinct(stored.user_ids.take(user[kept])), **fields)

    if is_light.any():
        none = np.zeros(len(user), np.int64)
        met = records(Kind.MET, is_light, context=none, weight=none, verdict=none + MET)
        parts.append(learn_met(met, len(shared.items)))
    if is_light.all():
        return parts
    universal = stored.find(np.arange(len(stored.user_ids)), np.full(len(stored.user_ids), UNIVERSAL))
    sums, totals = _rows_or_zeros(stored, universal, model.sums_width)
    weights = model.row_weights(likings, numbers(times, NO_TIME))
    if (
        "solo" in shared.taste
        and not model.scale
        and getattr(manifest.feedback.get("choices"), "weight", None)
    ):
        # The log's amounts may be seconds, beside which a 1 would be nothing. So it is as the member's usual row.
        usual = (abs(sums).sum(axis=1) / np.maximum(totals[:, Total.EVIDENCE], 1))[user]
        size = abs(shared.taste["solo"][codes]).sum(axis=1)
        weights = np.divide(usual, size, out=weights.copy(), where=~is_given & (usual > 0) & (size > 0))
    new = records(
        Kind.SOLO,
        ~is_light,
        context=shared.contexts.encode(pa.table({"time": times})),
        weight=weights,
        verdict=verdicts_of(likings, model.scale is not None),
        time=numbers(times, _NOW),
    )
    learned = learn_preferences(shared, new, are_recent=True)
    if "solo" not in shared.taste:
        users, kept = np.unique(user[~is_light]), ~is_light
        rows = NewRows(
            sums[users].toarray(),
            totals[users],
            new.user,
            codes[kept],
            given[kept],
            np.minimum(likings[kept], 1),
        )
        if (steps := model.fold_in(rows)) is not None:
            learned.totals[:, Total.EVIDENCE] = np.bincount(new.user)
            learned = replace(learned, sums=csr_array(steps))
    return [*parts, learned]


def _rows_or_zeros(profiles: Profiles, rows: Array, width: int) -> tuple[csr_array, Array]:
    """The sums and totals of `rows`; zeros at -1."""
    picker = Ragged(starts_of(rows >= 0), rows[rows >= 0]).matrix(len(profiles))
    return picker @ widen(profiles.sums, width), picker @ profiles.totals
