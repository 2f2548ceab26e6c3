"""What a rolling guide has dropped and the logs still refer to: items and their windows."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import distinct, from_bytes
from swayrec.data.anchors import Anchors, anchors_in
from swayrec.data.items import ItemIndex
from swayrec.data.manifest import Version
from swayrec.learning.guide import overlaid
from swayrec.settings import Settings
from swayrec.spark.store.model_store import Store


@dataclass(frozen=True)
class Past:
    items: pa.Table | None = None  # as `items` is once it is read
    windows: pa.Table | None = None
    anchors: dict[str, Anchors] = field(default_factory=dict)  # which gave the items their values

    @staticmethod
    def of(store: Store, history: list[Version], settings: Settings) -> "Past":
        """From the published version, and from the later ones that a rollback has set aside."""
        items, windows, anchors = [], None, dict[str, Anchors]()
        versions = {version.number: version for version in history if version.number >= history[-1].number}
        for _, version in sorted(versions.items()):
            parts = store.get_parts(version.run, only=["items", "availability", "anchors"])
            manifest = version.manifest
            anchors = anchors_in(parts) | anchors
            attributes = (
                []
                if "scores" in manifest.marks or manifest.has_factors
                else manifest.settings["preferences"]["attributes"]
            )
            if manifest.has_items and attributes == settings.attributes:
                table = from_bytes(parts["items"])
                items.append(table.filter(table["described"]).drop_columns(["rows", "described"]))
            if "availability" in parts:
                windows = overlaid(windows, from_bytes(parts["availability"]))
        if not items:
            return Past(None, windows, anchors)
        every = pa.concat_tables(items, promote_options="default")
        return Past(
            every.take(np.sort(np.unique(distinct(every["item_id"])[1], return_index=True)[1])),
            windows,
            anchors,
        )

    def added_to(self, index: ItemIndex | None) -> ItemIndex | None:
        """With the past items that it does not describe."""
        if self.items is None:
            return index
        items = self.items
        if index:
            items = items.filter(~np.append(index.described, False)[index.codes.find(items["item_id"])])
        no_rows = pa.table({"item_id": pa.array([], pa.string()), "rows": pa.array([], pa.int64())})
        return ItemIndex.learn(items, no_rows, index) if items.num_rows else index
