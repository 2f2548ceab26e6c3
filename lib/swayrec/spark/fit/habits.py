"""Count returns on a sample of users with all their rows."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.batches import Batches
from swayrec.data.feedback import Feedback
from swayrec.data.habits import Habits
from swayrec.learning.returns import count_returns
from swayrec.spark.arrow_maps import map_tables, union
from swayrec.spark.inputs.members import group_key

_SAMPLE_ROWS, _MOST_RECORDS, _DRAWS = 300_000, 2_000_000, 1 << 30


def learn_habits(logs: Mapping[str, DataFrame], feedback: Mapping[str, Feedback], rows: int) -> Habits:
    """`logs` are as `LogStats.met`, and have so many `rows` in all."""
    known = {"are_ratings": any(each.scale for each in feedback.values()), "rows": rows}
    share = min(1.0, _SAMPLE_ROWS / max(1, rows))

    def count(batches: Batches) -> Iterator[pa.Table]:
        if batches := list(batches):
            counted = count_returns(pa.Table.from_batches(batches).to_pandas())
            yield pa.table({"habits": [Habits(**counted, **known).model_dump_json()]})  # type: ignore[arg-type]

    while feedback:
        parts = (_records(logs[name], each, share) for name, each in feedback.items())
        sample = union(parts)
        # For a task's memory, when a few users have most rows. In this order it leaves out whole items.
        sample = sample.repartition(1).sortWithinPartitions("item", "user", "time").limit(_MOST_RECORDS)
        if found := map_tables(sample, count, pa.schema({"habits": pa.string()})).collect():
            return Habits.model_validate_json(found[0].habits)
        if share == 1:
            break
        share = min(1.0, 16 * share)  # so few users that the sample missed them all
    return Habits(**known)  # type: ignore[arg-type]


def _records(log: DataFrame, feedback: Feedback, share: float) -> DataFrame:
    def hashed(name: str) -> Column:
        return F.xxhash64(F.col(name).cast("string"))

    group, size = F.lit(0), F.lit(1)
    if "members" in log.columns:
        log = log.withColumn("user_id", F.explode("members"))
        group, size = group_key(F.col("members")), F.size("members")
    weight = F.col("weight")
    return log.where(F.pmod(hashed("user_id"), F.lit(_DRAWS)) < share * _DRAWS).select(
        hashed("user_id").alias("user"),
        hashed("item_id").alias("item"),
        group.cast("long").alias("group"),
        size.alias("size"),
        (F.col("time") if "time" in log.columns else F.lit(None)).cast("double").alias("time"),
        weight.isNotNull().alias("counts"),
        (F.greatest(weight - 1, F.lit(0.0)) if feedback.counts_repeats else F.lit(0.0)).alias("repeats"),
    )
