"""Requests from settings alone: every group × each time slot of a day."""

from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.parsing.times import micros
from swayrec.settings.context import Context


def slots_of(day: date | str, context: Context) -> list[tuple[str, int, int]]:
    """Each slot that starts on the local day: its label, start and end. With no slots, the day is one."""
    if not isinstance(day, date):
        day = datetime.now(ZoneInfo(context.timezone)).date() + timedelta(days=day == "tomorrow")
    clock = sorted(
        {start for dimension in context.dimensions.values() for start in (dimension.slots or {}).values()}
    )
    starts = [datetime.combine(day, start) for start in clock or [time()]]
    slots = [
        (f"{start:%Y-%m-%dT%H:%M}", _reached(start, context.timezone), _reached(end, context.timezone))
        for start, end in pairwise([*starts, starts[0] + timedelta(days=1)])
    ]
    return [slot for slot in slots if slot[1] < slot[2]]  # daylight saving can skip a whole slot


def _reached(clock: datetime, timezone: str) -> int:
    """When local clocks first show this time, or jump past it."""
    zone = ZoneInfo(timezone)
    while clock.replace(tzinfo=zone).astimezone(UTC).astimezone(zone).replace(tzinfo=None) != clock:
        clock += timedelta(minutes=1)
    return micros(clock, timezone)


def daily_requests(groups: DataFrame, day: date | str, context: Context) -> DataFrame:
    slots = F.array(*(F.struct(*map(F.lit, slot)) for slot in slots_of(day, context)))
    rows = groups.select("group_id", "members", F.inline(slots).alias("label", "start", "end"))
    times = F.timestamp_micros("start").alias("time"), F.timestamp_micros("end").alias("until")
    request_id = F.concat_ws("@", F.col("group_id").cast("string"), "label").alias("request_id")
    return rows.select(request_id, "group_id", "members", *times)
