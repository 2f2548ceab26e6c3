"""Log rows packed for the shuffle by user.

Spark spends most of a shuffle on handling rows. Packed a few hundred to a cell, they cost little but bytes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import distinct, pack, unpack
from swayrec.arrays.kernels import Array
from swayrec.arrays.narrow import BYTES, frame_of, narrow, restore
from swayrec.arrays.sparse import starts_of
from swayrec.data.profiles import SHARDS, shards_of

SCHEMA = pa.schema(
    [
        ("bucket", pa.int32()),
        ("kind", pa.int32()),
        ("ids", pa.binary()),  # of the users, end to end
        ("runs", pa.binary()),  # _RUN: one for each id
        ("frame", pa.binary()),
        ("records", pa.binary()),  # narrowed
    ]
)
_RUN = np.dtype([("id_bytes", "u4"), ("rows", "u2")])
_FIELDS = {"item": np.int64, "context": np.int64, "weight": np.float64, "verdict": np.int64, "time": np.int64}
NO_TIME = np.iinfo(np.int64).min
_CELL_ROWS = 256


class Kind(IntEnum):
    """In the order in which a task meets them: influence needs the finished preferences."""

    STORED = 0
    SCORE = 1
    SOLO = 2
    SHARED_TASTE = 3
    GROUP = 4
    MET = 5  # only says what its user, or set of users, has met


class Records(NamedTuple):
    kind: Kind
    user_ids: pa.Array  # distinct text
    user: Array  # [rows], into user_ids
    columns: Array  # int64 [fields, rows]: the bits of `rows`

    @property
    def rows(self) -> dict[str, Array]:
        """By field. Items are codes in the item index."""
        return {name: bits.view(_FIELDS[name]) for name, bits in zip(_FIELDS, self.columns, strict=False)}

    @staticmethod
    def of(kind: Kind, user_ids: pa.Array, user: Array, **fields: Array | float) -> "Records":
        """The time may be left out."""
        records = Records(kind, user_ids, user, np.empty((len(fields), len(user)), np.int64))
        for name, values in records.rows.items():
            values[:] = fields[name]
        return records

    def to_cells(self, buckets: int) -> pa.Table:
        """A cell lies in one bucket, and holds runs of rows, each of one user."""
        bucket = (shards_of(self.user_ids) * buckets // SHARDS).astype(np.uint16)
        users = np.argsort(bucket, kind="stable")
        bucket, user_starts = bucket[users], starts_of(np.bincount(self.user)[users])
        first_row, frame = np.empty_like(users), frame_of(self.columns)
        first_row[users] = user_starts[:-1]
        packed = narrow(self.columns, frame, self.user.astype(np.int64), first_row)

        edges = np.union1d(
            np.arange(0, len(self.user), _CELL_ROWS), user_starts[starts_of(np.bincount(bucket))]
        )
        within = np.searchsorted(user_starts, edges)
        splits = user_starts[within] != edges
        run_starts = np.insert(user_starts, within[splits], edges[splits])
        run_user = np.insert(np.arange(len(users)), within[splits], within[splits] - 1)
        id_starts, ids = unpack(self.user_ids.take(users[run_user]), np.uint8)
        runs = np.empty(len(run_user), _RUN)
        runs["id_bytes"], runs["rows"] = np.diff(id_starts), np.diff(run_starts)
        first_run, cells = np.searchsorted(run_starts, edges), len(edges) - 1
        columns = [
            bucket[run_user[first_run[:-1]]],
            np.full(cells, self.kind),
            pack(id_starts[first_run], ids),
            pack(first_run, runs),
            pa.repeat(frame.tobytes(), cells),
            pack(edges * frame[:, BYTES].sum(), packed),
        ]
        return pa.table(columns, names=SCHEMA.names)

    @staticmethod
    def from_cells(kind: Kind, cells: pa.Table) -> "Records":
        first_run, runs = unpack(cells["runs"], _RUN)
        user_ids, user = distinct(pack(starts_of(runs["id_bytes"]), unpack(cells["ids"], np.uint8)[1]))
        frames = np.array(unpack(cells["frame"], np.int64)[1]).reshape(len(cells), -1, BYTES + 1)
        packed = np.array(unpack(cells["records"], np.uint8)[1])
        columns = restore(packed, frames, starts_of(runs["rows"])[first_run])
        return Records(kind, user_ids, np.repeat(user, runs["rows"]), columns)
