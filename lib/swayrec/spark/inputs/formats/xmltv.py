"""An XMLTV programme guide, as one row a programme. It serves as `items` and as `availability`."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from pyspark.sql import SparkSession

from swayrec.errors import InputError
from swayrec.parsing.files.heads import Head
from swayrec.parsing.files.listing import File
from swayrec.settings.inputs import Source
from swayrec.spark.inputs.formats.heads import read_bytes
from swayrec.spark.inputs.formats.memory import read_frame
from swayrec.spark.inputs.raw_table import RawTable

ELEMENTS = {name: name for name in ("category", "keyword", "date", "country", "language")}
ELEMENTS |= {role: f"credits/{role}" for role in ("actor", "director", "presenter")}
ELEMENTS |= {"genre": "category", "rating": "rating/value"}
# Channel and title are lists of one, so that a title is never split at the list separator.
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("item_id", "start", "end")]
    + [(name, pa.list_(pa.string())) for name in ("channel", "title", *ELEMENTS)]
)
TIME = re.compile(r"(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?\s*([+-]\d\d:?\d\d|[A-Za-z]+)?")
# The DTD takes a zone's name for a fixed offset. IST, which has three meanings, is left out.
ZONES = {
    name: offset
    for offset, names in {
        "+0000": "Z UT UTC GMT WET",
        "+0100": "BST WEST CET MET MEZ",
        "+0200": "CEST MEST MESZ EET SAST",
        "+0300": "EEST MSK",
        "+0800": "AWST HKT SGT",
        "+0900": "JST KST",
        "+0930": "ACST",
        "+1000": "AEST",
        "+1030": "ACDT",
        "+1100": "AEDT",
        "+1200": "NZST",
        "+1300": "NZDT",
        "-0230": "NDT",
        "-0300": "ADT BRT",
        "-0330": "NST",
        "-0400": "AST EDT",
        "-0500": "EST CDT",
        "-0600": "CST MDT",
        "-0700": "MST PDT",
        "-0800": "PST AKDT",
        "-0900": "AKST",
        "-1000": "HST",
    }.items()
    for name in names.split()
}


def read_xmltv(spark: SparkSession, files: Sequence[File], source: Source) -> RawTable:
    programmes = [row for file in files for row in _programmes(file, read_bytes(spark, file)[0], source)]
    programmes.sort(key=lambda row: _instant(row["start"]))
    next_start: dict[str, str] = {}
    for row in reversed(programmes):
        # Without a stop, a programme runs until the channel's next. The last has an empty window.
        channel = row["channel"][0]
        row["end"] = row["end"] or next_start.get(channel, row["start"])
        next_start[channel] = row["start"]
    guide = read_frame(spark, pa.Table.from_pylist(programmes, SCHEMA), source.path or "")
    return replace(guide, has_iso_times=True)


def _programmes(file: File, content: bytes, source: Source) -> Iterator[dict[str, Any]]:
    guide: io.BytesIO | io.StringIO = io.BytesIO(content.lstrip())
    if "encoding" in source.model_fields_set:  # given text, the parser ignores what the guide declares
        guide = io.StringIO(Head.of(file, content, True, source.encoding).text.lstrip())
    try:
        for _, element in ElementTree.iterparse(guide):
            if element.tag == "programme":
                yield _programme(element)
                element.clear()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{file.name} is not well-formed XML: {error}. If it declares a wrong encoding, set `encoding`."
        ) from None
    if element.tag != "tv":
        raise InputError(f"{file.name} is not an XMLTV guide: its root is <{element.tag}>, not <tv>.")


def _programme(element: ElementTree.Element) -> dict[str, Any]:
    channel, title = element.get("channel", "").strip(), " ".join(element.findtext("title", "").split())
    return {
        "item_id": f"{channel}/{title}" if channel and title else None,
        "start": _iso(element.get("start", "")) or "missing",  # an empty start would be an open one
        "end": _iso(element.get("stop", "")),
        "channel": [channel],
        "title": [title],
        **{name: [found.text for found in element.iterfind(path)] for name, path in ELEMENTS.items()},
    }


def _iso(time: str) -> str:
    if not (parts := TIME.fullmatch(time.strip())):
        return time
    year, month, day, *clock, zone = parts.groups("")
    offset = ZONES.get(zone.upper() or "UTC", zone)
    return f"{year}-{month or '01'}-{day or '01'}T{':'.join(part or '00' for part in clock)}{offset}"


def _instant(time: str) -> float:
    """Only for ordering, which text would get wrong where the offset changes. Spark reads the times."""
    try:
        return datetime.fromisoformat(time).timestamp()
    except ValueError:
        return float("-inf")
