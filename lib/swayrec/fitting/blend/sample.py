"""A bounded sample of users with all their rows, from which `blend` learns its links and mixing weights."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from swayrec.cluster.batches import Batches, pieces
from swayrec.columns import distinct, numbers
from swayrec.compiled import Array
from swayrec.fitting.profiles import row_fields
from swayrec.fitting.survey import Survey
from swayrec.shared_model import SharedModel

_SEED_ROWS = 5000
_FIELDS = [
    ("user", "i4"),
    ("item", "i4"),
    ("context", "i8"),
    ("weight", "f4"),
    ("liking", "f2"),
    ("time", "i8"),
    ("party", "i4"),
    ("row", "i4"),
    ("size", "i2"),
    ("in_group", "?"),
]


class Sample(NamedTuple):
    """A record for each log row and member, in an order that does not depend on how Spark split the logs.

    `party` stands for the set of members and `size` for their number; `row` numbers the log rows.
    """

    user_ids: pa.Array
    records: Array


def sample_users(logs: Mapping[str, Survey], budget: int) -> DataFrame:
    every = reduce(
        lambda a, b: a.unionByName(b, allowMissingColumns=True), (_records(log) for log in logs.values())
    )
    total = sum(log.records for log in logs.values())
    if total <= budget:
        return every
    # Half goes to whole groups, without which nothing could be validated, and half to anyone.
    users = every.groupBy("user_id").agg(
        F.count("*").alias("rows"), F.min(F.when(F.col("in_group"), F.col("key"))).alias("seed")
    )
    seeds = min(1.0, _SEED_ROWS / max(1, logs["group_choices"].count)) if "group_choices" in logs else 0
    is_seed = F.coalesce(F.col("seed") <= -(2**63) + math.floor(seeds * (2**64 - 1)), F.lit(False))
    order = F.when(is_seed, F.col("seed")).otherwise(F.xxhash64("user_id"))
    likely = is_seed | (order <= -(2**63) + math.floor(budget / total * (2**64 - 1)))
    spent = F.sum("rows").over(Window.partitionBy(is_seed).orderBy(order))
    kept = users.where(likely & (F.col("rows") <= budget // 20)).withColumn("spent", spent)
    kept = kept.where(F.col("spent") <= (budget // 2 if seeds else budget))
    return every.join(F.broadcast(kept.select("user_id")), "user_id", "left_semi")


def _records(survey: Survey) -> DataFrame:
    log = survey.rows.drop("rating").withColumn(
        "liking", F.col("weight") if survey.feedback.scale else F.lit(1.0)
    )
    in_group = "members" in log.columns
    members = (
        F.sort_array(F.col("members").cast("array<string>"))
        if in_group
        else F.array(F.col("user_id").cast("string"))
    )
    others = [
        F.col(name).cast("string") if name == "item_id" else name
        for name in log.columns
        if name not in ("members", "user_id")
    ]
    rows = log.select(*others, members.alias("members"), F.monotonically_increasing_id().alias("copy"))
    timing = ["time"] if "time" in log.columns else []
    return rows.select(
        *(name for name in rows.columns if name != "members"),
        F.xxhash64("members", "item_id", "weight", *timing, F.lit(in_group)).alias("key"),
        F.xxhash64("members").alias("party"),
        F.size("members").alias("size"),
        F.lit(in_group).alias("in_group"),
        F.explode("members").alias("user_id") if in_group else F.col("members")[0].alias("user_id"),
    )


def gather_sample(shared: SharedModel, batches: Batches, most: int) -> Sample:
    """From `most` records at most. They are much of a worker's memory, so they are never copied whole."""
    records, key, copy = np.empty(most, _FIELDS), np.empty(most, np.int64), np.empty(most, np.int64)
    ids, users, count = [pa.array([], pa.string())], 0, 0
    for rows in pieces(batches, 1 << 17):
        user_ids, user = distinct(rows["user_id"])
        part = slice(count, count := count + rows.num_rows)
        plain = {name: numbers(rows[name]) for name in ("weight", "liking", "party", "size", "in_group")}
        for name, values in {**row_fields(shared, rows), **plain, "user": users + user}.items():
            records[name][part] = values
        key[part], copy[part] = numbers(rows["key"]) ^ records["context"][part], numbers(rows["copy"])
        ids.append(user_ids)
        users += len(user_ids)
    records, key, copy = records[:count], key[:count], copy[:count]
    user_ids, user = distinct(pa.concat_arrays(ids))
    hashed = np.argsort(pd.util.hash_array(user_ids.to_numpy(zero_copy_only=False)), kind="stable")
    records["user"] = np.argsort(hashed)[user][records["user"]]

    # Rows with equal keys and contexts are interchangeable, so `copy` only has to keep them apart.
    order = np.lexsort((records["user"], copy, key))
    reorder(records, order)
    records["row"][:1] = 0
    records["row"][1:] = np.cumsum((np.diff(copy[order]) != 0) | (np.diff(key[order]) != 0))
    return Sample(user_ids.take(hashed), records)


def reorder(records: Array, order: Array) -> None:
    for name, _ in _FIELDS:
        records[name] = records[name][order]
