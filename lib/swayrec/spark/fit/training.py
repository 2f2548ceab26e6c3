"""Run a model's training functions on the cluster."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import from_npz, numbers, to_npz
from swayrec.arrays.batches import Batches, pieces
from swayrec.arrays.kernels import Array
from swayrec.data import profiles
from swayrec.data.habits import Habits
from swayrec.data.profiles import Profiles
from swayrec.learning.buckets import row_fields
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Kind, Records
from swayrec.learning.sample import Sample, gather_sample
from swayrec.learning.training import Learned, Training
from swayrec.spark.arrow_maps import map_tables, sum_arrays, union
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.fit.log_stats import LogStats
from swayrec.spark.fit.profiles import to_cells
from swayrec.spark.fit.sample import sample_users
from swayrec.spark.store.model_store import PARTS, cut, join
from swayrec.spark.store.scratch import stage_table, staged_table


class SparkTraining(Training):
    """`stage` works out rows of PARTS once, for reading several times."""

    def __init__(
        self,
        catalogue: Catalogue,
        logs: Mapping[str, LogStats],
        habits: Habits,
        stage: Callable[[DataFrame], DataFrame],
    ) -> None:
        self.catalogue, self.habits, self._logs, self._stage = catalogue, habits, logs, stage
        self.rows = {name: log.count for name, log in logs.items()}
        self.profiles: DataFrame | None = None  # from `on_ratings`
        every = pa.concat_tables(log.items.select(["item_id", "likes", "dislikes"]) for log in logs.values())
        codes, count = catalogue.shared.items.codes.find(every["item_id"]), len(catalogue.shared.items)
        self.likes, self.dislikes = (np.bincount(codes, numbers(sums), count) for sums in every.columns[1:])

    def _broadcast(self) -> Broadcast[Catalogue]:
        return Broadcast(next(iter(self._logs.values())).rows.sparkSession, self.catalogue)

    def sum_over_rows(
        self, count: Callable[[Catalogue, dict[str, Array]], Array], shape: tuple[int, ...]
    ) -> Array:
        catalogue = self._broadcast()

        def counted(batches: Batches) -> Iterator[Array]:
            for rows in pieces(batches, 1 << 21):
                liking = numbers(rows["weight"]) if "weight" in rows.column_names else np.ones(len(rows))
                yield count(
                    catalogue.value, row_fields(catalogue.value.shared, rows) | {"liking": liking}
                ).ravel()

        logs = (
            log.rows.drop("user_id", "members", "rating" if log.feedback.scale else "weight")
            for log in self._logs.values()
        )
        return sum_arrays(logs, counted, math.prod(shape)).reshape(shape)

    def on_sample(self, learn: Callable[[Catalogue, Sample], Learned], most: int = 4_000_000) -> Learned:
        catalogue, room = self._broadcast(), min(most, sum(log.records for log in self._logs.values()))

        def run(batches: Batches) -> Iterator[pa.Table]:
            yield cut(
                "learned",
                to_npz(learn(catalogue.value, gather_sample(catalogue.value.shared, batches, room))),
            )

        return from_npz(
            join(map_tables(sample_users(self._logs, most).repartition(1), run, PARTS))["learned"]
        )

    def on_ratings(
        self, learn: Callable[[Catalogue, Iterable[Records]], tuple[Learned, Profiles]]
    ) -> Learned:
        def run(catalogue: Catalogue, ratings: Iterable[Records]) -> Iterator[pa.Table]:
            learned, users = learn(catalogue, ratings)
            yield from (cut("learned", to_npz(learned)), stage_table("users", users.to_arrow()))

        staged = self._stage(map_ratings(self.catalogue, self._logs["choices"], run))
        self.profiles = staged_table(staged, "users", profiles.SCHEMA)
        return from_npz(join(staged.where(F.col("name") == "learned"))["learned"])

    def count_users(self) -> int:
        return self._logs["choices"].rows.agg(F.approx_count_distinct("user_id", 0.02)).collect()[0][0]

    def times_by_hour(self) -> tuple[Array, Array]:
        if not (timed := [log.rows.select("time").dropna() for log in self._logs.values() if log.span]):
            return np.zeros(0), np.zeros(0)
        hours = union(timed).groupBy(F.floor(F.col("time") / 3_600e6))
        table = hours.agg(F.max("time").alias("time"), F.count("*").alias("rows")).toArrow().sort_by("time")
        return numbers(table["time"]), numbers(table["rows"])


def map_ratings(
    catalogue: Catalogue, log: LogStats, work: Callable[[Catalogue, Iterable[Records]], Iterable[pa.Table]]
) -> DataFrame:
    """Call `work` once, in one task, on the ratings as they were given. It yields rows of PARTS."""
    rows, broadcast = log.rows, Broadcast(log.rows.sparkSession, catalogue)
    if "rating" in rows.columns:
        rows = rows.withColumn("weight", F.col("rating")).drop("rating").dropna(subset="weight")

    def run(cells: Batches) -> Iterable[pa.Table]:
        return work(broadcast.value, (Records.from_cells(Kind.SOLO, piece) for piece in pieces(cells, 2048)))

    return map_tables(to_cells(broadcast, Kind.SOLO, rows, 1, as_given=True).repartition(1), run, PARTS)
