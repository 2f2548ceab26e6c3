"""Rows about users or groups, in blocks that are sorted by shard. A reader touches only the blocks that it needs."""

import functools
import os
import secrets
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import numbers, to_bytes
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import row_ids, spans
from swayrec.data.profiles import shards_of
from swayrec.serving.export.folder import Generation, Stamp, damaged, publish, write_file

BLOCKS = pa.schema(
    {"file": pa.string()} | dict.fromkeys(["offset", "size", "crc", "first", "last"], pa.int64())
)
BLOCK_BYTES = 1 << 20
_ALIGNMENT = 64


def write_blocks(folder: Path, prefix: str, tables: Iterable[pa.Table]) -> pa.Table:
    """One file, with each of `tables` as Arrow streams. Returns rows of BLOCKS. A retried task takes a new name."""
    name, blocks = f"{prefix}-{secrets.token_hex(8)}.blocks", []
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("wb") as file:
        for table in tables:
            for batch in table.to_batches(max(1, BLOCK_BYTES * table.num_rows // max(1, table.nbytes))):
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                sink.write(bytes(-sink.tell() % _ALIGNMENT))
                block, shards = sink.getvalue(), numbers(batch["shard"])
                blocks.append((name, file.tell(), len(block), zlib.crc32(block), shards[0], shards[-1]))
                file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return pa.Table.from_pylist([dict(zip(BLOCKS.names, block, strict=True)) for block in blocks], BLOCKS)


class Blocks:
    """Each block's checksum is tested when it is first read. `key` is the column of text that gave the shards."""

    def __init__(self, generation: Generation, blocks: pa.Table, key: str) -> None:
        self._generation, self._key = generation, key
        self._blocks = blocks.sort_by([("first", "ascending"), ("last", "ascending")]).combine_chunks()
        self._firsts, self._lasts = numbers(self._blocks["first"]), numbers(self._blocks["last"])
        self.size = pc.sum(blocks["size"]).as_py() or 0
        self._read = functools.cache(self._checked)

    def _checked(self, at: int) -> tuple[pa.RecordBatch, Array]:
        block = self._blocks.slice(at, 1).to_pylist()[0]
        content = self._generation[block["file"]].slice(block["offset"], block["size"])
        if zlib.crc32(content) != block["crc"]:
            raise damaged(self._generation.path / block["file"], "fails its checksum")
        batch = pa.ipc.open_stream(content).read_next_batch()
        return batch, numbers(batch["shard"])

    def check(self) -> None:
        for at in range(len(self._blocks)):
            self._read(at)

    def some_keys(self, most: int) -> pa.Array:
        """Those of the first blocks."""
        found = pa.array([], pa.string())
        for at in range(len(self._blocks)):
            if len(found := pa.concat_arrays([found, self._read(at)[0][self._key]]).unique()) >= most:
                break
        return found[:most]

    def rows_of(self, keys: pa.Array) -> pa.Table | None:
        """For distinct `keys`. None if there are no blocks at all."""
        if not len(self._blocks):
            return None
        shards = shards_of(keys)
        low, high = np.searchsorted(self._lasts, shards), np.searchsorted(self._firsts, shards, "right")
        starts, blocks = _ranges(low, high)
        order, found = np.argsort(blocks, kind="stable"), []
        key, blocks = row_ids(starts)[order], blocks[order]
        for run in np.split(np.arange(len(key)), np.flatnonzero(np.diff(blocks)) + 1) if len(key) else ():
            (batch, held), wanted = self._read(int(blocks[run[0]])), np.unique(shards[key[run]])
            rows = _ranges(np.searchsorted(held, wanted), np.searchsorted(held, wanted, "right"))[1]
            found.append(
                batch.take(rows[numbers(pc.is_in(batch[self._key].take(rows), keys.take(key[run])))])
            )
        return pa.Table.from_batches(found, found[0].schema if found else self._read(0)[0].schema)


def _ranges(low: Array, high: Array) -> tuple[Array, Array]:
    """The starts of the ranges laid end to end, and their numbers."""
    return spans(np.column_stack([low, high]).ravel(), 2 * np.arange(len(low)))


def finish(path: Path, files: Mapping[str, bytes], blocks: Mapping[str, pa.Table]) -> int:
    """Write the `files` and the lists of `blocks` beside those, and publish. Returns the bytes in all."""
    stamps = {name: write_file(path / name, content) for name, content in files.items()}
    for name, rows in blocks.items():
        stamps[f"{name}.arrow"] = write_file(path / f"{name}.arrow", to_bytes(rows))
        sizes = rows.group_by("file").aggregate([("size", "sum")]).to_pylist()
        stamps |= {each["file"]: Stamp(each["size_sum"], None) for each in sizes}
    publish(path, stamps)
    return sum(stamp.size for stamp in stamps.values())
