"""How large the model will be, from a sample of its users."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.batches import Batches
from swayrec.data import profiles
from swayrec.data.profiles import SHARDS
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.depth import (
    DEPTHS,
    ENTRY_BYTES,
    Projection,
    asked_depth,
    choose_depth,
    keeps_no_lists,
    try_depths,
)
from swayrec.learning.records import Kind
from swayrec.learning.relevance_lists import is_listed
from swayrec.plugins import METHODS
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.fit.profiles import learn_profiles
from swayrec.spark.shards import shard_of

_SAMPLE_RECORDS = 100_000


def decide_depth(
    catalogue: Catalogue,
    broadcast: Broadcast[Catalogue],
    logs: Mapping[Kind, DataFrame],
    stored: DataFrame | None,
    records: int,
) -> int:
    """Learns a sample only if that could change the depth: deeper lists might pay, or the lists might not fit."""
    settings = catalogue.shared.settings
    if keeps_no_lists(catalogue):
        return 0
    method, projection = METHODS.load(settings.recommend.method), None
    might_pay = settings.relevance_lists.depth == "auto" and catalogue.needs_lists(method)
    if might_pay or not _surely_fit(catalogue, logs, records):
        projection = project(broadcast, logs, stored, records)
    return choose_depth(settings, len(catalogue), projection)


def _surely_fit(catalogue: Catalogue, logs: Mapping[Kind, DataFrame], records: int) -> bool:
    settings, shared = catalogue.shared.settings, catalogue.shared
    list_bytes = min(asked_depth(settings, len(catalogue)), len(catalogue)) * ENTRY_BYTES
    room = settings.relevance_lists.budget_gb * 1e9 / max(1, list_bytes)
    if 2 * records <= room:
        return True
    if not shared.taste:  # its users come from elsewhere than the logs
        return False
    lists_a_user = 1 if shared.preferences.composed else 1 + math.prod(map(len, shared.contexts.values))
    has_taste = {
        kind: log for kind, log in logs.items() if kind != Kind.GROUP or "shared_taste" in shared.taste
    }
    users = (
        log.select("user_id" if kind != Kind.GROUP else F.explode("members"))
        for kind, log in has_taste.items()
    )
    return sum(each.distinct().count() for each in users) * lists_a_user <= room


def project(
    catalogue: Broadcast[Catalogue], logs: Mapping[Kind, DataFrame], stored: DataFrame | None, records: int
) -> Projection:
    shards = min(SHARDS, math.ceil(SHARDS * _SAMPLE_RECORDS / max(1, records)))
    names = "lists", "bytes", "lengths", "costs"
    schema = pa.schema(
        zip(names, [pa.int64(), pa.int64(), pa.list_(pa.int64()), pa.list_(pa.float64())], strict=True)
    )

    def measure(batches: Batches) -> Iterator[pa.Table]:
        table = pa.Table.from_batches(list(batches), profiles.SCHEMA)
        shared = catalogue.value.shared
        sample = shared.read_profiles(table)
        listed = is_listed(shared.preferences, sample)
        if listed.any():
            lengths, costs = try_depths(catalogue.value, sample, np.flatnonzero(listed))
            yield pa.table([[listed.sum()], [table.nbytes], [lengths], [costs]], names=schema.names)

    sampled = {kind: _in_first_shards(log, shards) for kind, log in logs.items()}
    few = None if stored is None else stored.where(F.col("shard") < shards)
    rows = map_tables(learn_profiles(catalogue, sampled, 1, 0, few).coalesce(1), measure, schema).collect()
    if not rows and shards < SHARDS:  # so few users that the sample missed them all
        return project(catalogue, logs, stored, records // 16)
    (lists, size, lengths, costs), scale = rows[0] if rows else (0, 0, [0], 0 * DEPTHS), SHARDS / shards
    return Projection(int(lists * scale), int(size * scale), np.array(lengths), np.array(costs))


def _in_first_shards(log: DataFrame, shards: int) -> DataFrame:
    if "user_id" in log.columns:
        return log.where(shard_of(F.col("user_id")) < shards)
    return log.withColumn("members", F.filter("members", lambda member: shard_of(member) < shards)).where(
        F.size("members") > 0
    )
