"""The items that are most like others."""

import numpy as np
import pyarrow as pa

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged
from swayrec.learning.catalogue import Catalogue
from swayrec.ranking.eligibility import NO_FILTERS
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.ranker import Plan
from swayrec.ranking.rules import Rules
from swayrec.ranking.scoring import alone
from swayrec.serving.rows import flatten_lists


def similar_schema(id_type: pa.DataType) -> pa.Schema:
    return pa.schema({"source_id": id_type, "rank": pa.int32(), "item_id": id_type, "score": pa.float64()})


def similar_items(catalogue: Catalogue, sources: Array, k: int, rules: Rules) -> pa.Table:
    """For each of the items `sources`, the k others that are most like it, as far as any is like it at all.

    `rules` are those of one request. They may leave items out, and boost none.
    """
    itself = Ragged.of(np.arange(len(sources) + 1), sources)
    filters = NO_FILTERS._replace(rules=rules.without_boosts()).take(0 * sources)._replace(excluded=itself)
    each = alone(catalogue.unit_likeness.vectors, sources.astype(np.int64))
    source, *columns = flatten_lists(catalogue.likeness.rank(each, filters, Plan(k, Average())).lists)
    ranks, items, scores = columns
    ids = catalogue.ids
    rows = pa.table(
        [ids.take(sources[source]), ranks, ids.take(items), scores], schema=similar_schema(ids.type)
    )
    return rows.filter(scores > 1e-9)
