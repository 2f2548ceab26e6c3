"""A bounded sample of users with all their rows, as one task holds it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from swayrec.arrays.arrow import distinct, numbers
from swayrec.arrays.batches import Batches, pieces
from swayrec.arrays.kernels import Array
from swayrec.learning.buckets import row_fields
from swayrec.learning.shared_model import SharedModel

_FIELDS = [("user", "i4"), ("item", "i4"), ("context", "i8"), ("weight", "f4"), ("liking", "f2")]
_FIELDS += [("time", "i8"), ("group_key", "i4"), ("row", "i4"), ("size", "i2"), ("in_group", "?")]


class Sample(NamedTuple):
    """Some users with all their rows, in an order that does not depend on how Spark split the logs.

    Attributes:
        user_ids: The users' ids, as text.
        records: A structured array with a record for each log row and member. `user` is a place in `user_ids`,
            and `item` is the item's code. `weight` and `time` are as `row_weights` gets them. `liking` is 1 for a
            choice, and from -1 to 1 for a rating. `in_group` marks group choices, `group_key` stands for the set
            of members and `size` for their number, and `row` numbers the log rows.
    """

    user_ids: pa.Array
    records: Array


def gather_sample(shared: SharedModel, batches: Batches, most: int) -> Sample:
    """From `most` records at most. They are much of a worker's memory, so they are never copied whole."""
    records, key, copy = np.empty(most, _FIELDS), np.empty(most, np.int64), np.empty(most, np.int64)
    ids, users, count = [pa.array([], pa.string())], 0, 0
    for rows in pieces(batches, 1 << 17):
        user_ids, user = distinct(rows["user_id"])
        part = slice(count, count := count + rows.num_rows)
        plain = {name: numbers(rows[name]) for name in ("weight", "liking", "group_key", "size", "in_group")}
        for name, values in {**row_fields(shared, rows), **plain, "user": users + user}.items():
            records[name][part] = values
        key[part], copy[part] = numbers(rows["key"]) ^ records["context"][part], numbers(rows["copy"])
        ids.append(user_ids)
        users += len(user_ids)
    records, key, copy = records[:count], key[:count], copy[:count]
    user_ids, user = distinct(pa.concat_arrays(ids))
    hashed = np.argsort(pd.util.hash_array(user_ids.to_numpy(zero_copy_only=False)), kind="stable")
    records["user"] = np.argsort(hashed)[user][records["user"]]

    # Rows with equal keys and contexts are interchangeable, so `copy` only has to keep them apart.
    order = np.lexsort((records["user"], copy, key))
    reorder(records, order)
    records["row"][:1] = 0
    records["row"][1:] = np.cumsum((np.diff(copy[order]) != 0) | (np.diff(key[order]) != 0))
    return Sample(user_ids.take(hashed), records)


def reorder(records: Array, order: Array) -> None:
    for name, _ in _FIELDS:
        records[name] = records[name][order]
