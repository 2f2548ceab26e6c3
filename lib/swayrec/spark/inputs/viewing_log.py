"""Split one log with a row for each viewer into lone choices and group choices (§5.2.1)."""

from dataclasses import replace

from pyspark.sql import functions as F

from swayrec.spark.inputs.input import Input
from swayrec.spark.inputs.members import SIZE_REMEDY, TOO_LARGE, is_too_large


def split_log(log: Input, min_weight: float) -> dict[str, Input]:
    """Rows that share a choice_id and an item are one choice, with its first row's time and context.

    Its weight is the mean of its viewers' weights. A viewer whose row is too light to count does not join
    the group: that row stays a lone choice, to be skipped like any other. So does a rating that is no like,
    which a mean would hide.
    """
    setting = [name for name in log.judged.columns if name == "time" or name.startswith("context_")]
    is_good, weight, members = F.col("problem").isNull(), F.col("weight"), F.col("members")
    scale = log.feedback.scale
    are_ratings = scale is not None
    counts = (
        weight.isNull() | (weight > scale.rating_at(0)) if scale else (weight > 0) & (weight >= min_weight)
    )
    is_shared = F.col("choice_id").isNotNull() & (~is_good | counts)
    is_untimed = F.col("time").isNull() if "time" in setting else F.lit(False)
    verdict = F.struct("problem", "source", "row")

    choices = (
        log.judged.where(is_shared)
        .groupBy("choice_id", "item_id")
        .agg(
            F.sort_array(F.collect_set(F.when(is_good, F.col("user_id")))).alias("members"),
            (F.avg if are_ratings else F.sum)(F.when(is_good, weight)).alias("weight"),
            F.min(F.when(is_good, F.struct(is_untimed.alias("is_untimed"), *setting))).alias("first"),
            F.collect_list(F.when(~is_good, verdict)).alias("bad"),
            F.count("*").alias("row_count"),
        )
    )
    too_large = F.when(is_too_large(members), TOO_LARGE)
    own_verdict = F.struct(
        too_large.alias("problem"),
        F.lit(log.label).alias("source"),
        F.when(is_too_large(members), F.to_json(F.struct("choice_id", "item_id"))).alias("row"),
    )
    verdicts = F.when(F.size(members) > 0, F.array_append("bad", own_verdict)).otherwise(F.col("bad"))
    judged = choices.select(
        "members",
        "item_id",
        *[f"first.{name}" for name in setting],
        (weight if are_ratings else F.try_divide(weight, F.size(members))).alias("weight"),
        "row_count",
        F.inline(verdicts),
    )
    # A bad row counts once, against the log that its choice would have gone to.
    is_group = F.when(is_good, F.size(members) > 1).otherwise(F.col("row_count") > 1)
    rest = [name for name in log.judged.columns if name not in ("choice_id", "user_id")]
    alone = judged.where(~is_group).select(F.get(members, 0).alias("user_id"), *rest)
    unshared = log.judged.where(~is_shared).select("user_id", *rest)
    together = judged.where(is_group).select("members", *rest)
    return {
        "choices": replace(log, judged=alone.union(unshared)),
        "group_choices": replace(log, judged=together, remedies={**log.remedies, TOO_LARGE: SIZE_REMEDY}),
    }
