"""Shuffle bundles of arrays by a key, in cells that are small enough for Spark to batch."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import pyarrow as pa
from pyspark.sql import DataFrame

from swayrec.arrays.arrow import from_npz, to_npz
from swayrec.arrays.batches import Batches, key_of, split_on
from swayrec.learning.training import Keyed, Learned
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.store.model_store import PARTS, cut, join

KEYED = PARTS.append(pa.field("key", pa.int32()))


def to_cells_by_key(source: int, results: Keyed) -> Iterator[pa.Table]:
    """A key gets one bundle from each `source` at most, and in their order."""
    for key, arrays in results:
        cells = cut(f"{source:010}", to_npz(arrays))
        yield cells.append_column("key", pa.repeat(key, len(cells)))


def a_task_each(frame: DataFrame, key: str, keys: int) -> DataFrame:
    """Hashes collide, and Spark may not merge the partitions: their work is far more than their bytes suggest."""
    return frame.repartition(1 if keys == 1 else 2 * keys + 1, key)


def reduce_by_key(cells: DataFrame, work: Callable[[int, Iterable[Learned]], Keyed], keys: int) -> DataFrame:
    def run(batches: Batches) -> Iterator[pa.Table]:
        for key, parts in groupby(split_on(batches, "key"), key_of("key")):
            yield from to_cells_by_key(key, work(key, _bundles(parts)))

    return map_tables(a_task_each(cells, "key", keys).sortWithinPartitions("key", "name", "part"), run, KEYED)


def collect_by_key(cells: DataFrame) -> dict[int, Learned]:
    """For keys that have one bundle each."""
    return {
        int(key): from_npz(data)
        for key, data in join(cells.withColumn("name", cells["key"].cast("string"))).items()
    }


def _bundles(batches: Batches) -> Iterator[Learned]:
    cells = (cell for batch in batches for cell in zip(batch["name"].to_pylist(), batch["data"], strict=True))
    for _, parts in groupby(cells, lambda cell: cell[0]):
        yield from_npz(b"".join(data.as_buffer() for _, data in parts))
