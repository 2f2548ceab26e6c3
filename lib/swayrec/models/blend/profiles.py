"""From a user's stored sums to their profile, in which the mixture's weights lie.

The sums have two features for each item: what the user chose alone, and in groups. A profile has a block of
features for each of ITEM_ROUTES, then the attribute values, then GENERAL.
"""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.arrays.sparse import Ragged, Sparse
from swayrec.learning.member_weights import EVIDENCE, SOLO_ROWS
from swayrec.models.blend.mixture import COMMON, COMMON_GROUP, ITEM_ROUTES, LATEST, RECENT, SOLO_IN_CONTEXT

LOGS = ("solo", "group")
GENERAL = ("popularity", "popularity for dislikes", "constant")
POPULARITY, FOR_DISLIKES, CONSTANT = range(len(GENERAL))
# With so many rows, a user's solo shares count half; then their group shares; then all else of theirs.
PRIOR_ROWS = np.array([20.0, 10.0, 20.0])
CONTEXT_PRIOR_ROWS = 10.0
_RECENT_HALF_LIFE, _LATEST_POWER = 15, -1.5  # in items chosen since
_AVERSION = 4.0  # how much more a disliked attribute value counts
_BLOCKS = len(ITEM_ROUTES)


class History(NamedTuple):
    """Stored profiles, as the kernels take them."""

    totals: Array
    sums: Sparse
    latest: Ragged
    latest_times: Array
    prior_rows: Array
    values: Sparse  # [items, vocabulary]: an item's values of an attribute share a weight of 1
    attribute: Array  # [vocabulary]


class _Tally(NamedTuple):
    """One profile in the making."""

    slot_of: Array  # int32 [items]: a place in the next three, or -1
    items: Array  # int32 [slots]
    amounts: Array  # [slots]: over both logs
    by_route: Array  # [slots, routes]
    by_value: Array  # [vocabulary]


@kernel
def member_profiles(
    history: History, rows: Array, is_asked: Array, weights: Array, popularity: Array
) -> Sparse:
    """Profile p is of the user whose `levels` are the stored `rows[p]`; -1 for a level that they lack."""
    sums, most = history.sums, len(GENERAL) * len(rows)
    blocks, takes_values = (
        _routes_in_use(weights, 0, _BLOCKS),
        _routes_in_use(weights, _BLOCKS, weights.shape[1]) > 0,
    )
    for row in rows[:, 0]:
        values = 0
        for at in range(sums.starts[row], sums.starts[row + 1] if takes_values else 0):
            item = sums.features[at] >> 1
            values += history.values.starts[item + 1] - history.values.starts[item]
        most += blocks * (sums.starts[row + 1] - sums.starts[row]) + min(values, len(history.attribute))
    out = Sparse(np.zeros(len(rows) + 1, np.int64), np.empty(most + 1, np.int32), np.empty(most + 1))
    tally = _new_tally(history, rows[:, 0], weights.shape[1])
    parts, by_log = np.empty((rows.shape[1], 2)), np.empty((2, weights.shape[1]))
    general = _BLOCKS * len(tally.slot_of) + len(history.attribute)
    for profile, levels in enumerate(rows):
        trust = _trust(history, levels[0])
        size, disliked = _open(sums, levels[0], tally)
        _level_parts(history.totals, levels, is_asked[profile], parts)
        for level, row in enumerate(levels):
            if row >= 0:
                totals = _log_totals(sums, row)
                for log, route in np.ndindex(by_log.shape):
                    weight = weights[SOLO_IN_CONTEXT + log, route] * parts[level, log]
                    by_log[log, route] = (
                        (weight + weights[log, route] * (level == 0)) * trust[log] / totals[log]
                    )
                _add_row(sums, row, by_log, tally)
        _add_latest(history, levels[0], weights, trust[2], tally)
        end = _write_items(tally, size, out, out.starts[profile])
        if takes_values:
            end = _write_values(history, tally, size, 1 + _AVERSION * (1 - disliked), out, end)
        popular = trust[2] * popularity[0] + (1 - trust[2]) * popularity[1]
        for feature, value in ((POPULARITY, popular), (FOR_DISLIKES, trust[2] * disliked), (CONSTANT, 1.0)):
            end = _write(out, end, general + feature, value)
        out.starts[profile + 1] = end
        _clear(tally, size)
    return Sparse(out.starts, out.features[: out.starts[-1]], out.values[: out.starts[-1]])


