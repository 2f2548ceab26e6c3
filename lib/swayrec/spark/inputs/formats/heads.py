"""Look into the start of text files from the driver."""

import codecs
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from swayrec.errors import InputError
from swayrec.spark.inputs.formats.files import File, is_local, literal_paths

HEAD_BYTES = 16 << 20  # shared among an input's files
LEAST_HEAD_BYTES = 64 << 10
REMOTE_HEAD_LINES = 1000
UNDECODABLE = "bytes that do not decode"
NAME_THE_ENCODING = "Name the file's encoding, such as  encoding: cp1252  or  encoding: utf-16"


class Head(NamedTuple):
    """The first whole lines of a file."""

    file: File
    text: str
    is_whole: bool


def read_heads(spark: SparkSession, files: Sequence[File], encoding: str) -> list[Head]:
    size = max(LEAST_HEAD_BYTES, HEAD_BYTES // len(files))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda file: read_head(spark, file, encoding, size), files))


def read_head(spark: SparkSession, file: File, encoding: str, size: int | None = None) -> Head:
    """About `size` bytes of a file, or all of it, decompressed and decoded."""
    if is_local(file.path):
        try:
            with pa.input_stream(file.path) as stream:
                content = stream.read(size)
        except OSError as error:
            raise InputError(f"{file.name} cannot be read: {error}") from None
        is_whole = size is None or len(content) < size
    else:  # only Spark is sure to hold the credentials
        lines = spark.read.text(literal_paths([file]), wholetext=size is None, lineSep="\n")
        first = lines.select(F.col("value").cast("binary")).take(REMOTE_HEAD_LINES)
        content, is_whole = b"\n".join(line[0] for line in first)[:size], size is None
    text = _decode(content, encoding, is_whole, file)
    return Head(file, text if is_whole else text[: text.rfind("\n") + 1] or text, is_whole)


def _decode(content: bytes, encoding: str, is_whole: bool, file: File) -> str:
    if content.startswith(b"PAR1"):
        raise InputError(f"{file.name} is a Parquet file. Say so with  format: parquet")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{file.name} is a workbook or a zip archive. Save or unpack it as CSV.")
    if content.startswith(b"\x1f\x8b"):
        raise InputError(f"{file.name} is compressed with gzip. End its name with .gz")
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(content, final=is_whole)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line} of {file.name} has {UNDECODABLE} as {encoding}.\n{NAME_THE_ENCODING}"
        ) from None
    if "\0" in text[:4]:
        raise InputError(f"{file.name} is not {encoding} text.\n{NAME_THE_ENCODING}")
    return text.removeprefix("\ufeff")
