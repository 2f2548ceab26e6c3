"""All that a model keeps about users: one row for each (user, context) that occurs."""

import zlib
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from swayrec.arrays.arrow import Codes, distinct, distinct_integers, numbers, pack, unpack
from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Ragged, Sparse, first_at_least, incidence, row_ids, spans, starts_of, widen
from swayrec.data.group_history import member_hashes
from swayrec.data.latest import latest_matrix

SHARDS = 1 << 16
_ALL_ONES = 0xFFFFFFFF
_CRC_STEPS = np.array([zlib.crc32(bytes([byte]), _ALL_ONES) ^ _ALL_ONES for byte in range(256)])


class Total(IntEnum):
    """The counts and sums that `update` can add to, as columns of `Profiles.totals`."""

    EVIDENCE = 0  # rows behind the profile; above 0, the user has preferences in the context
    SOLO_ROWS = 1  # rows in choices
    CHOICES = 2  # the group choices that influence is judged on
    CREDIT = 3  # how many of them were among the user's best
    SWAY_CHOICES = 4
    SWAY_CREDIT = 5
    GROUP_ROWS = 6  # rows in group_choices; universal rows only


TOTALS = [total.name.lower() for total in Total]
# What a user made of an item that they met. Of several rows, the highest stands.
MET, CHOSEN, DISLIKED, LIKED = 1, 2, 3, 4

SCHEMA = pa.schema(
    [
        ("shard", pa.int32()),
        ("user_id", pa.string()),
        ("context", pa.int64()),
        *((name, pa.float64()) for name in TOTALS),
        ("features", pa.binary()),  # int32
        ("sums", pa.binary()),  # float64, not normalised
        ("chosen", pa.binary()),  # int32 item codes; on universal rows, and on those of `group_history.py`
        ("verdicts", pa.binary()),  # int8, one for each of chosen
        ("relevance_list", pa.binary()),  # int32 item codes
        ("latest", pa.binary()),  # int32 item codes: see latest.py
        ("latest_times", pa.binary()),  # int64, one for each of latest
    ]
)


def shards_of(user_ids: pa.Array) -> Array:
    """The same as Spark's crc32(user_id) % SHARDS."""
    starts, text = unpack(user_ids, np.uint8)
    return _crc32_each(starts, np.array(text)) % SHARDS


@kernel
def _crc32_each(starts: Array, text: Array) -> Array:
    sums = np.empty(len(starts) - 1, np.int64)
    for row in range(len(sums)):
        state = _ALL_ONES
        for at in range(starts[row], starts[row + 1]):
            state = _CRC_STEPS[(state ^ text[at]) & 0xFF] ^ (state >> 8)
        sums[row] = state ^ _ALL_ONES
    return sums


