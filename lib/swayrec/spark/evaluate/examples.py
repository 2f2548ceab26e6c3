"""A few test groups' lists, beside what they went on to choose."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import Window
from pyspark.sql import functions as F

from swayrec.evaluation.examples import EXAMPLES, MOST_CHOICES, examples_of
from swayrec.evaluation.slices import LOGGED, SINGLE
from swayrec.serving.recommender import Recommender
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.evaluate.held_out import HeldOut
from swayrec.spark.evaluate.trial_model import TrialModel
from swayrec.spark.recommend.chunks import map_requests
from swayrec.spark.recommend.requests import Batch
from swayrec.spark.releases import to_arrow


def example_lists(trial: TrialModel, test: HeldOut, count: int, seed: int) -> pa.Table:
    """The groups are drawn at random, and not by how well they were served."""
    rows, options = test.batch.rows.where(F.col("groups").isin(LOGGED, SINGLE)), trial.options
    drawn = rows.select("request_id").distinct().orderBy(F.xxhash64(F.lit(seed), "request_id")).limit(count)
    in_order = Window.partitionBy("request_id").orderBy(*{"time"} & {*rows.columns}, "fingerprint")
    first = rows.join(F.broadcast(drawn), "request_id").withColumn("serial", F.row_number().over(in_order))

    def describe(recommender: Recommender, table: pa.Table) -> Iterator[pa.Table]:
        yield examples_of(recommender, table.sort_by("serial").combine_chunks(), options)

    batch = Batch(first.where(F.col("serial") <= MOST_CHOICES), count, count)
    broadcast, stored = Broadcast(rows.sparkSession, trial.catalogue), trial.profiles.drop("relevance_list")
    return to_arrow(
        map_requests(batch, stored, broadcast, trial.manifest, 1, describe, EXAMPLES, options.exclude_chosen)
    )
