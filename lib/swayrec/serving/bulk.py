"""Bring requests and their members' profiles together on executors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import Batches, arrow_schema, key_of, map_tables, pieces, split_on
from swayrec.cluster.parcel import Parcel
from swayrec.cluster.shards import in_shards, shard_of
from swayrec.columns import distinct, flatten, numbers
from swayrec.contexts import UNIVERSAL
from swayrec.errors import InputError
from swayrec.habits import exclusion_of
from swayrec.inputs import Input
from swayrec.preferences.base import NOWHERE
from swayrec.profiles import Profiles
from swayrec.ranking.methods import METHODS
from swayrec.ranking.sparse import owners
from swayrec.screening import Screening
from swayrec.serving.recommender import Recommender, uses_lists
from swayrec.serving.requests import NO_TIME_ERROR, distinct_members, micros
from swayrec.settings.recommend import Recommend
from swayrec.store.manifest import Manifest
from swayrec.together import group_contexts

CHUNK_MEMBERS = 12_000
CHUNK_BYTES = 64 << 20
CHUNK_ROWS = 1_000_000
FEW_MEMBERS = 3_000  # up to here, only their shards of `profiles` are read

Work = Callable[[Recommender, pa.Table], Iterable[pa.Table]]


@dataclass(frozen=True)
class Batch:
    """Requests that passed their checks."""

    rows: DataFrame
    requests: int
    members: int


def check_requests(
    source: Input, screening: Screening, catalogue: Catalogue, options: Recommend, name: str = "requests"
) -> Batch:
    frame = source.checked
    if options.time is not None:
        default = F.lit(micros(options.time, catalogue.shared.contexts.timezone)).cast("long")
        frame = frame.withColumn("time", F.coalesce("time", default) if "time" in frame.columns else default)
    untimed = F.col("time").isNull() if "time" in frame.columns else F.lit(True)
    by_id = frame.groupBy("problem", "request_id").agg(
        F.count("*").alias("rows"), F.sum(F.size("members")).alias("members"), F.max(untimed).alias("untimed")
    )
    surveyed = by_id.groupBy("problem").agg(
        F.sum("rows").alias("rows"),
        F.sum("members").alias("members"),
        F.min(F.when(F.col("rows") > 1, F.col("request_id"))).alias("repeated"),
        F.min(F.when(F.col("untimed"), F.col("request_id"))).alias("untimed"),
    )
    by_problem = {row.problem: row for row in surveyed.collect()}
    screening.bad_rows(name, source, {problem: row.rows for problem, row in by_problem.items()})
    rows = frame.where(F.col("problem").isNull()).drop("problem")
    if (good := by_problem.get(None)) is None:
        return Batch(rows, 0, 0)
    if good.repeated is not None:
        raise InputError(
            f"{source.label}: request_id {good.repeated!r} occurs more than once. Each must be unique."
        )
    if good.untimed is not None and catalogue.availability is not None:
        raise InputError(f"{source.label}: request {good.untimed!r} has no time. {NO_TIME_ERROR}")
    dimensions = enumerate(catalogue.shared.settings.context.dimensions.items())
    lacking = [
        name for at, (name, each) in dimensions if not each.is_column and f"context_{at}" not in frame.columns
    ]
    if lacking and "time" not in frame.columns:
        screening.progress.warn(
            f"{source.label} has no column `time`, so `{lacking[0]}` is unknown. Map one with  columns: {{time: ...}}  "
            "or set recommend.time."
        )
    return Batch(rows, good.rows, good.members)


def needed_columns(
    catalogue: Catalogue, manifest: Manifest, profiles: DataFrame, options: Iterable[Recommend]
) -> DataFrame:
    """Leave the large columns unread when no option uses them."""
    options = list(options)
    if not any(uses_lists(catalogue, manifest, option) for option in options):
        profiles = profiles.drop("relevance_list")
    if catalogue.shared.preferences.scale and any(
        each.explain or METHODS[each.method].vetoes for each in options
    ):
        return profiles
    excludes = any(any(exclusion_of(option.exclude_chosen, manifest.habits)) for option in options)
    return profiles.drop("verdicts", *(() if excludes else ("chosen",)))


def map_requests(
    batch: Batch,
    profiles: DataFrame,
    catalogue: Parcel[Catalogue],
    manifest: Manifest,
    k: int,
    work: Work,
    schema: pa.Schema,
    exclude_chosen: bool | str = False,
) -> DataFrame:
    """Call `work` on chunks of a few thousand requests, each with a recommender that knows their members.

    A profile travels once to each chunk that needs it, however many of its requests name the user.
    """
    member_bytes = 4 * manifest.profile_bytes + (
        8 * manifest.depth if "relevance_list" in profiles.columns else 0
    )
    chunks = max(
        batch.members // CHUNK_MEMBERS,
        batch.members * member_bytes // CHUNK_BYTES,
        batch.requests * k // CHUNK_ROWS,
        min(16, batch.requests // 256),
        1,
    )
    requests = batch.rows.withColumn("members", F.col("members").cast("array<string>"))
    request_columns, profile_columns = (
        requests.columns,
        [name for name in profiles.columns if name != "shard"],
    )
    if batch.members <= FEW_MEMBERS:
        shards = (
            requests.select(F.explode("members").alias("id"))
            .select(shard_of(F.col("id")))
            .distinct()
            .toArrow()
        )
        profiles = profiles.where(in_shards(numbers(shards[0])))

    requests = requests.withColumn("chunk", F.pmod(F.xxhash64("request_id"), F.lit(chunks)))
    with_keys = pa.schema(
        [
            *(field.with_nullable(True) for field in arrow_schema(requests)),
            ("user_id", pa.string()),
            ("context", pa.int64()),
        ]
    )

    by_group = exclusion_of(exclude_chosen, manifest.habits).for_groups == "group"

    def add_keys(batches: Batches) -> Iterator[pa.Table]:
        for table in pieces(batches, 100_000):
            keys = _profile_keys(table, catalogue.open(), by_group)
            # Requests pass through the join, so that they are read once; their keys match nothing.
            unmatched = table.append_column("user_id", table["request_id"].cast(pa.string()))
            unmatched = unmatched.append_column("context", pa.repeat(NOWHERE, table.num_rows))
            yield pa.concat_tables([unmatched, keys], promote_options="permissive")

    def run(batches: Batches) -> Iterator[pa.Table]:
        shared = catalogue.open().shared
        for _, parts in groupby(split_on(batches, "chunk"), key_of("chunk")):
            table = pa.Table.from_batches(list(parts))
            is_request = numbers(table["context"]) == NOWHERE
            members = Profiles.from_arrow(
                table.select(profile_columns).filter(~is_request),
                shared.preferences.sums_width,
                len(shared.book),
            )
            yield from work(
                Recommender(catalogue.open(), members, manifest),
                table.select(request_columns).filter(is_request).combine_chunks(),
            )

    keys = map_tables(requests, add_keys, with_keys).repartition("user_id", "context").distinct()
    joined = keys.join(profiles.drop("shard"), ["user_id", "context"], "left")
    joined = joined.where((F.col("context") == NOWHERE) | F.col("evidence").isNotNull())
    by_chunk = joined.repartition(min(chunks, max(8, chunks // 4)), "chunk")
    return map_tables(by_chunk.sortWithinPartitions("chunk"), run, schema)


def _profile_keys(requests: pa.Table, catalogue: Catalogue, by_group: bool) -> pa.Table:
    """The distinct (chunk, user_id, context) that requests may need."""
    shared = catalogue.shared
    starts, members = (distinct_members if by_group else flatten)(requests["members"])
    (ids, user), request = distinct(members), owners(starts)
    contexts = shared.contexts.encode(requests)
    complete = shared.contexts.complete(contexts)
    levels = [*shared.preferences.levels(contexts), np.where(complete == UNIVERSAL, NOWHERE, complete)]
    levels = [level[request] for level in levels]
    if by_group:
        is_first = np.arange(len(members)) == starts[request]  # every member has the group's row
        levels.append(np.where(is_first, group_contexts(starts, members)[request], NOWHERE))
    keys = pa.table(
        {
            "chunk": np.tile(numbers(requests["chunk"])[request], len(levels)),
            "user": np.tile(user, len(levels)),
            "context": np.concatenate(levels),
        }
    )
    keys = keys.filter(numbers(keys["context"]) != NOWHERE).group_by(keys.column_names).aggregate([])
    return pa.table({"chunk": keys["chunk"], "user_id": ids.take(keys["user"]), "context": keys["context"]})
