"""The time that a guide does not cover is unknown, not off air. The logs show what could be had then."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from swayrec.cluster.batches import Batches, map_tables, pieces
from swayrec.cluster.parcel import Parcel
from swayrec.columns import Codes, numbers, texts
from swayrec.compiled import Array
from swayrec.fitting.survey import Survey
from swayrec.ranking.windows import EVER, Windows, are_available

WINDOWS = pa.schema({"item_id": pa.string(), "start": pa.int64(), "end": pa.int64()})
_MOST_WINDOWS, _DAY = 2_000_000, 86_400_000_000


def bounds(windows: pa.Table) -> tuple[Array, Array]:
    return numbers(windows["start"], -EVER), numbers(windows["end"], EVER)


def open_at(windows: pa.Table, times: Array) -> Array:
    """How many windows are open at each time."""
    opened, closed = (np.searchsorted(np.sort(side), times, side="right") for side in bounds(windows))
    return opened - closed


def is_airing(windows: pa.Table) -> Array:
    """Whether each is a broadcast's, and not an on-demand item's. Those say nothing of one another's coverage."""
    opens, closes = bounds(windows)
    return closes - opens <= _DAY


def _schedule(guide: pa.Table) -> pa.Table:
    return guide.filter(is_airing(guide)) if is_airing(guide).any() else guide


def uncovered(guide: pa.Table) -> tuple[Array, Array]:
    """The starts and ends of the stretches in which it lists under half of what it lists as a rule.

    So one stale window covers nothing, and nor do on-demand items beside a schedule.
    """
    guide = _schedule(guide)
    opens, closes = bounds(guide)
    edges = np.unique(np.concatenate([[-EVER, EVER], opens, closes]))
    usual = np.median(open_at(guide, opens)) if len(opens) else 1
    is_thin = np.concatenate([[False], open_at(guide, edges[:-1]) < usual / 2, [False]])
    changes = edges[np.diff(is_thin)]
    return changes[::2], changes[1::2]


def with_logged_windows(guide: pa.Table, logs: Iterable[Survey]) -> tuple[pa.Table, int]:
    """Add a window of the guide's usual length around each choice that it knows nothing of.

    Returns the windows, and the number of such choices.
    """
    starts, ends = uncovered(guide)
    logs = [log for log in logs if log.span and np.any((starts <= log.span[1]) & (ends > log.span[0]))]
    if not logs:
        return guide, 0
    guide, (opens, closes) = guide.cast(WINDOWS), bounds(_schedule(guide))
    length = int(np.median(closes - opens)) if len(opens) else _DAY
    parcel = Parcel(logs[0].rows.sparkSession, guide)
    rows = reduce(
        lambda a, b: a.union(b),
        (log.rows.select(F.col("item_id").cast("string"), "time").dropna() for log in logs),
    )

    def around(batches: Batches) -> Iterator[pa.Table]:
        guide = parcel.open()
        ids = guide["item_id"].unique()
        codes = Codes(ids)
        windows = Windows.of(len(ids), codes.find(guide["item_id"]), *bounds(guide))
        for piece in pieces(batches, 1 << 20):
            times = np.array(numbers(piece["time"]))
            stretch = np.searchsorted(starts, times, side="right") - 1
            is_unknown = (stretch >= 0) & (times < ends[stretch])
            is_unknown &= ~are_available(windows, codes.find(piece["item_id"]), times)
            stretch, start = stretch[is_unknown], times[is_unknown] // length * length
            columns = np.maximum(start, starts[stretch]), np.minimum(start + length, ends[stretch])
            found = pa.table([texts(piece["item_id"]).filter(is_unknown), *columns], schema=WINDOWS)
            yield found.group_by(WINDOWS.names).aggregate([([], "count_all")])

    while True:
        found = map_tables(rows, around, WINDOWS.append(pa.field("count_all", pa.int64())))
        logged = found.groupBy(*WINDOWS.names).sum("count_all").limit(_MOST_WINDOWS + 1).toArrow()
        if logged.num_rows <= _MOST_WINDOWS or length > EVER // 16:
            windows = pa.concat_tables([guide, logged.select(WINDOWS.names).cast(WINDOWS)])
            return windows, int(numbers(logged[-1]).sum())
        length *= 16  # every worker holds them
