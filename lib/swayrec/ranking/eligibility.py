"""The items that a request may be given."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.bits import list_bits
from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.arrays.sparse import Ragged, holds
from swayrec.ranking.rules import NO_RULES, Rules, has_allowed_window, is_allowed
from swayrec.ranking.windows import Windows, is_available, list_available, most_available


class Filters(NamedTuple):
    """A filter that no request uses is empty. Sets of items ascend."""

    windows: Windows
    periods: Array  # int64 [requests, 2]: available at some moment from the first until before the second
    has_candidates: Array  # bool [requests]
    candidates: Ragged  # [requests]
    excluded: Ragged  # [requests]
    choosers: Ragged  # [requests], the members' rows in chosen
    chosen: Ragged  # [any], in the codes of chosen_code
    chosen_code: Array  # int32 [items]
    rules: Rules = NO_RULES

    def take(self, requests: Array) -> "Filters":
        """Those of `requests`, which may repeat."""
        arrays = {name: getattr(self, name) for name in ("periods", "has_candidates")}
        sets = {name: getattr(self, name) for name in ("candidates", "excluded", "choosers")}
        kinds = self.rules.kind_of
        return self._replace(
            **{name: each[requests] for name, each in arrays.items() if len(each)},
            **{name: each.take(requests) for name, each in sets.items() if len(each.starts) > 1},
            rules=self.rules._replace(kind_of=kinds[requests]) if len(kinds) else self.rules,
        )


_NONE = Ragged.empty()
NO_FILTERS = Filters(
    Windows.always(),
    np.zeros((0, 2), np.int64),
    np.zeros(0, np.bool_),
    _NONE,
    _NONE,
    _NONE,
    _NONE,
    _NONE.values,
)


@inline_kernel
def names_candidates(filters: Filters, request: int) -> bool:
    return len(filters.has_candidates) > 0 and filters.has_candidates[request]


@inner_kernel
def _passes(filters: Filters, request: int, item: int) -> bool:
    if names_candidates(filters, request) and not holds(filters.candidates, request, item):
        return False
    if len(filters.excluded.values) and holds(filters.excluded, request, item):
        return False
    if len(filters.choosers.values):
        for at in range(filters.choosers.starts[request], filters.choosers.starts[request + 1]):
            if holds(filters.chosen, filters.choosers.values[at], filters.chosen_code[item]):
                return False
    if not filters.windows.restricted:
        return True
    time, until = filters.periods[request, 0], filters.periods[request, 1]
    if len(filters.rules.window_closes):
        return has_allowed_window(filters.rules, filters.windows, request, item, time, until)
    return is_available(filters.windows, item, time, until)


@inline_kernel
def _picks_items(filters: Filters) -> bool:
    return len(filters.has_candidates) + len(filters.excluded.values) + len(filters.choosers.values) > 0


@inline_kernel
def is_eligible(filters: Filters, request: int, item: int) -> bool:
    if not is_allowed(filters.rules, request, item):
        return False
    return not (_picks_items(filters) or filters.windows.restricted) or _passes(filters, request, item)


@inline_kernel
def _allows_few(rules: Rules, request: int, items: int) -> bool:
    """Then to score them all is quicker than a scan."""
    return len(rules.kind_of) > 0 and rules.counts[rules.kind_of[request]] <= items // 256 + 256


@kernel
def most_eligible(filters: Filters, requests: int, items: int) -> Array:
    """An upper bound on each request's number of eligible items, int64 [requests]."""
    most = np.full(requests, items)
    for request in range(requests):
        if names_candidates(filters, request):
            most[request] = filters.candidates.starts[request + 1] - filters.candidates.starts[request]
        elif _allows_few(filters.rules, request, items):
            most[request] = filters.rules.counts[filters.rules.kind_of[request]]
        elif filters.windows.restricted:
            time, until = filters.periods[request, 0], filters.periods[request, 1]
            most[request] = min(items, most_available(filters.windows, time, until))
    return most


@kernel
def list_eligible(filters: Filters, requests: Array, most: Array, items: int, limit: int) -> Ragged:
    """The first `limit` eligible items of each of `requests`, ascending. `most` is from most_eligible."""
    starts, room = np.zeros(len(requests) + 1, np.int64), 0
    for request in requests:
        room += min(most[request], limit)
    eligible = np.empty(room, np.int32)
    seen, found, rules = np.zeros(items, np.bool_), np.empty(items, np.int32), filters.rules
    for position, request in enumerate(requests):
        listed, checked, count = True, False, most[request]
        few_windows = count <= items // 8 + 256 and filters.windows.restricted
        if names_candidates(filters, request):
            for at in range(count):
                found[at] = filters.candidates.values[filters.candidates.starts[request] + at]
        elif few_windows and not _allows_few(rules, request, items):
            time, until = filters.periods[request, 0], filters.periods[request, 1]
            count = list_available(filters.windows, time, until, seen, found)
            _sort_distinct(found[:count], eligible[starts[position] :])
            checked = not (_picks_items(filters) or len(rules.kind_of))
        elif len(rules.kind_of):
            count = list_bits(rules.allowed, rules.kind_of[request], found)
            checked = not (_picks_items(filters) or filters.windows.restricted)
        else:
            listed, count = False, items
        end = starts[position]
        for at in range(count):
            if end - starts[position] == limit:
                break
            item = found[at] if listed else at
            if checked or is_eligible(filters, request, item):
                eligible[end] = item
                end += 1
        starts[position + 1] = end
    return Ragged(starts, eligible[: starts[-1]])


@inner_kernel
def _sort_distinct(values: Array, spare: Array) -> None:
    """For a few hundred values, counting the smaller ones vectorises and beats a sort that branches."""
    if len(values) > min(512, len(spare)):
        values.sort()
        return
    for value in values:
        smaller = np.int32(0)
        for at in range(len(values)):
            smaller = np.int32(smaller + np.int32(values[at] < value))
        spare[smaller] = value
    for at in range(len(values)):
        values[at] = spare[at]


@kernel
def are_eligible(filters: Filters, items: Array) -> Array:
    """bool, shaped as `items` [requests, any]."""
    eligible = np.empty(items.shape, np.bool_)
    for request, column in np.ndindex(items.shape):
        eligible[request, column] = is_eligible(filters, request, int(items[request, column]))
    return eligible
