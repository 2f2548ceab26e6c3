"""What an app shows of items: their details, a search by title, and a time at which there are some."""

import time
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import combine_chunks, numbers
from swayrec.arrays.kernels import Array
from swayrec.learning.guide import bounds, open_at
from swayrec.parsing.cells import look_up
from swayrec.ranking.windows import EVER
from swayrec.serving.export.contents import Export

_EVENING = 21


class Items:
    def __init__(self, export: Export) -> None:
        self._catalogue = catalogue = export.catalogue
        self._details = {
            name: catalogue.cells(name) for name in export.description.details if name != "title"
        }
        self._letters = _letters(catalogue.titles)

    def find(self, ids: pa.Array) -> Array:
        return look_up(combine_chunks(ids), self._catalogue.codes)

    def described(self, rows: pa.Table) -> list[dict[str, Any]]:
        """Rows with an item_id, each with the item's `title` and its other columns in `details`."""
        items = self.find(rows["item_id"])
        rows = rows.drop_columns({"title", "details"} & {*rows.column_names})
        rows = rows.append_column("title", self._catalogue.titles.take(items))
        if self._details:
            cells = [each.take(items) for each in self._details.values()]
            rows = rows.append_column("details", pa.StructArray.from_arrays(cells, [*self._details]))
        return rows.to_pylist()

    def search(self, text: str, most: int) -> list[dict[str, Any]]:
        """Titles that hold every word, whatever the case and the accents. Those that start so come first."""
        wanted, found = _letters(pa.array([text]))[0].as_py(), np.arange(len(self._letters))
        for word in wanted.split():
            found = found[numbers(pc.match_substring(self._letters.take(found), word))]
        starts_so = numbers(pc.starts_with(self._letters.take(found), wanted.strip()))
        best = found[
            np.argsort(~starts_so, kind="stable")[:most]
        ]  # items are in the order of their popularity
        return self.described(pa.table({"item_id": self._catalogue.ids.take(best)}))

    def usual_time(self) -> datetime | None:
        """For a guide that has nothing now: its last evening. None if the present will do."""
        windows, zone = self._catalogue.availability, ZoneInfo(self._catalogue.shared.contexts.timezone)
        if windows is None or not len(windows) or open_at(windows, np.array([time.time_ns() // 1000]))[0] > 0:
            return None
        opens, closes = bounds(windows)
        last = datetime.fromtimestamp(np.where(opens > -EVER, opens, closes - 1).max() / 1e6, zone)
        evening = last.replace(hour=_EVENING, minute=0, second=0, microsecond=0)
        moments = [evening, evening - timedelta(days=1), last]
        return moments[
            np.argmax(open_at(windows, np.array([round(each.timestamp() * 1e6) for each in moments])) > 0)
        ]


def _letters(titles: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.replace_substring_regex(pc.utf8_normalize(titles, "NFKD"), r"\p{Mn}", ""))
