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
    every = union(_records(log) for log in logs.values())
    total = sum(log.records for log in logs.values())
    if total <= budget:
        return every
    # Half goes to whole groups, without which nothing could be validated, and half to anyone.
    users = every.groupBy("user_id").agg(
        F.count("*").alias("rows"), F.min(F.when(F.col("in_group"), F.col("key"))).alias("seed")
    )
    seeds = min(1.0, _SEED_ROWS / max(1, logs["group_choices"].count)) if "group_choices" in logs else 0
    is_seed = F.coalesce(F.col("seed") <= _hash_at(seeds), F.lit(False))
    order = F.when(is_seed, F.col("seed")).otherwise(F.xxhash64("user_id"))
    likely = is_seed | (order <= _hash_at(budget / total))
    spent = F.sum("rows").over(Window.partitionBy(is_seed).orderBy(order))
    kept = users.where(likely & (F.col("rows") <= budget // 20)).withColumn("spent", spent)
    kept = kept.where(F.col("spent") <= (budget // 2 if seeds else budget))
    return every.join(F.broadcast(kept.select("user_id")), "user_id", "left_semi")


def _hash_at(share: float) -> int:
    """The 64-bit hash that so large a share of all hashes are under."""
    return min(2**63 - 1, math.floor(share * 2**64) - 2**63)


def _records(stats: LogStats) -> DataFrame:
    log = stats.rows.drop("rating").withColumn(
        "liking", F.col("weight") if stats.feedback.scale else F.lit(1.0)
    )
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
