"""Run a model's training functions on the cluster."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import distinct, flatten, from_npz, numbers, to_npz
from swayrec.arrays.batches import Batches, key_of, pieces, split_on
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import row_ids
from swayrec.data import profiles
from swayrec.data.habits import Habits
from swayrec.data.profiles import Profiles
from swayrec.learning import records
from swayrec.learning.buckets import PIECE_ROWS, row_fields
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Kind, Records
from swayrec.learning.sample import Sample, gather_sample
from swayrec.learning.training import HOUR, Hours, Keyed, Learned, Rows, Step, Training
from swayrec.spark.arrow_maps import map_tables, sum_arrays, union
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.fit.keyed import KEYED, a_task_each, collect_by_key, reduce_by_key, to_cells_by_key
from swayrec.spark.fit.log_stats import LogStats
from swayrec.spark.fit.profiles import LOG_BYTES, to_cells
from swayrec.spark.fit.sample import sample_users
from swayrec.spark.inputs.members import chooser_key
from swayrec.spark.releases import to_arrow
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
        self.records = sum(log.records for log in logs.values())
        self.profiles: DataFrame | None = None  # from `on_ratings`
        every = pa.concat_tables(log.items.select(["item_id", "likes", "dislikes"]) for log in logs.values())
        codes, count = catalogue.shared.items.codes.find(every["item_id"]), len(catalogue.shared.items)
        self.likes, self.dislikes = (np.bincount(codes, numbers(sums), count) for sums in every.columns[1:])

    def _broadcast(self) -> Broadcast[Catalogue]:
        return Broadcast(next(iter(self._logs.values())).rows.sparkSession, self.catalogue)

    def _row_frames(self, with_keys: bool, with_users: bool) -> Iterator[DataFrame]:
        """With a weight only where it is a liking."""
        for log in self._logs.values():
            in_group = "members" in log.rows.columns
            rows = log.rows.drop("rating", *([] if log.feedback.scale else ["weight"]))
            if with_keys:
                rows = rows.withColumn("group_key", chooser_key(rows))
            rows = rows.withColumn("in_group", F.lit(in_group))
            yield rows if with_users else rows.drop("user_id", "members")

    def sum_over_rows(
        self, count: Callable[[Catalogue, Rows], Array], shape: tuple[int, ...], with_keys: bool = False
    ) -> Array:
        catalogue = self._broadcast()

        def counted(batches: Batches) -> Iterator[Array]:
            for rows in pieces(batches, PIECE_ROWS):
                yield count(catalogue.value, _fields(catalogue.value, rows)).ravel()

        return sum_arrays(self._row_frames(with_keys, False), counted, math.prod(shape)).reshape(shape)

    def by_user(
        self,
        label: Callable[[Rows], Array],
        with_keys: bool,
        blocks: int,
        first: Callable[[Catalogue, Iterable[Records]], Keyed],
        *steps: tuple[Step, int],
    ) -> dict[int, Learned]:
        catalogue = self._broadcast()

        def pack(batches: Batches) -> Iterator[pa.Table]:
            for rows in pieces(batches, PIECE_ROWS, LOG_BYTES):
                fields, row = _fields(catalogue.value, rows), np.arange(len(rows))
                if "members" in rows.column_names:
                    starts, ids = flatten(rows["members"])
                    row = row_ids(starts)
                else:
                    ids = rows["user_id"]
                kept = {
                    "item": fields["item"],
                    "weight": fields["liking"],
                    "time": fields["time"],
                    "verdict": label(fields),
                }
                kept = {name: values[row] for name, values in kept.items()}
                yield Records.of(Kind.SOLO, *distinct(ids), **kept, context=0).to_cells(blocks)

        def run_first(batches: Batches) -> Iterator[pa.Table]:
            for bucket, block in groupby(split_on(batches, "bucket"), key_of("bucket")):
                cells = pieces(block, PIECE_ROWS, 4 << 20)
                yield from to_cells_by_key(
                    bucket, first(catalogue.value, (Records.from_cells(Kind.SOLO, each) for each in cells))
                )

        cells = union(map_tables(rows, pack, records.SCHEMA) for rows in self._row_frames(with_keys, True))
        results = map_tables(
            a_task_each(cells, "bucket", blocks).sortWithinPartitions("bucket"), run_first, KEYED
        )
        for step, keys in steps:
            results = reduce_by_key(results, lambda *given, step=step: step(catalogue.value, *given), keys)
        return collect_by_key(results)

    def on_sample(self, learn: Callable[[Catalogue, Sample], Learned], most: int = 4_000_000) -> Learned:
        catalogue, room = self._broadcast(), min(most, self.records)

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

    def hours(self) -> Hours:
        if not (timed := [rows for rows in self._row_frames(False, False) if "time" in rows.columns]):
            return Hours(*np.zeros((3, 0), np.int64))
        hours = union(rows.select("time", "in_group").dropna() for rows in timed).groupBy(
            F.floor(F.col("time") / HOUR)
        )
        table = to_arrow(hours.agg(F.max("time").alias("time"), F.count("*"), F.count_if("in_group")))
        return Hours(*map(numbers, table.sort_by("time").columns[1:]))


def _fields(catalogue: Catalogue, rows: pa.Table) -> dict[str, Array]:
    fields = row_fields(catalogue.shared, rows) | {"in_group": numbers(rows["in_group"])}
    fields["liking"] = numbers(rows["weight"]) if "weight" in rows.column_names else np.ones(len(rows))
    return fields | (
        {"group_key": numbers(rows["group_key"]).astype(np.int32)} if "group_key" in rows.column_names else {}
    )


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
