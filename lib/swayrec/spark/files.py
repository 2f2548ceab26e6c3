"""List the files behind a path."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrameReader, SparkSession
from pyspark.sql import functions as F

from swayrec.parsing.files.listing import File, is_local, local_files, partition_names

_EMPTY_PARQUET_BYTES = 128 << 10  # room for the schema of a few hundred columns


def list_files(spark: SparkSession, path: str, may_be_absent: bool = False) -> list[File]:
    """As `local_files`, for a URI too."""
    if is_local(path):
        return local_files(path)
    try:
        listing = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(path)
        found = listing.select("path", "length", F.unix_micros("modificationTime")).collect()
    except AnalysisException as error:
        if not may_be_absent or "PATH_NOT_FOUND" not in str(error):
            raise
        return []
    return sorted(File(*row) for row in found if row.length)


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


def literal_paths(files: Sequence[File]) -> list[str]:
    """Spark reads every path as a glob."""
    return [re.sub(r"([\\*?\[\]{}])", r"\\\1", file.path) for file in files]


def reader_under(spark: SparkSession, root: str, files: Sequence[File]) -> DataFrameReader:
    return spark.read.option("basePath", root) if partition_names(root, files[0]) else spark.read
