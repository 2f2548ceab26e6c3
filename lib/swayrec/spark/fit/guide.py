"""The time that a guide does not cover is unknown, not off air. The logs show what could be had then."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from swayrec.arrays.arrow import Codes, numbers, texts
from swayrec.arrays.batches import Batches, pieces
from swayrec.learning.guide import DAY, WINDOWS, bounds, schedule_of, uncovered
from swayrec.ranking.windows import EVER, Windows
from swayrec.spark.arrow_maps import map_tables, union
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.fit.log_stats import LogStats
from swayrec.spark.releases import to_arrow

_MOST_WINDOWS = 2_000_000


def with_logged_windows(guide: pa.Table, logs: Iterable[LogStats]) -> tuple[pa.Table, int]:
    """Add a window of the guide's usual length around each choice that it knows nothing of.

    Returns the windows, with the number of `choices` behind each added one, and the number of all those choices.
    """
    starts, ends = uncovered(guide)
    logs = [log for log in logs if log.span and np.any((starts <= log.span[1]) & (ends > log.span[0]))]
    if not logs:
        return guide, 0
    guide, (opens, closes) = guide.cast(WINDOWS), bounds(schedule_of(guide))
    length = int(np.median(closes - opens)) if len(opens) else DAY
    broadcast = Broadcast(logs[0].rows.sparkSession, guide)
    rows = union(log.rows.select(F.col("item_id").cast("string"), "time").dropna() for log in logs)

    def around(batches: Batches) -> Iterator[pa.Table]:
        guide = broadcast.value
        ids = guide["item_id"].unique()
        codes = Codes(ids)
        windows = Windows.of(len(ids), codes.find(guide["item_id"]), *bounds(guide))
        for piece in pieces(batches, 1 << 20):
            times = numbers(piece["time"])
            stretch = np.searchsorted(starts, times, side="right") - 1
            is_unknown = (stretch >= 0) & (times < ends[stretch])
            is_unknown &= ~windows.cover(codes.find(piece["item_id"]), times)
            stretch, start = stretch[is_unknown], times[is_unknown] // length * length
            columns = np.maximum(start, starts[stretch]), np.minimum(start + length, ends[stretch])
            found = pa.table([pc.filter(texts(piece["item_id"]), is_unknown), *columns], schema=WINDOWS)
            yield found.group_by(WINDOWS.names).aggregate([([], "count_all")])

    while True:
        found = map_tables(rows, around, WINDOWS.append(pa.field("count_all", pa.int64())))
        logged = to_arrow(found.groupBy(*WINDOWS.names).sum("count_all").limit(_MOST_WINDOWS + 1))
        if logged.num_rows <= _MOST_WINDOWS or length > EVER // 16:
            added = logged.select(WINDOWS.names).cast(WINDOWS).append_column("choices", logged[-1])
            windows = pa.concat_tables([guide, added], promote_options="default")
            return windows, int(numbers(logged[-1]).sum())
        length *= 16  # every worker holds them
