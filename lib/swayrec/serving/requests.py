"""A batch of requests, in the codes of a catalogue and its users."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import combine_chunks, distinct, distinct_integers, flatten, numbers
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, incidence, lengths_of, row_ids, starts_of
from swayrec.data.group_history import contexts_of_hashes, member_hashes
from swayrec.data.habits import Exclusion
from swayrec.data.profiles import Profiles
from swayrec.errors import InputError
from swayrec.learning.catalogue import Catalogue
from swayrec.parsing.cells import look_up
from swayrec.parsing.requests import UNTIMED
from swayrec.ranking.eligibility import Filters
from swayrec.ranking.windows import EVER
from swayrec.serving.rule_book import RuleBook


class Requests(NamedTuple):
    starts: Array  # int64 [requests + 1]
    members: (
        pa.Array
    )  # ids as given; where nothing is explained, perhaps a list of ids just as they are stored
    users: Array  # int32 [members], among the profiles' users, or -1
    contexts: Array  # int64 [requests]
    complete: Array  # int64 [requests]: the context if it is complete, else the universal one
    filters: Filters
    item_conditions: Array | None = None  # int64 [any, 3]: request, item, condition
    member_weights: Array | None = None  # [members]
    shown: pa.ChunkedArray | None = None  # [requests]: their last lists
    counts: dict[str, int] = {}  # for a job's summary  # noqa: RUF012


def encode(table: pa.Table, catalogue: Catalogue, profiles: Profiles, rules: RuleBook) -> Requests:
    """`table` is from `RequestParser`. What the members have chosen is not yet excluded."""
    starts, members, places = distinct_members(table["members"])
    contexts = catalogue.shared.contexts.encode(table)
    filters, users = catalogue.unfiltered, look_up(members, profiles.users)
    if catalogue.availability is not None:
        if len(table) and ("time" not in table.column_names or table["time"].null_count):
            untimed = table.filter(table["time"].is_null()) if "time" in table.column_names else table
            raise InputError(f"requests: {UNTIMED.format(untimed['request_id'][0].as_py())}")
        times = numbers(table["time"]) if len(table) else np.zeros(0, np.int64)
        until = np.maximum(
            numbers(table["until"], -EVER) if "until" in table.column_names else times, times + 1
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
    ruled, counts = rules.for_requests(table)
    has = table.column_names
    return Requests(
        starts,
        members,
        users,
        contexts,
        catalogue.shared.contexts.complete(contexts),
        filters._replace(rules=ruled),
        conditions,
        numbers(flatten(table["member_weights"])[1])[places] if "member_weights" in has else None,
        table["shown"] if "shown" in has else None,
        counts,
    )


def excluding_chosen(
    requests: Requests, exclusion: Exclusion, catalogue: Catalogue, profiles: Profiles
) -> Requests:
    starts, users = requests.starts, requests.users
    if not any(exclusion):
        return requests
    rows = profiles.user_starts[users]
    rows[users < 0] = -1
    if exclusion != (True, True):
        sizes = lengths_of(starts)
        in_group, together = (sizes > 1).repeat(sizes), exclusion.for_groups == "group"
        rows[np.where(in_group, exclusion.for_groups is not True, not exclusion.for_one)] = -1
        rows = np.where(in_group, _group_rows(requests, profiles), rows) if together else rows
    choosers = Ragged(starts_of(is_known := rows >= 0)[starts], rows[is_known].astype(np.int32))
    filters = requests.filters._replace(
        choosers=choosers, chosen=profiles.chosen_sets, chosen_code=catalogue.index_codes
    )
    return requests._replace(filters=filters)


def chosen_together(requests: Requests, wanted: Array, catalogue: Catalogue, profiles: Profiles) -> Ragged:
    """For the requests that are `wanted`, the items that those very members have chosen together."""
    rows, request = _group_rows(requests, profiles), row_ids(requests.starts)
    found = (rows >= 0) & wanted[request]
    if not found.any():
        return Ragged.empty(len(wanted))
    chosen = profiles.chosen_sets.take(rows[found])
    items = catalogue.item_of_code[chosen.values]
    return _sets(request[found][row_ids(chosen.starts)], items, len(wanted), catalogue)


def _group_rows(requests: Requests, profiles: Profiles) -> Array:
    """Each member's row for the set of members that they are asked for in, or -1."""
    are_as_stored = isinstance(requests.members, list)
    hashes = profiles.user_hashes[requests.users] if are_as_stored else member_hashes(requests.members)
    contexts = contexts_of_hashes(requests.starts, hashes)
    return profiles.find(requests.users, contexts.repeat(lengths_of(requests.starts)))


