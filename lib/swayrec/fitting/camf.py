"""Train `camf` in one executor task. The users' factors go to the store, never to the driver."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from swayrec import profiles
from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import Batches, map_tables, pieces
from swayrec.cluster.parcel import Parcel
from swayrec.columns import distinct, from_npz, numbers, to_npz
from swayrec.fitting.profiles import to_cells
from swayrec.fitting.records import Kind, Records
from swayrec.fitting.survey import Survey
from swayrec.fitting.training import Training
from swayrec.preferences.camf import item_side, user_side
from swayrec.preferences.camf_training import RatingRows, check_size, train
from swayrec.profiles import EVIDENCE, TOTALS, Profiles
from swayrec.shared_model import SharedModel
from swayrec.store.model_store import PARTS, cut, join
from swayrec.store.scratch import park_table, parked_table


def train_camf(training: Training) -> DataFrame:
    shared, log, parcel = training.catalogue.shared, training.logs["choices"], training.parcel()
    sizes = len(shared.book), len(shared.vocabulary), len(shared.contexts.condition_names)
    check_size(log.count, 1, *sizes, shared.settings.preferences.camf)
    if (
        log.count * (shared.settings.preferences.camf.rank + sizes[2]) > 10_000_000
    ):  # so many users could be too many
        users = log.rows.agg(F.approx_count_distinct("user_id", 0.02)).collect()[0][0]
        check_size(log.count, users, *sizes, shared.settings.preferences.camf)

    def learn(cells: Batches) -> Iterator[pa.Table]:
        shared = parcel.open().shared
        user_ids, ratings = rating_rows(shared, cells)
        trained = train(
            ratings, shared.vocabulary.without_own(shared.values), shared.settings.preferences.camf
        )
        totals = np.zeros((len(user_ids), len(TOTALS)))
        totals[:, EVIDENCE] = np.bincount(ratings.user)
        everyone = np.arange(len(user_ids))
        yield cut("learned", to_npz(item_side(trained, ratings, shared.settings.preferences.camf.caution)))
        yield park_table(
            "users",
            Profiles.gather(
                user_ids, everyone, 0 * everyone, totals, csr_array(user_side(trained))
            ).to_arrow(),
        )

    parked = training.park(map_tables(rating_cells(parcel, log), learn, PARTS))
    shared.preferences.learned |= from_npz(join(parked.where(F.col("name") == "learned"))["learned"])
    return parked_table(parked, "users", profiles.SCHEMA)


def rating_cells(parcel: Parcel[Catalogue], log: Survey) -> DataFrame:
    """The ratings as they were given, in one partition."""
    rows = log.rows
    if "rating" in rows.columns:
        rows = rows.withColumn("weight", F.col("rating")).drop("rating").dropna(subset="weight")
    return to_cells(parcel, Kind.SOLO, rows, 1, as_given=True).repartition(1)


def rating_rows(shared: SharedModel, cells: Batches) -> tuple[pa.Array, RatingRows]:
    """From `rating_cells`. Users are numbered by id, whatever order the rows came in."""
    ids, columns, users = [], [], 0
    for piece in pieces(cells, 2048):
        part = Records.from_cells(Kind.SOLO, piece)
        conditions = shared.contexts.conditions(part.rows["context"]).astype(np.int32)
        columns.append(
            (
                users + part.user,
                part.rows["item"].astype(np.int32),
                part.rows["weight"].astype(np.float32),
                conditions,
            )
        )
        ids.append(part.user_ids)
        users += len(part.user_ids)
    user_ids, user = distinct(pa.concat_arrays(ids))
    order = numbers(pc.sort_indices(user_ids))
    local_user, item, rating, conditions = map(np.concatenate, zip(*columns, strict=True))
    user = np.argsort(order).astype(np.int32)[user][local_user]
    return user_ids.take(order), RatingRows(
        user, item, rating, conditions, len(user_ids), len(shared.contexts.condition_names)
    )
