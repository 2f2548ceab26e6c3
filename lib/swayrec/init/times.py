"""The `time_format` of a column that needs one."""

import re
from collections.abc import Iterator
from itertools import chain

from swayrec.errors import InputError
from swayrec.init.samples import Sample

_WRITTEN = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?:(,? |T)\d\d?:\d\d(?::\d\d)?( ?[AaPp][Mm])?)?$")
_COMPACT = {8: "yyyyMMdd", 12: "yyyyMMddHHmm", 14: "yyyyMMddHHmmss"}


class UnclearOrderError(InputError):
    def __init__(self, day_first: str, month_first: str) -> None:
        super().__init__(
            f"No day is over 12. Is it  time_format: {day_first}  or  time_format: {month_first} ?"
        )


def find_time_format(sample: Sample, column: str) -> str | None:
    """None for times that are read without one."""
    cells = sample.filled(column).drop_duplicates().tolist()
    if len({*map(len, cells)}) == 1 and all(
        re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d\d*", each) for each in cells
    ):
        return _COMPACT.get(len(cells[0]))
    if not (written := [*filter(None, map(_WRITTEN.match, cells))]):
        return None
    mark, year = written[0][2], "y" * len(written[0][4])
    clock = ""
    if timed := next((each for each in written if each[5]), None):
        before, half = timed[5].replace("T", "'T'"), re.sub("[A-Za-z]+", "a", timed[6] or "")
        clock = f"[{before}{'h' if half else 'H'}:mm[:ss]{half}]"
    day_first, month_first = (f"{one}{mark}{other}{mark}{year}{clock}" for one, other in ("dM", "Md"))
    first_rows = ((each[1], each[3]) for each in written)
    for one, other in chain(first_rows, _further_on(sample, mark, len(year))):
        if max(int(one), int(other)) > 12:
            return day_first if int(one) > 12 else month_first
    raise UnclearOrderError(day_first, month_first)


def _further_on(sample: Sample, mark: str, digits: int) -> Iterator[tuple[str, str]]:
    """A large log in the order of time starts with a single day."""
    late, month, mark = r"1[3-9]|2\d|3[01]", r"0?\d|1[0-2]", re.escape(mark)
    telling = re.compile(
        rf"(?<![\d./-])(?:({late}){mark}({month})|({month}){mark}({late})){mark}\d{{{digits}}}(?![\d./-])"
    )
    for text in sample.texts():
        if found := telling.search(text):
            yield found[1] or found[3], found[2] or found[4]
