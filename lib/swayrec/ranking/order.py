"""The one definition of a final score and of which item comes first, and the min-heap built on it.

A heap is float64 [k, 3]. A row holds an item's score, its second key and its code; row 0 is the worst.
"""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel

# For each binary exponent, the power of ten that keeps 11 or 12 significant digits.
_SCALES = 10.0 ** np.clip(11 - np.ceil((np.arange(2048) - 1023) * np.log10(2)), -300, 300)
ROUNDING_ERROR = 1e-9  # relative; well above what `round_score` and float64 sums can move a score


@inline_kernel
def float_bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inline_kernel
def round_score(score: float) -> float:
    """Round away float noise, so that scores equal on paper tie whatever the order of their sums."""
    scale = _SCALES[(float_bits(score * (np.pi / 3)) >> 52) & 2047]  # so that no round number is on a seam
    return np.rint(score * scale) / scale + 0.0


@inline_kernel
def beats(heap: Array, row: int, score: float, second: float, item: float) -> bool:
    """Items are numbered by rows in the logs, then by id as text, so the lower code wins a tie."""
    if score != heap[row, 0]:
        return score > heap[row, 0]
    if second != heap[row, 1]:
        return second > heap[row, 1]
    return item < heap[row, 2]


@inline_kernel
def _put(heap: Array, row: int, score: float, second: float, item: float) -> None:
    heap[row, 0], heap[row, 1], heap[row, 2] = score, second, item


@inline_kernel
def _replace_worst(heap: Array, size: int, score: float, second: float, item: float) -> None:
    row = 0
    while 2 * row + 1 < size:
        child = 2 * row + 1
        if child + 1 < size:
            child += beats(heap, child + 1, heap[child, 0], heap[child, 1], heap[child, 2])
        if not beats(heap, child, score, second, item):
            break
        _put(heap, row, heap[child, 0], heap[child, 1], heap[child, 2])
        row = child
    _put(heap, row, score, second, item)


@inline_kernel
def wanted(heap: Array, size: int, score: float, second: float, item: int) -> bool:
    return size < len(heap) or beats(heap, 0, score, second, float(item))


@inline_kernel
def push(heap: Array, size: int, score: float, second: float, item: int) -> int:
    """Add an item that is `wanted`, with rounded keys, and return the new size."""
    if size == len(heap):
        _replace_worst(heap, size, score, second, float(item))
        return size
    row = size
    while row > 0:
        parent = (row - 1) // 2
        if beats(heap, parent, score, second, float(item)):
            break
        _put(heap, row, heap[parent, 0], heap[parent, 1], heap[parent, 2])
        row = parent
    _put(heap, row, score, second, float(item))
    return size + 1


@inline_kernel
def drain(heap: Array, size: int, items: Array, scores: Array) -> None:
    """Empty the heap into `items` and `scores` [k], best first."""
    for last in range(size - 1, -1, -1):
        items[last], scores[last] = int(heap[0, 2]), heap[0, 0]
        _replace_worst(heap, last, heap[last, 0], heap[last, 1], heap[last, 2])


@inline_kernel
def insert(best: Array, size: int, score: float, item: int) -> int:
    """Put an item among the first `size` - 1 rows, which are sorted best first. Returns how many it passed."""
    row = size - 1
    while row > 0 and beats(best, row - 1, score, 0.0, float(item)):
        _put(best, row, best[row - 1, 0], 0.0, best[row - 1, 2])
        row -= 1
    _put(best, row, score, 0.0, float(item))
    return size - 1 - row


@inline_kernel
def to_heap(best: Array, size: int) -> bool:
    """Rows sorted best first are a heap once reversed. Returns True."""
    for row in range(size // 2):
        score, item = best[row, 0], best[row, 2]
        _put(best, row, best[size - 1 - row, 0], 0.0, best[size - 1 - row, 2])
        _put(best, size - 1 - row, score, 0.0, item)
    return True
