"""A first, light pass over a log: its items, its context values and its bad rows."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from swayrec import limits
from swayrec.arrays.arrow import texts
from swayrec.data.feedback import Feedback
from swayrec.errors import InputError
from swayrec.settings import Settings
from swayrec.spark.arrow_maps import arrow_schema
from swayrec.spark.inputs import Input
from swayrec.spark.inputs.ratings import liking
from swayrec.spark.releases import to_arrow
from swayrec.spark.validator import Validator

_GOOD, _LIGHT = "", "light"


@dataclass(frozen=True)
class LogStats:
    """In a log of ratings, the rows' `weight` is the liking, and `rating` is as it was given."""

    label: str
    feedback: Feedback
    rows: DataFrame  # those that count
    met: DataFrame  # the same, and with a null weight those that are too light to count
    items: pa.Table  # item_id as text, rows, and the sums of their likings above and below 0: likes, dislikes
    light_items: pa.Array  # ids as text
    context_values: dict[int, Counter[str]]  # rows with each raw value, by the dimension's position
    records: int  # one for each row and member
    largest_group: int
    span: tuple[int, int] | None  # the first and the last time

    @property
    def count(self) -> int:
        return pc.sum(self.items["rows"]).as_py() or 0

    def id_type(self, column: str) -> str:
        kind = arrow_schema(self.rows).field(column).type
        return str(getattr(kind, "value_type", kind))


def log_stats(name: str, source: Input, validator: Validator, forgotten: DataFrame | None) -> LogStats:
    frame, scale = without_users(source.checked, forgotten), source.feedback.scale
    light = _is_light(name, source, validator.settings)
    # Spark's quick hash map takes no null key.
    verdict = F.coalesce("problem", F.when(light, _LIGHT), F.lit(_GOOD))
    time = F.col("time") if "time" in frame.columns else F.lit(None).cast("long")
    members = F.size("members") if "members" in frame.columns else F.lit(1)
    sums = {"rows": F.count("*"), "records": F.sum(members), "largest": F.max(members)}
    sums |= {"earliest": F.min(time), "latest": F.max(time)}
    if scale:
        liked = liking(F.col("weight"), scale)
        sums |= {"likes": F.sum(F.greatest(liked, F.lit(0))), "dislikes": F.sum(F.greatest(-liked, F.lit(0)))}
        sums["unrated"] = F.count_if(F.col("weight").isNull())
    table = to_arrow(
        frame.groupBy("item_id", verdict.alias("verdict"))
        .agg(*(column.alias(name) for name, column in sums.items()))
        .limit(2 * limits.ITEMS + 1)
    )
    if table.num_rows > 2 * limits.ITEMS:
        raise InputError(f"{source.label}: over {limits.ITEMS:,} distinct items, which is the limit.")
    by_verdict = table.group_by("verdict").aggregate([("rows", "sum")]).to_pydict()
    problems = dict(zip(by_verdict["verdict"], by_verdict["rows_sum"], strict=True))
    if skipped := problems.pop(_LIGHT, 0):
        validator.counts[f"{name.replace('_', ' ')} skipped as too light"] = skipped
    problems[None] = problems.pop(_GOOD, 0) + skipped
    validator.bad_rows(name, source, problems)

    good = table.filter(pc.equal(table["verdict"], _GOOD))
    items = {"item_id": texts(good["item_id"]), "rows": good["rows"]}
    items |= {"likes": good["rows"].cast(pa.float64()), "dislikes": np.zeros(good.num_rows)}
    if scale:
        items |= {
            name: pc.round(good[name], 6) for name in ("likes", "dislikes")
        }  # sums vary with their order
        if unrated := pc.sum(good["unrated"]).as_py():
            validator.counts[f"{name.replace('_', ' ')} with no rating on the scale"] = unrated
    met = met_rows(name, source, validator.settings, forgotten)
    rows = met.where(F.col("weight").isNotNull()) if skipped else met
    earliest, latest = pc.min(good["earliest"]).as_py(), pc.max(good["latest"]).as_py()
    return LogStats(
        source.label,
        source.feedback,
        rows,
        met,
        pa.table(items),
        texts(table["item_id"].filter(pc.equal(table["verdict"], _LIGHT))),
        _context_values(rows),
        pc.sum(good["records"]).as_py() or 0,
        pc.max(good["largest"]).as_py() or 0,
        None if latest is None else (earliest, latest),
    )


def met_rows(name: str, source: Input, settings: Settings, forgotten: DataFrame | None) -> DataFrame:
    """`LogStats.met`, which needs no pass over the log."""
    rows = (
        without_users(source.checked, forgotten).where(F.col("problem").isNull()).drop("problem", "group_id")
    )
    if source.feedback.weight is None and name != "choices":
        return rows
    weight, scale = F.col("weight"), source.feedback.scale
    counted = F.when(~_is_light(name, source, settings), liking(weight, scale) if scale else weight)
    return rows.withColumns({"weight": counted} | ({"rating": weight} if scale else {}))


def _is_light(name: str, source: Input, settings: Settings) -> Column:
    weight = F.col("weight")
    if source.feedback.weight is None:
        return weight == 0 if name == "choices" else F.lit(False)  # only a low one of `ratings` has no 1
    if source.feedback.scale or (name == "choices" and settings.preferences.model_class.predicts_ratings):
        # A rating of 0 or under is a rating.
        return F.coalesce(weight < settings.min_weight, F.lit(False)) if settings.min_weight else F.lit(False)
    return (weight < settings.min_weight) | (weight == 0)


def without_users(frame: DataFrame, forgotten: DataFrame | None) -> DataFrame:
    """By joins, since a list of many ids in a plan slows Spark's every step."""
    if forgotten is None:
        return frame
    gone = F.broadcast(forgotten.select(F.col("user_id").alias("gone")))
    if "user_id" in frame.columns:
        return frame.join(gone, F.col("user_id").cast("string") == F.col("gone"), "left_anti")
    leavers = (
        frame.select(F.col("members").alias("listed"), F.explode("members").alias("member"))
        .join(gone, F.col("member").cast("string") == F.col("gone"), "left_semi")
        .groupBy("listed")
        .agg(F.collect_set("member").alias("leavers"))
    )
    members = F.coalesce(F.array_except("members", "leavers"), "members")
    return (
        frame.join(leavers, F.col("members") == F.col("listed"), "left")
        .withColumn("members", members)
        .drop("listed", "leavers")
        .where(F.col("problem").isNotNull() | (F.size("members") > 0))
    )


def _context_values(rows: DataFrame) -> dict[int, Counter[str]]:
    positions = [int(name.removeprefix("context_")) for name in rows.columns if name.startswith("context_")]
    values: dict[int, Counter[str]] = {position: Counter() for position in positions}
    if positions:
        cells = F.explode(F.create_map(*(c for at in positions for c in (F.lit(at), F.col(f"context_{at}")))))
        counted = rows.select(cells).dropna().groupBy("key", "value").count()
        for position, value, count in counted.limit(2 * limits.DIMENSION_VALUES * len(positions)).collect():
            values[position][value] = count
    return values
