"""Intervals and tests, on arrays of any shape."""

import numpy as np
from scipy import stats

from swayrec.arrays.kernels import Array


def mean_and_variance(moments: Array) -> tuple[Array, Array]:
    """The mean over rows and its variance, with groups as the independent units. See `sums.MOMENTS`."""
    groups, rows, rows_squared, total, total_by_rows, total_squared = moments
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total / rows
        residuals = np.maximum(0, total_squared - 2 * mean * total_by_rows + mean**2 * rows_squared)
        return mean, np.where(groups > 1, residuals / rows**2 * groups / (groups - 1), np.nan)


def interval(moments: Array, confidence: float) -> tuple[Array, Array, Array]:
    """The mean of values in [0, 1], and its bounds.

    It is Wilson's interval, at the number of independent yes-or-no trials that would have the same variance.
    Where the groups show no variance, each counts as one trial.
    """
    groups = moments[0]
    mean, variance = mean_and_variance(moments)
    z = stats.norm.ppf((1 + confidence) / 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = np.maximum(0, mean * (1 - mean))
        trials = np.where(variance > 1e-15, spread / variance, groups)
        trials = trials * (z / stats.t.ppf((1 + confidence) / 2, np.maximum(1, groups - 1))) ** 2
        centre, width = mean + z**2 / (2 * trials), z * np.sqrt(spread / trials + (z / (2 * trials)) ** 2)
        low, high = ((centre + side * width) / (1 + z**2 / trials) for side in (-1, 1))
    return mean, np.clip(low, 0, mean), np.clip(high, mean, 1)


def mcnemar(wins: Array, losses: Array) -> tuple[Array, Array]:
    """Table 8's statistic, with its continuity correction, and the exact two-sided p-value."""
    differing = wins + losses
    statistic = np.maximum(0, np.abs(wins - losses) - 1) ** 2 / np.maximum(1, differing)
    return statistic, np.minimum(1, 2 * stats.binom.cdf(np.minimum(wins, losses), differing, 0.5))


def mcnemar_by_group(lead: Array, squared_leads: Array) -> Array:
    """The p-value where a group's rows may go together, from the sums of groups' leads and their squares."""
    return stats.chi2.sf(lead**2 / np.maximum(1, squared_leads), 1)


def holm(p_values: Array) -> Array:
    """Adjusted so that a level bounds the chance of any false finding among them all."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)))
    return adjusted
