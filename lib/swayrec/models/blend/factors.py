"""The leading factors of the items' co-occurrence, which vouch for a pair through all the items around it."""

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, kernel

_MOST_FACTORS, _FEWEST_FACTORS, _MOST_CELLS = 512, 8, 24_000_000
_ITERATIONS, _COLUMNS, _ROWS = 4, 64, 8192


def leading_factors(neighbours: csr_array, mass: Array, own: Array, users: int) -> Array:
    """float32 [items, any], with orthonormal columns. `neighbours` has each item's largest cosines."""
    linked = int(np.count_nonzero(np.diff(neighbours.indptr)))
    rank = min(_MOST_FACTORS, linked // 20, users // 4, _MOST_CELLS // max(1, len(mass)))
    if rank < _FEWEST_FACTORS:
        return np.zeros((len(mass), 0), np.float32)
    graph = neighbours.maximum(neighbours.T)
    # Common items lose most of their pairs to pruning. Without that weight back, factors would follow rare ones.
    root = np.sqrt(mass)
    restored = np.sqrt(np.maximum(1 - own / mass, 0) * root / np.maximum(graph @ root, 1e-12)).astype(
        np.float32
    )
    graph.data *= np.repeat(restored, np.diff(graph.indptr)) * restored[graph.indices]
    basis = np.random.default_rng(0).standard_normal((len(mass), rank), np.float32)
    for _ in range(_ITERATIONS):
        for columns in np.array_split(basis, max(4, rank // _COLUMNS), axis=1):  # so few stay in the cache
            columns[:] = graph @ np.ascontiguousarray(columns)
        strength, rotation = np.linalg.eigh((basis.T @ basis).astype(float))
        rotation = (rotation / np.sqrt(np.maximum(strength, 1e-6 * strength[-1] + 1e-30))).astype(np.float32)
        for rows in np.split(basis, range(_ROWS, len(basis), _ROWS)):
            rows[:] = rows @ rotation
    return basis


@kernel
def agreements(starts: Array, targets: Array, factors: Array) -> Array:
    """The dot product of the two items' factors, for each entry of a sparse matrix [items, items]."""
    found = np.zeros(len(targets), np.float32)
    for source in range(len(starts) - 1 if factors.shape[1] else 0):
        for at in range(starts[source], starts[source + 1]):
            found[at] = np.dot(factors[source], factors[targets[at]])
    return found
