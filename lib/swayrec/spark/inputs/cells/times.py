"""The rules of `parsing/times.py` in Spark's SQL. No expression here depends on the session's or the machine's zone."""

from functools import reduce
from operator import or_

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from swayrec.parsing import times as rules
from swayrec.settings.inputs import TIME_UNITS, pattern_letters
from swayrec.spark.releases import try_cast


def as_time(cell: Column, kind: T.DataType, zone: str, time_format: str | None) -> Column:
    if isinstance(kind, T.TimestampType):
        return F.unix_micros(cell)
    if isinstance(kind, T.TimestampNTZType | T.DateType):
        return _from_local(cell.cast("timestamp_ntz"), zone)
    if time_format and time_format not in TIME_UNITS:
        return _from_pattern(F.trim(cell.cast("string")), zone, time_format)
    if isinstance(kind, T.NumericType):
        return _from_number(cell.cast("double"), zone, time_format)
    text = F.trim(cell.cast("string"))
    counted = _from_number(try_cast(text, "double"), zone, time_format)
    return F.when(text.rlike(rules.NUMBER), counted).otherwise(_from_iso(text, zone))


def without_month_names(cell: Column) -> Column:
    """ISO text for a time such as 14 Mar 2024, and any other text as it is."""
    text = F.regexp_replace(F.trim(cell), rules.NAMED_MONTH_FIRST, "$2 $1 ")
    day, month, year, hour, clock, half, offset = (
        F.regexp_extract(text, rules.NAMED_MONTH, at) for at in range(1, 8)
    )
    number = (F.position(F.lower(F.substring(month, 1, 3)), F.lit(rules.MONTHS)) / 3 + 1).cast("int")
    hours = F.concat(F.lit("0"), hour).cast("int")
    hours = F.when(half == "", hours).otherwise(hours % 12 + F.when(F.lower(half) == "p", 12).otherwise(0))
    clock = F.when(clock == "", ":00").otherwise(clock)
    iso = F.format_string("%s-%s-%sT%s%s%s", year, number, day, hours, clock, F.trim(offset))
    return F.when(~cell.rlike("^[0-9]{4}") & text.rlike(rules.NAMED_MONTH), iso).otherwise(cell)


def is_given(cell: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.StringType):
        return ~F.upper(F.trim(cell)).isin(*rules.EMPTY_TIMES)
    return cell.isNotNull() & ~F.isnan(cell) if isinstance(kind, T.FractionalType) else cell.isNotNull()


def has_unclear_unit(cell: Column, kind: T.DataType) -> Column:
    """A number that may as well be a date such as 20130201 or, in text, a spreadsheet's count of days."""
    size = F.abs(try_cast(cell, "double"))
    is_unclear = reduce(or_, [size.between(*bounds) for bounds in rules.UNCLEAR_SIZES])
    if not isinstance(kind, T.StringType):
        return is_unclear
    # A cast that fails costs an exception, so text is matched first.
    return F.trim(cell).rlike(rules.NUMBER) & (is_unclear | size.between(*rules.SPREADSHEET_DAYS))


def _from_local(local: Column, zone: str) -> Column:
    seconds = (local - F.lit("1970-01-01").cast("timestamp_ntz")).cast("decimal(18,6)")
    return _from_wall_clock((seconds * 1_000_000).cast("long"), zone)


def _from_wall_clock(micros: Column, zone: str) -> Column:
    return micros if zone == "UTC" else F.unix_micros(F.to_utc_timestamp(F.timestamp_micros(micros), zone))


def _from_iso(text: Column, zone: str) -> Column:
    dashed = F.replace(text, F.lit("/"), F.lit("-"))
    # Spark reads an offset only after seconds.
    with_seconds = F.regexp_replace(dashed, r"(?<=\d[T ])(\d\d?:\d\d)(?!:)", "$1:00")
    return F.when(
        text.rlike(f"{rules.DATE}(?:{rules.CLOCK})?$"), _from_local(try_cast(dashed, "timestamp_ntz"), zone)
    ).when(
        text.rlike(f"{rules.DATE}{rules.CLOCK}{rules.OFFSET}$"),
        F.unix_micros(try_cast(with_seconds, "timestamp")),
    )


def _from_pattern(text: Column, zone: str, pattern: str) -> Column:
    if not pattern_letters(pattern) & set("XxZzVO"):
        text, pattern = F.concat(text, F.lit(f" {zone}")), f"{pattern} VV"
    return F.unix_micros(F.try_to_timestamp(text, F.lit(pattern)))


def _from_number(number: Column, zone: str, unit: str | None) -> Column:
    if unit == "spreadsheet_days":  # local, and meant to the second
        seconds = F.rint((number - rules.SPREADSHEET_DAY_OF_1970) * 86_400)
        return _from_wall_clock(_in_range(seconds * 1e6), zone)
    if unit:
        return _in_range(number * TIME_UNITS[unit])
    by_size = [F.when(F.abs(number) < limit, TIME_UNITS[name]) for name, limit in rules.UNIT_BELOW.items()]
    return _in_range(number * F.coalesce(*by_size))


def _in_range(micros: Column) -> Column:
    return F.when(micros.between(*rules.YEARS_1_TO_9999), F.rint(micros).cast("long"))
