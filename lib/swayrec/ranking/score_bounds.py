"""Bounds on scores from a few entries of long vectors.

A vector's *fine* features are many and add little. They add at least 0 and, by Cauchy-Schwarz, at most the
product of the item's and the profile's norms over them.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from swayrec.arrays.kernels import Array, inline_kernel
from swayrec.arrays.sparse import Sparse
from swayrec.ranking.scoring import Space


class ScoreBounds(NamedTuple):
    coarse: Space  # the vectors without their fine features
    fine_norms: Array  # float64 [items]; empty if no feature is fine
    is_fine: Array  # bool [width], or empty

    @staticmethod
    def of(space: Space, vectors: csr_array, is_fine: Array) -> "ScoreBounds":
        """Neither vectors nor profiles may have a negative entry, if any feature `is_fine`."""
        if not len(is_fine):
            return ScoreBounds(space, np.zeros(0), is_fine)
        coarse = vectors @ diags_array(~is_fine * 1.0)
        coarse.eliminate_zeros()
        return ScoreBounds(
            space._replace(vectors=Sparse.of(coarse)), np.sqrt(vectors.power(2) @ is_fine), is_fine
        )


@inline_kernel
def fine_norm(bounds: ScoreBounds, profiles: Sparse, row: int) -> float:
    squares = 0.0
    for at in range(profiles.starts[row], profiles.starts[row + (len(bounds.is_fine) > 0)]):
        squares += profiles.values[at] ** 2 * bounds.is_fine[profiles.features[at]]
    return np.sqrt(squares)
