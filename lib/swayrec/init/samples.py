"""The first rows of a file, as text."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from swayrec.errors import InputError
from swayrec.parsing.cells import NO_VALUE
from swayrec.parsing.column_names import fold_name
from swayrec.parsing.files.heads import HEAD_BYTES, Head, local_bytes
from swayrec.parsing.files.layout import SEPARATORS, find_layout, read_rows
from swayrec.parsing.files.listing import File, format_of, local_files, partition_names
from swayrec.parsing.tables import as_objects
from swayrec.settings.inputs import Source

ROWS = 100_000
_NO_NAME = r"[-+\d.:/ TZ]+$|.*\d{3}"  # a number, a time or an id


@dataclass
class Sample:
    path: Path
    files: Sequence[File]
    format: str
    rows: pd.DataFrame  # of text, which is empty for an empty cell. A list is joined by bars
    options: dict[str, Any] = field(default_factory=dict)  # that a Source needs to read it
    has_header: bool = True

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def filled(self, column: str) -> pd.Series:
        cells = self.rows[column]
        return cells[~cells.isin(["", *NO_VALUE])]

    def texts(self) -> Iterator[str]:
        """All that its text files hold, a piece at a time."""
        for file in self.files if self.format in ("csv", "json") else ():
            with io.TextIOWrapper(
                pa.input_stream(file.path), self.options.get("encoding", "utf-8"), "replace"
            ) as text:
                while lines := text.readlines(HEAD_BYTES):
                    yield "".join(lines)


def take_sample(path: Path, encoding: str | None, known_names: set[str]) -> Sample:
    """A header is found by the folded `known_names`."""
    if not (files := local_files(str(path))):
        raise InputError("it is empty.")
    file_format, file = format_of(files), max(files, key=lambda each: each.size)
    options: dict[str, Any] = {}
    if file_format == "xmltv":
        return Sample(path, files, file_format, pd.DataFrame(), {"encoding": encoding} if encoding else {})
    has_header = True
    if file_format == "parquet":
        rows = _from_parquet(file)
    else:
        source = Source(encoding=encoding or "utf-8")
        head = Head.of(file, *local_bytes(file, HEAD_BYTES), source.encoding)
        if file_format == "json":
            rows = _from_json(head)
        else:
            rows, options, has_header = _from_delimited(head, source, known_names)
            options |= {"encoding": encoding} if encoding else {}
    rows = rows.loc[:, [bool(name) for name in rows.columns] & ~rows.columns.duplicated()]
    for name in partition_names(str(path), file):
        rows[name] = re.findall(f"{re.escape(name)}=([^/]*)/", file.path)[-1]
    if rows.empty:
        raise InputError("it has no rows.")
    return Sample(path, files, file_format, rows, options, has_header)


def _from_delimited(
    head: Head, source: Source, known_names: set[str]
) -> tuple[pd.DataFrame, dict[str, Any], bool]:
    layout = find_layout(head, source, known_names)
    names, rows = [*layout.names], [*islice(read_rows(head, layout, source), ROWS)]
    is_known = known_names & {*map(fold_name, names)}
    has_header = bool(is_known) or not any(re.match(_NO_NAME, name) for name in names)
    if not has_header:
        names, rows = [f"column_{at + 1}" for at in range(len(names))], [names, *rows]
    whole = [row for row in rows if len(row) == len(names)]
    if len(names) < 2 or len(whole) < 0.9 * len(rows):
        raise InputError("it is not a table.")
    is_plain = has_header and layout.separator in SEPARATORS[:3]
    return pd.DataFrame(whole, columns=names), {} if is_plain else {"separator": layout.separator}, has_header


def _from_parquet(file: File) -> pd.DataFrame:
    try:
        batches = [*islice(pq.ParquetFile(file.path).iter_batches(ROWS // 5), 1)]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read: {error}") from None
    return _from_records(batches[0].to_pylist() if batches else [])


def _from_json(head: Head) -> pd.DataFrame:
    """An array may be cut short, so objects are decoded one by one."""
    records: list[dict[str, Any]] = []
    decoder, at = json.JSONDecoder(), 0
    while len(records) < ROWS // 5 and (at := head.text.find("{", at)) >= 0:
        try:
            record, at = decoder.raw_decode(head.text, at)
        except ValueError:
            break
        records.append(record)
    return _from_records(records)


def _from_records(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame([dict(_cells(as_objects(record))) for record in records]).fillna("")


def _cells(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{name}.")
        elif (
            isinstance(value, list)
            and value
            and all(isinstance(each, dict) and "name" in each for each in value)
        ):
            yield f"{prefix}{name}.name", "|".join(str(each["name"]) for each in value)
        elif value is not None and value != []:
            yield prefix + name, "|".join(map(str, value)) if isinstance(value, list) else str(value)
