"""Find a delimited file's separator and header in its first lines."""

import csv
import io
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import islice

from swayrec.errors import InputError
from swayrec.parsing.column_names import fold_name
from swayrec.parsing.files.heads import HEAD_BYTES, Head
from swayrec.settings.inputs import Source

SEPARATORS = (",", ";", "\t", "|", " ", "::")
HEADER_WITHIN = 50  # rows
SAMPLE_ROWS = 1000
BLANKS = "".join(map(chr, range(33)))  # what Spark trims from a cell

csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))  # a list of candidates passes the default


@dataclass(frozen=True)
class Layout:
    """Files with equal layouts are read together."""

    separator: str
    names: tuple[str, ...]
    multiline: bool
    quote: str | None
    above_data: list[list[str]] = field(compare=False)  # titles and the header
    sample: list[list[str]] = field(compare=False)


def find_layout(head: Head, source: Source, wanted: Set[str]) -> Layout:
    """The header is the row, and the separator the one, that give most of the folded names in `wanted`."""
    separators = [source.separator] if source.separator else SEPARATORS
    quoted = {separator: _as_quoted(source, separator, head) for separator in separators}
    tops = {
        separator: _first_rows(head, separator, each, HEADER_WITHIN) for separator, each in quoted.items()
    }
    if source.names:
        separator = _separator_that_fits(tops, source.names, source.list_separator, head)
        above_data, start = [source.names], 0
    else:
        merit = {
            (separator, position): (
                len(wanted & set(map(fold_name, row))),
                -position,
                separator != " " and len(row),
            )
            for separator, rows in tops.items()
            for position, row in enumerate(rows)
        }
        separator, position = max(merit, key=merit.__getitem__)
        above_data, start = tops[separator][: position + 1], position + 1
    source = quoted[separator]
    multiline = source.multiline is not False and _breaks_lines(head, separator, source)
    sample = _first_rows(head, separator, source, SAMPLE_ROWS)[start:]
    multiline |= bool(source.multiline)
    return Layout(separator, tuple(above_data[-1]), multiline, source.quote, above_data, sample)


def _as_quoted(source: Source, separator: str, head: Head) -> Source:
    """A separator such as :: is chosen so that no cell needs quotes, and a title may start with one."""
    if len(separator) == 1 or "quote" in source.model_fields_set or separator not in head.text:
        return source
    edge = re.escape(separator)
    has_quoted_cell = re.search(rf'(?m)(^|{edge})"([^"]|"")*"({edge}|\r?$)', head.text)
    has_title = re.search(rf'(?m)(^|{edge})"[^"\n]*"(?!{edge}|"|\r?$)', head.text)
    return source if has_quoted_cell and not has_title else source.model_copy(update={"quote": None})


def read_rows(head: Head, layout: Layout, source: Source) -> Iterator[list[str]]:
    """Those below the header."""
    rows = _rows(head.text, layout.separator, source.model_copy(update={"quote": layout.quote}))
    return islice(rows, 0 if source.names else len(layout.above_data), None)


def _separator_that_fits(
    tops: dict[str, list[list[str]]], names: list[str], list_separator: str, head: Head
) -> str:
    fits = {
        separator: sum(len(row) == len(names) for row in rows)
        for separator, rows in tops.items()
        if separator != list_separator or len(tops) == 1
    }
    best = [separator for separator, count in fits.items() if count == max(fits.values())]
    if len(best) > 1 and len(names) > 1:
        raise InputError(
            f"cannot tell what splits the rows of {head.file.name} into the {len(names)} columns in `names`. "
            f"Its first line is {head.text.strip().splitlines()[0][:200]!r}.\n"
            "Check `names`, or give the separator, such as  separator: tab"
        )
    return best[0]


def _records(text: str, separator: str, source: Source, strict: bool = False) -> Iterator[list[str]]:
    delimiter = separator if len(separator) == 1 else "\x1f"
    return csv.reader(
        io.StringIO(text.replace(separator, delimiter), newline=None),
        delimiter=delimiter,
        quotechar=source.quote,
        quoting=csv.QUOTE_MINIMAL if source.quote else csv.QUOTE_NONE,
        escapechar=source.escape if source.escape != source.quote else None,
        skipinitialspace=separator != " ",
        strict=strict,
    )


def _first_rows(head: Head, separator: str, source: Source, count: int) -> list[list[str]]:
    rows = _rows(head.text[: 1 << 20], separator, source)
    return list(islice(rows, count)) or [[""]]


def _rows(text: str, separator: str, source: Source) -> Iterator[list[str]]:
    return filter(
        any, ([cell.strip(BLANKS) for cell in record] for record in _records(text, separator, source))
    )


def _breaks_lines(head: Head, separator: str, source: Source) -> bool:
    """Whether a quoted cell holds a line break. A quote left open would swallow rows, so it is refused."""
    if not source.quote or source.quote not in head.text:
        return False
    if not any("\n" in "".join(record) for record in _records(head.text, separator, source)):
        return False
    line = 1
    try:
        for record in _records(head.text, separator, source, strict=True):
            line += 1 + "".join(record).count("\n")
    except csv.Error as error:
        if head.is_whole or "end of data" not in str(error):
            raise InputError(
                f"a quote on line {line} of {head.file.name} is not closed at the end of its cell.\n"
                "Mend the line, or set  quote: null  if quotes are ordinary characters in this file, "
                "or  escape: '\\'  if it writes them as \\\"."
            ) from None
    return True
