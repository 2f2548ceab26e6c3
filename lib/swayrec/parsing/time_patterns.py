"""Read a time by one of Spark's datetime patterns, without Spark."""

import functools
import re
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_FIELDS = {"yy": r"\d\d", "y": r"\d{4}", "MMM": "[a-z]+", "MMMM": "[a-z]+", "S": r"\d+", "a": "[ap]m"}
_FIELDS |= dict.fromkeys("MdHhms", r"\d\d?") | dict.fromkeys("XxZzVO", r"\S+")
# The usual abbreviations that are no IANA names, or that Java takes for a region.
_REGIONS = {"P[SD]T": "PST8PDT", "M[SD]T": "MST7MDT", "C[SD]T": "CST6CDT", "E[SD]T": "EST5EDT", "Z": "UTC"}
_REGIONS |= {"CEST": "CET", "EEST": "EET", "WEST": "WET", "BST": "GB", "JST": "Japan"}


def read_by_pattern(text: str, pattern: str) -> datetime | None:
    """None if the text has another form. It has a zone only if the pattern does."""
    form, letters = _compile(pattern)
    if not (found := form.fullmatch(text)):
        return None
    parts = {letter: value for letter, value in zip(letters, found.groups(), strict=True) if value}
    year, day, hour, minute, second = (int(parts.get(letter, 0)) for letter in "ydHms")
    month = int(parts["M"]) if parts["M"].isdigit() else _MONTHS.index(parts["M"][:3].lower()) + 1
    if "h" in parts:
        hour = int(parts["h"]) % 12 + 12 * (parts["a"].lower() == "pm")
    fraction = int(parts.get("S", "").ljust(6, "0")[:6])
    zone = next((_zone(parts[letter]) for letter in "XxZzVO" if letter in parts), None)
    return datetime(year + 2000 * (len(parts["y"]) == 2), month, day, hour, minute, second, fraction, zone)


@functools.cache
def _compile(pattern: str) -> tuple[re.Pattern[str], str]:
    form, letters = "", ""
    for part in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", pattern):
        if part[2]:
            form, letters = f"{form}({_FIELDS.get(part[0]) or _FIELDS[part[2]]})", letters + part[2]
        else:
            form += {"[": "(?:", "]": ")?"}.get(part[0]) or re.escape(part[1] or part[0][0])
    return re.compile(form, re.IGNORECASE), letters


def _zone(name: str) -> timezone | ZoneInfo:
    if offset := re.fullmatch(r"(?:GMT|UTC?)?([+-])(\d\d?):?(\d\d)?", name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)) * int(f"{offset[1]}1"))
    return ZoneInfo(next((zone for short, zone in _REGIONS.items() if re.fullmatch(short, name)), name))
