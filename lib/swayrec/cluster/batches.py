"""Run a function over a DataFrame's Arrow batches, in pieces of the size that suits it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from swayrec.columns import numbers
from swayrec.compiled import Array

Batches = Iterable[pa.RecordBatch]
_BATCH_BYTES = 16 << 20
_BYTE_LIMIT = "spark.sql.execution.arrow.maxBytesPerBatch"


def arrow_schema(frame: DataFrame) -> pa.Schema:
    return to_arrow_schema(frame.schema)


def map_tables(
    frame: DataFrame, work: Callable[[Batches], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """mapInArrow, with the result held to `schema`, which Spark itself does not check."""

    def run(batches: Batches) -> Iterator[pa.RecordBatch]:
        for table in work(batches):
            if table.num_rows:
                rows = max(1, table.num_rows * _BATCH_BYTES // max(1, table.nbytes))
                yield from table.select(schema.names).cast(schema).to_batches(rows)

    return frame.mapInArrow(run, from_arrow_schema(schema))


def sum_arrays(frames: Iterable[DataFrame], work: Callable[[Batches], Iterable[Array]], length: int) -> Array:
    """The sum of the arrays [length] that `work` yields on each of the frames' partitions."""
    schema = pa.schema({"cell": pa.int64(), "value": pa.float64()})

    def add_up(batches: Batches) -> Iterator[pa.Table]:
        total = sum(work(batches), np.zeros(length))
        yield pa.table([np.flatnonzero(total), total[total != 0]], schema=schema)

    parts = reduce(lambda a, b: a.union(b), (map_tables(frame, add_up, schema) for frame in frames))
    summed = parts.groupBy("cell").sum("value").toArrow()
    return np.bincount(numbers(summed[0]), numbers(summed[1]), length).astype(np.float64)


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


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


def pieces(batches: Batches, rows: int, size: int = 64 << 20) -> Iterator[pa.Table]:
    """Join batches until they have `rows` rows or `size` bytes."""
    held: list[pa.RecordBatch] = []
    held_rows = held_size = 0
    for batch in batches:
        held.append(batch)
        held_rows, held_size = held_rows + batch.num_rows, held_size + batch.nbytes
        if held_rows >= rows or held_size >= size:
            yield pa.Table.from_batches(held).combine_chunks()
            held, held_rows, held_size = [], 0, 0
    if held_rows:
        yield pa.Table.from_batches(held).combine_chunks()


def split_on(batches: Batches, *keys: str) -> Iterator[pa.RecordBatch]:
    """Cut sorted batches wherever a key changes, so that itertools.groupby can gather a key's rows."""
    for batch in batches:
        changes = np.any([np.diff(numbers(batch[key])) != 0 for key in keys], axis=0)
        edges = [0, *(np.flatnonzero(changes) + 1), batch.num_rows]
        for start, end in pairwise(edges):
            if end > start:
                yield batch.slice(start, end - start)


def key_of(name: str) -> Callable[[pa.RecordBatch], int]:
    return lambda batch: batch[name][0].as_py()
