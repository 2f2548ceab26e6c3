"""Times, as epoch microseconds. `spark/inputs/cells` reads the logs by these same patterns, in Spark's SQL.

A local time that daylight saving repeats is the earlier one; one that it skips moves forward by the gap.
"""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import distinct, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.parsing.cells import as_labels
from swayrec.parsing.time_patterns import read_by_pattern
from swayrec.settings.inputs import TIME_UNITS
from swayrec.settings.recommend import read_moment

DATE = r"^\d{4}[-/]\d\d?[-/]\d\d?"
CLOCK = r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?"
OFFSET = r" ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)"
NUMBER = r"^-?\d+(\.\d+)?([eE]\+?\d+)?$"
DAY_OR_MONTH_FIRST = r"^\d\d?[./-]\d\d?[./-]\d\d"
# Thu, 14 Mar 2024 8:30 PM +0100, in groups: day, month, year, hour, the rest of the clock, a or p, and offset.
_WEEKDAY, _DAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"(\d\d?)(?:st|nd|rd|th)?"
_MONTH = (
    "(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|oct(?:ober)?"
    "|september|(?:nov|dec)(?:ember)?)"
)
_CLOCK = r"(?:,? (?:at )?(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?)(?:[ \u202f]?([ap])\.?m\.?)?"
_CLOCK += r"( ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?"
NAMED_MONTH = rf"(?i)^{_WEEKDAY}{_DAY}[ -]{_MONTH}\.?,?[ -](\d{{4}}){_CLOCK}$"
NAMED_MONTH_FIRST = rf"(?i)^{_WEEKDAY}{_MONTH}\.? {_DAY},? "
MONTHS = "janfebmaraprmayjunjulaugsepoctnovdec"
EMPTY_TIMES = ("", "NA", "N/A", "NULL", "NAN", "NAT", "NONE", "\\N")
YEARS_1_TO_9999 = (-62_135_683_200e6, 253_402_387_200e6)
SPREADSHEET_DAY_OF_1970 = 25_569
# A unit is taken from a number's size only where one reading gives a date near ours.
UNIT_BELOW = {"epoch_seconds": 1e10, "epoch_millis": 1e13, "epoch_micros": 1e16, "epoch_nanos": 1e19}
UNCLEAR_SIZES = [(19_000_101, 21_001_231), (1e10, 3e11), (1e13, 3e14), (1e16, 3e17)]
SPREADSHEET_DAYS = (20_000, 80_000)

# What can be wrong with a column's cell. The last two stop a job, however few rows have them.
UNREADABLE, MISMATCH = "{} is not ISO or epoch (see time_format)", "{} does not match time_format"
UNCLEAR_UNIT, UNCLEAR_ORDER = "{} is a number of unclear meaning", "{} may have the day or the month first"
TIME_REMEDIES = {
    UNCLEAR_UNIT: "Set time_format to epoch_seconds, epoch_millis, spreadsheet_days or a pattern such as yyyyMMdd.",
    UNCLEAR_ORDER: "Say which, such as  time_format: d/M/yyyy H:mm:ss  or  time_format: M/d/yyyy H:mm:ss",
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(rf"{DATE}(?:{CLOCK}(?:{OFFSET})?)?$|\d{{4}}[\dW-]+[T ]\d")


def micros(moment: datetime | str, timezone: str) -> int:
    """Of a moment, which is local if it has no zone, or of "now"."""
    if not isinstance(moment, datetime):
        moment = datetime.now(UTC)
    elif moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
    return (moment - _EPOCH) // timedelta(microseconds=1)


def as_times(cells: pa.Array, timezone: str, time_format: str | None) -> tuple[pa.Array, dict[str, Array]]:
    """The times, null where a cell is empty or wrong; and for each problem that occurs, which cells have it."""
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return cells.cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64()), {}
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        local = cells.cast(pa.timestamp("us"), safe=False)
        minutes = pc.floor_temporal(local, unit="minute")  # clocks change on the minute
        seconds = pc.subtract(local, minutes).cast(pa.int64())
        return pc.add(as_times(texts(minutes), timezone, None)[0], seconds), {}
    is_pattern = time_format is not None and time_format not in TIME_UNITS
    if (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)) and not is_pattern:
        return _from_numbers(
            numbers(cells.cast(pa.float64(), safe=False), np.nan), timezone, time_format, UNCLEAR_SIZES
        )
    values, index = distinct(as_labels(cells))
    read = [_from_text(text.strip(), timezone, time_format, is_pattern) for text in values.to_pylist()]
    read.append(None)  # for the null cells, whose index is -1
    times = pa.array([each if isinstance(each, int) else None for each in read], pa.int64())
    problems = {each: np.array([one == each for one in read]) for each in {*read} if isinstance(each, str)}
    if any(isinstance(each, float) for each in read):
        written = np.array([each if isinstance(each, float) else np.nan for each in read])
        counted, wrong = _from_numbers(written, timezone, time_format, [*UNCLEAR_SIZES, SPREADSHEET_DAYS])
        times = pc.coalesce(times, counted)
        problems |= {problem: rows | problems.get(problem, False) for problem, rows in wrong.items()}
    return times.take(index % len(read)), {problem: problems[problem][index] for problem in sorted(problems)}