@kernel
def common_profiles(history: History, starts: Array, rows: Array, weights: Array) -> Sparse:
    """For each group of the universal `rows`: the least of its members' shares on each item. None for one alone."""
    sums, firsts, most = history.sums, np.empty(len(starts) - 1, np.int64), 0
    for group in range(len(firsts)):
        firsts[group] = rows[min(starts[group], len(rows) - 1)]
        most += _BLOCKS * (sums.starts[firsts[group] + 1] - sums.starts[firsts[group]])
    out = Sparse(np.zeros(len(starts), np.int64), np.empty(most + 1, np.int32), np.empty(most + 1))
    tally = _new_tally(history, firsts, _BLOCKS)
    shares, least = np.empty((2, len(tally.items), 2))
    for group in range(len(firsts)):
        size = _open(sums, firsts[group], tally)[0] if starts[group + 1] - starts[group] > 1 else 0
        least[:size] = np.inf
        for row in rows[starts[group] : starts[group + 1] if size else 0]:
            trust, totals = _trust(history, row), _log_totals(sums, row)
            shares[:size] = 0.0
            for at in range(sums.starts[row], sums.starts[row + 1]):
                slot, log = tally.slot_of[sums.features[at] >> 1], sums.features[at] & 1
                if slot >= 0:
                    shares[slot, log] = sums.values[at] * trust[log] / totals[log]
            for slot in range(size):
                least[slot, 0] = min(least[slot, 0], max(shares[slot, 0] + shares[slot, 1], 0.0))
                least[slot, 1] = min(least[slot, 1], max(shares[slot, 1], 0.0))
        for slot, route in np.ndindex(size, _BLOCKS):
            tally.by_route[slot, route] = (
                weights[COMMON, route] * least[slot, 0] + weights[COMMON_GROUP, route] * least[slot, 1]
            )
        out.starts[group + 1] = _write_items(tally, size, out, out.starts[group])
        _clear(tally, size)
    return Sparse(out.starts, out.features[: out.starts[-1]], out.values[: out.starts[-1]])


@inner_kernel
def _new_tally(history: History, rows: Array, routes: int) -> _Tally:
    slots = 0
    for row in rows:
        slots = max(slots, history.sums.starts[row + 1] - history.sums.starts[row])
    return _Tally(
        np.full(len(history.values.starts) - 1, -1, np.int32),
        np.empty(slots, np.int32),
        np.zeros(slots + 1),  # the last takes the items whose ratings cancel over all contexts
        np.zeros((slots + 1, routes)),
        np.zeros(len(history.attribute)),
    )


@inline_kernel
def _routes_in_use(weights: Array, first: int, end: int) -> int:
    count = 0
    for route in range(first, end):
        is_used = False
        for view in range(len(weights)):
            is_used |= weights[view, route] != 0
        count += is_used
    return count


@inline_kernel
def _trust(history: History, row: int) -> tuple[float, float, float]:
    """Shares of few rows are peaked by chance, and would outvote those of many."""
    solo, every, prior = history.totals[row, SOLO_ROWS], history.totals[row, EVIDENCE], history.prior_rows
    return _kept(solo, prior[0]), _kept(every - solo, prior[1]), _kept(every, prior[2])


@inline_kernel
def _kept(rows: float, prior_rows: float) -> float:
    return rows / (rows + prior_rows) if rows else 0.0


@inline_kernel
def _log_totals(sums: Sparse, row: int) -> tuple[float, float]:
    solo, group = 1e-300, 1e-300
    for at in range(np.uint64(sums.starts[row]), np.uint64(sums.starts[row + 1])):
        solo += abs(sums.values[at]) * (1 - (sums.features[at] & 1))
        group += abs(sums.values[at]) * (sums.features[at] & 1)
    return solo, group


@inline_kernel
def _level_parts(totals: Array, rows: Array, is_asked: Array, parts: Array) -> None:
    """Each level is shrunk toward the more general by its rows: complete → single conditions → universal."""
    singles, asked = len(rows) - 1 - (len(rows) > 2), 0
    for level in range(1, 1 + singles):
        asked += is_asked[level]
    for log in range(2):
        left = parts[0, log] = 1.0
        for level in range(len(rows) - 1, 0, -1):
            solo = totals[rows[level], SOLO_ROWS]
            count = (totals[rows[level], EVIDENCE] - solo if log else solo) * (rows[level] >= 0)
            parts[level, log] = (
                left * _kept(count, CONTEXT_PRIOR_ROWS) / (max(asked, 1) if level <= singles else 1)
            )
            parts[0, log] -= parts[level, log]
            left = left if level <= singles else parts[0, log]


