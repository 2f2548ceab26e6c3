"""Columns of 64-bit numbers in as few bytes as they need, for the shuffle.

A column loses its least value and the low bits that are then always 0. That serves floats too: the bit
patterns of round weights differ in two bytes or so.
"""

import numpy as np

from swayrec.arrays.kernels import Array, kernel

LEAST, SHIFT, BYTES = range(3)  # a frame is int64 [columns, 3]
_BYTE = np.uint64(8)


@kernel
def frame_of(columns: Array) -> Array:
    """For `columns` int64 [columns, rows], with at least one row."""
    frame = np.zeros((len(columns), 3), np.int64)
    for column in range(len(columns)):
        least, used = columns[column, 0], np.uint64(0)
        for row in range(columns.shape[1]):
            least = min(least, columns[column, row])
        for row in range(columns.shape[1]):
            used |= np.uint64(columns[column, row]) - np.uint64(least)
        frame[column, LEAST] = least
        while used and not used & np.uint64(1):
            used >>= np.uint64(1)
            frame[column, SHIFT] += 1
        while used:
            used >>= _BYTE
            frame[column, BYTES] += 1
    return frame


@kernel
def narrow(columns: Array, frame: Array, runs: Array, run_starts: Array) -> Array:
    """The rows as bytes, sorted into runs: row r goes to the next free place from `run_starts[runs[r]]` on."""
    row_bytes = frame[:, BYTES].sum()
    packed, free = np.empty(len(runs) * row_bytes, np.uint8), run_starts * row_bytes
    for row, run in enumerate(runs):
        at = np.uint64(free[run])
        free[run] += row_bytes
        for column in range(len(frame)):
            value = np.uint64(columns[column, row]) - np.uint64(frame[column, LEAST])
            value >>= np.uint64(frame[column, SHIFT])
            for _ in range(frame[column, BYTES]):
                packed[at] = value
                value >>= _BYTE
                at += np.uint64(1)
    return packed


@kernel
def restore(packed: Array, frames: Array, row_starts: Array) -> Array:
    """int64 [columns, rows], from stretches of rows laid end to end, each with its own frame."""
    columns, at = np.empty((frames.shape[1], row_starts[-1]), np.int64), np.uint64(0)
    for stretch, frame in enumerate(frames):
        for row in range(row_starts[stretch], row_starts[stretch + 1]):
            for column in range(len(frame)):
                value = np.uint64(0)
                for byte in range(frame[column, BYTES]):
                    value |= np.uint64(packed[at]) << (_BYTE * np.uint64(byte))
                    at += np.uint64(1)
                columns[column, row] = (value << np.uint64(frame[column, SHIFT])) + np.uint64(
                    frame[column, LEAST]
                )
    return columns
