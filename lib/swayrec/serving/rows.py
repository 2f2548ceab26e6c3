"""An answer as rows of the output table."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from swayrec.catalogue import Catalogue
from swayrec.columns import column_name, dimension_columns
from swayrec.compiled import Array, kernel
from swayrec.explaining import EXPLANATION_COLUMNS, explain, explanation_types, listed_items
from swayrec.explaining.contributions import member_contributions
from swayrec.ranking.block import Lists
from swayrec.ranking.sparse import owners
from swayrec.serving.members import BASES
from swayrec.serving.recommender import Answer, Recommender
from swayrec.settings.recommend import Recommend
from swayrec.store.manifest import Version

TIME = pa.timestamp("us", "UTC")
PREDICTED = "predicted_rating"
_BASES = pa.array(BASES)


@kernel
def flatten_lists(lists: Lists) -> tuple[Array, Array, Array, Array]:
    """Each listed item's request, rank, code and score."""
    total = lists.lengths.sum()
    requests, ranks, items, scores = (
        np.empty(total, np.int64),
        np.empty(total, np.int32),
        np.empty(total, np.int32),
        np.empty(total),
    )
    row = 0
    for request, length in enumerate(lists.lengths):
        for place in range(length):
            requests[row], ranks[row] = request, place + 1
            items[row], scores[row] = lists.items[request, place], lists.scores[request, place]
            row += 1
    return requests, ranks, items, scores


def constant_columns(batch: str, version: Version) -> dict[str, pa.Scalar]:
    return {"batch": pa.scalar(batch), "model_version": pa.scalar(version.number)}


def output_schema(catalogue: Catalogue, requests: pa.Schema, options: Recommend) -> pa.Schema:
    given = {name: requests.field(name).type for name in requests.names}
    types = {
        "request_id": given["request_id"],
        "rank": pa.int32(),
        "item_id": catalogue.id_type,
        "score": pa.float64(),
        PREDICTED: pa.float64() if catalogue.caution is not None else None,
        "basis": pa.string(),
        "batch": pa.string(),
        "model_version": pa.int64(),
        "group_id": given.get("group_id"),
        "time": TIME if "time" in given else None,
    }
    echoed = catalogue.shared.contexts.echo(requests.empty_table(), np.zeros(0, np.int64))
    types = {name: kind for name, kind in types.items() if kind is not None}
    types |= dict.fromkeys(_dimension_columns(echoed, types), pa.string())
    if options.explain:
        types |= explanation_types(given["members"].value_type, catalogue.id_type)
    return pa.schema(types)


def _dimension_columns(dimensions: Iterable[str], others: Iterable[str]) -> list[str]:
    """Clear of the explanations' even where there are none, since another batch of the table may have them."""
    return dimension_columns(map(column_name, dimensions), [*others, *EXPLANATION_COLUMNS])


def list_columns(
    recommender: Recommender, answer: Answer, options: Recommend
) -> tuple[Array, dict[str, pa.Array]]:
    """Each row's request, and the columns from rank to basis, then any explanations."""
    request, rank, item, score = flatten_lists(answer.ranked.lists)
    explanations = explain(recommender, answer, item, options) if options.explain else {}
    predicted = {}
    if (caution := recommender.catalogue.caution) is not None:
        starts, _, contributions, _ = member_contributions(recommender, answer, listed_items(answer, item))
        means = np.bincount(owners(starts), contributions, len(item)) + caution[item]
        predicted[PREDICTED] = pa.array(means, mask=np.diff(starts) == 0)
    return request, {
        "rank": pa.array(rank),
        "item_id": recommender.catalogue.ids.take(item),
        "score": pa.array(score),
        **predicted,
        "basis": _BASES.take(answer.seating.basis[request]),
        **explanations,
    }


def output_rows(
    recommender: Recommender,
    table: pa.Table,
    answer: Answer,
    options: Recommend,
    constants: Mapping[str, pa.Scalar],
) -> pa.Table:
    """`table` holds the requests."""
    request, listed = list_columns(recommender, answer, options)
    at, explanations = (
        pa.array(request),
        {name: listed.pop(name) for name in EXPLANATION_COLUMNS if name in listed},
    )
    columns = {"request_id": table["request_id"].take(at), **listed}
    columns |= {name: pa.repeat(value, len(request)) for name, value in constants.items()}
    if "group_id" in table.column_names:
        columns["group_id"] = table["group_id"].take(at)
    if "time" in table.column_names:
        columns["time"] = table["time"].cast(TIME).take(at)
    echoed = recommender.catalogue.shared.contexts.echo(table, answer.requests.contexts)
    for name, values in zip(_dimension_columns(echoed, columns), echoed.values(), strict=True):
        columns[name] = values.take(at)
    return pa.table(columns | explanations)
