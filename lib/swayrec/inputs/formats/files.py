"""List the files behind a path, and look into them from the driver."""

import codecs
import glob
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrameReader, SparkSession
from pyspark.sql import functions as F

from swayrec.errors import InputError

HEAD_BYTES = 16 << 20  # shared among an input's files
LEAST_HEAD_BYTES = 64 << 10
REMOTE_HEAD_LINES = 1000
_EMPTY_PARQUET_BYTES = 128 << 10  # room for the schema of a few hundred columns
UNDECODABLE = "bytes that do not decode"
NAME_THE_ENCODING = "Name the file's encoding, such as  encoding: cp1252  or  encoding: utf-16"


class File(NamedTuple):
    path: str
    size: int
    modified: int  # epoch microseconds

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]


class Head(NamedTuple):
    """The first whole lines of a file."""

    file: File
    text: str
    is_whole: bool


def is_local(path: str) -> bool:
    return ":/" not in path


def list_files(spark: SparkSession, path: str) -> list[File]:
    """The files that are not empty and that Spark does not hide, under a file, a folder or a glob."""
    if not is_local(path):
        listing = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(path)
        found = listing.select("path", "length", F.unix_micros("modificationTime")).collect()
        return sorted(File(*row) for row in found if row.length)
    files = []
    for root in map(Path, [path] if Path(path).exists() else glob.glob(path)):
        for file in root.rglob("*") if root.is_dir() else [root]:
            if file.is_file() and not any(map(_is_hidden, file.relative_to(root).parts or [file.name])):
                status = file.stat()
                files.append(File(str(file), status.st_size, status.st_mtime_ns // 1000))
    return sorted(file for file in files if file.size)


def hollow_files(spark: SparkSession, files: Sequence[File], file_format: str) -> set[File]:
    """Those that have some bytes, and plainly no rows."""
    most = _EMPTY_PARQUET_BYTES if file_format == "parquet" else 8
    small = {file.path: file for file in files if file.size <= most}
    if len(files) < 2 or not small:
        return set()
    contents: Iterable[tuple[str, bytes]] = (
        (path, Path(path).read_bytes()) for path in small if os.access(path, os.R_OK)
    )
    if not is_local(files[0].path):
        listing = spark.read.format("binaryFile").load(literal_paths([*small.values()]))
        contents = map(tuple, listing.select("path", "content").toLocalIterator())
    return {small[path] for path, content in contents if _has_no_rows(content)}


def _has_no_rows(content: bytes) -> bool:
    if not content.startswith(b"PAR1"):
        return not content.strip(b'[]{}" \r\n')
    try:
        return pq.read_metadata(pa.BufferReader(content)).num_rows == 0
    except (pa.ArrowException, OSError):  # reading it will say how it is damaged
        return False


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def literal_paths(files: Sequence[File]) -> list[str]:
    """Spark reads every path as a glob."""
    return [re.sub(r"([\\*?\[\]{}])", r"\\\1", file.path) for file in files]


def partition_names(root: str, file: File) -> list[str]:
    """The columns that folders such as day=monday, between the root and the file, stand for."""
    below = file.path.partition(root.rpartition(":/")[2].lstrip("/") + "/")[2]
    return re.findall(r"([^/=]+)=[^/]*/", below)


def reader_under(spark: SparkSession, root: str, files: Sequence[File]) -> DataFrameReader:
    return spark.read.option("basePath", root) if partition_names(root, files[0]) else spark.read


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
