"""Rows that a model of factors has not seen, added to their users' factors without training it again."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import starts_of

_MOST_CELLS = 1 << 22


class NewRows(NamedTuple):
    """They are in the order of their users, and every user has one."""

    sums: Array  # [users, any]: as stored; 0 for a guest
    totals: Array  # [users, TOTALS], likewise
    user: Array  # [rows]
    codes: Array  # [rows]: of the items
    ratings: Array  # [rows]: as given, or NaN
    likings: Array  # [rows]: from -1 to 1

    @property
    def starts(self) -> Array:
        return starts_of(np.bincount(self.user))


def posterior_steps(
    starts: Array, vectors: Array, errors: Array, prior: Array, usual: Array, counts: Array
) -> Array:
    """[users, factors]: Bayes' rule for a linear model with a noise of 1.

    User u has the `vectors` and `errors` `starts[u]:starts[u + 1]`, and had `counts[u]` rows before, whose vectors'
    second moments are as `usual`. `prior` is the covariance of all users' factors.
    """
    steps, at_once = np.empty((len(counts), len(prior))), max(1, _MOST_CELLS // prior.size)
    for first in range(0, len(counts), at_once):
        run = slice(first, first + at_once)
        moments, pulls = _sums(starts[first : first + at_once + 1], vectors, errors)
        moments += counts[run, None, None] * usual
        steps[run] = (prior @ np.linalg.solve(np.eye(len(prior)) + moments @ prior, pulls))[:, :, 0]
    return steps


@kernel
def _sums(starts: Array, vectors: Array, errors: Array) -> tuple[Array, Array]:
    users, width = len(starts) - 1, vectors.shape[1]
    moments, pulls = np.zeros((users, width, width)), np.zeros((users, width, 1))
    for user in range(users):
        for row in range(starts[user], starts[user + 1]):
            for one in range(width):
                pulls[user, one, 0] += errors[row] * vectors[row, one]
                for other in range(width):
                    moments[user, one, other] += vectors[row, one] * vectors[row, other]
    return moments, pulls
