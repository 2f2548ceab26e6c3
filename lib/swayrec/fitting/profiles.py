"""One shuffle brings each user's rows together; a task then runs the three phases on a bucket of users."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec import profiles
from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import Batches, key_of, map_tables, pieces, split_on
from swayrec.cluster.parcel import Parcel
from swayrec.columns import distinct, flatten, numbers, whole
from swayrec.compiled import Array
from swayrec.contexts import UNIVERSAL, Contexts
from swayrec.fitting import records
from swayrec.fitting.influence import learn_influences
from swayrec.fitting.preferences import learn_met, learn_preferences
from swayrec.fitting.records import NO_TIME, Kind, Records
from swayrec.fitting.relevance_lists import learn_relevance_lists
from swayrec.profiles import CHOSEN, DISLIKED, LIKED, MET, SHARDS, Profiles
from swayrec.ranking.sparse import owners, widen
from swayrec.shared_model import SharedModel
from swayrec.together import group_contexts

PIECE_ROWS = 1 << 20
_LOG_BYTES, _PIECE_BYTES = 24 << 20, 8 << 20


def bucket_count(rows: int, list_entries: int = 0) -> int:
    """Enough buckets that one fits in a worker, and that a small log still reaches several cores."""
    return int(
        np.clip(max(rows // 400_000, list_entries // 10_000_000, min(16, rows // 2000)), 1, SHARDS - 1)
    )


def learn_profiles(
    catalogue: Parcel[Catalogue],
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
            if learned := _learn_bucket(catalogue.open(), bucket, stored_contexts):
                yield learned.with_lists(learn_relevance_lists(catalogue.open(), learned, depth)).to_arrow()

    every = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), cells)
    # Lists can take far more work than their rows' bytes tell Spark, so it may not merge these partitions.
    by_user = every.repartition(min(buckets, max(8, buckets // 4)), "bucket")
    return map_tables(by_user.sortWithinPartitions("bucket", "kind"), learn, profiles.SCHEMA)


def to_cells(
    catalogue: Parcel[Catalogue], kind: Kind, log: DataFrame, buckets: int, as_given: bool = False
) -> DataFrame:
    """With `as_given`, weights are not transformed as the preference model would."""

    def pack(batches: Batches) -> Iterator[pa.Table]:
        for rows in pieces(batches, PIECE_ROWS, _LOG_BYTES):
            for packed in _to_records(catalogue.open().shared, kind, rows, as_given):
                if len(packed.user):
                    yield packed.to_cells(buckets)

    return map_tables(log, pack, records.SCHEMA)


def row_fields(shared: SharedModel, rows: pa.Table) -> dict[str, Array]:
    """The item, context and time of log rows, as codes."""
    items = shared.book.codes.find(rows["item_id"])
    if items.min() < 0:
        raise RuntimeError("A log changed between two readings. Save a sampled or limited DataFrame first.")
    times = numbers(rows["time"], NO_TIME) if "time" in rows.column_names else np.full(rows.num_rows, NO_TIME)
    return {"item": items, "context": shared.contexts.encode(rows), "time": times}


def verdicts_of(weights: Array, is_rated: Array | bool = False) -> Array:
    return np.where(weights > 0, np.where(is_rated, LIKED, CHOSEN), np.where(weights < 0, DISLIKED, MET))


def _to_records(shared: SharedModel, kind: Kind, rows: pa.Table, as_given: bool) -> Iterator[Records]:
    """One record for each row of a solo log, and for each member of a group's row."""
    weights = rows["score" if kind == Kind.SCORE else "weight"]
    fields, is_light = row_fields(shared, rows), numbers(weights.is_null())
    fields["weight"] = numbers(weights)
    fields["verdict"] = verdicts_of(
        fields["weight"], "rating" in rows.column_names and numbers(rows["rating"].is_valid())
    )
    if not as_given:
        fields["weight"] = shared.preferences.row_weights(fields["weight"], fields["time"])
    kinds = [kind]
    if kind == Kind.GROUP:
        starts, ids = flatten(rows["members"])
        row, contexts = owners(starts), group_contexts(starts, ids)
        fields, is_light = {name: values[row] for name, values in fields.items()}, is_light[row]
        yield _met(ids, fields["item"], contexts[row])
        kinds += [Kind.SHARED_TASTE] * ("shared_taste" in shared.taste)
    else:
        ids = whole(rows["user_id"])
    if is_light.any():
        yield _met(ids.filter(is_light), fields["item"][is_light], UNIVERSAL)
        ids, fields = ids.filter(~is_light), {name: values[~is_light] for name, values in fields.items()}
    users = distinct(ids)
    yield from (Records.of(each, *users, **fields) for each in kinds)


def _met(user_ids: pa.Array, items: Array, contexts: Array | int) -> Records:
    return Records.of(Kind.MET, *distinct(user_ids), item=items, context=contexts, weight=0, verdict=MET)


def _learn_bucket(catalogue: Catalogue, bucket: Batches, stored_contexts: Contexts | None) -> Profiles | None:
    """Rows stream through in pieces, so a user with a tenth of the log takes no more memory than their sums."""
    shared = catalogue.shared
    preferences: list[Profiles] = []
    influences: list[Profiles] = []
    met: list[Profiles] = []
    for kind, batches in groupby(bucket, key_of("kind")):
        for cells in pieces(batches, PIECE_ROWS, _PIECE_BYTES):
            if kind == Kind.GROUP:
                known = preferences[0] if preferences else Profiles.nobody()
                part = learn_influences(catalogue, known, Records.from_cells(Kind.GROUP, cells))
                influences = [Profiles.total([*influences, part])]
                continue
            if kind == Kind.MET:
                met = [
                    Profiles.total([*met, learn_met(Records.from_cells(Kind.MET, cells), len(shared.book))])
                ]
                continue
            if kind == Kind.STORED:
                part = Profiles.from_arrow(cells, shared.preferences.sums_width, len(shared.book))
                if stored_contexts:
                    part = replace(part, context=shared.contexts.recode(part.context, stored_contexts))
            else:
                part = learn_preferences(shared, Records.from_cells(Kind(kind), cells))
            preferences = [Profiles.total([*preferences, part])]
    total = Profiles.total(preferences + influences + met)
    return replace(total, sums=widen(total.sums, shared.preferences.sums_width))
