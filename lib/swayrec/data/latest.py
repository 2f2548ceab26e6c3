"""The distinct items that a user chose last, with the time of the last row for each."""

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import starts_of

LATEST_ITEMS = 64


def latest_matrix(rows: Array, items: Array, times: Array, shape: tuple[int, int]) -> csr_array:
    """[rows, items] of times. A row's entries run from the latest back, and the lower code wins a tie."""
    if not len(rows):
        return csr_array(shape, dtype=np.int64)
    starts = starts_of(np.minimum(np.bincount(rows, minlength=shape[0]), LATEST_ITEMS))
    # Logs come in the order of time as a rule, and stored entries against it. Either way, few entries move.
    is_forward = bool(np.sum(times[1:] > times[:-1]) < np.sum(times[1:] < times[:-1]))
    kept_times, kept_items, sizes = _keep_latest(
        starts, rows.astype(np.int64), items.astype(np.int32), times, is_forward
    )
    is_used = np.arange(starts[-1]) < np.repeat(starts[:-1] + sizes, np.diff(starts))
    return csr_array((kept_times[is_used], kept_items[is_used], starts_of(sizes)), shape)


@kernel
def _keep_latest(
    starts: Array, rows: Array, items: Array, times: Array, is_forward: bool
) -> tuple[Array, Array, Array]:
    kept_times, kept_items = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int32)
    sizes = np.zeros(len(starts) - 1, np.int64)
    for step in range(len(rows)):
        entry = step if is_forward else len(rows) - 1 - step
        row, item, time = rows[entry], items[entry], times[entry]
        first, end, is_full = (
            starts[row],
            starts[row] + sizes[row],
            starts[row] + sizes[row] == starts[row + 1],
        )
        if is_full and (kept_times[end - 1], item) > (time, kept_items[end - 1]):
            continue
        at = first
        while at < end and kept_items[at] != item:
            at += 1
        if at < end and kept_times[at] >= time:
            continue
        if at == end:
            at -= is_full
            sizes[row] += not is_full
        while at > first and (time, kept_items[at - 1]) > (kept_times[at - 1], item):
            kept_times[at], kept_items[at] = kept_times[at - 1], kept_items[at - 1]
            at -= 1
        kept_times[at], kept_items[at] = time, item
    return kept_times, kept_items, sizes
