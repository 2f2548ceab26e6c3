"""score(u, i, c) and Eq. 3. Every route takes its final scores from here, so all agree to the last bit."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, Integer, inline_kernel
from swayrec.arrays.sparse import Sparse, spans
from swayrec.ranking.simd import EXACT_LANES, add_lanes


class Space(NamedTuple):
    """The items' vectors. A score is the dot product of one with a profile.

    With `factors`, it is a product of dot products instead: one over the features of each factor.
    """

    vectors: Sparse  # [items, width]
    width: int
    factors: int
    factor_of: Array  # int32 [width], or empty


class Groups(NamedTuple):
    """Request r has the members `starts[r]:starts[r + 1]`; with none, items rank by popularity."""

    starts: Array  # int64 [requests + 1]
    rows: Array  # int64 [members], into profiles
    weights: Array  # float64 [members]; a request's sum to 1
    profiles: Sparse  # [any, width]

    def take(self, requests: Array) -> "Groups":
        starts, members = spans(self.starts, requests)
        return Groups(starts, self.rows[members], self.weights[members], self.profiles)


def alone(profiles: Sparse, rows: Array) -> Groups:
    """Each of the `rows` as a group of one."""
    return Groups(np.arange(len(rows) + 1), rows, np.ones(len(rows)), profiles)


@inline_kernel
def score(space: Space, dense: Array, item: Integer) -> float:
    """The item's score for the profile spread out in `dense` [width]."""
    vectors = space.vectors
    start, end = np.uint64(vectors.starts[item]), np.uint64(vectors.starts[item + 1])
    if space.factors == 0:
        total = 0.0
        for at in range(start, end):
            total += dense[np.uint32(vectors.features[at])] * vectors.values[at]
        return total
    product = 1.0
    for factor in range(space.factors):
        total = 0.0
        for at in range(start, end):
            if space.factor_of[vectors.features[at]] == factor:
                total += dense[vectors.features[at]] * vectors.values[at]
        product *= total
    return product


@inline_kernel
def score_in_lanes(space: Space, table: Array, item: int, totals: Array) -> None:
    """The same steps for the profiles in `table` [width × EXACT_LANES].

    The scores come first in `totals` [(1 + factors) × EXACT_LANES].
    """
    vectors = space.vectors
    for lane in range(EXACT_LANES):
        totals[lane] = 1.0 if space.factors else 0.0
    for at in range(np.uint64(vectors.starts[item]), np.uint64(vectors.starts[item + 1])):
        feature = np.uint32(vectors.features[at])
        add_lanes(
            totals, 1 + space.factor_of[feature] if space.factors else 0, table, feature, vectors.values[at]
        )
    for factor in range(1, 1 + space.factors):
        for lane in range(EXACT_LANES):
            totals[lane] *= totals[factor * EXACT_LANES + lane]
            totals[factor * EXACT_LANES + lane] = 0.0


@inline_kernel
def spread(profiles: Sparse, row: int, weight: float, dense: Array) -> None:
    for at in range(profiles.starts[row], profiles.starts[row + 1]):
        dense[np.uint32(profiles.features[at])] += weight * profiles.values[at]


@inline_kernel
def erase(profiles: Sparse, row: int, dense: Array) -> None:
    for at in range(profiles.starts[row], profiles.starts[row + 1]):
        dense[np.uint32(profiles.features[at])] = 0.0


@inline_kernel
def mix(groups: Groups, request: int, dense: Array) -> None:
    """Eq. 3 for dot products: the weighted mean of the scores is the score of the weighted mean profile."""
    for member in range(groups.starts[request], groups.starts[request + 1]):
        spread(groups.profiles, groups.rows[member], groups.weights[member], dense)


@inline_kernel
def unmix(groups: Groups, request: int, dense: Array) -> None:
    for member in range(groups.starts[request], groups.starts[request + 1]):
        erase(groups.profiles, groups.rows[member], dense)
