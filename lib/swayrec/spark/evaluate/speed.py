"""Time the relevance lists on a sample of the test groups."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from swayrec.arrays.arrow import flatten
from swayrec.arrays.sparse import starts_of
from swayrec.data.profiles import shards_of
from swayrec.evaluation.slices import SINGLE
from swayrec.evaluation.speed import SPEED_SCHEMA, time_depths
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.depth import asked_depth
from swayrec.plugins import METHODS
from swayrec.serving.recommender import Recommender
from swayrec.settings import Settings
from swayrec.settings.recommend import Recommend
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.evaluate.held_out import HeldOut
from swayrec.spark.evaluate.trial_model import TrialModel
from swayrec.spark.recommend.chunks import map_requests
from swayrec.spark.recommend.requests import Batch
from swayrec.spark.releases import from_arrow, to_arrow

_MOST_ENTRIES = 20_000_000  # in the sample's lists
_MOST_MEMBERS = 3_000


def depth_against_speed(trial: TrialModel, test: HeldOut, ks: list[int]) -> pa.Table:
    """One task times a sample of the test groups, with every item of the fit available and no filter."""
    shared = trial.catalogue.shared
    settings, catalogue = shared.settings, Catalogue(shared)
    depths = {
        str(depth): _entries(depth, settings, len(catalogue))
        for depth in (0, *(() if catalogue.is_scaled else settings.evaluate.speed.depths))
    }
    method = METHODS.load(settings.recommend.method)
    name = "ctx_infl" if method.monotone is None or method.context == "none" else settings.recommend.method
    options = Recommend.model_validate({"method": name, "exclude_chosen": False})
    lists = trial.counts["users with preferences" if shared.preferences.composed else "profiles"]

    def measure(recommender: Recommender, rows: pa.Table) -> Iterator[pa.Table]:
        yield time_depths(recommender, rows, options, ks, depths, lists)

    members = min(_MOST_MEMBERS, _MOST_ENTRIES // (2 * max(1, min(len(catalogue), max(depths.values())))))
    sample = _sample(test, settings.evaluate.speed.groups, members, settings.evaluate.seed)
    broadcast = Broadcast(trial.profiles.sparkSession, catalogue)
    return to_arrow(
        map_requests(
            sample,
            trial.profiles.drop("chosen", "verdicts"),
            broadcast,
            trial.manifest,
            1,
            measure,
            SPEED_SCHEMA,
        )
    )


def _entries(depth: int | str, settings: Settings, items: int) -> int:
    lists = settings.relevance_lists.model_copy(update={"depth": depth})
    return asked_depth(settings.model_copy(update={"relevance_lists": lists}), items)


def _sample(test: HeldOut, groups: int, members: int, seed: int) -> Batch:
    """At most so many test choices' groups, with about so many members in all."""
    rows = test.batch.rows
    asked = [name for name in rows.columns if name in ("members", "time") or name.startswith("context_")]
    order = F.col("groups") == SINGLE, F.xxhash64(F.lit(seed), "fingerprint")
    table = to_arrow(rows.orderBy(*order).limit(groups).select(*asked))
    before = starts_of(pa.compute.list_value_length(table["members"]).to_numpy())
    count = int(np.sum(before[:-1] < max(1, members)))
    table = table.slice(0, count).append_column("request_id", pa.array(np.arange(count)))
    shards = shards_of(flatten(table["members"])[1]).tolist()
    # A last, huge group must not spread the sample over several chunks.
    return Batch(from_arrow(rows.sparkSession, table), count, min(_MOST_MEMBERS, int(before[count])), shards)
