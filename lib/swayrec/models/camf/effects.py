"""The additive terms of `camf`, refitted one dimension at a time to what the rest leaves unexplained."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csc_array

from swayrec.arrays.kernels import Array, kernel
from swayrec.models.camf.shrinkage import NormalPrior, Prior, sweep_values


@dataclass(frozen=True)
class Priors:
    common: Prior = field(default_factory=Prior)
    value: Prior = field(default_factory=Prior)
    item: Prior = field(default_factory=Prior)
    user: NormalPrior = field(default_factory=NormalPrior)

    def refit(self) -> None:
        for prior in (self.common, self.value, self.item, self.user):
            prior.refit()


class Effects:
    """What the conditions of one dimension do. Baselines are the effects of a condition that always holds.

    A row's `condition` is a column of these tables, or -1. Both methods keep `residual` [n] equal to the
    ratings less the predictions.
    """

    def __init__(self, users: int, items: int, values: int, conditions: int, priors: Priors) -> None:
        self.common = np.zeros((1, conditions), np.float32)
        self.by_value = np.zeros((values, conditions), np.float32)
        self.by_item = np.zeros((items, conditions), np.float32)
        self.by_user = np.zeros((users, conditions), np.float32)
        self._priors = priors

    def improve_users(self, user: Array, condition: Array, residual: Array, noise: float) -> None:
        sums, counts = _tally(user, condition, residual, self.by_user)
        improved = self._priors.user.shrink(sums / noise, counts / noise)
        _subtract(user, condition, improved - self.by_user, residual)
        self.by_user = improved

    def improve_items(
        self,
        item: Array,
        condition: Array,
        residual: Array,
        noise: float,
        unseen_error: float,
        values: csc_array,
        common: bool,
    ) -> None:
        """From the general to the particular: the common effect if wanted, the values', each item's own."""
        shared = self.common + values @ self.by_value
        before = shared + self.by_item
        sums, counts = _tally(item, condition, residual, before)
        gap = sums / np.maximum(counts, 1) - shared
        # An item's own effect counts as noise here, so that one much-rated item cannot speak for a value.
        # The error on unseen ratings is the more cautious noise: a false shared effect touches many items.
        weight = counts / (unseen_error + counts * self._priors.item.variance)
        if common:
            everything = csc_array(np.ones((len(gap), 1), np.float32))
            _improve_shared(everything, weight, gap, self.common, self._priors.common)
        _improve_shared(values, weight, gap, self.by_value, self._priors.value)
        self.by_item = self._priors.item.shrink(gap * counts / noise, counts / noise)
        _subtract(item, condition, self.common + values @ self.by_value + self.by_item - before, residual)


def _improve_shared(values: csc_array, weight: Array, gap: Array, effects: Array, prior: Prior) -> None:
    prior.observe(
        *sweep_values(values.indptr, values.indices, values.data, weight, gap, effects, prior.shares)
    )


@kernel
def _tally(owner: Array, condition: Array, residual: Array, effects: Array) -> tuple[Array, Array]:
    """Sums [owners, conditions] of the residuals as they would be without `effects`, and their counts."""
    padded = effects.shape[0], effects.shape[1] + 1  # a column for unknown saves an unpredictable branch
    sums, counts = np.zeros(padded), np.zeros(padded)
    for row in range(len(owner)):
        cell = np.uint64(owner[row]), np.uint64(condition[row] + 1)  # unsigned: no wraparound test
        sums[cell] += residual[row]
        counts[cell] += 1
    return sums[:, 1:] + counts[:, 1:] * effects, counts[:, 1:].copy()


@kernel
def _subtract(owner: Array, condition: Array, change: Array, residual: Array) -> None:
    padded = np.zeros((change.shape[0], change.shape[1] + 1), np.float32)
    padded[:, 1:] = change
    for row in range(len(owner)):
        residual[row] -= padded[np.uint64(owner[row]), np.uint64(condition[row] + 1)]
