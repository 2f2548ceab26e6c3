"""Look into the start of text files from the driver, wherever they are."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from swayrec.parsing.files.heads import HEAD_BYTES, Head, local_bytes
from swayrec.parsing.files.listing import File, is_local
from swayrec.spark.files import literal_paths

LEAST_HEAD_BYTES = 64 << 10
REMOTE_HEAD_LINES = 1000


def read_heads(spark: SparkSession, files: Sequence[File], encoding: str) -> list[Head]:
    size = max(LEAST_HEAD_BYTES, HEAD_BYTES // len(files))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda file: Head.of(file, *read_bytes(spark, file, size), encoding), files))


def read_bytes(spark: SparkSession, file: File, size: int | None = None) -> tuple[bytes, bool]:
    """As `local_bytes`. At a URI, only Spark is sure to hold the credentials."""
    if is_local(file.path):
        return local_bytes(file, size)
    lines = spark.read.text(literal_paths([file]), wholetext=size is None, lineSep="\n")
    first = lines.select(F.col("value").cast("binary")).take(REMOTE_HEAD_LINES)
    return b"\n".join(line[0] for line in first)[:size], size is None
