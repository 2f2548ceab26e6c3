"""Weights and scores written as text."""

import re
from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F

from swayrec.spark.releases import try_cast

SPACES = " \u00a0\u202f'"  # and the Swiss apostrophe
AMBIGUOUS = r"^[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}$"
_CLOCK = r"^(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$"
_ISO_DURATION = r"^P(?=.*\d)(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$"


def _pattern(decimal: str) -> str:
    thousands = SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


def decimal_mark(sample: Sequence[str]) -> str | None:
    """The mark that these cells prove to be the decimal one, if they prove just one."""
    point, comma = re.compile(_pattern(".")), re.compile(_pattern(","))
    readable = {(bool(point.match(cell)), bool(comma.match(cell))) for cell in sample}
    proven = [mark for mark, proof in {".": (True, False), ",": (False, True)}.items() if proof in readable]
    return proven[0] if len(proven) == 1 else None


def as_number(text: Column, decimal: str | None) -> Column:
    """With no decimal mark given, a point is tried first: see `is_ambiguous`."""
    is_simple = text.rlike(r"^\d+$" if decimal == "," else r"^\d+(\.\d+)?$")
    marks = [decimal] if decimal else [".", ","]
    return F.when(is_simple, try_cast(text, "double")).otherwise(
        F.coalesce(*[_parse(text, mark) for mark in marks])
    )


def _parse(text: Column, decimal: str) -> Column:
    plain = F.translate(text, "," + SPACES, "") if decimal == "." else F.translate(text, ",." + SPACES, ".")
    # The pattern also keeps out what Java alone takes for a number, such as 3d.
    return F.when(text.rlike(_pattern(decimal)), try_cast(plain, "double"))


def as_seconds(text: Column) -> Column:
    """Of a duration: 00:41:10, 41:10, `0 days 00:41:10` as pandas writes it, or PT41M10S."""

    def read(pattern: str) -> Column:
        days, hours, minutes, seconds = (
            F.concat(F.lit("0"), F.regexp_extract(text, pattern, at)).cast("double") for at in range(1, 5)
        )
        return F.when(text.rlike(pattern), ((days * 24 + hours) * 60 + minutes) * 60 + seconds)

    return F.coalesce(read(_CLOCK), read(_ISO_DURATION))


def is_ambiguous(text: Column, separator: str | None) -> Column:
    """1,234 may be a thousand times more or less. So may 1.234, where semicolons hint at decimal commas."""
    return text.rlike(AMBIGUOUS.format(marks=".," if separator == ";" else ","))
