"""How a request finds its group's last lists."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import Codes, combine_chunks, distinct, nest, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import spans, starts_of
from swayrec.data.group_history import group_contexts
from swayrec.errors import SettingsError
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


class Written(NamedTuple):
    """A batch of the output table. They sort in the order of their first writing."""

    number: int  # 0 for one that was written with no `batch_number`
    version: int
    name: str


def number_of(batch: str | None, version: int, written: list[Written]) -> int:
    """A batch that is there already, from the same model version, is a retry and keeps its place."""
    retried = [each.number for each in written if each.number and each[1:] == (version, batch)]
    return retried[0] if retried else 1 + max((each.number for each in written), default=0)


def batches_before(batch: str | None, version: int, written: list[Written]) -> list[str]:
    """The latest first."""
    number = number_of(batch, version, written)
    return [
        each.name for each in sorted(written, reverse=True) if each.name != batch and each.number < number
    ]


class History(NamedTuple):
    """Groups' last lists in the driver's memory. Key g has the rows `starts[g]:starts[g + 1]`, the latest first."""

    written: list[Written]  # the latest first
    keys: Codes
    starts: Array
    ages: Array  # [rows]: places in `written`
    items: pa.Array  # [rows]: lists of ids as text

    @staticmethod
    def of(written: list[Written], lists: pa.Table) -> "History":
        """`lists` has key, age and items."""
        lists = lists.sort_by([("key", "ascending"), ("age", "ascending")])
        keys, key = distinct(lists["key"])
        starts = starts_of(
            np.bincount(key, minlength=len(keys) + 1)
        )  # the last is for a key that is not there
        items = combine_chunks(lists["items"])
        return History(sorted(written, reverse=True), Codes(keys), starts, numbers(lists["age"]), items)

    def added_to(self, requests: pa.Table, batch: str | None, version: int) -> pa.Table:
        """With the lists from before `batch` in `shown`, where a request has none of its own."""
        earlier = {*batches_before(batch, version, self.written)}
        if len(earlier) < len(self.written) - 1:
            raise SettingsError(
                f"Only the latest lists are in memory, so retry batch {batch!r} with the job."
            )
        keys = [group_keys(requests), *([earlier_keys(requests)] if batch is not None else [])]
        found = np.column_stack([self.keys.find(each) for each in keys]) % (len(self.starts) - 1)
        starts, rows = spans(self.starts, found.ravel())
        is_earlier = np.array([each.name in earlier for each in self.written], bool)[self.ages[rows]]
        shown = nest(starts_of(is_earlier)[starts[:: len(keys)]], self.items.take(rows[is_earlier]))
        if "shown" not in requests.column_names:
            return requests.append_column("shown", shown)
        own = combine_chunks(requests["shown"])
        return requests.drop_columns("shown").append_column("shown", pc.coalesce(own, shown.cast(own.type)))