@inline_kernel
def _open(sums: Sparse, row: int, tally: _Tally) -> tuple[int, float]:
    """Give each item of a universal row a slot. Returns their number, and the share of the sums that is dislike."""
    size, disliked, total = 0, 0.0, 1e-300
    for at in range(np.uint64(sums.starts[row]), np.uint64(sums.starts[row + 1])):
        item = np.uint32(sums.features[at] >> 1)
        if tally.slot_of[item] < 0:
            tally.slot_of[item], tally.items[size], tally.amounts[size] = size, item, 0.0
            size += 1
        tally.amounts[tally.slot_of[item]] += sums.values[at]
        disliked, total = disliked + max(-sums.values[at], 0.0), total + abs(sums.values[at])
    return size, disliked / total


@inline_kernel
def _add_row(sums: Sparse, row: int, by_log: Array, tally: _Tally) -> None:
    for at in range(np.uint64(sums.starts[row]), np.uint64(sums.starts[row + 1])):
        slot, log = tally.slot_of[np.uint32(sums.features[at] >> 1)], np.uint32(sums.features[at] & 1)
        for route in range(by_log.shape[1]):
            tally.by_route[slot, route] += sums.values[at] * by_log[log, route]


@inline_kernel
def _add_latest(history: History, row: int, weights: Array, trust: float, tally: _Tally) -> None:
    """An item's age is the number of the user's items since. Those of one moment share their mean age."""
    first, end, times = history.latest.starts[row], history.latest.starts[row + 1], history.latest_times
    recent_total = latest_total = 1e-300
    for is_adding in (False, True):
        tied, recent, latest = first, 0.0, 0.0
        for at in range(first, end):
            if at == tied:
                while tied < end and times[tied] == times[at]:
                    tied += 1
                age = (at + tied - 1) / 2 - first
                recent, latest = 0.5 ** (age / _RECENT_HALF_LIFE), (1 + age) ** _LATEST_POWER
            slot = tally.slot_of[history.latest.values[at]]
            if not is_adding:
                recent_total += abs(tally.amounts[slot]) * recent
                latest_total += abs(tally.amounts[slot]) * latest
            for route in range(weights.shape[1] * (is_adding and slot >= 0)):
                weight = (
                    weights[RECENT, route] * recent / recent_total
                    + weights[LATEST, route] * latest / latest_total
                )
                tally.by_route[slot, route] += trust * tally.amounts[slot] * weight


@inline_kernel
def _write(out: Sparse, end: int, feature: int, value: float) -> int:
    out.features[np.uint64(end)], out.values[np.uint64(end)] = feature, value
    return end + (value != 0)


@inline_kernel
def _write_items(tally: _Tally, size: int, out: Sparse, end: int) -> int:
    for route in range(_BLOCKS):
        for slot in range(size):
            end = _write(
                out, end, route * len(tally.slot_of) + tally.items[slot], tally.by_route[slot, route]
            )
    return end


@inline_kernel
def _write_values(history: History, tally: _Tally, size: int, aversion: float, out: Sparse, end: int) -> int:
    """A value that a user dislikes on balance counts for more, as far as they like other things."""
    values, first = history.values, _BLOCKS * len(tally.slot_of)
    for is_writing in (False, True):
        for slot in range(size):
            item = tally.items[slot]
            for at in range(np.uint64(values.starts[item]), np.uint64(values.starts[item + 1])):
                value = np.uint32(values.features[at])
                if is_writing:
                    share, tally.by_value[value] = tally.by_value[value], 0.0
                    end = _write(
                        out, end, first + values.features[at], share * aversion if share < 0 else share
                    )
                else:
                    route = _BLOCKS + history.attribute[value]
                    tally.by_value[value] += tally.by_route[slot, route] * values.values[at]
    return end


@inline_kernel
def _clear(tally: _Tally, size: int) -> None:
    for slot in range(size):
        tally.slot_of[tally.items[slot]] = -1
        for route in range(tally.by_route.shape[1]):
            tally.by_route[slot, route] = 0.0