def excluding_disliked(requests: Requests, catalogue: Catalogue, profiles: Profiles) -> Filters:
    """With what any member has rated low added to each request's `exclude`."""
    is_known = requests.users >= 0
    disliked = profiles.disliked_sets.take(profiles.user_starts[requests.users[is_known]])
    request = row_ids(requests.starts)[is_known][row_ids(disliked.starts)]
    return also_excluding(requests, request, catalogue.item_of_code[disliked.values], catalogue)


def also_excluding(requests: Requests, request: Array, items: Array, catalogue: Catalogue) -> Filters:
    """With each of `items` added to the `exclude` of the request beside it."""
    excluded = requests.filters.excluded
    request, items = np.append(request, row_ids(excluded.starts)), np.append(items, excluded.values)
    return requests.filters._replace(excluded=_sets(request, items, len(requests.contexts), catalogue))


def lately_shown(requests: Requests, lists: int, catalogue: Catalogue) -> Ragged:
    """The items of each request's last so many `lists`, ascending, and as often as they were shown."""
    if requests.shown is None or not lists:
        return Ragged.empty(len(requests.contexts))
    starts, each_list = flatten(requests.shown)
    request = row_ids(starts)
    is_kept = np.arange(len(request)) - starts[request] < lists
    item_starts, ids = flatten(pc.filter(each_list, is_kept))
    request, items = request[is_kept][row_ids(item_starts)], look_up(ids, catalogue.codes)
    request, items = np.divmod(np.sort((request * len(catalogue) + items)[items >= 0]), len(catalogue))
    return Ragged.of(np.searchsorted(request, np.arange(len(starts))), items)


def distinct_members(column: pa.ChunkedArray) -> tuple[Array, pa.Array, Array]:
    """Each request's members, without those that it names again; and their places among all that it names."""
    starts, members = flatten(column)
    member = (
        distinct(pc.utf8_trim_whitespace(members))[1]
        if pa.types.is_string(members.type)
        else distinct_integers(numbers(members))[1]
    )
    firsts = np.sort(np.unique(row_ids(starts) * len(member) + member, return_index=True)[1])
    if len(firsts) == len(members):
        return starts, members, firsts
    return np.searchsorted(firsts, starts), members.take(firsts), firsts


def _item_sets(column: pa.ChunkedArray, catalogue: Catalogue) -> Ragged:
    starts, ids = flatten(column)
    return _sets(row_ids(starts), look_up(ids, catalogue.codes), len(column), catalogue)


def _sets(request: Array, items: Array, requests: int, catalogue: Catalogue) -> Ragged:
    sets = incidence(request[items >= 0], items[items >= 0], (requests, len(catalogue)))
    return Ragged.of(sets.indptr, sets.indices)


def _item_conditions(table: pa.Table, catalogue: Catalogue) -> Array | None:
    """From the `per_item` dimensions."""
    contexts, found = catalogue.shared.contexts, []
    for position, dimension in enumerate(contexts.dimensions):
        if dimension.per_item and f"context_{position}" in table.column_names:
            stated = numbers(table[f"context_{position}"].is_valid())
            (starts, values), (_, ids) = (
                flatten(pc.filter(combine_chunks(table[name]), stated))
                for name in (f"context_{position}", "candidates")
            )
            conditions = contexts.condition_of(contexts.column_digits(position, values), position)
            rows = np.column_stack(
                [np.flatnonzero(stated)[row_ids(starts)], look_up(ids, catalogue.codes), conditions]
            )
            rows = rows[(rows >= 0).all(axis=1)]
            found.append(rows[np.unique(rows[:, 0] * len(catalogue) + rows[:, 1], return_index=True)[1]])
    return np.concatenate(found) if found else None
