"""Check local files' headers against the settings."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from swayrec.errors import InputError
from swayrec.parsing.column_names import matches, refuse_misspelt
from swayrec.parsing.files.heads import Head, local_bytes
from swayrec.parsing.files.layout import BLANKS, find_layout
from swayrec.parsing.files.listing import format_of, local_files, partition_names
from swayrec.parsing.input_columns import OUR_COLUMNS, columns_of, features_of, header_names
from swayrec.settings import Settings
from swayrec.settings.inputs import Source

_MOST_FILES, _HEAD_BYTES = 20, 1 << 20
_NEEDED = {
    "choices": ("user_id", "item_id"),
    "log": ("choice_id", "user_id", "item_id"),
    "group_choices": ("item_id",),
    "groups": ("group_id",),
    "items": ("item_id",),
    "availability": ("item_id",),
    "scores": ("user_id", "item_id", "score"),
}


def header_mistakes(name: str, source: Source, settings: Settings) -> list[str]:
    """Those that a fit would be sure to stop for."""
    mistakes = []
    try:
        for check in _checks(name, source, settings) if name in _NEEDED else ():
            try:
                check()
            except InputError as error:
                mistakes.append(error)
    except InputError as error:
        mistakes.append(error)
    return [f"{source.label(name)}: {mistake}" for mistake in mistakes]


def _checks(name: str, source: Source, settings: Settings) -> Iterator[Callable[[], object]]:
    features = features_of(name, settings.attributes, settings.context)
    refuse_misspelt(source.columns, [*OUR_COLUMNS[name], *features])
    if not (names := _names(source, header_names(name, source, features))):
        return
    columns = columns_of(name, names, source.columns, settings.attributes, settings.context)
    is_log = "weight" in OUR_COLUMNS[name]
    shown = [each for each in settings.output.item_columns if each != "title"]  # ids stand in for titles
    needed = [*_NEEDED[name], *([*features, *shown] if name == "items" else ())]
    needed += [each for each in features if is_log and settings.context.dimensions[each].is_column]
    needed += [each for each in ("time", "weight") if is_log and source.columns.get(each)]
    for ours in dict.fromkeys(needed):
        outer, is_nested, _ = (source.columns.get(ours) or ours).partition(".")
        if not (is_nested and matches(outer, names)):
            why = (
                ", which is a dimension of the context" if is_log else ", which preferences.attributes names"
            )
            why = why if ours in features else ", which output.item_columns names" * (ours in shown)
            yield partial(columns.require, ours, why)


def _names(source: Source, wanted: set[str]) -> list[str]:
    """Of all the files' columns. Empty where only Spark can tell."""
    root = source.path or ""
    files = [] if Path(root, "_delta_log").is_dir() else local_files(root)
    if not 0 < len(files) <= _MOST_FILES:
        return []
    file_format, headers = source.format or format_of(files), []
    for file in files:
        if file_format == "csv":
            head = Head.of(file, *local_bytes(file, _HEAD_BYTES), source.encoding)
            headers.append(find_layout(head, source, wanted).names if head.text.strip(BLANKS + '"') else ())
        elif file_format == "parquet":
            try:
                headers.append(tuple(pq.read_schema(file.path).names))
            except (pa.ArrowException, OSError):  # reading it will say how it is damaged
                return []
    names: list[str] = []
    for header in headers:
        names += [each for each in header if not matches(each, names)]
    partitions = dict.fromkeys(each for file in files for each in partition_names(root, file))
    return names and [*names, *(each for each in partitions if each not in names)]
