"""A team's own factors, for the model `given`. The items' come to the driver, and the users' stay on the executors."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from swayrec import limits
from swayrec.arrays.arrow import combine_chunks, distinct, flatten
from swayrec.arrays.batches import Batches, pieces
from swayrec.arrays.kernels import Array
from swayrec.data import profiles
from swayrec.data.anchors import as_matrix
from swayrec.data.profiles import TOTALS, Profiles, Total
from swayrec.errors import InputError
from swayrec.spark.arrow_maps import arrow_schema, map_tables
from swayrec.spark.fit.log_stats import without_users
from swayrec.spark.inputs import Inputs
from swayrec.spark.validator import Validator


class Factors(NamedTuple):
    users: DataFrame  # user_id, factors
    user_count: int
    user_length: float  # of their factors, on average
    item_ids: pa.Array
    item_factors: Array  # [items, rank]

    @property
    def id_types(self) -> dict[str, str]:
        return {
            "user_id": str(arrow_schema(self.users).field("user_id").type),
            "item_id": str(self.item_ids.type),
        }

    def profiles(self) -> DataFrame:
        """Rows of `profiles.SCHEMA`."""

        def convert(batches: Batches) -> Iterator[pa.Table]:
            for rows in pieces(batches, 50_000):
                (ids, user), totals = distinct(rows["user_id"]), np.zeros((len(rows), len(TOTALS)))
                totals[:, Total.EVIDENCE] = 1
                sums = csr_array(as_matrix(combine_chunks(rows["factors"])), dtype=float)
                yield Profiles.gather(ids, user, np.zeros(len(user), np.int64), totals, sums).to_arrow()

        return map_tables(self.users, convert, profiles.SCHEMA)


def read_factors(validator: Validator, inputs: Inputs, forgotten: DataFrame | None) -> Factors | None:
    if not (of_users := inputs.get("user_factors")) or not (of_items := inputs.get("item_factors")):
        return None
    items = validator.collect("item_factors", of_items, limits.ITEMS)
    users, length = without_users(of_users.checked, forgotten), F.array_size("factors")
    squares = F.aggregate("factors", F.lit(0.0), lambda total, each: total + each * each)
    by_user = users.groupBy("problem", "user_id").agg(
        F.count("*").alias("rows"), F.max(length).alias("length"), F.max(F.sqrt(squares)).alias("norm")
    )
    repeated = F.min(F.when(F.col("rows") > 1, F.col("user_id"))).alias("repeated")
    sums = (
        F.sum("rows").alias("rows"),
        repeated,
        F.collect_set("length").alias("lengths"),
        F.avg("norm").alias("norm"),
    )
    by_problem = {row.problem: row for row in by_user.groupBy("problem").agg(*sums).collect()}
    validator.bad_rows("user_factors", of_users, {problem: row.rows for problem, row in by_problem.items()})
    if (good := by_problem.get(None)) is None or not items.num_rows:
        raise InputError(f"{(of_items if good else of_users).label}: no usable rows. Nothing was published.")
    counts = pc.value_counts(items["item_id"])
    for source, example in (
        (of_users, good.repeated),
        (of_items, pc.min(counts.field(0).filter(pc.greater(counts.field(1), 1))).as_py()),
    ):
        if example is not None:
            raise InputError(f"{source.label}: {example!r} has several rows of factors. Keep one.")
    lengths = np.unique(np.diff(flatten(items["factors"])[0])).tolist()
    if len({*lengths, *good.lengths}) > 1:
        raise InputError(
            f"{of_users.label} has factors of length {sorted(good.lengths)[:3]}, and {of_items.label} of "
            f"{lengths[:3]}. All must have one length."
        )
    rows = users.where(F.col("problem").isNull()).drop("problem")
    ids, factors = combine_chunks(items["item_id"]), as_matrix(combine_chunks(items["factors"]))
    return Factors(rows, good.rows, float(f"{good.norm:.6g}"), ids, factors)
