"""A guide of availability windows: what time it covers, and how a new one corrects the last."""

import numpy as np
import pandas as pd
import pyarrow as pa

from swayrec.arrays.arrow import numbers
from swayrec.arrays.kernels import Array
from swayrec.ranking.windows import EVER

WINDOWS = pa.schema({"item_id": pa.string(), "start": pa.int64(), "end": pa.int64()})
DAY = 86_400_000_000


def bounds(windows: pa.Table) -> tuple[Array, Array]:
    return numbers(windows["start"], -EVER), numbers(windows["end"], EVER)


def open_at(windows: pa.Table, times: Array) -> Array:
    """How many windows are open at each time."""
    opened, closed = (np.searchsorted(np.sort(side), times, side="right") for side in bounds(windows))
    return opened - closed


def is_airing(windows: pa.Table) -> Array:
    """Whether each is a broadcast's, and not an on-demand item's. Those say nothing of one another's coverage."""
    opens, closes = bounds(windows)
    return closes - opens <= DAY


def schedule_of(guide: pa.Table) -> pa.Table:
    return guide.filter(is_airing(guide)) if is_airing(guide).any() else guide


def uncovered(guide: pa.Table) -> tuple[Array, Array]:
    """The starts and ends of the stretches in which it lists under half of what it lists as a rule.

    So one stale window covers nothing, and nor do on-demand items beside a schedule.
    """
    guide = schedule_of(guide)
    opens, closes = bounds(guide)
    edges = np.unique(np.concatenate([[-EVER, EVER], opens, closes]))
    usual = np.median(open_at(guide, opens)) if len(opens) else 1
    is_thin = np.concatenate([[False], open_at(guide, edges[:-1]) < usual / 2, [False]])
    changes = edges[np.diff(is_thin)]
    return changes[::2], changes[1::2]


def overlaid(past: pa.Table | None, guide: pa.Table) -> pa.Table:
    """The guide, with the past windows that start at a time that it does not speak for.

    It speaks for a time when it lists over half as many windows then as the past did, airings and longer
    windows apart. So a new guide corrects the last one, and a stale window in it replaces nothing.
    """
    guide = guide.cast(WINDOWS)
    if past is None:
        return _joined(guide)
    kept = [
        _unreplaced(past.filter(is_airing(past) == kind), guide.filter(is_airing(guide) == kind))
        for kind in (True, False)
    ]
    return _joined(pa.concat_tables([*kept, guide]))


def _unreplaced(past: pa.Table, guide: pa.Table) -> pa.Table:
    opens, closes = bounds(past)
    edges = np.unique(np.concatenate([opens, *bounds(guide)]))
    spoken = np.append(edges[2 * open_at(guide, edges) > open_at(past, edges)], EVER)
    next_spoken = spoken[np.searchsorted(spoken, opens)]
    # A window with no end that the guide no longer has can only have been withdrawn.
    closes = np.where(closes == EVER, next_spoken, closes)
    return past.cast(WINDOWS).set_column(2, "end", [closes]).filter(next_spoken > opens)


def _joined(windows: pa.Table) -> pa.Table:
    """Sorted, with an item's overlapping windows made one."""
    opens, closes = bounds(windows)
    rows = pd.DataFrame({"item_id": windows["item_id"].to_pandas(), "start": opens, "end": closes})
    rows = rows.sort_values(["item_id", "start", "end"])
    reached = rows.groupby("item_id", sort=False)["end"].cummax().shift(fill_value=EVER)
    is_new = (rows["item_id"] != rows["item_id"].shift()) | (rows["start"] >= reached)
    rows = rows.groupby(is_new.cumsum()).agg({"item_id": "first", "start": "min", "end": "max"})
    sides = (
        pa.array(side, mask=abs(side) == EVER) for side in (rows["start"].to_numpy(), rows["end"].to_numpy())
    )
    return pa.table([pa.array(rows["item_id"], pa.string()), *sides], schema=WINDOWS)
