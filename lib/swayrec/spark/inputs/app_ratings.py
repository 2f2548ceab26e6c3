"""The ratings that `swayrec serve` has written, as more rows of the solo log."""

import statistics
from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import Column
from pyspark.sql import functions as F

from swayrec.data.feedback import APP_SCALE
from swayrec.data.manifest import Manifest
from swayrec.spark.inputs.input import Checkpoint, Input
from swayrec.spark.releases import try_cast

NO_FILES: Checkpoint = {"files": []}


def joint_checkpoint(of_log: Checkpoint | None, of_ratings: Checkpoint | None) -> Checkpoint | None:
    return of_log if of_ratings == NO_FILES else {"log": of_log, "ratings": of_ratings}


def split_checkpoint(checkpoint: Checkpoint | None) -> tuple[Checkpoint | None, Checkpoint | None]:
    return (
        (checkpoint["log"], checkpoint["ratings"])
        if checkpoint and "ratings" in checkpoint
        else (checkpoint, NO_FILES)
    )


def ratings_read(manifest: Manifest) -> list[str]:
    """The names of the files that a model has learned from."""
    files = (split_checkpoint(manifest.marks.get("choices"))[1] or {}).get("files", ())
    return [path.rpartition("/")[2] for path, *_ in files]


def with_app_ratings(log: Input, ratings: Input, whole_log: Callable[[], Input], min_weight: float) -> Input:
    """In the log's own terms. Among amounts, a like is a usual choice, and any other rating only counts as met."""
    types, liking = dict(log.judged.dtypes), APP_SCALE.liking_of(F.col("weight"))
    if log.feedback.scale:
        weight = log.feedback.scale.rating_at(liking)
    else:
        weight = F.when(liking > 0, _usual_amount(whole_log(), min_weight)).otherwise(0.0)
    cast = {name: try_cast(F.col(name), types[name]) for name in ("user_id", "item_id")}
    ids = {
        name: F.when(each.cast("string") == F.col(name).cast("string"), each) for name, each in cast.items()
    }
    unfit: Column = F.when(~F.coalesce(F.abs(liking) <= 1, F.lit(False)), "a rating is not from 1 to 5")
    unfit = unfit.when(ids["user_id"].isNull() | ids["item_id"].isNull(), "an id is not of the log's type")
    rows = ratings.judged.withColumns(ids | {"weight": weight, "problem": F.coalesce("problem", unfit)})
    rows = rows if "time" in types else rows.drop("time")
    judged = log.judged.unionByName(rows, allowMissingColumns=True)
    return replace(log, judged=judged, remedies={**ratings.remedies, **log.remedies})


def _usual_amount(log: Input, min_weight: float) -> float:
    first = (
        log.rows.select("weight").where((F.col("weight") > 0) & (F.col("weight") >= min_weight)).take(1001)
    )
    return statistics.median_low([row.weight for row in first] or [max(1.0, min_weight)])
