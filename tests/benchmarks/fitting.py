"""Fitting against plain Spark SQL, from Parquet to Delta, on simulated TV logs."""

from unittest import mock

import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import swayrec
from swayrec.simulate.tv import Panel
from swayrec.spark.inputs import Input
from swayrec.spark.session import spark_session
from tests.benchmarks import plain_sql
from tests.benchmarks.logs import LOGS, link_tv_logs, tv_settings
from tests.benchmarks.timing import Ratio, note, timed

NO_LISTS = {"relevance_lists": {"depth": 0}}


def totals(frame, *columns):
    return (
        frame.groupBy("user_id")
        .agg(*map(F.sum, columns))
        .toArrow()
        .sort_by("user_id")
        .to_pandas()
        .to_numpy(float)
    )


def eq_2(spark, folder):
    """Ours is the whole job that adds a group log to stored preferences, with its checks and its publication."""
    config = tv_settings(folder, "tensor") | NO_LISTS
    choices, group_choices = Panel().logs()
    for name, log in zip(LOGS, (choices, group_choices[:1000]), strict=True):
        (folder / name).mkdir()
        pq.write_table(log, folder / name / "first.parquet", row_group_size=200_000)
    swayrec.fit(config)
    pq.write_table(group_choices[1000:], folder / "group_choices" / "rest.parquet", row_group_size=200_000)
    ours, model = timed(lambda: swayrec.update(config))
    note(f"Eq. 2, our steps: {model._published.manifest.seconds}")
    plain_sql.tensor(spark, folder)
    theirs, rows = timed(lambda: plain_sql.influences(spark, folder))
    assert totals(model.influences, "credit", "group_choices") == pytest.approx(
        totals(rows, "credit", "choices")
    )
    return Ratio("Eq. 2, 1.4M group rows", "Spark SQL", ours, theirs, 5)


def tensor(spark, folder):
    """Ours is the whole fit, which also checks each row and keeps what each user chose."""
    link_tv_logs(folder, 3)
    config = tv_settings(folder, "tensor", ("choices", "items")) | NO_LISTS
    ours, model = timed(lambda: swayrec.fit(config))
    note(f"tensor, our steps: {model._published.manifest.seconds}")
    theirs, rows = timed(lambda: plain_sql.tensor(spark, folder))
    some = list(range(0, 240_000, 2400))
    sums = model.local(some)._recommender.profiles.sums.data
    assert sorted(sums) == sorted(rows.where(F.col("user_id").isin(some)).toArrow()["weight"].to_pylist())
    return Ratio(
        f"tensor preferences, {model.summary.counts['choices'] / 1e6:.0f}M rows", "Spark SQL", ours, theirs, 2
    )


def checks(folder):
    """The same fit with every row taken as good, and the guide taken to cover the choices."""
    link_tv_logs(folder, 1)
    config = tv_settings(folder, "tensor")
    unchecked = property(
        lambda source: source.judged.drop("source", "row").withColumn("problem", F.lit(None).cast("string"))
    )
    with (
        mock.patch.object(Input, "checked", unchecked),
        mock.patch("swayrec.spark.fit.checks.check_guide_covers"),
    ):
        without = timed(lambda: swayrec.fit(config))[0]
    return Ratio(
        "fit with its checks, 50M rows",
        "without them",
        timed(lambda: swayrec.fit(config))[0],
        without,
        1 / 1.15,
    )


def run(folder):
    spark = spark_session()
    yield eq_2(spark, folder / "paper")
    yield tensor(spark, folder / "large")
    yield checks(folder / "checks")
