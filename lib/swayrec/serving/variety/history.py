"""How a request finds its group's last lists."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import Codes, combine_chunks, distinct, nest, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import spans, starts_of
from swayrec.data.group_history import group_contexts
from swayrec.serving.requests import distinct_members

GROUP_KEY, BATCH_NUMBER = "group_key", "batch_number"  # columns of the output
BY_GROUP_ID, BY_MEMBERS, BY_REQUEST_ID = "group:", "members:", "request:"


def group_keys(requests: pa.Table) -> pa.Array:
    """A group is its group_id or, without one, its set of members."""
    by_members = _tagged(BY_MEMBERS, pa.array(group_contexts(*distinct_members(requests["members"])[:2])))
    if "group_id" not in requests.column_names:
        return by_members
    return pc.coalesce(_tagged(BY_GROUP_ID, requests["group_id"]), by_members)


def earlier_keys(requests: pa.Table) -> pa.Array:
    """A batch that was written with no `group_key` tells a group by its group_id, or else by the request's id."""
    return _tagged(BY_REQUEST_ID, requests["request_id"])


def _tagged(tag: str, ids: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(tag, pc.utf8_trim(texts(ids), " "), "")


class History(NamedTuple):
    """Groups' last lists in the driver's memory. Key g has the rows `starts[g]:starts[g + 1]`, the latest first."""

    batches: list[str]  # the latest first
    keys: Codes
    starts: Array
    ages: Array  # [rows]: places in `batches`
    items: pa.Array  # [rows]: lists of ids as text

    @staticmethod
    def of(batches: list[str], lists: pa.Table) -> "History":
        """`lists` has key, age and items."""
        lists = lists.sort_by([("key", "ascending"), ("age", "ascending")])
        keys, key = distinct(lists["key"])
        starts = starts_of(
            np.bincount(key, minlength=len(keys) + 1)
        )  # the last is for a key that is not there
        return History(batches, Codes(keys), starts, numbers(lists["age"]), combine_chunks(lists["items"]))

    def added_to(self, requests: pa.Table, batch: str | None) -> pa.Table:
        """With the lists from before `batch` in `shown`, where a request has none of its own."""
        keys = [group_keys(requests), *([earlier_keys(requests)] if batch is not None else [])]
        found = np.column_stack([self.keys.find(each) for each in keys]) % (len(self.starts) - 1)
        starts, rows = spans(self.starts, found.ravel())
        is_earlier = self.ages[rows] > (self.batches.index(batch) if batch in self.batches else -1)
        shown = nest(starts_of(is_earlier)[starts[:: len(keys)]], self.items.take(rows[is_earlier]))
        if "shown" not in requests.column_names:
            return requests.append_column("shown", shown)
        own = combine_chunks(requests["shown"])
        return requests.drop_columns("shown").append_column("shown", pc.coalesce(own, shown.cast(own.type)))