def _from_text(
    text: str, timezone: str, time_format: str | None, is_pattern: bool
) -> int | float | str | None:
    """The time; or as a float, a number whose unit is yet to be found; or a problem. None for an empty cell."""
    if text.upper() in EMPTY_TIMES:
        return None
    with contextlib.suppress(ValueError, KeyError, OSError):  # such as 30 February, or an unknown zone
        if time_format and is_pattern and (moment := read_by_pattern(text, time_format)):
            return micros(moment, timezone)
        if _ISO.match(iso := text if time_format else _without_month_names(text)):
            return micros(read_moment(iso), timezone)
    if re.match(NUMBER, text) and not is_pattern:
        return float(text)
    return MISMATCH if time_format else UNCLEAR_ORDER if re.match(DAY_OR_MONTH_FIRST, text) else UNREADABLE


def _without_month_names(text: str) -> str:
    if not (found := re.match(NAMED_MONTH, re.sub(NAMED_MONTH_FIRST, r"\2 \1 ", text))):
        return text
    day, month, year, hour, clock, half, offset = found.groups("")
    hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour or 0)
    return f"{year}-{MONTHS.index(month[:3].lower()) // 3 + 1}-{day}T{hours}{clock or ':00'}{offset.strip()}"


def _from_numbers(
    values: Array, timezone: str, unit: str | None, unclear: Sequence[tuple[float, float]]
) -> tuple[pa.Array, dict[str, Array]]:
    """NaN is an empty cell. With no `unit`, a number's size tells it, outside the `unclear` ranges."""
    sizes = abs(values)
    if is_local := unit == "spreadsheet_days":  # meant to the second
        times = np.rint((values - SPREADSHEET_DAY_OF_1970) * 86_400) * 1e6
    else:
        by_size = np.select(
            [sizes < at for at in UNIT_BELOW.values()], [TIME_UNITS[of] for of in UNIT_BELOW], np.nan
        )
        times = np.rint(values * TIME_UNITS.get(unit or "", by_size))
    is_unclear = np.any([(low <= sizes) & (sizes <= high) for low, high in unclear], axis=0) & (unit is None)
    is_read = (YEARS_1_TO_9999[0] <= times) & (times <= YEARS_1_TO_9999[1]) & ~is_unclear
    read = pa.array(np.where(is_read, times, 0).astype(np.int64), mask=~is_read)
    problems = {
        UNCLEAR_UNIT: is_unclear,
        MISMATCH if unit else UNREADABLE: ~is_read & ~is_unclear & ~np.isnan(values),
    }
    return as_times(read.cast(pa.timestamp("us")), timezone, None)[0] if is_local else read, problems
