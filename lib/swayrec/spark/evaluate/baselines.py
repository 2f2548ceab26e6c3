"""What a model has to beat: the members' recent favourites, and Spark ML's ALS."""

import secrets
from dataclasses import replace

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from swayrec.data.habits import exclusion_of
from swayrec.data.manifest import Manifest
from swayrec.evaluation.favourites import Favourites
from swayrec.plugins import METHODS, Loaded
from swayrec.settings import Settings
from swayrec.settings.evaluate import Als
from swayrec.settings.learning import Preferences
from swayrec.spark.arrow_maps import union
from swayrec.spark.evaluate.trial_model import under
from swayrec.spark.fit.factors import Factors, read_factors
from swayrec.spark.fit.training_data import TrainingData
from swayrec.spark.inputs import Inputs
from swayrec.spark.releases import has_spark_ml
from swayrec.spark.validator import Validator

_RECORDS_IN_BLOCK = 2_000_000
_ITERATIONS = 6  # with no checkpoints, Spark's default of 10 can overflow an executor's stack


def baselines(
    data: TrainingData, served: Manifest, validator: Validator
) -> dict[str, tuple[Settings, TrainingData]]:
    """How to fit each that was asked for and can be had. They leave out what the `served` model's lists do."""
    settings, found = validator.settings, {}
    chosen = replace(data, logs={name: log for name, log in data.logs.items() if name != "scores"})
    if not any(log.count for log in chosen.logs.values()):
        return {}
    # Where lists hold nothing that a member has chosen, favourites have nothing to offer.
    excluded = exclusion_of(settings.recommend.exclude_chosen, served.habits)
    if "favourites" in settings.evaluate.baselines and not (excluded.for_one and excluded.for_groups is True):
        name = Loaded("favourites")
        name.target = Favourites
        found["favourites"] = _averaging(name, settings), data
    if "als" in settings.evaluate.baselines:
        with validator.progress.step("Training ALS"):
            factors = _als_factors(chosen, validator)
        if factors:
            found["als"] = _averaging("given", settings), replace(chosen, factors=factors)
    return found


def _averaging(model: str, settings: Settings) -> Settings:
    """The attributes stay, for `max_per` and for diversity."""
    plain = settings.model_copy(update={"preferences": Preferences(attributes=settings.attributes)})
    options = settings.recommend.model_copy(update={"method": METHODS.loaded("avg"), "diversity": 0})
    return under(model, plain).model_copy(update={"recommend": options})


def _als_factors(data: TrainingData, validator: Validator) -> Factors | None:
    logs = [log.rows for log in data.logs.values()]
    spark, left_out = logs[0].sparkSession, "The baseline als is left out, since this session {}."
    if not has_spark_ml(spark):
        validator.progress.warn(left_out.format("has no Spark ML"))
        return None
    blocks = max(2, data.records // _RECORDS_IN_BLOCK)
    try:
        frames = _train(union(map(_likes, logs)), validator.settings.evaluate.als, blocks)
    except Exception as error:  # shared and serverless compute each refuse it in a way of their own
        validator.progress.warn(
            left_out.format(f"could not train it: {str(error).partition(chr(10))[0][:300]}")
        )
        return None
    quiet = Validator(Settings())
    return read_factors(quiet, Inputs(spark, quiet.settings, (), frames), None)


def _likes(rows: DataFrame) -> DataFrame:
    """A group's choice stands as each member's."""
    user = F.explode("members") if "members" in rows.columns else F.col("user_id")
    liked = rows.where(F.col("weight") > 0).select(user.alias("user_id"), "item_id")
    return liked.select(*(F.col(name).cast("string") for name in liked.columns))


def _train(likes: DataFrame, asked: Als, blocks: int) -> dict[str, DataFrame]:
    from pyspark.ml.recommendation import ALS  # slow to import

    counts = likes.groupBy("user_id", "item_id").agg(F.log1p(F.count("*")).alias("rating"))
    users, items = (
        likes.select(name)
        .distinct()
        .withColumn(code, F.row_number().over(Window.partitionBy(F.lit(0)).orderBy(name)))
        for name, code in (("user_id", "user"), ("item_id", "item"))
    )
    als = ALS(rank=asked.rank, regParam=asked.regularisation, alpha=asked.alpha, implicitPrefs=True, seed=0)
    # Through a view, since Spark Connect's ML client cannot send a plan as deep as the readers'.
    spark, view = likes.sparkSession, f"swayrec_{secrets.token_hex(8)}"
    counts.join(users, "user_id").join(items, "item_id").createTempView(view)
    try:
        model = als.setNumBlocks(blocks).setMaxIter(_ITERATIONS).fit(spark.table(view))
    finally:
        spark.catalog.dropTempView(view)
    return {
        "user_factors": model.userFactors.withColumnRenamed("id", "user").join(users, "user"),
        "item_factors": model.itemFactors.withColumnRenamed("id", "item").join(items, "item"),
    }
