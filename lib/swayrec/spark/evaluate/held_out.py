"""Held-out choices as requests, with what is known about their groups."""

from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from swayrec.arrays.arrow import texts
from swayrec.data.feedback import NEUTRAL
from swayrec.errors import InputError, SettingsError, suggest
from swayrec.evaluation.slices import DISLIKES, LOGGED, SINGLE, SYNTHETIC
from swayrec.parsing.times import micros
from swayrec.spark.evaluate.splits import Parts
from swayrec.spark.fit.log_stats import log_stats
from swayrec.spark.fit.training_data import TrainingData
from swayrec.spark.inputs import Input
from swayrec.spark.inputs.members import group_key
from swayrec.spark.recommend.requests import Batch
from swayrec.spark.releases import to_arrow
from swayrec.spark.validator import Validator

MOST_TRAIT_VALUES = 20
_SHUFFLED_TOGETHER = 10_000  # rows; it keeps the drawing of synthetic groups off a single task


@dataclass(frozen=True)
class HeldOut:
    """Beside a request's columns, a row has `item_id` (the choice), `groups` (which kind), `fingerprint`,
    and perhaps `known_group` and a `trait_i` for each of `traits`.

    `request_id` is the group's key, which brings all of a group's rows into one chunk.
    """

    batch: Batch
    traits: list[str]
    joining: pa.Array  # ids of the items that a test table adds to the catalogue


def held_out(parts: Parts, training: TrainingData, users: Input | None, validator: Validator) -> HeldOut:
    settings = validator.settings
    found = log_stats("test", parts.test, validator, training.forgotten)
    are_ratings = found.feedback.scale is not None
    if not found.count:
        raise InputError(
            f"{found.label}: there is nothing to test on in {parts.description}. Change evaluate.split."
        )
    rows, count, members = _as_requests(found.rows, are_ratings, validator), found.count, found.records
    if are_ratings:
        rows = rows.where(F.col("disliked").isNotNull())
        if rows.where(~F.col("disliked")).isEmpty():
            raise InputError(
                f"{found.label}: no rating in {parts.description} is a like. Change evaluate.split."
            )
    if training.availability is not None:
        rows = _timed(rows, found.label, count, validator)
    joining = pa.array([], pa.string())
    if parts.by == "table":
        joining = texts(found.items["item_id"])
        if "candidates" in rows.columns:
            joining = pa.concat_arrays(
                [joining, texts(to_arrow(rows.select(F.explode("candidates")).distinct())[0])]
            )

    rows = rows.withColumn("groups", F.lit(SINGLE if parts.holds_out_solo_rows else LOGGED))
    if parts.holds_out_solo_rows and (size := settings.evaluate.synthetic_size):
        rows = rows.unionByName(_in_synthetic_groups(rows, count, size, settings.evaluate.seed))
        count, members = 2 * count, (1 + size) * count
    if are_ratings:
        rows = rows.withColumn(
            "groups", F.concat("groups", F.when(F.col("disliked"), DISLIKES).otherwise(""))
        )
    alike_in_variants = [name for name in rows.columns if not name.startswith("context_")]
    rows = rows.withColumns(
        {"request_id": group_key(F.col("members")), "fingerprint": F.xxhash64(*alike_in_variants)}
    )
    if together := training.logs.get("group_choices"):
        known = together.rows.select(group_key(F.col("members")).alias("request_id")).distinct()
        rows = rows.join(known.withColumn("known_group", F.lit(True)), "request_id", "left")
    traits = _traits(users, validator) if users else {}
    if users and traits:
        rows = _with_shared_traits(rows, users.rows, list(traits.values()))
    # Equal rows are separate choices, and must not be merged on the way to the executors.
    rows = rows.withColumn("serial", F.monotonically_increasing_id())
    return HeldOut(Batch(rows, count, members), list(traits), joining.unique())


