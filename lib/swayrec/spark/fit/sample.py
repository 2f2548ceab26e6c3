"""Draw a bounded sample of users, with all their rows."""

import math
from collections.abc import Mapping

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from swayrec.spark.arrow_maps import union
from swayrec.spark.fit.log_stats import LogStats
from swayrec.spark.inputs.members import group_key

_SEED_ROWS = 5000


def sample_users(logs: Mapping[str, LogStats], budget: int) -> DataFrame:
    total = sum(log.records for log in logs.values())
    if total <= budget:
        return union(_records(log, log.rows) for log in logs.values())
    # Half goes to whole groups, without which nothing could be validated, and half to anyone.
    users = (
        union(map(_users, logs.values()))
        .groupBy("user_id")
        .agg(F.count("*").alias("rows"), F.min("key").alias("seed"))
    )
    seeds = min(1.0, _SEED_ROWS / max(1, logs["group_choices"].count)) if "group_choices" in logs else 0
    is_seed = F.coalesce(F.col("seed") <= _hash_at(seeds), F.lit(False))
    order = F.when(is_seed, F.col("seed")).otherwise(F.xxhash64("user_id"))
    likely = is_seed | (order <= _hash_at(budget / total))
    spent = F.sum("rows").over(Window.partitionBy(is_seed).orderBy(order))
    kept = users.where(likely & (F.col("rows") <= budget // 20)).withColumn("spent", spent)
    kept = kept.where(F.col("spent") <= (budget // 2 if seeds else budget))
    drawn = F.broadcast(kept.select(F.col("user_id").alias("drawn")))

    def of_drawn(rows: DataFrame) -> DataFrame:
        return rows.join(drawn, F.col("user_id").cast("string") == F.col("drawn"), "left_semi")

    # A solo log is filtered first, since to make its records takes several times as long as to read it.
    return union(
        of_drawn(_records(log, log.rows))
        if "members" in log.rows.columns
        else _records(log, of_drawn(log.rows))
        for log in logs.values()
    )


def _users(log: LogStats) -> DataFrame:
    """user_id for each record, and the key of a group's row."""
    if "members" in log.rows.columns:
        return _records(log, log.rows).select("user_id", "key")
    return log.rows.select(F.col("user_id").cast("string"), F.lit(None).cast("long").alias("key"))


def _hash_at(share: float) -> int:
    """The 64-bit hash that so large a share of all hashes are under."""
    return min(2**63 - 1, math.floor(share * 2**64) - 2**63)


def _records(stats: LogStats, log: DataFrame) -> DataFrame:
    log = log.drop("rating").withColumn("liking", F.col("weight") if stats.feedback.scale else F.lit(1.0))
    in_group = "members" in log.columns
    members = F.sort_array((F.col("members") if in_group else F.array("user_id")).cast("array<string>"))
    others = [name for name in log.columns if name not in ("members", "user_id", "item_id")]
    rows = log.select(
        *others,
        F.col("item_id").cast("string"),
        members.alias("members"),
        F.monotonically_increasing_id().alias("copy"),
    )
    timing = ["time"] if "time" in log.columns else []
    return rows.select(
        *(name for name in rows.columns if name != "members"),
        F.xxhash64("members", "item_id", "weight", *timing, F.lit(in_group)).alias("key"),
        group_key(F.col("members")).alias("group_key"),
        F.size("members").alias("size"),
        F.lit(in_group).alias("in_group"),
        F.explode("members").alias("user_id") if in_group else F.col("members")[0].alias("user_id"),
    )
