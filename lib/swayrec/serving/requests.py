"""A batch of requests, in the codes of a catalogue and its users."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from swayrec.catalogue import Catalogue
from swayrec.columns import distinct, flatten, numbers, whole
from swayrec.compiled import Array
from swayrec.errors import InputError
from swayrec.habits import Exclusion
from swayrec.profiles import Profiles
from swayrec.ranking.eligibility import Filters
from swayrec.ranking.sparse import Ragged, incidence, owners, starts_of
from swayrec.together import group_contexts

NO_TIME_ERROR = "With `availability`, a request needs a time. Give it one, or set recommend.time."


class Requests(NamedTuple):
    starts: Array  # int64 [requests + 1]
    members: pa.Array  # ids as text; None will do where nothing is explained
    users: Array  # int32 [members], among the profiles' users, or -1
    contexts: Array  # int64 [requests]
    complete: Array  # int64 [requests]: the context if it is complete, else the universal one
    filters: Filters
    item_conditions: Array | None = None  # int64 [any, 3]: request, item, condition


def micros(moment: datetime | str, timezone: str) -> int:
    """A local time that repeats is the earlier of the two, and one that is skipped moves forward by the gap."""
    if not isinstance(moment, datetime):
        moment = datetime.now(UTC)
    elif moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


def encode(table: pa.Table, catalogue: Catalogue, profiles: Profiles, exclusion: Exclusion) -> Requests:
    """`table` has the input layer's columns, with recommend.time already filled in."""
    starts, members = distinct_members(table["members"])
    contexts = catalogue.shared.contexts.encode(table)
    filters, users = catalogue.unfiltered, profiles.users.find(members)
    if catalogue.availability is not None:
        if "time" not in table.column_names or table["time"].null_count:
            raise InputError(NO_TIME_ERROR)
        times = numbers(table["time"])
        until = (
            np.maximum(numbers(table["until"], -(2**62)), times + 1)
            if "until" in table.column_names
            else times + 1
        )
        filters = filters._replace(periods=np.column_stack([times, until]))
    conditions = None
    if "candidates" in table.column_names:
        given = np.array(numbers(table["candidates"].is_valid()))
        filters = filters._replace(
            has_candidates=given, candidates=_item_sets(table["candidates"], catalogue)
        )
        conditions = _item_conditions(table, catalogue)
    if "exclude" in table.column_names:
        filters = filters._replace(excluded=_item_sets(table["exclude"], catalogue))
    filters = excluding_chosen(filters, exclusion, starts, members, users, catalogue, profiles)
    return Requests(
        starts, members, users, contexts, catalogue.shared.contexts.complete(contexts), filters, conditions
    )


def excluding_chosen(
    filters: Filters,
    exclusion: Exclusion,
    starts: Array,
    members: pa.Array | list[str],
    users: Array,
    catalogue: Catalogue,
    profiles: Profiles,
) -> Filters:
    """`starts`, `members` and `users` are as in `Requests`."""
    if not any(exclusion):
        return filters
    sizes = np.diff(starts)
    by_member = np.repeat(np.where(sizes > 1, exclusion.for_groups is True, exclusion.for_one), sizes)
    rows = np.where(by_member & (users >= 0), profiles.user_starts[users], -1)
    if exclusion.for_groups == "group":
        contexts = np.repeat(group_contexts(starts, pa.array(members, pa.string())), sizes)
        rows = np.where(np.repeat(sizes > 1, sizes), profiles.find(users, contexts), rows)
    choosers = Ragged.of(starts_of(rows >= 0)[starts], rows[rows >= 0])
    return filters._replace(choosers=choosers, chosen=profiles.chosen_sets, chosen_code=catalogue.book_codes)


def excluding_disliked(requests: Requests, catalogue: Catalogue, profiles: Profiles) -> Filters:
    """With what any member has rated low added to each request's `exclude`."""
    is_known, excluded = requests.users >= 0, requests.filters.excluded
    disliked = profiles.disliked_sets.take(profiles.user_starts[requests.users[is_known]])
    request = np.append(owners(requests.starts)[is_known][owners(disliked.starts)], owners(excluded.starts))
    items = np.append(catalogue.item_of_book_code[disliked.values], excluded.values)
    return requests.filters._replace(excluded=_sets(request, items, len(requests.contexts), catalogue))


def distinct_members(column: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    starts, members = flatten(column)
    ids, member = distinct(members)
    first = np.zeros(len(member), bool)
    first[np.unique(owners(starts) * (len(ids) + 1) + member, return_index=True)[1]] = True
    first &= member >= 0
    return starts_of(first)[starts], ids.take(member[first])


def _item_sets(column: pa.ChunkedArray, catalogue: Catalogue) -> Ragged:
    starts, ids = flatten(column)
    return _sets(owners(starts), catalogue.codes.find(ids), len(column), catalogue)


def _sets(request: Array, items: Array, requests: int, catalogue: Catalogue) -> Ragged:
    sets = incidence(request[items >= 0], items[items >= 0], (requests, len(catalogue)))
    return Ragged.of(sets.indptr, sets.indices)


def _item_conditions(table: pa.Table, catalogue: Catalogue) -> Array | None:
    """From the `per_item` dimensions."""
    contexts, found = catalogue.shared.contexts, []
    for position, dimension in enumerate(contexts.dimensions):
        if dimension.per_item and f"context_{position}" in table.column_names:
            stated = numbers(table[f"context_{position}"].is_valid())
            (starts, values), (candidate_starts, ids) = (
                flatten(whole(table[name]).filter(stated)) for name in (f"context_{position}", "candidates")
            )
            if not np.array_equal(starts, candidate_starts):
                raise InputError(
                    f"requests: `{contexts.names[position]}` needs one value for each candidate."
                )
            conditions = contexts.condition_of(contexts.column_digits(position, values), position)
            rows = np.column_stack(
                [np.flatnonzero(stated)[owners(starts)], catalogue.codes.find(ids), conditions]
            )
            rows = rows[(rows >= 0).all(axis=1)]
            found.append(rows[np.unique(rows[:, 0] * len(catalogue) + rows[:, 1], return_index=True)[1]])
    return np.concatenate(found) if found else None
