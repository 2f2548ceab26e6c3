"""The base interface of ranking: members × eligible items → scores, for a run of requests."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel
from swayrec.arrays.sparse import Ragged, starts_of


class Block(NamedTuple):
    """Request r has members `member_starts[r]:[r + 1]` and eligible items `item_starts[r]:[r + 1]`.

    A request has at least one member, and its items ascend: of two with equal scores the earlier wins.
    """

    member_starts: Array  # int64 [requests + 1]
    weights: Array  # float64 [members]; a request's sum to 1
    item_starts: Array  # int64 [requests + 1]
    items: Array  # int32 [eligible items]
    score_starts: Array  # int64 [requests + 1]
    scores: Array  # float64; from score_starts[r], the request's members × items, a member at a time


class Caps(NamedTuple):
    """`max_per`: item i holds the values `values[starts[i]:starts[i + 1]]`, each allowed `most[v]` times."""

    starts: Array  # int64 [items + 1], or empty when nothing is capped
    values: Array  # int32
    most: Array  # int32 [values]


class Lists(NamedTuple):
    """Request r's list is `items[r, :lengths[r]]`, best first."""

    items: Array  # int32 [requests, k]
    scores: Array  # float64 [requests, k]
    lengths: Array  # int32 [requests]

    @property
    def is_used(self) -> Array:
        """bool [requests, k]"""
        return np.arange(self.items.shape[1]) < self.lengths[:, None]

    @property
    def listed(self) -> Ragged:
        return Ragged(starts_of(self.lengths), self.items[self.is_used])


@inline_kernel
def has_room(caps: Caps, taken: Array, item: int) -> bool:
    """Whether none of the item's values has reached its cap in `taken` [values]."""
    if len(caps.starts):
        for at in range(caps.starts[item], caps.starts[item + 1]):
            if taken[caps.values[at]] >= caps.most[caps.values[at]]:
                return False
    return True


@inline_kernel
def admit(caps: Caps, taken: Array, item: int) -> bool:
    """Count the item in `taken` if there is room for it."""
    if not has_room(caps, taken, item):
        return False
    if len(caps.starts):
        for at in range(caps.starts[item], caps.starts[item + 1]):
            taken[caps.values[at]] += 1
    return True


@inline_kernel
def release(caps: Caps, taken: Array, item: int) -> None:
    """Clear the item's values in `taken`, for the next list."""
    if len(caps.starts):
        for at in range(caps.starts[item], caps.starts[item + 1]):
            taken[caps.values[at]] = 0
