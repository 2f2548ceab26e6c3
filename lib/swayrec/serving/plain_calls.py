"""Calls whose arguments need no reading, which would outlast the search."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from swayrec import limits
from swayrec.arrays.kernels import Array
from swayrec.data.contexts import Contexts
from swayrec.serving.recommender import Recommender, Strategy
from swayrec.serving.requests import Requests, excluding_chosen

_MOST_OCCASIONS = 4096


class Occasion(NamedTuple):
    asked: Array  # int64 [1]: the context
    complete: Array  # int64 [1]
    minute: int | None  # in microseconds


class Occasions:
    """Many calls share a minute and its conditions, which are read once."""

    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        self._known: dict[tuple[Any, ...], Occasion] = {}

    def find(self, time: Any, context: Mapping[str, Any], parse: Callable[[], pa.Table]) -> Occasion | None:
        """None unless the conditions are text, and the time is text, a datetime or None."""
        moment = time.isoformat(timespec="minutes") if type(time) is datetime else time
        if not all(type(each) is str for each in (*context.values(), "" if moment is None else moment)):
            return None
        if (found := self._known.get(key := (type(time), moment, *context.items()))) is None:
            if len(self._known) > _MOST_OCCASIONS:
                self._known.clear()
            parsed = parse()
            codes, micros = self._contexts.encode(parsed), parsed.to_pydict().get("time", [None])[0]
            minute = None if micros is None else micros - _past_the_minute(time)
            found = self._known[key] = Occasion(codes, self._contexts.complete(codes), minute)
        return found


def plain_ids(members: Any, strategy: Strategy) -> list[str] | None:
    """The distinct ids in a list. None for any other `members`, or if the options need more of a request."""
    options = strategy.options
    if type(members) is not list or options.time or options.explain:
        return None
    if options.lists_remembered or not strategy.rules.is_constant:
        return None
    ids = [*dict.fromkeys(map(str, members))]
    return ids if 0 < len(ids) <= limits.GROUP_SIZE else None


def plain_request(
    recommender: Recommender, strategy: Strategy, ids: list[str], occasion: Occasion, time: Any
) -> Requests | None:
    """None unless the model knows every id as it stands, and has a time if it needs one."""
    catalogue, profiles = recommender.catalogue, recommender.profiles
    if None in (users := [*map(profiles.users.of.get, ids)]):
        return None
    filters = catalogue.unfiltered
    if catalogue.availability is not None:
        if occasion.minute is None:
            return None
        now = occasion.minute + _past_the_minute(time)
        filters = filters._replace(periods=np.array([[now, now + 1]]))
    if strategy.options.rules:
        filters = filters._replace(rules=strategy.rules.for_anyone)
    starts, found = np.array([0, len(users)]), np.array(users, np.int32)
    request = Requests(starts, ids, found, occasion.asked, occasion.complete, filters)
    return excluding_chosen(request, strategy.exclusion, catalogue, profiles)


def _past_the_minute(time: Any) -> int:
    return time.second * 10**6 + time.microsecond if type(time) is datetime else 0
