"""Random numbers that no NumPy release can change: a SplitMix64 hash of a counter."""

import hashlib
import math

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel


@inline_kernel
def _bits(key: np.uint64, position: int) -> np.uint64:
    bits = key + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _uniforms(key: np.uint64, count: int) -> Array:
    drawn = np.empty(count)
    for position in range(count):
        drawn[position] = np.int64(_bits(key, position) >> np.uint64(11)) * 2.0**-53
    return drawn


@kernel
def _bells(key: np.uint64, count: int) -> Array:
    drawn = np.empty(count)
    for position in range(count):
        bits = np.int64(_bits(key, position))
        total = (bits & 65535) + (bits >> 16 & 65535) + (bits >> 32 & 65535) + (bits >> 48 & 65535)
        drawn[position] = (total - 2 * 65535) * (math.sqrt(3) / 65536)
    return drawn


@kernel
def _first_above(cumulative: Array, rows: Array, uniforms: Array) -> Array:
    """cumulative [tables, options]; rows, uniforms [n] -> an option [n] from each row's table."""
    picked = np.empty(len(rows), np.int64)
    for draw in range(len(rows)):
        table = rows[draw]
        target = uniforms[draw] * cumulative[table, -1]
        low, span = 0, cumulative.shape[1]
        while span > 1:
            half = span >> 1
            low += half * (cumulative[table, low + half - 1] <= target)
            span -= half
        picked[draw] = low
    return picked


class RandomStream:
    """A stream named by its keys. Its n-th call gives the same numbers whatever the earlier calls' sizes."""

    def __init__(self, *keys: int | str) -> None:
        self._name = "/".join(map(str, keys))
        self._calls = 0

    def _next_key(self) -> np.uint64:
        self._calls += 1
        digest = hashlib.sha256(f"{self._name}#{self._calls}".encode()).digest()
        return np.uint64(int.from_bytes(digest[:8]))

    def uniform(self, *shape: int) -> Array:
        return _uniforms(self._next_key(), int(math.prod(shape))).reshape(shape)

    def normal(self, *shape: int) -> Array:
        """Mean 0, variance 1 and nearly Gaussian: a sum of four uniforms, so within ±3.5."""
        return _bells(self._next_key(), int(math.prod(shape))).reshape(shape)

    def skewed(self, spread: float, *shape: int) -> Array:
        """Log-normal, with a mean of about 1."""
        return np.exp(spread * self.normal(*shape) - spread**2 / 2)

    def below(self, limit: int | Array, *shape: int) -> Array:
        return (self.uniform(*shape) * limit).astype(np.int64)

    def counts(self, expected: Array) -> Array:
        """Round at random, keeping the mean."""
        return (expected + self.uniform(*expected.shape)).astype(np.int64)

    def permutation(self, count: int) -> Array:
        return np.argsort(self.uniform(count), kind="stable")

    def pick(self, weights: Array, count: int) -> Array:
        """weights [options] -> count options, with replacement."""
        return self.pick_by_row(weights[None], np.zeros(count, np.int64))

    def pick_by_row(self, weights: Array, rows: Array) -> Array:
        """weights [tables, options], rows [n] -> one option from each named table."""
        return _first_above(np.cumsum(weights, axis=1, dtype=np.float64), rows, self.uniform(len(rows)))
