"""The export job. The executors write the users and the groups, and the driver the rest."""

import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.batches import Batches, key_of, pieces, split_on
from swayrec.data.profiles import SHARDS
from swayrec.errors import StoreError
from swayrec.serving.export.blocks import BLOCK_BYTES, BLOCKS, finish, write_blocks
from swayrec.serving.export.folder import begin, current_generation
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.fit.log_stats import without_users
from swayrec.spark.releases import to_arrow
from swayrec.spark.shards import shard_of

_FILE_BYTES, _MOST_FILES = 128 << 20, 512


def write_export(
    folder: str,
    files: dict[str, bytes],
    profiles: DataFrame,
    groups: DataFrame | None,
    forgotten: DataFrame | None,
    size: int,
) -> int:
    """`size` is about that of the `profiles`. Returns the bytes written."""
    if ":/" in folder:
        raise StoreError(
            f"{folder}: an export goes to a folder that is mounted, such as a volume. Copy it from there."
        )
    tables = {"users": without_users(profiles.drop("relevance_list"), forgotten)}
    if groups is not None:
        kept = without_users(groups.withColumn("problem", F.lit(None).cast("string")), forgotten).drop(
            "problem"
        )
        kept = kept.withColumn("group_id", F.col("group_id").cast("string"))
        tables["groups"] = kept.withColumn("shard", shard_of(F.col("group_id")).cast("int"))
    try:
        path = begin(Path(folder).expanduser().absolute())
    except OSError as error:
        raise StoreError(f"{folder} cannot be written: {error.strerror}.") from None
    try:
        count = min(_MOST_FILES, 1 + size // _FILE_BYTES)
        return finish(path, files, {name: _write(rows, path, name, count) for name, rows in tables.items()})
    except BaseException:
        if current_generation(path.parent) != path.name:
            shutil.rmtree(path, ignore_errors=True)
        raise


def _write(rows: DataFrame, path: Path, name: str, files: int) -> pa.Table:
    def write(batches: Batches) -> Iterator[pa.Table]:
        for _, parts in groupby(split_on(batches, "part"), key_of("part")):
            yield write_blocks(
                path, name, (each.drop_columns("part") for each in pieces(parts, 1 << 20, 8 * BLOCK_BYTES))
            )

    parts = rows.withColumn("part", (F.col("shard").cast("long") * files / SHARDS).cast("int"))
    return to_arrow(map_tables(parts.repartition(files, "part").sortWithinPartitions("shard"), write, BLOCKS))
