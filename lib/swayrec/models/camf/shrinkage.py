"""Empirical Bayes for tables of effects, most of which may be 0 while a few are large.

An effect's prior is a mixture of zero-mean normals. Its shares are fitted to all effects of one kind, so
a kind that the ratings do not support vanishes, and a clear effect keeps its size.
"""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel

_VARIANCES = np.array([0, 0.1, 0.2, 0.4, 0.8, 1.6]) ** 2  # of ratings scaled to variance 1
_PSEUDO_COUNTS = np.array([2, 0.5, 0.3, 0.2, 0.1, 0.01])
_USER_VARIANCE = 0.04
_SAMPLE = 10_000  # effects of one table that the shares are fitted to


class Prior:
    def __init__(self) -> None:
        self.shares = _PSEUDO_COUNTS / _PSEUDO_COUNTS.sum()
        self._likelihoods: list[Array] = []

    @property
    def variance(self) -> float:
        return float(self.shares @ _VARIANCES)

    def observe(self, evidence: Array, precision: Array) -> None:
        """Note a table's unshrunk estimates, evidence / precision, for the next `refit`."""
        cells = np.flatnonzero(precision)
        cells = cells[np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE)).astype(np.int64)]
        error = 1 / precision.ravel()[cells, None]
        spread = error + _VARIANCES
        logs = -0.5 * ((evidence.ravel()[cells, None] * error) ** 2 / spread + np.log(spread))
        self._likelihoods.append(np.exp(logs - logs.max(axis=1, keepdims=True)))

    def refit(self) -> None:
        if self._likelihoods:
            likelihood, self._likelihoods = np.concatenate(self._likelihoods), []
            for _ in range(20):
                counts = self.shares * ((1 / (likelihood @ self.shares)) @ likelihood) + _PSEUDO_COUNTS
                self.shares = counts / counts.sum()

    def shrink(self, evidence: Array, precision: Array) -> Array:
        self.observe(evidence, precision)
        return _posterior_means(evidence.ravel(), precision.ravel(), self.shares).reshape(evidence.shape)


class NormalPrior:
    """One normal, for users: each has few ratings, and a mixture's tails would fit their outliers."""

    def __init__(self) -> None:
        self._variance = _USER_VARIANCE
        self._squares = self._determined = 0.0

    def shrink(self, evidence: Array, precision: Array) -> Array:
        posterior_variance = 1 / (precision + 1 / self._variance)
        means = evidence * posterior_variance
        self._squares += float(np.square(means).sum())
        self._determined += float((precision * posterior_variance).sum())
        return means.astype(np.float32)

    def refit(self) -> None:
        """MacKay's fixed point, with one pseudo-observation."""
        self._variance = (self._squares + _USER_VARIANCE) / (self._determined + 1)
        self._squares = self._determined = 0.0


@inline_kernel
def _posterior_mean(evidence: float, precision: float, shares: Array) -> float:
    if precision == 0:
        return 0.0
    largest = evidence * evidence / (1 / _VARIANCES[-1] + precision)
    total = mean = 0.0
    for part in range(len(shares)):
        kept = 1 / (1 + precision * _VARIANCES[part])
        estimate = evidence * _VARIANCES[part] * kept
        weight = shares[part] * np.sqrt(kept) * np.exp(0.5 * (evidence * estimate - largest))
        total += weight
        mean += weight * estimate
    return mean / total


@kernel
def _posterior_means(evidence: Array, precision: Array, shares: Array) -> Array:
    means = np.empty(len(evidence), np.float32)
    for cell in range(len(means)):
        means[cell] = _posterior_mean(evidence[cell], precision[cell], shares)
    return means


@kernel
def sweep_values(
    starts: Array, items: Array, amounts: Array, weight: Array, gap: Array, effects: Array, shares: Array
) -> tuple[Array, Array]:
    """Refit effects [values, conditions] in place, one value at a time, and return (evidence, precision).

    starts, items and amounts are the CSC form of items × values. gap [items, conditions] is what the
    values leave unexplained of each item's mean residual, and is kept so; weight is its precision.
    """
    evidence, precision = np.zeros(effects.shape), np.zeros(effects.shape)
    for value in range(len(effects)):
        for condition in range(effects.shape[1]):
            pull = mass = 0.0
            for entry in range(starts[value], starts[value + 1]):
                weighted = amounts[entry] * weight[items[entry], condition]
                pull += weighted * gap[items[entry], condition]
                mass += weighted * amounts[entry]
            pull += mass * effects[value, condition]
            change = _posterior_mean(pull, mass, shares) - effects[value, condition]
            for entry in range(starts[value], starts[value + 1]):
                gap[items[entry], condition] -= amounts[entry] * change
            effects[value, condition] += change
            evidence[value, condition], precision[value, condition] = pull, mass
    return evidence, precision
