"""Sets as bits, 64 to a word."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from swayrec.arrays.kernels import Array, Integer, inline_kernel

_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def to_bits(is_in: Array) -> Array:
    packed = np.packbits(is_in, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 8)).view(np.uint64)


def from_bits(words: Array, count: int) -> Array:
    return np.unpackbits(words.view(np.uint8), count=count, bitorder="little").view(np.bool_)


def count_bits(sets: Array) -> Array:
    """Along the last axis."""
    return _BITS_IN_BYTE[np.ascontiguousarray(sets).view(np.uint8)].sum(axis=-1, dtype=np.int64)


@inline_kernel
def has_bit(sets: Array, row: int, member: Integer) -> bool:
    """For `sets` [any, words]."""
    at = np.uint64(member)
    return (sets[np.uint32(row), at >> np.uint64(6)] >> (at & np.uint64(63))) & np.uint64(1) != 0


@inline_kernel
def list_bits(sets: Array, row: int, found: Array) -> int:
    """Put a set's members in `found`, ascending, and return how many."""
    count = 0
    for word in range(sets.shape[1]):
        bits = sets[row, word]
        while bits:
            found[count] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            count += 1
    return count
