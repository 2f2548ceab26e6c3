"""Run a function over a DataFrame's Arrow batches, in pieces of the size that suits it."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from swayrec.arrays.arrow import numbers
from swayrec.arrays.batches import Batches
from swayrec.arrays.kernels import Array
from swayrec.arrays.memory import release_memory
from swayrec.spark.releases import is_connect, to_arrow

_BATCH_BYTES = 16 << 20
_BYTE_LIMIT = "spark.sql.execution.arrow.maxBytesPerBatch"


def arrow_schema(frame: DataFrame) -> pa.Schema:
    """Times come without their zone, for which Spark's releases take different arguments."""
    zoneless = re.sub(r'(?<=ype":)"timestamp"', '"timestamp_ntz"', frame.schema.json())
    return to_arrow_schema(StructType.fromJson(json.loads(zoneless)))


def map_tables(
    frame: DataFrame, work: Callable[[Batches], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """mapInArrow, with the result held to `schema`, which Spark itself does not check."""

    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        release_memory()
        for table in work(batches):
            if table.num_rows:
                rows = max(1, table.num_rows * _BATCH_BYTES // max(1, table.nbytes))
                yield from table.select(schema.names).cast(schema).to_batches(rows)
            if table.nbytes > _BATCH_BYTES:
                del table
                release_memory()

    return frame.mapInArrow(run, from_arrow_schema(schema))


def sum_arrays(frames: Iterable[DataFrame], work: Callable[[Batches], Iterable[Array]], length: int) -> Array:
    """The sum of the arrays [length] that `work` yields on each of the frames' partitions."""
    schema = pa.schema({"cell": pa.int64(), "value": pa.float64()})

    def add_up(batches: Batches) -> Iterator[pa.Table]:
        total = sum(work(batches), np.zeros(length))
        yield pa.table([np.flatnonzero(total), total[total != 0]], schema=schema)

    parts = union(map_tables(frame, add_up, schema) for frame in frames)
    summed = to_arrow(parts.groupBy("cell").sum("value"))
    return np.bincount(numbers(summed[0]), numbers(summed[1]), length).astype(np.float64)


@contextlib.contextmanager
def small_rows(spark: SparkSession, are_small: bool = True) -> Iterator[None]:
    """For jobs that hand Python no row above a few kB, so that Spark's limit on a batch's rows is enough.

    To keep its limit on bytes, Spark measures a batch after every row, which takes 3/4 of the hand-over. This
    lifts it for this thread's jobs alone, and a value set in the session wins. Connect has no way to do so.
    """
    if is_connect(spark) or not are_small:
        yield
        return
    before = spark.sparkContext.getLocalProperty(_BYTE_LIMIT)
    spark.sparkContext.setLocalProperty(_BYTE_LIMIT, str(2**31 - 1))
    try:
        yield
    finally:
        spark.sparkContext.setLocalProperty(_BYTE_LIMIT, before)  # type: ignore[arg-type]


def union(frames: Iterable[DataFrame]) -> DataFrame:
    """By name. A column that a frame lacks is null there."""
    return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
