"""Results staged in the store, so that they can be counted and checked before anything is published.

Serverless Spark has no cache and no accumulators, and working the results out twice would cost far more.
"""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import from_bytes, to_bytes
from swayrec.arrays.batches import Batches
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.releases import to_arrow
from swayrec.spark.store.model_store import PART_BYTES, PARTS


def stage_table(name: str, table: pa.Table) -> pa.Table:
    """Rows of PARTS, each of which can be unpacked alone."""
    rows = max(1, 4 * PART_BYTES * table.num_rows // max(1, table.nbytes))
    cells = [to_bytes(table.slice(start, rows)) for start in range(0, table.num_rows, rows)]
    return pa.table([[name] * len(cells), [0] * len(cells), cells], schema=PARTS)


def stage_json(name: str, content: Any) -> pa.Table:
    return pa.table([[name], [0], [json.dumps(content).encode()]], schema=PARTS)


def staged_table(staged: DataFrame, name: str, schema: pa.Schema) -> DataFrame:
    def unpack(batches: Batches) -> Iterator[pa.Table]:
        for batch in batches:
            yield from (from_bytes(cell.as_buffer()) for cell in batch["data"])

    return map_tables(staged.where(F.col("name") == name).select("data"), unpack, schema)


def staged_json(staged: DataFrame, name: str) -> list[Any]:
    return [
        json.loads(cell)
        for cell in to_arrow(staged.where(F.col("name") == name).select("data"))[0].to_pylist()
    ]
