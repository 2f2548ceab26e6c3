"""An XMLTV programme guide, as one row a programme. It serves as `items` and as `availability`."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from pyspark.sql import SparkSession

from swayrec.errors import InputError
from swayrec.settings.inputs import Source
from swayrec.spark.inputs.formats.files import File
from swayrec.spark.inputs.formats.heads import Head, read_head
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
TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?\s*([+-]\d\d:?\d\d|Z|UTC|GMT)?")


def read_xmltv(spark: SparkSession, files: Sequence[File], source: Source) -> RawTable:
    programmes = [row for file in files for row in _programmes(read_head(spark, file, source.encoding))]
    programmes.sort(key=lambda row: _instant(row["start"]))
    next_start: dict[str, str] = {}
    for row in reversed(programmes):
        # Without a stop, a programme runs until the channel's next. The last has an empty window.
        channel = row["channel"][0]
        row["end"] = row["end"] or next_start.get(channel, row["start"])
        next_start[channel] = row["start"]
    return read_frame(spark, pa.Table.from_pylist(programmes, SCHEMA), source.path or "")


def _programmes(guide: Head) -> Iterator[dict[str, Any]]:
    # Parsed as text, since guides often declare an encoding that they are not in.
    elements = ElementTree.iterparse(io.StringIO(guide.text.lstrip()))
    try:
        for _, element in elements:
            if element.tag == "programme":
                yield _programme(element)
                element.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{guide.file.name} is not well-formed XML: {error}.") from None
    if element.tag != "tv":
        raise InputError(f"{guide.file.name} is not an XMLTV guide: its root is <{element.tag}>, not <tv>.")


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
    parts = TIME.fullmatch(time.strip())
    return "{}-{}-{}T{}:{}:{}".format(*parts.groups("00")[:6]) + (parts[7] or "") if parts else time


def _instant(time: str) -> float:
    """Only for ordering, which text would get wrong where the offset changes. Spark reads the times."""
    try:
        start = datetime.fromisoformat(time)
    except ValueError:
        return float("-inf")
    return start.replace(tzinfo=start.tzinfo or UTC).timestamp()
