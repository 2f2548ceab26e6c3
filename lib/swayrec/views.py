"""A model's stored rows as DataFrames, in users' own ids and names."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import Batches, map_tables, pieces
from swayrec.cluster.parcel import Parcel
from swayrec.columns import dimension_columns
from swayrec.compiled import Array
from swayrec.profiles import CHOICES, CREDIT, EVIDENCE, Profiles
from swayrec.ranking.direct import score_pairs
from swayrec.ranking.sparse import Ragged, Sparse, owners
from swayrec.serving.members import influences_of
from swayrec.serving.recommender import policy_of
from swayrec.store.manifest import Manifest

# The profile that each result row is about, and the row's own columns.
Rows = Callable[[Catalogue, Profiles, Manifest], tuple[Array, dict[str, pa.Array | Array]]]


def view(stored: DataFrame, catalogue: Catalogue, manifest: Manifest, rows_of: Rows) -> DataFrame:
    """user_id, a column for each dimension (all null in the universal context), then those of `rows_of`."""
    parcel = Parcel(stored.sparkSession, catalogue)

    def decode(catalogue: Catalogue, profiles: Profiles) -> pa.Table:
        rows, columns = rows_of(catalogue, profiles, manifest)
        user_ids = profiles.user_ids.cast(manifest.id_type("user_id")).take(profiles.user[rows])
        context = catalogue.shared.contexts.describe(profiles.context[rows])
        return pa.table(
            [user_ids, *context.values(), *columns.values()],
            names=["user_id", *dimension_columns(context, ["user_id", *columns]), *columns],
        )

    def run(batches: Batches) -> Iterator[pa.Table]:
        shared = parcel.open().shared
        for table in _whole_users(pieces(batches, 2_000)):
            yield decode(
                parcel.open(), Profiles.from_arrow(table, shared.preferences.sums_width, len(shared.book))
            )

    nobody = Profiles.nobody(catalogue.shared.preferences.sums_width)
    return map_tables(
        stored.repartition("shard").sortWithinPartitions("user_id"), run, decode(catalogue, nobody).schema
    )


def _whole_users(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Hold back each table's last user, whose rows may go on in the next."""
    held: list[pa.Table] = []
    for table in tables:
        table = pa.concat_tables([*held, table])
        cut = pa.compute.index(table["user_id"], table["user_id"][-1]).as_py()
        held = [table.slice(cut)]
        if cut:
            yield table.slice(0, cut)
    yield from held


def preferences(
    catalogue: Catalogue, profiles: Profiles, manifest: Manifest
) -> tuple[Array, dict[str, pa.Array | Array]]:
    model = catalogue.shared.preferences
    rows = np.flatnonzero(profiles.totals[:, EVIDENCE] > 0)
    vectors = model.compose(profiles, profiles.user[rows], profiles.context[rows])
    vectors.sort_indices()
    features = catalogue.shared.feature_names.take(vectors.indices)
    return rows[owners(vectors.indptr)], {
        **dict(zip(features.column_names, features.columns, strict=True)),
        "preference": vectors.data,
    }


def influences(
    catalogue: Catalogue, profiles: Profiles, manifest: Manifest
) -> tuple[Array, dict[str, pa.Array | Array]]:
    rows = np.flatnonzero(profiles.totals[:, CHOICES] > 0)
    by_eq2, by_sway = influences_of(
        profiles.totals, rows, profiles.user_starts[profiles.user[rows]], policy_of(catalogue, manifest)
    )
    choices = profiles.totals[rows, CHOICES].astype(np.int64)
    return rows, {
        "influence": by_eq2,
        "sway": by_sway,
        "group_choices": choices,
        "credit": profiles.totals[rows, CREDIT],
    }


def relevance_lists(
    catalogue: Catalogue, profiles: Profiles, manifest: Manifest
) -> tuple[Array, dict[str, pa.Array | Array]]:
    """One row for each listed vector, named by its first item."""
    rows = np.flatnonzero(np.diff(profiles.lists.starts))
    lists = profiles.lists.take(rows)
    items = Ragged(lists.starts, catalogue.item_of_book_code[lists.values])
    vectors = catalogue.shared.preferences.compose(profiles, profiles.user[rows], profiles.context[rows])
    scores = score_pairs(catalogue.ranker.space, Sparse.of(vectors), items)
    owner = owners(lists.starts)
    ranks = (np.arange(len(owner)) - lists.starts[owner] + 1).astype(np.int32)
    return rows[owner], {"rank": ranks, "item_id": catalogue.ids.take(items.values), "score": scores}
