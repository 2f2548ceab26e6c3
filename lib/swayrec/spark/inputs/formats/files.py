"""List the files behind a path."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrameReader, SparkSession
from pyspark.sql import functions as F

_EMPTY_PARQUET_BYTES = 128 << 10  # room for the schema of a few hundred columns


class File(NamedTuple):
    path: str
    size: int
    modified: int  # epoch microseconds

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]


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
