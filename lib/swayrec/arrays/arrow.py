"""Between Arrow columns and the NumPy arrays that kernels take."""

import io
from functools import cached_property
from itertools import repeat
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import starts_of

Column: TypeAlias = pa.Array | pa.ChunkedArray
_FEW_IDS = 1000


def combine_chunks(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        # A filter can leave empty chunks of lists that pyarrow fails to concatenate.
        chunks = [chunk for chunk in column.chunks if len(chunk)] or [pa.array([], column.type)]
        return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
    return column


def texts(column: Column) -> pa.Array:
    """Ids compare as text, so that 516 in one input meets "516" in another."""
    return combine_chunks(column).cast(pa.string())


def numbers(column: Column, missing: float = 0) -> Array:
    column = combine_chunks(column)
    return (column.fill_null(missing) if column.null_count else column).to_numpy(zero_copy_only=False)


def distinct(column: Column) -> tuple[pa.Array, Array]:
    """The distinct values as text, and each row's index among them; -1 for null."""
    column = combine_chunks(column)
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        values, indices = distinct_integers(numbers(column))
        return texts(pa.array(values)), indices
    encoded = pc.dictionary_encode(texts(column) if pa.types.is_dictionary(column.type) else column)
    return texts(encoded.dictionary), numbers(encoded.indices, -1)


def distinct_integers(values: Array) -> tuple[Array, Array]:
    """The distinct values in order of appearance, and each row's index among them."""
    if len(values) > 1000 and (span := int(values.max()) - int(least := values.min())) < 4 * len(values):
        return _mark(np.subtract(values, least, dtype=np.int64), int(least), span)
    encoded = pa.array(values).dictionary_encode()
    return numbers(encoded.dictionary), numbers(encoded.indices)


@kernel
def _mark(offsets: Array, least: int, span: int) -> tuple[Array, Array]:
    """Where the values lie close, a table beats hashing."""
    index_of, indices = np.full(span + 1, -1, np.int32), np.empty(len(offsets), np.int32)
    found, count = np.empty(min(len(offsets), span + 1), np.int64), 0
    for row in range(len(offsets)):
        offset = np.uint64(offsets[row])
        if index_of[offset] < 0:
            index_of[offset], found[count] = count, offsets[row] + least
            count += 1
        indices[row] = index_of[offset]
    return found[:count], indices


def take(values: pa.Array, rows: Array) -> pa.Array:
    """`values.take(rows)`, without the few microseconds that it spends on options."""
    return pc.call_function("array_take", [values, pa.array(rows)])


def flatten(column: Column) -> tuple[Array, pa.Array]:
    """A list column's row starts and its values."""
    column = combine_chunks(column)
    return starts_of(numbers(pc.list_value_length(column))), column.flatten()


def nest(starts: Array, values: pa.Array, is_null: pa.Array | None = None) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), values, mask=is_null)


class Codes:
    """Finds the position of ids among distinct keys."""

    def __init__(self, keys: pa.Array) -> None:
        self._keys = keys

    @cached_property
    def of(self) -> dict[str, int]:
        """It takes over 100 bytes a key, so is made only for a few ids at a time."""
        return dict(zip(self._keys.to_numpy(zero_copy_only=False), range(len(self._keys)), strict=True))

    def find(self, column: Column) -> Array:
        """int32 [rows]; -1 where there is no such key."""
        ids, indices = distinct(column)
        if len(ids) > max(_FEW_IDS, len(self._keys) // 16):
            found = numbers(pc.index_in(ids, self._keys), -1)
        elif len(ids):
            found = np.fromiter(map(self.of.get, ids.to_numpy(zero_copy_only=False), repeat(-1)), np.int32)
        else:
            found = np.zeros(0, np.int32)
        return np.append(found, np.int32(-1))[indices]


def pack(starts: Array, values: Array) -> pa.Array:
    """Rows of numbers as one binary cell each, which Spark moves many times faster than arrays."""
    offsets = pa.array(starts.astype(np.int64) * values.itemsize, pa.int32())
    buffers = [None, offsets.buffers()[1], pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(), len(starts) - 1, buffers)


def unpack(column: Column, dtype: np.dtype | type) -> tuple[Array, Array]:
    """The row starts and the numbers that `pack` took, without a copy. A null is an empty row."""
    cells = combine_chunks(column)
    cells = (cells.fill_null(b"") if cells.null_count else cells).cast(pa.large_binary())
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int64)[cells.offset :][: len(cells) + 1]
    values = np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]].view(dtype)
    return (edges - edges[0]) // values.itemsize, values


def to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def from_bytes(data: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def to_npz(arrays: dict[str, Array]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def from_npz(data: bytes) -> dict[str, Array]:
    return dict(np.load(io.BytesIO(data), allow_pickle=False))
