"""Every item that a model has met, with its attribute values and its number of rows in the logs."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.columns import Codes, distinct, flatten, nest, numbers, texts, whole
from swayrec.compiled import Array
from swayrec.ranking.sparse import spans, starts_of


def attribute_columns(items: pa.Table) -> list[str]:
    return [name for name in items.column_names if name.startswith("attribute_")]


def _list_columns(items: pa.Table) -> list[str]:
    return [*attribute_columns(items), *({"title"} & {*items.column_names})]


def merge_rows(items: pa.Table) -> pa.Table:
    """One row an item: several rows add up to one list of values for each attribute."""
    keys, item = distinct(items["item_id"])
    if len(keys) == items.num_rows:
        return items.combine_chunks()
    order, row_starts = np.argsort(item, kind="stable"), starts_of(np.bincount(item))
    merged = {"item_id": items["item_id"].take(order[row_starts[:-1]])}
    for name in _list_columns(items):
        starts, values = flatten(items[name])
        packed, positions = spans(starts, order)
        merged[name] = nest(packed[row_starts], values.take(positions))
    return pa.table(merged)


def tie_order(keys: pa.Array, rows: Array) -> Array:
    """Rule 6: by number of rows in the logs, then by id as text."""
    table = pa.table({"rows": rows, "key": keys})
    return numbers(pc.sort_indices(table, [("rows", "descending"), ("key", "ascending")])).astype(np.int64)


class ItemBook:
    """Columns: item_id as text, rows, described, attribute_j and perhaps title.

    An item keeps its row, its *code*, for good. One that is not `described` was logged but is outside `items`.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.keys = whole(table["item_id"])
        self.rows, self.described = numbers(table["rows"]), numbers(table["described"])

    def __len__(self) -> int:
        return self.table.num_rows

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return ItemBook, (self.table,)

    @cached_property
    def codes(self) -> Codes:
        return Codes(self.keys)

    @cached_property
    def titles(self) -> pa.Array:
        """An item that has none goes by its id."""
        if "title" not in self.table.column_names:
            return self.keys
        starts, titles = flatten(self.table["title"])
        return pc.coalesce(titles.take(pa.array(starts[:-1], mask=np.diff(starts) == 0)), self.keys)

    def with_undescribed(self, ids: pa.Array) -> "ItemBook":
        """With a code for each of `ids`, as text. Those that had none are not recommended."""
        new = pc.unique(ids.filter(self.codes.find(ids) < 0)).sort() if len(ids) else ids
        if not len(new):
            return self
        blanks: dict[str, object] = {"rows": 0, "described": False} | {
            name: [] for name in _list_columns(self.table)
        }
        added = [
            pa.repeat(pa.scalar(blanks[field.name], field.type), len(new))
            for field in [*self.table.schema][1:]
        ]
        return ItemBook(
            pa.concat_tables([self.table, pa.table([new, *added], schema=self.table.schema)]).combine_chunks()
        )

    def described_items(self, id_type: pa.DataType) -> pa.Table:
        items = self.table.select(["item_id", *attribute_columns(self.table)]).filter(self.described)
        return items.set_column(0, "item_id", items["item_id"].cast(id_type))

    @staticmethod
    def learn(items: pa.Table | None, logged: pa.Table, known: "ItemBook | None") -> "ItemBook":
        """Add `items` (merged) and `logged` (item_id, rows) to a book. Without `items`, logs describe them."""
        old = known.table if known else None
        tables = [table for table in (old, items, logged) if table is not None]
        keys = pc.unique(pa.chunked_array([texts(table["item_id"]) for table in tables]))
        codes = Codes(keys)
        rows = np.bincount(codes.find(logged["item_id"]), numbers(logged["rows"]), len(keys)).astype(np.int64)
        described = np.zeros(len(keys), bool)
        described[codes.find(logged["item_id"])] = items is None
        columns = {}
        if known:
            rows[: len(known)] += known.rows
            described[: len(known)] |= known.described
        if items is not None:
            listed = codes.find(items["item_id"])
            described[listed] = True
            source = np.zeros(len(keys), np.int64)  # a row of: no values, the known items, the items now
            source[: len(known or ())] = 1 + np.arange(len(known or ()))
            source[listed] = 1 + len(known or ()) + np.arange(len(listed))
            for name in _list_columns(items):
                lists = pa.list_(pa.string())
                before = pa.nulls(len(known or ()), lists)
                before = old[name] if old is not None and name in old.column_names else before
                parts = [pa.array([[]]), before, items[name]]
                columns[name] = pa.concat_arrays([whole(part).cast(lists) for part in parts]).take(source)
        table = pa.table({"item_id": keys, "rows": rows, "described": described, **columns})
        # A first book starts in an order that does not depend on how Spark split the inputs.
        return ItemBook(table if known else table.take(tie_order(keys, rows)))
