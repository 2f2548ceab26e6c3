"""Each user's distinct items, in the order in which they first chose them. Links are counted from these."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from swayrec.arrays.kernels import Array, inner_kernel, kernel
from swayrec.arrays.memory import release_memory
from swayrec.arrays.sparse import row_ids, starts_of
from swayrec.learning.records import NO_TIME, Records
from swayrec.learning.training import Rows
from swayrec.models.blend.split import Split

LARGEST_BASKET = 5000  # the work on one user grows with the square of their items
# Each mark says that some row of the user's with the item was so. A kept row is one that is not withheld.
_IN_GROUP, _KEPT, _KEPT_IN_GROUP, _KEPT_TIMED, _UNTIMED_IN_GROUP = 1, 2, 4, 8, 16
_MERGE_AT = 5_000_000


class Baskets(NamedTuple):
    """Users come in the order of their ids' hashes, so any run of them is a fair sample."""

    starts: Array  # int64 [users + 1]
    items: Array  # int32
    likings: Array  # float32: 1 for a choice
    times: Array  # int64, ascending in each basket
    marks: Array  # int8

    def where(self, kept: Array) -> "Baskets":
        return (
            self if kept.all() else Baskets(starts_of(kept)[self.starts], *(each[kept] for each in self[1:]))
        )

    def for_links(self, kind: str, for_tuning: bool) -> "Baskets":
        marks = self.marks
        kept = self.times != NO_TIME if kind == "next" else np.ones(len(marks), bool)
        if kind == "company":
            kept &= marks & (_KEPT_IN_GROUP if for_tuning else _IN_GROUP) > 0
        elif for_tuning:  # unless both have times, a solo row may be the copy of a withheld group row
            kept &= (
                (marks & _KEPT_IN_GROUP > 0)
                | (marks & (_KEPT_TIMED | _UNTIMED_IN_GROUP) == _KEPT_TIMED)
                | (marks & (_KEPT | _IN_GROUP) == _KEPT)
            )
        return self.where(kept)


def marks_of(split: Split, rows: Rows) -> Array:
    kept, in_group, timed = ~split.withholds(rows), rows["in_group"], split.is_timed(rows)
    if_kept = _KEPT + in_group * _KEPT_IN_GROUP + timed * _KEPT_TIMED
    return in_group * (_IN_GROUP + ~timed * _UNTIMED_IN_GROUP) + kept * if_kept


def gather_baskets(pieces: Iterable[Records], items: int) -> Baskets:
    """From records whose verdicts are `marks_of` their rows. Repeats are merged as they stream in."""
    kinds = np.uint64, np.int32, np.float32, np.int64, np.int8
    held, merge_at = [[np.zeros(0, kind) for kind in kinds]], _MERGE_AT
    release_memory()
    for records in pieces:
        users, rows = pd.util.hash_array(records.user_ids.to_numpy(zero_copy_only=False)), records.rows
        columns = users[records.user], rows["item"], rows["weight"], rows["time"], rows["verdict"]
        held.append([column.astype(kind) for column, kind in zip(columns, kinds, strict=True)])
        if sum(len(each[0]) for each in held) > merge_at:
            users, baskets = _merged(held, items)
            held = [[users[row_ids(baskets.starts)], *baskets[1:]]]
            merge_at = max(merge_at, 2 * len(baskets.items))
    baskets = _merged(held, items)[1]
    np.clip(baskets.likings, -1, 1, out=baskets.likings)
    from_last = np.repeat(baskets.starts[1:], np.diff(baskets.starts)) - np.arange(len(baskets.items))
    return baskets.where((from_last <= LARGEST_BASKET) & (baskets.likings != 0))


def _merged(held: list[list[Array]], items: int) -> tuple[Array, Baskets]:
    """It empties `held`, to save memory."""
    hashes, *columns = map(np.concatenate, zip(*held, strict=True))
    held.clear()
    release_memory()
    order = np.argsort(hashes, kind="stable")
    hashes = hashes[order]
    firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)])
    users, starts = hashes[firsts], np.append(firsts, len(hashes))
    del hashes
    return users, _merge(Baskets(starts, *columns), order, items)


@kernel
def _merge(records: Baskets, order: Array, items: int) -> Baskets:
    """`records.starts` is into `order`. Items of one moment come in an order that owes nothing to their codes."""
    count, end = len(order), 0
    out = Baskets(
        np.zeros_like(records.starts),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
        np.empty(count, np.int64),
        np.empty(count, np.int8),
    )
    place = np.full(items, -1)
    for user in range(len(out.starts) - 1):
        first = end
        for record in order[records.starts[user] : records.starts[user + 1]]:
            item, time = records.items[record], records.times[record]
            if place[item] < first:
                place[item], out.items[end], out.likings[end], out.times[end], out.marks[end] = (
                    end,
                    item,
                    0,
                    time,
                    0,
                )
                end += 1
            at = place[item]
            out.likings[at] += records.likings[record]
            out.marks[at] |= records.marks[record]
            if time != NO_TIME and (out.times[at] == NO_TIME or time < out.times[at]):
                out.times[at] = time
        _sort_by_time(out, first, end, user)
        out.starts[user + 1] = end
    return Baskets(out.starts, out.items[:end], out.likings[:end], out.times[:end], out.marks[:end])


@inner_kernel
def _sort_by_time(baskets: Baskets, first: int, end: int, user: int) -> None:
    """In plain loops and with one kind of sort, since NumPy's idioms take seconds to compile."""
    keys = np.empty(end - first, np.int64)
    for at in range(len(keys)):
        mixed = np.uint64(baskets.items[first + at] + user) * np.uint64(0x9E3779B97F4A7C15)
        keys[at] = mixed ^ np.uint64(1 << 63)
    shuffled = np.argsort(keys, kind="mergesort")
    for at, source in enumerate(shuffled):
        keys[at] = baskets.times[first + source]
    sources = np.argsort(keys, kind="mergesort")
    moved = [
        (baskets.items[at], baskets.likings[at], baskets.times[at], baskets.marks[at])
        for at in range(first, end)
    ]
    for at in range(first, end):
        baskets.items[at], baskets.likings[at], baskets.times[at], baskets.marks[at] = moved[
            shuffled[sources[at - first]]
        ]
