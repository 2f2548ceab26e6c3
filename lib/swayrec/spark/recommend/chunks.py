"""Bring requests and their members' profiles together on executors."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import distinct, flatten, numbers
from swayrec.arrays.batches import Batches, key_of, pieces, split_on
from swayrec.arrays.memory import release_memory
from swayrec.arrays.sparse import row_ids
from swayrec.data.contexts import NOWHERE, UNIVERSAL
from swayrec.data.group_history import group_contexts
from swayrec.data.habits import exclusion_of
from swayrec.data.manifest import Manifest
from swayrec.learning.catalogue import Catalogue
from swayrec.plugins import METHODS
from swayrec.serving.recommender import Recommender, uses_lists
from swayrec.serving.requests import distinct_members
from swayrec.settings.recommend import Recommend
from swayrec.spark.arrow_maps import map_tables
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.recommend.requests import Batch, good_requests
from swayrec.spark.shards import in_shards

CHUNK_MEMBERS = 8_000
CHUNK_BYTES = 64 << 20
CHUNK_ROWS = 1_000_000

Work = Callable[[Recommender, pa.Table], Iterable[pa.Table]]


def needed_columns(
    catalogue: Catalogue, manifest: Manifest, profiles: DataFrame, options: Recommend
) -> DataFrame:
    """Leave the large columns unread when no option uses them."""
    if not uses_lists(catalogue, manifest, options):
        profiles = profiles.drop("relevance_list")
    if catalogue.shared.preferences.scale and (options.explain or METHODS.load(options.method).vetoes):
        return profiles
    excludes = any(exclusion_of(options.exclude_chosen, manifest.habits))
    penalises = catalogue.shared.preferences.repeat_penalty < 1
    return profiles.drop("verdicts", *(() if excludes or penalises else ("chosen",)))


def map_requests(
    batch: Batch,
    profiles: DataFrame,
    catalogue: Broadcast[Catalogue],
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
    if batch.shards is not None:
        profiles = profiles.where(in_shards(batch.shards))
    requests = batch.rows.withColumn("chunk", F.pmod(F.xxhash64("request_id"), F.lit(chunks)))
    parser, profiles, request_columns = batch.parser, profiles.drop("shard"), batch.schema.names
    keys = {"chunk": pa.int64(), "user_id": pa.string(), "context": pa.int64()}
    with_keys = pa.schema(dict(zip(request_columns, batch.schema.types, strict=True)) | keys)
    profile_columns = profiles.columns
    by_group = exclusion_of(exclude_chosen, manifest.habits).for_groups == "group"

    def add_keys(batches: Batches) -> Iterator[pa.Table]:
        for table in filter(len, (good_requests(parser, cells) for cells in pieces(batches, 100_000))):
            keys = _profile_keys(table, catalogue.value, by_group)
            # Requests pass through the join, so that they are read once; their keys match nothing.
            unmatched = table.append_column("user_id", table["request_id"].cast(pa.string()))
            unmatched = unmatched.append_column("context", pa.repeat(NOWHERE, table.num_rows))
            yield pa.concat_tables([unmatched, keys], promote_options="permissive")

    def run(batches: Batches) -> Iterator[pa.Table]:
        shared = catalogue.value.shared
        for _, parts in groupby(split_on(batches, "chunk"), key_of("chunk")):
            release_memory()
            table = pa.Table.from_batches(list(parts))
            is_request = numbers(table["context"]) == NOWHERE
            members = shared.read_profiles(table.select(profile_columns).filter(~is_request))
            yield from work(
                Recommender(catalogue.value, members, manifest),
                table.select(request_columns).filter(is_request).combine_chunks(),
            )

    rows = map_tables(requests, add_keys, with_keys).repartition("user_id", "context").distinct()
    joined = rows.join(profiles, ["user_id", "context"], "left")
    joined = joined.where((F.col("context") == NOWHERE) | F.col("evidence").isNotNull())
    by_chunk = joined.repartition(min(chunks, max(8, chunks // 4)), "chunk")
    return map_tables(by_chunk.sortWithinPartitions("chunk"), run, schema)


def _profile_keys(requests: pa.Table, catalogue: Catalogue, by_group: bool) -> pa.Table:
    """The distinct (chunk, user_id, context) that requests may need."""
    shared = catalogue.shared
    by_group = by_group or shared.preferences.repeat_penalty < 1
    starts, members = distinct_members(requests["members"])[:2] if by_group else flatten(requests["members"])
    (ids, user), request = distinct(members), row_ids(starts)
    contexts = shared.contexts.encode(requests)
    complete = shared.contexts.complete(contexts)
    levels = [*shared.preferences.levels(contexts), np.where(complete == UNIVERSAL, NOWHERE, complete)]
    levels = [level[request] for level in levels]
    if by_group:
        is_first = np.arange(len(members)) == starts[request]  # every member has the group's row
        levels.append(np.where(is_first, group_contexts(starts, members)[request], NOWHERE))
    chunk, user = (np.tile(each, len(levels)) for each in (numbers(requests["chunk"])[request], user))
    keys = pa.table({"chunk": chunk, "user": user, "context": np.concatenate(levels)})
    keys = keys.filter(numbers(keys["context"]) != NOWHERE).group_by(keys.column_names).aggregate([])
    keys = pa.table({"chunk": keys["chunk"], "user_id": ids.take(keys["user"]), "context": keys["context"]})
    trimmed = pc.utf8_trim_whitespace(keys["user_id"])  # which `look_up` tries next
    return pa.concat_tables(
        [keys, keys.set_column(1, "user_id", trimmed).filter(pc.not_equal(trimmed, keys["user_id"]))]
    )
