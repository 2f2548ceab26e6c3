"""A model's stored rows, in users' own ids and names."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, Sparse, row_ids
from swayrec.data.manifest import Manifest
from swayrec.data.profiles import Profiles, Total
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.member_weights import influences_of, policy_of
from swayrec.ranking.direct import score_pairs
from swayrec.ranking.methods.method import Method

# The profile that each result row is about, and the row's own columns.
Decoded = tuple[Array, dict[str, pa.Array | Array]]
Rows = Callable[[Catalogue, Profiles, Manifest], Decoded]


def preferences(catalogue: Catalogue, profiles: Profiles, manifest: Manifest) -> Decoded:
    model = catalogue.shared.preferences
    rows = np.flatnonzero(profiles.totals[:, Total.EVIDENCE] > 0)
    vectors = model.preferences_of(profiles, profiles.user[rows], profiles.context[rows])
    vectors.sort_indices()
    features = catalogue.shared.feature_names.take(vectors.indices)
    return rows[row_ids(vectors.indptr)], {
        **dict(zip(features.column_names, features.columns, strict=True)),
        "preference": vectors.data,
    }


def influences(catalogue: Catalogue, profiles: Profiles, manifest: Manifest) -> Decoded:
    rows = np.flatnonzero(profiles.totals[:, Total.CHOICES] > 0)
    by_eq2, by_sway = influences_of(
        profiles.totals,
        rows,
        profiles.user_starts[profiles.user[rows]],
        policy_of(catalogue.shared, manifest, Method()),
    )
    choices = profiles.totals[rows, Total.CHOICES].astype(np.int64)
    credit = profiles.totals[rows, Total.CREDIT]
    return rows, {"influence": by_eq2, "sway": by_sway, "group_choices": choices, "credit": credit}


def relevance_lists(catalogue: Catalogue, profiles: Profiles, manifest: Manifest) -> Decoded:
    """One row for each listed vector, named by its first item."""
    rows = np.flatnonzero(np.diff(profiles.lists.starts))
    lists = profiles.lists.take(rows)
    items = Ragged(lists.starts, catalogue.item_of_code[lists.values])
    vectors = catalogue.shared.preferences.compose(profiles, profiles.user[rows], profiles.context[rows])
    scores = score_pairs(catalogue.ranker.space, Sparse.of(vectors), items)
    owner = row_ids(lists.starts)
    ranks = (np.arange(len(owner)) - lists.starts[owner] + 1).astype(np.int32)
    return rows[owner], {"rank": ranks, "item_id": catalogue.ids.take(items.values), "score": scores}
