"""Which items are available when. Times are epoch microseconds."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.arrays.sparse import first_at_least, row_ids, starts_of

EVER = 2**61  # stands for an open bound, and leaves room to subtract


class Windows(NamedTuple):
    """Availability windows, once by item and once by time.

    By time, windows of similar length share a tier sorted by start. So those that cover a moment lie in one
    short run of each tier.
    """

    restricted: bool  # False: everything is always available
    item_starts: Array  # int64 [items + 1], into the next two
    item_opens: Array  # int64 [windows], ascending for each item
    item_closes: Array  # int64 [windows]: the latest end among the item's windows so far
    tier_starts: Array  # int64 [tiers + 1], into the three below
    opens: Array  # int64 [windows]
    closes: Array  # int64 [windows]
    items: Array  # int32 [windows]
    longest: Array  # int64 [tiers]

    @staticmethod
    def of(count: int, items: Array, opens: Array, closes: Array) -> "Windows":
        lengths = closes - opens
        tiers = np.log2(lengths).astype(np.int64)
        order, by_item = np.lexsort((opens, tiers)), np.lexsort((opens, items))
        tier_starts = starts_of(np.unique(tiers, return_counts=True)[1])
        return Windows(
            True,
            starts_of(np.bincount(items, minlength=count)),
            opens[by_item],
            _running_latest(items[by_item], closes[by_item]),
            tier_starts,
            opens[order],
            closes[order],
            items[order].astype(np.int32),
            np.maximum.reduceat(lengths[order], tier_starts[:-1]),
        )

    def cover(self, items: Array, times: Array) -> Array:
        """bool [items]: whether each is available at the time beside it. An item of -1 is not."""
        return _are_available(self, items, np.array(times))

    def apart(self) -> tuple[Array, Array, Array]:
        """The items, opens and closes of windows that cover the same times, and of which no item's overlap."""
        items = row_ids(self.item_starts)
        reached = np.where(np.diff(items, prepend=-1) == 0, np.roll(self.item_closes, 1), -EVER)
        return items, np.maximum(self.item_opens, reached), self.item_closes

    @staticmethod
    def always() -> "Windows":
        none = np.zeros(0, np.int64)
        return Windows(False, none, none, none, none, none, none, none.astype(np.int32), none)


@kernel
def _running_latest(items: Array, closes: Array) -> Array:
    for at in range(1, len(items)):
        if items[at] == items[at - 1]:
            closes[at] = max(closes[at], closes[at - 1])
    return closes


@inline_kernel
def is_available(windows: Windows, item: int, time: int, until: int) -> bool:
    """Whether the item is available at some moment in [time, until)."""
    if not windows.restricted:
        return True
    opened = first_at_least(
        windows.item_opens, windows.item_starts[item], windows.item_starts[item + 1], until
    )
    return opened > windows.item_starts[item] and windows.item_closes[opened - 1] > time


@inline_kernel
def _run(windows: Windows, tier: int, time: int, until: int) -> tuple[int, int]:
    low, high = windows.tier_starts[tier], windows.tier_starts[tier + 1]
    low = first_at_least(windows.opens, low, high, time - windows.longest[tier] + 1)
    return low, first_at_least(windows.opens, low, high, until)


@inline_kernel
def most_available(windows: Windows, time: int, until: int) -> int:
    """An upper bound on the number of available items, found without visiting them."""
    total = 0
    for tier in range(len(windows.longest)):
        low, high = _run(windows, tier, time, until)
        total += high - low
    return total


@inline_kernel
def list_available(windows: Windows, time: int, until: int, seen: Array, found: Array) -> int:
    """Put each available item once in `found` [items], in any order. `seen` [items] is left all False."""
    count = 0
    for tier in range(len(windows.longest)):
        low, high = _run(windows, tier, time, until)
        for at in range(low, high):
            if windows.closes[at] > time and not seen[windows.items[at]]:
                seen[windows.items[at]] = True
                found[count] = windows.items[at]
                count += 1
    for at in range(count):
        seen[found[at]] = False
    return count


@kernel
def _are_available(windows: Windows, items: Array, times: Array) -> Array:
    available = np.zeros(len(items), np.bool_)
    for at, item in enumerate(items):
        available[at] = item >= 0 and is_available(windows, item, times[at], times[at] + 1)
    return available