def _as_requests(rows: DataFrame, are_ratings: bool, validator: Validator) -> DataFrame:
    members = F.col("members") if "members" in rows.columns else F.array("user_id")
    chosen = F.col("item_id").cast("string")
    columns = {"members": members.cast("array<string>"), "item_id": chosen}
    if are_ratings:
        columns["disliked"] = F.when(F.abs("weight") > NEUTRAL + 1e-9, F.col("weight") < 0)
    if "candidates" in rows.columns:
        columns["candidates"] = F.array_union(F.col("candidates").cast("array<string>"), F.array(chosen))
    # A log has a `per_item` value for the chosen item alone, which would give that item away.
    dimensions = validator.settings.context.dimensions.values()
    shared = [f"context_{at}" for at, dimension in enumerate(dimensions) if not dimension.per_item]
    kept = [name for name in ("time", *shared) if name in rows.columns]
    return rows.select(*(column.alias(name) for name, column in columns.items()), *kept)


def _timed(rows: DataFrame, label: str, count: int, validator: Validator) -> DataFrame:
    """With `availability`, a choice needs a time: its own, or recommend.time."""
    settings = validator.settings
    time = F.col("time") if "time" in rows.columns else F.lit(None).cast("long")
    if settings.recommend.time is not None:
        default = micros(settings.recommend.time, settings.context.timezone)
        return rows.withColumn("time", F.coalesce(time, F.lit(default).cast("long")))
    if (untimed := rows.where(time.isNull()).count()) == count:
        raise InputError(
            f"{label}: with `availability`, test choices need times. Give them, or set recommend.time."
        )
    if untimed:
        validator.counts["test choices left out for want of a time"] = untimed
    return rows.where(time.isNotNull())


def _in_synthetic_groups(rows: DataFrame, count: int, size: int, seed: int) -> DataFrame:
    """Put the users into groups at random. Each member's held-out choice then stands as the group's."""
    user = F.col("members")[0].alias("user")
    draw = F.xxhash64(F.lit(seed), "user")
    bucket = F.pmod(draw, F.lit(1 + count // _SHUFFLED_TOGETHER))
    place = F.row_number().over(Window.partitionBy("bucket").orderBy(draw, "user")) - 1
    groups = (
        rows.select(user)
        .distinct()
        .withColumn("bucket", bucket)
        .withColumn("group", F.floor(place / size))
        .groupBy("bucket", "group")
        .agg(F.sort_array(F.collect_list("user")).alias("members"))
        .where(F.size("members") > 1)
        .select("members", F.explode("members").alias("user"))
    )
    alone = rows.withColumn("user", user).drop("members")
    return alone.join(groups, "user", "inner").drop("user").withColumn("groups", F.lit(SYNTHETIC))


def _traits(users: Input, validator: Validator) -> dict[str, str]:
    """Each trait to slice by, with its column. One with many values would make slices of a few people."""
    asked = validator.settings.evaluate.traits
    columns = {name: f"trait_{at}" for at, name in enumerate(users.traits)}
    for name in {*(asked or ())} - {*columns}:
        raise SettingsError(
            f"evaluate.traits: {users.label} has no column {name!r}. {suggest(name, [*columns])}"
        )
    counted = (
        users.checked.groupBy("problem").agg(F.count("*"), *map(F.count_distinct, columns.values())).collect()
    )
    validator.bad_rows("users", users, {row[0]: row[1] for row in counted})
    if asked is not None:
        return {name: columns[name] for name in asked}
    values = next((row[2:] for row in counted if row[0] is None), ())
    few = (name for name, count in zip(columns, values, strict=False) if count <= MOST_TRAIT_VALUES)
    return {name: columns[name] for name in few}


def _with_shared_traits(rows: DataFrame, users: DataFrame, columns: list[str]) -> DataFrame:
    """`trait_i` is the value that every member has, or null."""
    memberships = rows.select("request_id", F.explode("members").alias("member")).distinct()
    people = users.select(F.col("user_id").cast("string").alias("member"), *columns)

    def shared(name: str) -> Column:
        return F.when((F.count(name) == F.count("*")) & (F.min(name) == F.max(name)), F.min(name))

    traits = (shared(name).alias(f"trait_{at}") for at, name in enumerate(columns))
    return rows.join(
        memberships.join(people, "member", "left").groupBy("request_id").agg(*traits), "request_id", "left"
    )