@dataclass(frozen=True)
class Profiles:
    """Rows are sorted by user, then context."""

    user_ids: pa.Array  # distinct text
    user: Array  # [rows], into user_ids
    context: Array  # int64 [rows]
    totals: Array  # float64 [rows, TOTALS]
    sums: csr_array  # [rows, features]
    chosen: csr_array  # int8 [rows, items]: verdicts
    lists: Ragged  # [rows]
    latest: csr_array  # int64 [rows, items]: times

    def __len__(self) -> int:
        return len(self.user)

    @staticmethod
    def gather(
        user_ids: pa.Array,
        user: Array,
        context: Array,
        totals: Array,
        sums: csr_array | None = None,
        chosen: csr_array | None = None,
        source: Array | None = None,
        latest: csr_array | None = None,
    ) -> "Profiles":
        """Add up rows with equal user and context. Key r takes its numbers from row `source[r]`, or row r."""
        user, context, pair = distinct_pairs(user, context)
        adder = summing_matrix(
            pair, len(user), np.arange(len(pair)) if source is None else source, len(totals)
        )
        nothing = csr_array((len(user), 0))
        sums = nothing if sums is None else adder @ sums
        chosen = nothing if chosen is None else chosen
        chosen = verdict_matrix(
            pair[row_ids(chosen.indptr)], chosen.indices, chosen.data, (len(user), chosen.shape[1])
        )
        latest = nothing if latest is None else latest
        latest = latest_matrix(
            pair[row_ids(latest.indptr)], latest.indices, latest.data, (len(user), latest.shape[1])
        )
        return Profiles(
            user_ids, user, context, adder @ totals, sums, chosen, Ragged.empty(len(user)), latest
        )

    @staticmethod
    def nobody(features: int = 0) -> "Profiles":
        none = np.zeros(0, np.int64)
        return Profiles.gather(
            pa.array([], pa.string()), none, none, np.zeros((0, len(TOTALS))), csr_array((0, features))
        )

    @staticmethod
    def total(parts: list["Profiles"]) -> "Profiles":
        if len(parts) == 1:
            return parts[0]
        user_ids, user = distinct(pa.concat_arrays([part.user_ids for part in parts]))
        firsts = starts_of(np.array([len(part.user_ids) for part in parts]))
        return Profiles.gather(
            user_ids,
            np.concatenate([user[first + part.user] for first, part in zip(firsts, parts, strict=False)]),
            np.concatenate([part.context for part in parts]),
            np.concatenate([part.totals for part in parts]),
            _stack([part.sums for part in parts]),
            _stack([part.chosen for part in parts]),
            latest=_stack([part.latest for part in parts]),
        )

    @staticmethod
    def from_arrow(table: pa.Table, features: int, items: int) -> "Profiles":
        """From stored rows with distinct keys. Columns that were not read stay empty."""
        user_ids, user = distinct(table["user_id"])
        order = np.lexsort((numbers(table["context"]), user))
        read = [field for field in SCHEMA if field.name in table.column_names and field.name != "user_id"]
        # A plain binary column holds at most 2 GB.
        roomy = pa.schema(
            field.with_type(pa.large_binary()) if field.type == pa.binary() else field for field in read
        )
        table = table.select(roomy.names).cast(roomy).take(order)

        def ragged(name: str) -> Ragged:
            if name not in table.column_names:
                return Ragged.empty(len(order))
            return Ragged.of(*unpack(table[name], np.int32))

        def matrix(columns: str, entries: str, dtype: type, width: int) -> csr_array:
            starts, held = ragged(columns)
            data = np.array(unpack(table[entries], dtype)[1]) if len(held) else np.zeros(0, dtype)
            return csr_array((data, held, starts), shape=(len(order), width))

        chosen = ragged("chosen")
        verdicts = np.array(unpack(table["verdicts"], np.int8)[1]) if "verdicts" in table.column_names else ()
        if len(verdicts) != len(chosen.values):
            verdicts = np.full(len(chosen.values), MET, np.int8)
        totals = (
            numbers(table[name]) if name in table.column_names else np.zeros(len(order)) for name in TOTALS
        )
        return Profiles(
            user_ids,
            user[order],
            np.array(numbers(table["context"])),
            np.column_stack([*totals]),
            matrix("features", "sums", np.float64, features),
            csr_array((verdicts, chosen.values, chosen.starts), shape=(len(order), items)),
            ragged("relevance_list"),
            matrix("latest", "latest_times", np.int64, items),
        )

    def to_arrow(self) -> pa.Table:
        """Sorted by shard, so that Delta and Parquet can skip to a user."""
        shard = shards_of(self.user_ids).astype(np.int32)[self.user]
        columns = [
            shard,
            self.user_ids.take(self.user),
            self.context,
            *self.totals.T,
            pack(self.sums.indptr, self.sums.indices.astype(np.int32, copy=False)),
            pack(self.sums.indptr, self.sums.data),
            pack(self.chosen.indptr, self.chosen.indices.astype(np.int32, copy=False)),
            pack(self.chosen.indptr, self.chosen.data.astype(np.int8, copy=False)),
            pack(*self.lists),
            pack(self.latest.indptr, self.latest.indices.astype(np.int32, copy=False)),
            pack(self.latest.indptr, self.latest.data),
        ]
        return pa.table(columns, schema=SCHEMA).take(np.argsort(shard, kind="stable"))

    def take(self, rows: Array) -> "Profiles":
        """Without their chosen items and lists."""
        return Profiles.gather(
            self.user_ids,
            self.user[rows],
            self.context[rows],
            self.totals[rows],
            self.sums[rows],
            latest=self.latest[rows],
        )

    def of_users(self, users: Array, user_ids: pa.Array) -> "Profiles":
        """All the rows of each of `users`, which may repeat, under the new id beside it. One of -1 has none."""
        starts, rows = spans(self.user_starts, users[users >= 0])
        user, lists = np.flatnonzero(users >= 0)[row_ids(starts)], self.lists.take(rows)
        sums, chosen, latest = self.sums[rows], self.chosen[rows], self.latest[rows]
        return Profiles(user_ids, user, self.context[rows], self.totals[rows], sums, chosen, lists, latest)

    def followed_by(self, other: "Profiles") -> "Profiles":
        """For other users. Unlike `total`, it leaves every row as it is."""
        lists = Ragged(
            np.append(self.lists.starts, self.lists.starts[-1] + other.lists.starts[1:]),
            np.append(self.lists.values, other.lists.values),
        )
        return Profiles(
            pa.concat_arrays([self.user_ids, other.user_ids]),
            np.append(self.user, len(self.user_ids) + other.user),
            np.append(self.context, other.context),
            np.vstack([self.totals, other.totals]),
            _stack([self.sums, other.sums]),
            _stack([self.chosen, other.chosen]),
            lists,
            _stack([self.latest, other.latest]),
        )

    def with_lists(self, lists: Ragged) -> "Profiles":
        return replace(self, lists=lists)

    @cached_property
    def users(self) -> Codes:
        return Codes(self.user_ids)

    @cached_property
    def user_hashes(self) -> Array:
        return member_hashes(self.user_ids)

    @cached_property
    def user_starts(self) -> Array:
        return starts_of(np.bincount(self.user, minlength=len(self.user_ids)))

    @property
    def counts(self) -> tuple[Array, Array, Array]:
        """As `weigh_members` takes them."""
        return self.user_starts, self.context, self.totals

    @cached_property
    def sum_rows(self) -> Sparse:
        return Sparse.of(self.sums)

    @cached_property
    def latest_items(self) -> Ragged:
        return Ragged.of(self.latest.indptr, self.latest.indices)

    @cached_property
    def chosen_sets(self) -> Ragged:
        return Ragged.of(self.chosen.indptr, self.chosen.indices)

    @cached_property
    def disliked_sets(self) -> Ragged:
        is_disliked = self.chosen.data == DISLIKED
        return Ragged.of(starts_of(is_disliked)[self.chosen.indptr], self.chosen.indices[is_disliked])

    def find(self, users: Array, contexts: Array) -> Array:
        """The row of each (user, context), or -1."""
        return _find(self.user_starts, self.context, users.astype(np.int64), contexts)


