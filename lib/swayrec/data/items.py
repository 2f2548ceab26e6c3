"""Every item that a model has met, with its attribute values and its number of rows in the logs."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import Codes, combine_chunks, distinct, flatten, nest, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import spans, starts_of


def attribute_columns(items: pa.Table) -> list[str]:
    return [name for name in items.column_names if name.startswith("attribute_")]


def _list_columns(items: pa.Table) -> list[str]:
    return [*attribute_columns(items), *({"title"} & {*items.column_names})]


def merge_rows(items: pa.Table) -> pa.Table:
    """One row an item: several rows add up to one list of values for each attribute."""
    ids, item = distinct(items["item_id"])
    if len(ids) == items.num_rows:
        return items.combine_chunks()
    order, row_starts = np.argsort(item, kind="stable"), starts_of(np.bincount(item))
    merged = {"item_id": items["item_id"].take(order[row_starts[:-1]])}
    for name in _list_columns(items):
        starts, values = flatten(items[name])
        packed, positions = spans(starts, order)
        merged[name] = nest(packed[row_starts], values.take(positions))
    return pa.table(merged)


def titles_of(items: pa.Table, otherwise: pa.Array) -> pa.Array:
    if "title" not in items.column_names:
        return otherwise
    starts, titles = flatten(items["title"])
    return pc.coalesce(titles.take(pa.array(starts[:-1], mask=np.diff(starts) == 0)), otherwise)


def tie_order(ids: pa.Array, rows: Array) -> Array:
    """The order of ties: by number of rows in the logs, then by id as text."""
    table = pa.table({"rows": rows, "key": ids})
    return numbers(pc.sort_indices(table, [("rows", "descending"), ("key", "ascending")])).astype(np.int64)


class ItemIndex:
    """Columns: item_id as text, rows, described, attribute_j and perhaps title.

    An item keeps its row, its *code*, for good. One that is not `described` was logged but is outside `items`.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self.ids = combine_chunks(table["item_id"])
        self.rows, self.described = numbers(table["rows"]), numbers(table["described"])

    def __len__(self) -> int:
        return self.table.num_rows

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return ItemIndex, (self.table,)

    @cached_property
    def codes(self) -> Codes:
        return Codes(self.ids)

    @cached_property
    def titles(self) -> pa.Array:
        """An item that has none goes by its id."""
        return titles_of(self.table, self.ids)

    def with_undescribed(self, ids: pa.Array) -> "ItemIndex":
        """With a code for each of `ids`, as text. Those that had none are not recommended."""
        new = pc.unique(pc.filter(ids, self.codes.find(ids) < 0)).sort() if len(ids) else ids
        if not len(new):
            return self
        blanks: dict[str, object] = {"rows": 0, "described": False} | {
            name: [] for name in _list_columns(self.table)
        }
        added = [
            pa.repeat(pa.scalar(blanks[field.name], field.type), len(new))
            for field in [*self.table.schema][1:]
        ]
        return ItemIndex(
            pa.concat_tables([self.table, pa.table([new, *added], schema=self.table.schema)]).combine_chunks()
        )

    def described_items(self, id_type: pa.DataType) -> pa.Table:
        items = self.table.select(["item_id", *attribute_columns(self.table)]).filter(self.described)
        return items.set_column(0, "item_id", items["item_id"].cast(id_type))

    @staticmethod
    def learn(items: pa.Table | None, logged: pa.Table, known: "ItemIndex | None") -> "ItemIndex":
        """Add `items` (merged) and `logged` (item_id, rows) to an index. Without `items`, logs describe them."""
        old = known.table if known else None
        tables = [table for table in (old, items, logged) if table is not None]
        ids = pc.unique(pa.chunked_array([texts(table["item_id"]) for table in tables]))
        codes = Codes(ids)
        rows = np.bincount(codes.find(logged["item_id"]), numbers(logged["rows"]), len(ids)).astype(np.int64)
        described = np.zeros(len(ids), bool)
        described[codes.find(logged["item_id"])] = items is None
        columns = {}
        if known:
            rows[: len(known)] += known.rows
            described[: len(known)] |= known.described
        if items is not None:
            listed = codes.find(items["item_id"])
            described[listed] = True
            source = np.zeros(len(ids), np.int64)  # a row of: no values, the known items, the items now
            source[: len(known or ())] = 1 + np.arange(len(known or ()))
            source[listed] = 1 + len(known or ()) + np.arange(len(listed))
            for name in _list_columns(items):
                lists = pa.list_(pa.string())
                before = pa.nulls(len(known or ()), lists)
                before = old[name] if old is not None and name in old.column_names else before
                parts = [pa.array([[]]), before, items[name]]
                columns[name] = pa.concat_arrays([combine_chunks(part).cast(lists) for part in parts]).take(
                    source
                )
        table = pa.table({"item_id": ids, "rows": rows, "described": described, **columns})
        # A first index starts in an order that does not depend on how Spark split the inputs.
        return ItemIndex(table if known else table.take(tie_order(ids, rows)))
