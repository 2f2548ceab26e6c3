"""The factors of `camf`, by mean-field variational Bayes, which needs no regularisation constant.

Each factor has a mean and a variance. An epoch takes one preconditioned gradient step, of exactly the best
length, for every user and then for every item. Both stream the ratings in one order, sorted by user.
"""

import numpy as np

from swayrec.arrays.kernels import Array, kernel
from swayrec.models.camf.trained import row_dots

Side = tuple[Array, Array, Array]  # the users or the items: each rating's, their means and their variances


def warm_up(ratings: int) -> int:
    """The epochs over which the variances' penalty comes in.

    At full strength it prunes weak factors. That is right for a large log and too harsh for a small one,
    whose best epoch then falls within the warm-up.
    """
    return min(15, max(4, 1_500_000 // ratings))


class Factors:
    def __init__(self, users: int, items: int, rank: int, ratings: int, seed: int) -> None:
        self.users = np.zeros((users, rank), np.float32)
        self.items = np.random.default_rng(seed).standard_normal((items, rank), np.float32) * np.float32(0.1)
        self._user_variance = np.zeros_like(self.users)
        self._item_variance = np.zeros_like(self.items)
        self._item_prior = np.full(rank, 0.3 / max(rank, 1) ** 0.5, np.float32)  # the users' is 1
        self._rated = np.ones(items, bool)
        self._epochs, self._warm_up = 0, warm_up(ratings)

    def forget_unrated(self, item: Array) -> None:
        """Items that the rows to come do not rate lose their random start, and have no say in the prior."""
        self._rated = np.bincount(item, minlength=len(self.items)) > 0
        self.items[~self._rated] = 0

    def improve(self, user: Array, item: Array, residual: Array, noise: float) -> None:
        """One epoch. residual [n] is kept equal to the ratings less the predictions."""
        self._epochs += 1
        doubt = min(1.0, self._epochs / self._warm_up)
        users, items = (user, self.users, self._user_variance), (item, self.items, self._item_variance)
        _step(users, items, np.ones_like(self._item_prior), doubt, noise, residual)
        _step(items, users, self._item_prior, doubt, noise, residual)
        if self._epochs > self._warm_up:
            # The prior of a factor that the ratings do not need goes to 0, and the factor fades.
            self._item_prior = (self.items**2 + self._item_variance)[self._rated].mean(axis=0)


def _step(side: Side, other_side: Side, prior: Array, doubt: float, noise: float, residual: Array) -> None:
    (owner, mean, variance), (other, other_mean, other_variance) = side, other_side
    gradient, curvature, ridge = _sums(owner, other, other_mean, other_variance, residual, len(mean))
    ridge *= doubt
    ridge += noise / prior
    curvature += ridge
    gradient -= ridge * mean
    np.divide(noise, curvature, out=variance)
    direction = np.divide(gradient, curvature, out=curvature)
    change = row_dots(owner, other, direction, other_mean)
    slope = np.einsum("ok,ok->o", gradient, direction)
    bend = np.einsum("ok,ok,ok->o", ridge, direction, direction)
    direction *= _move(owner, change, slope, bend, residual)[:, None]
    mean += direction
    mean[np.abs(mean) < 1e-8] = 0  # unneeded factors decay, and subnormal floats are very slow


@kernel
def _sums(
    owner: Array, other: Array, mean: Array, variance: Array, residual: Array, owners: int
) -> tuple[Array, Array, Array]:
    """Over each owner's rows, the sums [owners, rank] of residual × mean, mean² and variance of the other."""
    rank = mean.shape[1]
    gradient = np.zeros((owners, rank), np.float32)
    squares = np.zeros((owners, rank), np.float32)
    variances = np.zeros((owners, rank), np.float32)
    for row in range(len(owner)):
        to, source, error = owner[row], other[row], residual[row]
        for k in range(rank):
            gradient[to, k] += error * mean[source, k]
            squares[to, k] += mean[source, k] * mean[source, k]
            variances[to, k] += variance[source, k]
    return gradient, squares, variances


@kernel
def _move(owner: Array, change: Array, slope: Array, bend: Array, residual: Array) -> Array:
    """The step length [owners] that minimises each owner's quadratic loss; takes the step in residual [n]."""
    total = bend.astype(np.float64) + 1e-30
    for row in range(len(owner)):
        total[owner[row]] += change[row] * change[row]
    length = (slope / total).astype(np.float32)
    for row in range(len(owner)):
        residual[row] -= length[owner[row]] * change[row]
    return length
