"""Tell ratings from amounts in a log's weights, and check the weights as what they are."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from swayrec.data.feedback import UNRATED, Scale, look_like_ratings, name_says_ratings, scale_of
from swayrec.spark.inputs.input import Input

_FIRST_ROWS, _LARGEST = 2000, 101


def with_feedback(log: Input, kind: str, scale: Scale | None, earlier: Mapping[float, int]) -> Input:
    """`kind` and `scale` are from the settings. `earlier` has the weights of the rows that `log` follows.

    In a log of ratings, `weight` is then null where there is no rating on the scale.
    """
    if log.feedback.weight is None:
        return log
    are_ratings = {"ratings": True, "choices": False}.get(kind, name_says_ratings(log.feedback.weight))
    rows_by_weight: Counter[float] = Counter()
    if are_ratings is False:
        scale = None
    elif not (are_ratings and scale):
        rows_by_weight = Counter(earlier) + _count_weights(log.rows, are_ratings is None)
        is_rated = are_ratings or look_like_ratings(rows_by_weight)
        scale = (scale or scale_of(rows_by_weight)) if is_rated else None
    weight, problem = F.col("weight"), F.col("problem")
    if scale:
        judged = log.judged.withColumn("weight", F.when(_step(weight).between(*map(_step_of, scale)), weight))
    else:
        wrong = F.when(weight.isNull(), "no weight").when(weight < 0, "weight is negative")
        judged = log.judged.withColumn("problem", F.coalesce(problem, wrong))
    feedback = log.feedback.model_copy(update={"scale": scale, "rows_by_weight": dict(rows_by_weight)})
    return replace(log, judged=judged, feedback=feedback)


def liking(rating: Column, scale: Scale) -> Column:
    return F.when(rating.isNull(), UNRATED).otherwise(
        F.least(F.greatest(scale.liking_of(rating), F.lit(-1)), F.lit(1))
    )


def _step(weight: Column) -> Column:
    """Rounded, so that any log has a few hundred distinct weights at most."""
    bounded = F.least(F.greatest(weight, F.lit(-_LARGEST)), F.lit(_LARGEST))
    return F.when(F.abs(weight) <= 10, F.rint(weight * 10) / 10).when(weight.isNotNull(), F.rint(bounded))


def _step_of(weight: float) -> Column:
    return _step(F.lit(weight))


def _count_weights(rows: DataFrame, may_stop_early: bool) -> Counter[float]:
    """A log whose first rows are plainly seconds or plays is not read to its end."""
    steps = rows.select(_step(F.col("weight")).alias("step")).dropna()
    first = Counter(row.step for row in steps.take(_FIRST_ROWS))
    large = sum(count for step, count in first.items() if step > 10)
    if first.total() < _FIRST_ROWS or (may_stop_early and large > _FIRST_ROWS / 5):
        return first
    return Counter(dict(map(tuple, steps.groupBy("step").count().collect())))
