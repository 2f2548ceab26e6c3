"""Groups' last lists, read from the output table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from swayrec.arrays.batches import Batches, pieces
from swayrec.serving.variety.history import (
    BATCH_NUMBER,
    BY_GROUP_ID,
    BY_REQUEST_ID,
    GROUP_KEY,
    History,
    Written,
    batches_before,
    earlier_keys,
    group_keys,
    number_of,
)
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.recommend.requests import Batch, good_requests
from swayrec.spark.releases import to_arrow
from swayrec.spark.store.output import Output

_FEWEST_BATCHES, _BATCHES_A_LIST = 30, 7  # that are searched for a group's last lists
_KEYS = {"own_key": group_keys, "earlier_key": earlier_keys}


class PastBatches(NamedTuple):
    rows: DataFrame | None  # of the output
    written: list[Written]
    names: list[str]  # of the batches before this one, the latest first
    number: int  # this one's

    @staticmethod
    def before(output: Output, batch: str | None, version: int, lists: int) -> "PastBatches":
        if not output.table.exists():
            return PastBatches(None, [], [], 1)
        rows = output.table.read()
        numbers = F.coalesce(F.max(_column(rows, BATCH_NUMBER).cast("long")), F.lit(0))
        found = rows.where(F.col("rank") == 1).groupBy("batch").agg(numbers, F.max("model_version")).collect()
        written = [Written(number, made_by, name) for name, number, made_by in found]
        names = batches_before(batch, version, written)[: max(_FEWEST_BATCHES, _BATCHES_A_LIST * lists)]
        return PastBatches(rows, written, names, number_of(batch, version, written))

    def lists(self, count: int, wanted: DataFrame | None = None) -> DataFrame:
        """The key, age and items of each group's last `count` batches; with `wanted`, of those keys alone."""
        assert self.rows is not None
        tagged = (
            F.concat(F.lit(tag), F.trim(_column(self.rows, name).cast("string")))
            for tag, name in ((BY_GROUP_ID, "group_id"), (BY_REQUEST_ID, "request_id"))
        )
        age = F.array_position(F.array(*map(F.lit, self.names)), F.col("batch")) - 1
        rows = self.rows.where(F.col("batch").isin(self.names)).withColumns(
            {"key": F.coalesce(_column(self.rows, GROUP_KEY), *tagged), "age": age}
        )
        last = rows.where(F.col("rank") == 1).select("key", "age").distinct()
        last = last if wanted is None else last.join(wanted, "key", "left_semi")
        place = F.row_number().over(Window.partitionBy("key").orderBy("age"))
        last = last.withColumn("place", place).where(F.col("place") <= count)
        if len(self.names) > count:  # as a rule only the latest few need be read whole
            ages = last.select("age").distinct().collect()
            rows = rows.where(F.col("batch").isin([self.names[row.age] for row in ages]))
        items = F.collect_list(F.col("item_id").cast("string")).alias("items")
        return (
            rows.select("key", "age", "item_id")
            .join(last, ["key", "age"], "left_semi")
            .groupBy("key", "age")
            .agg(items)
        )

    def in_memory(self, count: int) -> History:
        """With one list more, for a call that stands for the latest batch."""
        nothing = pa.schema(
            {"key": pa.string(), "age": pa.int64(), "items": pa.list_(pa.string())}
        ).empty_table()
        return History.of(
            self.written, to_arrow(self.lists(count + 1)).cast(nothing.schema) if self.names else nothing
        )

    def added_to(self, batch: Batch, count: int) -> Batch:
        """With the last lists in `shown`, where a request has none of its own."""
        if not self.names:
            return batch
        parser, schema = batch.parser, pa.schema([*batch.schema, *((name, pa.string()) for name in _KEYS)])

        def with_keys(batches: Batches) -> Iterator[pa.Table]:
            for table in (good_requests(parser, cells) for cells in pieces(batches, 100_000)):
                yield pa.table([*table.columns, *(key(table) for key in _KEYS.values())], schema.names)

        rows = map_tables(batch.rows, with_keys, schema)
        lists = self.lists(count, rows.select(F.explode(F.array(*_KEYS)).alias("key")))
        by_key = lists.groupBy("key").agg(
            F.sort_array(F.collect_list(F.struct("age", "items")))["items"].alias("lists")
        )
        for name in _KEYS:
            rows = rows.join(by_key.toDF(name, f"{name}_lists"), name, "left")
        found = F.flatten(F.array_compact(F.array(*(f"{name}_lists" for name in _KEYS))))
        shown = F.coalesce("shown", found) if "shown" in schema.names else found
        rows = rows.withColumn("shown", shown).drop(*_KEYS, *(f"{name}_lists" for name in _KEYS))
        return replace(batch, rows=rows, parser=None)


def _column(rows: DataFrame, name: str) -> Column:
    return F.col(name) if name in rows.columns else F.lit(None)
