"""The moment from which `half_life_days` counts the age of a row."""

import time
from collections.abc import Iterable
from functools import reduce

import numpy as np
from pyspark.sql import functions as F

from swayrec.columns import numbers
from swayrec.compiled import Array
from swayrec.fitting.survey import Survey

_HOUR, _DAY = 3_600e6, 86_400e6


def latest_time(logs: Iterable[Survey]) -> int:
    if not (timed := [log.rows.select("time").dropna() for log in logs if log.span]):
        return 0
    hours = reduce(lambda a, b: a.union(b), timed).groupBy(F.floor(F.col("time") / _HOUR))
    table = hours.agg(F.max("time").alias("time"), F.count("*").alias("rows")).toArrow().sort_by("time")
    return latest_believable(numbers(table["time"]), numbers(table["rows"]), time.time() * 1e6)


def latest_believable(times: Array, rows: Array, now: float) -> int:
    """The last of the ascending `times` that is not far past nearly all `rows`, nor in a past log's future."""
    median, high, higher = times[
        np.searchsorted(np.cumsum(rows), np.array([0.5, 0.8, 0.95]) * (rows.sum() - 1))
    ]
    fence = higher + 3.0 * (higher - high)
    return int(times[times <= (min(fence, now) if median <= now else fence) + _DAY][-1])
