"""Arrow columns from the simulators' arrays."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from swayrec.arrays.kernels import Array


def times(epoch_seconds: Array) -> pa.Array:
    return pa.array(epoch_seconds.astype(np.int64) * 1_000_000, pa.timestamp("us", "UTC"))


def labels(names: Sequence[str], codes: Array) -> pa.Array:
    """The names of the codes; null for a negative one."""
    return pa.array(names, pa.string()).take(pa.array(codes, mask=codes < 0))


def lists(lengths: Array, values: Array | pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(np.r_[0, np.cumsum(lengths)], pa.int32()), values)


def padded_lists(padded: Array) -> pa.Array:
    """padded [n, width], filled up with -1 -> n lists."""
    present = padded >= 0
    return lists(present.sum(axis=1), padded[present])
