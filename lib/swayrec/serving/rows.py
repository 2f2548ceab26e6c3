"""An answer as rows of the output table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import take
from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Ragged, row_ids, starts_of
from swayrec.data.manifest import Version
from swayrec.data.output_names import column_name, dimension_columns
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.member_weights import BASES
from swayrec.ranking.block import Lists
from swayrec.serving.explanations.columns import EXPLANATION_COLUMNS, explain, explanation_types
from swayrec.serving.explanations.contributions import member_contributions
from swayrec.serving.recommender import Answer, Recommender, Strategy
from swayrec.serving.variety.history import BATCH_NUMBER, GROUP_KEY, group_keys
from swayrec.settings.recommend import Recommend

TIME = pa.timestamp("us", "UTC")
PREDICTED = "predicted_rating"
_BASES = pa.array(BASES)
_USUAL = [
    "request_id",
    "rank",
    "item_id",
    "score",
    PREDICTED,
    "basis",
    "batch",
    "model_version",
    "group_id",
    "time",
]
_OPTIONAL = [*EXPLANATION_COLUMNS, GROUP_KEY, BATCH_NUMBER]  # another batch of the table may have them


@kernel
def flatten_lists(lists: Lists) -> tuple[Array, Array, Array, Array]:
    """Each listed item's request, rank, code and score."""
    total = lists.lengths.sum()
    requests, ranks = np.empty(total, np.int64), np.empty(total, np.int32)
    items, scores = np.empty(total, np.int32), np.empty(total)
    row = 0
    for request, length in enumerate(lists.lengths):
        for place in range(length):
            requests[row], ranks[row] = request, place + 1
            items[row], scores[row] = lists.items[request, place], lists.scores[request, place]
            row += 1
    return requests, ranks, items, scores


def constant_columns(batch: str, version: Version) -> dict[str, pa.Scalar]:
    return {"batch": pa.scalar(batch), "model_version": pa.scalar(version.number)}


def shown_columns(catalogue: Catalogue) -> dict[str, pa.Array]:
    """[items] for each of `output.item_columns`, under a name that the output has free."""
    names = dimension_columns(map(column_name, catalogue.shown), [*_USUAL, *_OPTIONAL], "item_")
    return dict(zip(names, map(catalogue.cells, catalogue.shown), strict=True))


def list_columns(recommender: Recommender, answer: Answer) -> tuple[Array, dict[str, pa.Array]]:
    """Each row's request, and the columns from rank to basis, then any explanations."""
    request, rank, item, score = flatten_lists(answer.ranked.lists)
    catalogue, explained = recommender.catalogue, answer.strategy.options.explain
    columns = {"rank": pa.array(rank), "item_id": take(catalogue.ids, item), "score": pa.array(score)}
    if explained or catalogue.caution is not None:
        listed = Ragged(starts_of(answer.ranked.lists.lengths), item)
        parts = member_contributions(recommender, answer, listed)
    if catalogue.caution is not None:
        means = np.bincount(row_ids(parts.starts), parts.amounts, len(item)) + catalogue.caution[item]
        columns[PREDICTED] = pa.array(means, mask=np.diff(parts.starts) == 0)
    columns |= {name: cells.take(item) for name, cells in shown_columns(catalogue).items()}
    columns["basis"] = take(_BASES, answer.weighed.basis[request])
    return request, columns | (explain(recommender, answer, listed, parts) if explained else {})


def output_rows(
    recommender: Recommender, table: pa.Table, strategy: Strategy, constants: Mapping[str, pa.Scalar]
) -> tuple[pa.Table, Answer]:
    """Answer the parsed requests in `table`."""
    recommender, requests = recommender.receive(table, strategy)
    answer = recommender.answer(requests, strategy)
    request, listed = list_columns(recommender, answer)
    explanations = {name: listed.pop(name) for name in EXPLANATION_COLUMNS if name in listed}
    columns = {"request_id": table["request_id"].take(at := pa.array(request)), **listed}
    columns |= {name: pa.repeat(value, len(request)) for name, value in constants.items()}
    if "group_id" in table.column_names:
        columns["group_id"] = table["group_id"].take(at)
    if "time" in table.column_names:
        columns["time"] = table["time"].cast(TIME).take(at)
    if strategy.options.lists_remembered:
        columns[GROUP_KEY] = group_keys(table).take(at)
    echoed = recommender.catalogue.shared.contexts.echo(table, answer.requests.contexts)
    names = dimension_columns(map(column_name, echoed), [*columns, *_OPTIONAL])
    columns |= {name: values.take(at) for name, values in zip(names, echoed.values(), strict=True)}
    return pa.table(columns | explanations), answer


def output_schema(catalogue: Catalogue, requests: pa.Schema, options: Recommend) -> pa.Schema:
    """Of `output_rows`, without ranking anything."""
    given = dict(zip(requests.names, requests.types, strict=True))
    types = {"request_id": given["request_id"], "rank": pa.int32(), "item_id": catalogue.id_type}
    types |= dict.fromkeys(
        ["score", PREDICTED][: 1 + catalogue.shared.preferences.predicts_ratings], pa.float64()
    )
    types |= {name: cells.type for name, cells in shown_columns(catalogue).items()}
    types |= {"basis": pa.string(), "batch": pa.string(), "model_version": pa.int64()}
    types |= {name: TIME if name == "time" else given[name] for name in ("group_id", "time") if name in given}
    types |= {GROUP_KEY: pa.string()} if options.lists_remembered else {}
    echoed = catalogue.shared.contexts.echo(requests.empty_table(), np.zeros(0, np.int64))
    types |= dict.fromkeys(dimension_columns(map(column_name, echoed), [*types, *_OPTIONAL]), pa.string())
    explained = explanation_types(given["members"].value_type, catalogue.id_type) if options.explain else {}
    return pa.schema(types | explained)