def verdict_matrix(rows: Array, items: Array, verdicts: Array, shape: tuple[int, int]) -> csr_array:
    """The highest verdict for each row and item."""
    every = incidence(
        rows, items.astype(np.int32) * 4 + (verdicts.astype(np.int8) - MET), (shape[0], 4 * shape[1]), bool
    )
    items = every.indices >> 2
    is_last = np.append(items[1:] != items[:-1], True)[: len(items)]
    is_last[every.indptr[every.indptr > 0] - 1] = True
    verdicts = (every.indices[is_last] & 3).astype(np.int8) + MET
    return csr_array((verdicts, items[is_last], starts_of(is_last)[every.indptr]), shape)


def distinct_pairs(user: Array, context: Array) -> tuple[Array, Array, Array]:
    """The distinct (user, context) pairs in order, and each row's index among them."""
    if 0 < len(user) <= 32:  # one request's, for which NumPy's calls would take ten times as long
        given = [*zip(user.tolist(), context.tolist(), strict=True)]
        ordered = sorted({*given})
        users, codes = np.array([*zip(*ordered, strict=True)], np.int64)
        return users, codes, np.array([*map(ordered.index, given)])
    contexts, index = distinct_integers(context)
    contexts, rank = np.unique(contexts, return_inverse=True)
    pairs, index = distinct_integers(user.astype(np.int64) * len(contexts) + rank[index])
    pairs, rank = np.unique(pairs, return_inverse=True)
    return pairs // max(1, len(contexts)), contexts[pairs % max(1, len(contexts))], rank[index]


def summing_matrix(
    rows: Array, height: int, columns: Array, width: int, weights: Array | None = None
) -> csr_array:
    """The matrix with these entries. Repeats stay apart, which a product does not mind and which saves a sort."""
    starts = starts_of(np.bincount(rows, minlength=height))
    weights = np.ones(len(rows)) if weights is None else np.ascontiguousarray(weights)
    placed = _place(starts, rows.astype(np.int64, copy=False), columns.astype(np.int32), weights)
    return csr_array((*placed, starts.astype(np.int32)), shape=(height, width))


@kernel
def _place(starts: Array, rows: Array, columns: Array, weights: Array) -> tuple[Array, Array]:
    free, placed_weights, placed_columns = starts.copy(), np.empty_like(weights), np.empty_like(columns)
    for entry, row in enumerate(rows):
        placed_weights[free[row]], placed_columns[free[row]] = weights[entry], columns[entry]
        free[row] += 1
    return placed_weights, placed_columns


def _stack(matrices: list[csr_array]) -> csr_array:
    width = max(matrix.shape[1] for matrix in matrices)
    return vstack([widen(matrix, width) for matrix in matrices], format="csr")


@kernel
def _find(user_starts: Array, stored: Array, users: Array, contexts: Array) -> Array:
    rows = np.full(len(users), -1)
    for at, user in enumerate(users):
        if user >= 0:
            row = first_at_least(stored, user_starts[user], user_starts[user + 1], contexts[at])
            if row < user_starts[user + 1] and stored[row] == contexts[at]:
                rows[at] = row
    return rows
