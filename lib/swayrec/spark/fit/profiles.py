"""One shuffle brings each user's rows together; a task then runs the three phases on a bucket of users."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import unpack
from swayrec.arrays.batches import Batches, key_of, pieces, split_on
from swayrec.arrays.kernels import Array
from swayrec.data import profiles
from swayrec.data.contexts import UNIVERSAL, Contexts
from swayrec.data.profiles import DISLIKED, MET, SHARDS
from swayrec.learning import records
from swayrec.learning.buckets import PIECE_ROWS, learn_bucket, to_records
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Kind
from swayrec.learning.relevance_lists import learn_relevance_lists
from swayrec.spark.arrow_maps import map_tables, sum_arrays, union
from swayrec.spark.broadcast import Broadcast

LOG_BYTES = 24 << 20


def bucket_count(rows: int, list_entries: int = 0) -> int:
    """Enough buckets that one fits in a worker, and that a small log still reaches several cores."""
    return int(
        np.clip(max(rows // 400_000, list_entries // 10_000_000, min(16, rows // 2000)), 1, SHARDS - 1)
    )


def learn_profiles(
    catalogue: Broadcast[Catalogue],
    logs: Mapping[Kind, DataFrame],
    buckets: int,
    depth: int,
    stored: DataFrame | None = None,
    stored_contexts: Contexts | None = None,
) -> DataFrame:
    """Rows of `profiles.SCHEMA`, from `logs` added to the `stored` rows."""
    cells = [to_cells(catalogue, kind, log, buckets) for kind, log in logs.items()]
    if stored is not None:
        bucket = (F.col("shard").cast("long") * buckets / SHARDS).cast("int")
        cells.append(
            stored.drop("relevance_list").withColumns({"bucket": bucket, "kind": F.lit(Kind.STORED.value)})
        )

    def learn(batches: Batches) -> Iterator[pa.Table]:
        for _, bucket in groupby(split_on(batches, "bucket", "kind"), key_of("bucket")):
            if learned := learn_bucket(catalogue.value, bucket, stored_contexts):
                yield learned.with_lists(learn_relevance_lists(catalogue.value, learned, depth)).to_arrow()

    every = union(cells)
    # Lists can take far more work than their rows' bytes tell Spark, so it may not merge these partitions.
    by_user = every.repartition(min(buckets, max(8, buckets // 4)), "bucket")
    return map_tables(by_user.sortWithinPartitions("bucket", "kind"), learn, profiles.SCHEMA)


def to_cells(
    catalogue: Broadcast[Catalogue], kind: Kind, log: DataFrame, buckets: int, as_given: bool = False
) -> DataFrame:
    """With `as_given`, weights are not transformed as the preference model would."""

    def pack(batches: Batches) -> Iterator[pa.Table]:
        for rows in pieces(batches, PIECE_ROWS, LOG_BYTES):
            for packed in to_records(catalogue.value.shared, kind, rows, as_given):
                if len(packed.user):
                    yield packed.to_cells(buckets)

    return map_tables(log, pack, records.SCHEMA)


def count_people(profiles: DataFrame, items: int) -> Array:
    """[items]: the users who chose or liked each, less those who disliked it."""

    def count(batches: Batches) -> Iterator[Array]:
        for rows in pieces(batches, 1 << 16):
            verdicts = unpack(rows["verdicts"], np.int8)[1]
            votes = (verdicts > MET) - 2.0 * (verdicts == DISLIKED)
            yield np.bincount(unpack(rows["chosen"], np.int32)[1], votes, items)

    return sum_arrays(
        [profiles.where(F.col("context") == UNIVERSAL).select("chosen", "verdicts")], count, items
    )
