"""Test groups' lists and choices by title. A row names no user."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import numbers
from swayrec.serving.recommender import Recommender
from swayrec.settings.recommend import Recommend

MOST_CHOICES, MOST_LISTED = 8, 20
EXAMPLES = pa.schema(
    {
        "members": pa.int32(),
        "context": pa.string(),
        "listed": pa.list_(pa.string()),
        "hits": pa.list_(pa.bool_()),  # for each listed item
        "chosen": pa.list_(pa.string()),
    }
)


def examples_of(recommender: Recommender, rows: pa.Table, options: Recommend) -> pa.Table:
    """A row for each group, with the list that its first test choice would have been served."""
    catalogue, strategy = recommender.catalogue, recommender.prepare(options)
    recommender, requests = recommender.receive(rows, strategy)
    lists, group = recommender.answer(requests, strategy).ranked.lists, numbers(rows["request_id"])
    codes = catalogue.codes.find(rows["item_id"])
    titles = pc.coalesce(catalogue.titles.take(pa.array(codes, mask=codes < 0)), rows["item_id"])
    contexts = catalogue.shared.contexts.echo(rows, requests.contexts)

    def example(first: int) -> dict[str, object]:
        listed = lists.items[first, : min(lists.lengths[first], MOST_LISTED)]
        # With a guide, later choices were made among other items.
        is_own = group == group[first] if catalogue.availability is None else np.arange(len(group)) == first
        return {
            "members": len(rows["members"][first]),
            "context": ", ".join(filter(None, (values[first].as_py() for values in contexts.values()))),
            "listed": catalogue.titles.take(listed).to_pylist(),
            "hits": np.isin(listed, codes[is_own]).tolist(),
            "chosen": pc.filter(titles, is_own).unique().to_pylist(),
        }

    return pa.Table.from_pylist([*map(example, np.unique(group, return_index=True)[1].tolist())], EXAMPLES)
