"""What a rolling guide has dropped and the logs still refer to: items and their windows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from swayrec.columns import distinct, from_bytes
from swayrec.fitting.guide import WINDOWS, bounds, is_airing, open_at
from swayrec.items.book import ItemBook
from swayrec.ranking.windows import EVER
from swayrec.settings import Settings
from swayrec.store.manifest import Version
from swayrec.store.model_store import Store


@dataclass(frozen=True)
class Past:
    items: pa.Table | None = None  # as `items` is once it is read
    windows: pa.Table | None = None

    @staticmethod
    def of(store: Store, history: list[Version], settings: Settings) -> "Past":
        """From the published version, and from the later ones that a rollback has set aside."""
        items, windows = [], None
        versions = {version.number: version for version in history if version.number >= history[-1].number}
        for _, version in sorted(versions.items()):
            parts = store.get_parts(version.run, only=["items", "availability"])
            fitted = settings.as_fitted(version.manifest.settings)
            if version.manifest.has_items and fitted.attributes == settings.attributes:
                table = from_bytes(parts["items"])
                items.append(table.filter(table["described"]).drop_columns(["rows", "described"]))
            if "availability" in parts:
                windows = overlaid(windows, from_bytes(parts["availability"]))
        if not items:
            return Past(None, windows)
        every = pa.concat_tables(items, promote_options="default")
        return Past(
            every.take(np.sort(np.unique(distinct(every["item_id"])[1], return_index=True)[1])), windows
        )

    def added_to(self, book: ItemBook | None) -> ItemBook | None:
        """With the past items that it does not describe."""
        if self.items is None:
            return book
        items = self.items
        if book:
            items = items.filter(~np.append(book.described, False)[book.codes.find(items["item_id"])])
        no_rows = pa.table({"item_id": pa.array([], pa.string()), "rows": pa.array([], pa.int64())})
        return ItemBook.learn(items, no_rows, book) if items.num_rows else book


def overlaid(past: pa.Table | None, guide: pa.Table) -> pa.Table:
    """The guide, with the past windows that start at a time that it does not speak for.

    It speaks for a time when it lists over half as many windows then as the past did, airings and longer
    windows apart. So a new guide corrects the last one, and a stale window in it replaces nothing.
    """
    guide = guide.cast(WINDOWS)
    if past is None:
        return _joined(guide)
    kept = [
        _unreplaced(past.filter(is_airing(past) == kind), guide.filter(is_airing(guide) == kind))
        for kind in (True, False)
    ]
    return _joined(pa.concat_tables([*kept, guide]))


def _unreplaced(past: pa.Table, guide: pa.Table) -> pa.Table:
    opens, closes = bounds(past)
    edges = np.unique(np.concatenate([opens, *bounds(guide)]))
    spoken = np.append(edges[2 * open_at(guide, edges) > open_at(past, edges)], EVER)
    next_spoken = spoken[np.searchsorted(spoken, opens)]
    # A window with no end that the guide no longer has can only have been withdrawn.
    closes = np.where(closes == EVER, next_spoken, closes)
    return past.cast(WINDOWS).set_column(2, "end", [closes]).filter(next_spoken > opens)


def _joined(windows: pa.Table) -> pa.Table:
    """Sorted, with an item's overlapping windows made one."""
    opens, closes = bounds(windows)
    rows = pd.DataFrame({"item_id": windows["item_id"].to_pandas(), "start": opens, "end": closes})
    rows = rows.sort_values(["item_id", "start", "end"])
    reached = rows.groupby("item_id", sort=False)["end"].cummax().shift(fill_value=EVER)
    is_new = (rows["item_id"] != rows["item_id"].shift()) | (rows["start"] >= reached)
    rows = rows.groupby(is_new.cumsum()).agg({"item_id": "first", "start": "min", "end": "max"})
    sides = (
        pa.array(side, mask=abs(side) == EVER) for side in (rows["start"].to_numpy(), rows["end"].to_numpy())
    )
    return pa.table([pa.array(rows["item_id"], pa.string()), *sides], schema=WINDOWS)
