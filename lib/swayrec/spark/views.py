"""A model's stored rows, and its items' likes, as DataFrames."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from swayrec.arrays.batches import Batches, pieces
from swayrec.data.manifest import Manifest
from swayrec.data.output_names import dimension_columns
from swayrec.data.profiles import Profiles
from swayrec.learning.catalogue import Catalogue
from swayrec.serving.rule_book import RuleBook
from swayrec.serving.similar import similar_items, similar_schema
from swayrec.serving.views import Rows
from swayrec.settings.rules import Rule
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.broadcast import Broadcast


def view(stored: DataFrame, catalogue: Catalogue, manifest: Manifest, rows_of: Rows) -> DataFrame:
    """user_id, a column for each dimension (all null in the universal context), then those of `rows_of`."""
    broadcast = Broadcast(stored.sparkSession, catalogue)

    def decode(catalogue: Catalogue, profiles: Profiles) -> pa.Table:
        rows, columns = rows_of(catalogue, profiles, manifest)
        user_ids = profiles.user_ids.cast(manifest.id_type("user_id")).take(profiles.user[rows])
        context = catalogue.shared.contexts.describe(profiles.context[rows])
        return pa.table(
            [user_ids, *context.values(), *columns.values()],
            names=["user_id", *dimension_columns(context, ["user_id", *columns]), *columns],
        )

    def run(batches: Batches) -> Iterator[pa.Table]:
        shared = broadcast.value.shared
        for table in _whole_users(pieces(batches, 2_000)):
            yield decode(broadcast.value, shared.read_profiles(table))

    nobody = Profiles.nobody(catalogue.shared.preferences.sums_width)
    return map_tables(
        stored.repartition("shard").sortWithinPartitions("user_id"), run, decode(catalogue, nobody).schema
    )


def similar_view(spark: SparkSession, catalogue: Catalogue, k: int, rules: Sequence[Rule]) -> DataFrame:
    """`similar_items` for the whole catalogue. Items go by popularity, so each task takes a stride of them."""
    broadcast, count = Broadcast(spark, catalogue), len(catalogue)
    strides = max(count // max(64, min(2048, 1_000_000 // k)), 1)

    def run(batches: Batches) -> Iterator[pa.Table]:
        allowed = RuleBook(broadcast.value, rules).for_anyone
        for first in (first for batch in batches for first in batch["id"].to_pylist()):
            yield similar_items(broadcast.value, np.arange(first, count, strides), k, allowed)

    firsts = spark.range(strides, numPartitions=min(strides, max(8, strides // 16)))
    return map_tables(firsts, run, similar_schema(catalogue.id_type))


def _whole_users(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Hold back each table's last user, whose rows may go on in the next."""
    held: list[pa.Table] = []
    for table in tables:
        table = pa.concat_tables([*held, table])
        cut = pa.compute.index(table["user_id"], table["user_id"][-1]).as_py()
        held = [table.slice(cut)]
        if cut:
            yield table.slice(0, cut)
    yield from held
