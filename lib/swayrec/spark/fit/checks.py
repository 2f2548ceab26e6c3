"""What fit counts, and reports when its inputs do not meet."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from swayrec import limits
from swayrec.arrays.arrow import numbers
from swayrec.arrays.batches import Batches, pieces
from swayrec.data.contexts import CONTEXT_CODES, UNIVERSAL
from swayrec.errors import InputError
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.shared_model import SharedModel
from swayrec.progress import examples
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.fit.log_stats import LogStats
from swayrec.spark.fit.training_data import TrainingData
from swayrec.spark.validator import Validator

_OUTSIDE = "log rows with an item outside items"


def check_logs(shared: SharedModel, data: TrainingData, validator: Validator) -> None:
    for name, log in data.logs.items():
        check_items_meet(shared, log, validator)
        (check_scores if name == "scores" else check_contexts)(shared, log)
    if data.factors:
        ids, index = data.factors.item_ids, shared.items
        has_factors = np.bincount(index.codes.find(ids), minlength=len(index)) > 0
        lacking = pc.filter(index.ids, index.described & ~has_factors)
        validator.counts["items without factors"] = len(lacking)
        message = f"items have no factors, such as {examples(lacking)}. Those with factors are like {examples(ids)}."
        # A catalogue may be far larger than the part of it that has factors.
        validator.mismatch(
            len(lacking), int(index.described.sum()), message, not (index.described & has_factors).any()
        )


def check_items_meet(shared: SharedModel, log: LogStats, validator: Validator) -> None:
    outside = log.items.filter(~shared.items.described[shared.items.codes.find(log.items["item_id"])])
    rows = pc.sum(outside["rows"]).as_py() or 0
    validator.counts[_OUTSIDE] = validator.counts.get(_OUTSIDE, 0) + rows
    logged = examples(outside.sort_by([("rows", "descending"), ("item_id", "ascending")])["item_id"])
    listed = examples(pc.filter(shared.items.ids, shared.items.described))
    message = f"rows of {log.label} have an item that is not in `items`, such as {logged}."
    validator.mismatch(rows, log.count, f"{message} Its ids look like {listed}.")


def check_guide_covers(catalogue: Broadcast[Catalogue], log: LogStats, validator: Validator) -> None:
    """A choice with no time is left out, and one that was unavailable counts 0."""
    schema = pa.schema([("untimed", pa.int64()), ("unavailable", pa.int64()), ("example", pa.string())])

    def tally(batches: Batches) -> Iterator[pa.Table]:
        for rows in pieces(batches, 1 << 20):
            timed = rows.filter(rows["time"].is_valid())
            items, times = catalogue.value.codes.find(timed["item_id"]), numbers(timed["time"])
            missed = np.flatnonzero(~catalogue.value.unfiltered.windows.cover(items, times))
            example = [
                f"{timed['item_id'][at]} at {times[at].astype('M8[us]').astype('M8[s]')}Z"
                for at in missed[:1]
            ]
            yield pa.table(
                [[len(rows) - len(timed)], [len(missed)], example or pa.nulls(1)], names=schema.names
            )

    untimed, unavailable, example = log.count, 0, None
    if "time" in log.rows.columns:
        tallies = map_tables(log.rows.select("item_id", "time"), tally, schema)
        untimed, unavailable, example = tallies.agg(
            F.sum("untimed"), F.sum("unavailable"), F.min("example")
        ).collect()[0]
    validator.counts |= {
        "group choices left out for want of a time": untimed or 0,
        "group choices unavailable": unavailable or 0,
    }
    validator.mismatch(
        (untimed or 0) + (unavailable or 0),
        log.count,
        f"rows of {log.label} have no time, or an item that `availability` does not have then"
        f"{f', such as {example}' if example else ''}. They give nobody influence.",
    )


def check_contexts(shared: SharedModel, log: LogStats) -> None:
    columns = [name for name in log.rows.columns if name.startswith("context_")]
    most = min(log.count, math.prod(map(len, shared.contexts.values)))
    if shared.preferences.composed or most <= limits.CONTEXTS or not columns:
        return
    if (
        log.rows.dropna(subset=columns).agg(F.approx_count_distinct(F.struct(*columns))).collect()[0][0]
        > limits.CONTEXTS
    ):
        raise InputError(
            f"{log.label}: over {limits.CONTEXTS:,} contexts occur, which is the limit for a model that keeps a "
            "profile for each. Use fewer dimensions, or  preferences: {model: camf}"
        )


def check_scores(shared: SharedModel, scores: LogStats) -> None:
    """A score is taken as it is, so it must have one context, and be the only one for it."""
    contexts = shared.contexts

    def in_context(batches: Batches) -> Iterator[pa.Table]:
        for rows in pieces(batches, 1 << 20):
            codes = contexts.encode(rows)
            yield rows.append_column("context", [codes]).append_column(
                "partial", [codes != contexts.complete(codes)]
            )

    schema = pa.schema(
        [("user_id", pa.string()), ("item_id", pa.string()), ("context", pa.int64()), ("partial", pa.bool_())]
    )
    keys = map_tables(scores.rows, in_context, schema).groupBy(*schema.names).count()
    for row in keys.where(F.col("partial") | (F.col("count") > 1)).take(1):
        which = f"{scores.label}: user {row.user_id!r} has"
        raise InputError(
            f"{which} a score for item {row.item_id!r} with only some context columns filled. Fill all or none."
            if row.partial
            else f"{which} {row['count']} scores for item {row.item_id!r} in one context. Keep one."
        )


def measure_profiles(profiles: DataFrame) -> dict[str, float]:
    universal, known = F.col("context") == UNIVERSAL, F.col("evidence") > 0

    stranger = ~known & (F.col("group_rows") > 0)

    def total(column: str) -> Column:
        return F.sum(F.when(universal, F.col(column)))

    return (
        profiles.agg(
            F.count_if(universal & known).alias("users"),
            F.count_if(universal & ~known).alias("without"),
            F.count_if(stranger).alias("strangers"),
            F.count_if(universal & (F.col("choices") > 0)).alias("influencers"),
            F.count_if(known).alias("profiles"),
            total("evidence").alias("evidence"),
            F.sum(F.when(~universal, F.col("evidence"))).alias("evidence_in_context"),
            F.avg(F.when(universal, F.try_divide("credit", "choices"))).alias("mean_influence"),
            F.try_divide(total("sway_credit"), total("sway_choices")).alias("mean_sway"),
            F.min(F.when(stranger, F.col("user_id"))).alias("stranger"),
        )
        .collect()[0]
        .asDict()
    )


def mean_profile_bytes(profiles: DataFrame) -> int:
    """From the first few rows, since these columns are most of the table. Their order is that of a hash."""
    sizes = (
        profiles.where(F.col("context") < CONTEXT_CODES)
        .select((F.length("features") + F.length("sums")).alias("size"))
        .take(2000)
    )
    return sum(row.size for row in sizes) // max(1, len(sizes))


def check_people_meet(
    shared: SharedModel, measured: dict[str, float], has_group_log: bool, validator: Validator
) -> None:
    users, strangers, influencers = (int(measured[name]) for name in ("users", "strangers", "influencers"))
    if not users:
        raise InputError("Nobody has preferences: no usable row of the logs has an item that is in `items`.")
    validator.counts |= {
        "users with preferences": users,
        "users without preferences": int(measured["without"]),
        "users with an influence": influencers,
        "profiles": int(measured["profiles"]),
    }
    if has_group_log:
        message = (
            f"members of groups have no preferences, such as {measured['stranger']!r}. Do the logs share ids?"
        )
        validator.mismatch(strangers, strangers + influencers, message)
    in_context = (measured["evidence_in_context"] or 0) / measured["evidence"]
    if shared.contexts.names and not shared.preferences.composed and in_context < 0.05:
        validator.progress.warn(
            f"Only {in_context:.1%} of the rows have a value for each of {', '.join(shared.contexts.names)}, "
            "so nearly all requests will get the universal context. `blend` and `camf` use partial contexts."
        )
