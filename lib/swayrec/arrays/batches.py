"""Streams of Arrow batches, cut into the pieces that suit a task."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import numbers

Batches = Iterable[pa.RecordBatch]


def pieces(batches: Batches, rows: int, size: int = 64 << 20) -> Iterator[pa.Table]:
    """Join batches until they have `rows` rows or `size` bytes."""
    held: list[pa.RecordBatch] = []
    held_rows = held_size = 0
    for batch in batches:
        held.append(batch)
        held_rows, held_size = held_rows + batch.num_rows, held_size + batch.nbytes
        if held_rows >= rows or held_size >= size:
            yield pa.Table.from_batches(held).combine_chunks()
            held, held_rows, held_size = [], 0, 0
    if held_rows:
        yield pa.Table.from_batches(held).combine_chunks()


def split_on(batches: Batches, *keys: str) -> Iterator[pa.RecordBatch]:
    """Cut sorted batches wherever a key changes, so that itertools.groupby can gather a key's rows."""
    for batch in batches:
        changes = np.any([np.diff(numbers(batch[key])) != 0 for key in keys], axis=0)
        edges = [0, *(np.flatnonzero(changes) + 1), batch.num_rows]
        for start, end in pairwise(edges):
            if end > start:
                yield batch.slice(start, end - start)


def key_of(name: str) -> Callable[[pa.RecordBatch], int]:
    return lambda batch: batch[name][0].as_py()
