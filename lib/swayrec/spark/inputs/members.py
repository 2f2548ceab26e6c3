"""Who is in a group: listed in the row, or looked up in `groups`."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from swayrec import limits
from swayrec.errors import InputError
from swayrec.parsing.requests import NO_GROUPS
from swayrec.spark.inputs.input import Input
from swayrec.spark.inputs.reading import Reading

TOO_LARGE, SIZE_REMEDY = limits.too_long("members")


def group_key(members: Column) -> Column:
    """A group is its set of members, whatever their order and the type of their ids."""
    return F.xxhash64(F.sort_array(members.cast("array<string>")))  # `array_sort` is not compiled


def chooser_key(log: DataFrame) -> Column:
    """The `group_key` of each row's members, or of its user alone, for whom no array is needed."""
    return (
        group_key(F.col("members"))
        if "members" in log.columns
        else F.xxhash64(F.col("user_id").cast("string"))
    )


def is_too_large(members: Column) -> Column:
    return F.array_size(members) > limits.GROUP_SIZE


def read_members(reading: Reading, groups: Callable[[], Input | None]) -> None:
    """A row's own list comes first, then its group's, then a lone user_id."""
    has = reading.columns.has
    known = groups() if has("group_id") else None
    is_listed = has("members") or (has("user_id") and not known)
    if not is_listed and not known:
        if has("group_id"):
            raise InputError(NO_GROUPS)
        raise reading.columns.missing("members", "group_id")
    members = _listed_members(reading) if is_listed else None
    group_id = reading.id("group_id", required=not is_listed) if has("group_id") else F.lit(None)
    if known:
        members = _look_up(reading, known.rows, members)
        reading.reject(members.isNull() & group_id.isNotNull(), "group_id is not in groups")
    assert members is not None
    is_nobody = members.isNull() | (F.array_size(members) == 0)
    reading.reject(is_nobody & group_id.isNull() if known else is_nobody, "no members")


def _listed_members(reading: Reading) -> Column:
    listed = reading.id_list("members" if reading.columns.has("members") else "user_id", distinct=True)
    members = reading.add_costly("members", listed)
    reading.stop(is_too_large(members), TOO_LARGE, SIZE_REMEDY)
    return members


def join_groups(reading: Reading, groups: DataFrame, group_id: Column) -> None:
    """Add the column `known`: the members of the group that each row names, or null."""
    are_integers = {reading.frame.select(group_id).dtypes[0][1], groups.dtypes[0][1]} <= {"int", "bigint"}
    ours, theirs = (
        key if are_integers else F.trim(key.cast("string")) for key in (group_id, F.col("group_id"))
    )
    lookup = groups.select(theirs.alias("known_id"), F.col("members").alias("known"))
    reading.frame = reading.frame.join(lookup, ours == F.col("known_id"), "left")


def _look_up(reading: Reading, groups: DataFrame, listed: Column | None) -> Column:
    ours, theirs = dict(reading.frame.dtypes), dict(groups.dtypes)
    join_groups(reading, groups, F.col("group_id"))
    if listed is None:
        return reading.add("members", F.col("known"))
    kind = ours["members"] if ours["members"] == theirs["members"] else "array<string>"
    return reading.add(
        "members", F.when(F.array_size(listed) > 0, listed.cast(kind)).otherwise(F.col("known").cast(kind))
    )


def read_groups(reading: Reading) -> Input:
    """One row a group, from a row a member or from lists."""
    group_id = reading.id("group_id")
    if dict(reading.frame.dtypes)["group_id"] == "string":
        reading.add("group_id", F.trim(group_id))
    if reading.columns.has("members"):
        members = _listed_members(reading)
        reading.reject(members.isNull() | (F.array_size(members) == 0), "no members")
    elif reading.columns.has("user_id"):
        reading.add("members", F.array(reading.id("user_id")))
    else:
        raise reading.columns.missing("user_id", "members")
    stored = reading.finish()
    merged = (
        stored.rows.select("group_id", F.explode("members").alias("member"))
        .groupBy("group_id")
        .agg(F.sort_array(F.collect_set("member")).alias("members"))
        .withColumn("problem", F.when(is_too_large(F.col("members")), TOO_LARGE))
        .withColumns({"source": F.lit(reading.label), "row": F.to_json(F.struct("group_id"))})
    )
    bad = stored.judged.where(F.col("problem").isNotNull()).select(merged.columns)
    return replace(stored, judged=merged.union(bad), remedies={**stored.remedies, TOO_LARGE: SIZE_REMEDY})
