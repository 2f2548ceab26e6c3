"""Find the weights and powers under which held-out choices rank best among their rivals."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from swayrec.arrays.kernels import Array

_BLUR = 0.15  # a rival whose score is this much higher, in logarithms, counts 0.73 of a place
_HALF_RANK = 8  # where a choice has lost half its worth
_PRIOR_ROWS = 1.0  # how firmly a search is held to where it started


class Rivals(NamedTuple):
    """Each choice has a row of candidates, and the chosen item comes first."""

    terms: Array  # float32 [terms, choices, candidates]
    log_factors: Array  # float32 [factors, choices, candidates]
    stands_for: Array  # float32 [choices, candidates]: so many eligible items; 0 for the chosen one
    counts: Array  # [choices]: so many rows, 1 on average
    floor: float  # a score that is as good as none


def log_scores(mixed: Array, floor: float) -> tuple[Array, Array]:
    """As arcsinh has them, since dislikes can make a score negative; and the slope of that."""
    ratios = mixed / floor
    root = np.sqrt(1 + ratios * ratios)
    return np.copysign(np.log(abs(ratios) + root), ratios), 1 / (floor * root)


def rank_losses(logs: Array, stands_for: Array) -> tuple[Array, Array]:
    """From 0 for a choice that leads its list to 1 for one far down; and the gradient."""
    ahead = 0.5 + 0.5 * np.tanh((logs - logs[:, :1]) / (2 * _BLUR))
    ranks = (stands_for * ahead).sum(axis=1)
    pull = stands_for * ahead * (1 - ahead) * (_HALF_RANK / _BLUR / (_HALF_RANK + ranks) ** 2)[:, None]
    pull[:, 0] = -pull.sum(axis=1)
    return ranks / (_HALF_RANK + ranks), pull


def _surprises(logs: Array, stands_for: Array) -> tuple[Array, Array]:
    """Minus the logarithm of the chosen item's chance, where chances go as exp(logs); and the gradient."""
    odds = stands_for * np.exp(np.clip(logs - logs[:, :1], -20, 20))
    totals = 1 + odds.sum(axis=1)
    odds[:, 0] = 1 - totals
    return np.log(totals), odds / totals[:, None]


def best_mixture(
    rivals: Rivals, weights: Array, powers: Array, bounds: list[tuple[float, float]]
) -> tuple[Array, Array]:
    """From where to start, and the powers' bounds.

    The likeliest mixture is easy to find, but spends itself on the choices that no list would hold. So it is only
    the start of a second search, for the best ranks.
    """
    choices, count = len(rivals.counts), len(weights)
    terms, factors = (each.reshape(len(each), rivals.stands_for.size) for each in rivals[:2])
    counts = rivals.counts.astype(np.float32)

    def loss(point: Array, start: Array, stage: int) -> tuple[float, Array]:
        narrow = point.astype(np.float32)
        mix, sharpness = np.exp(narrow[:count]), narrow[-1]
        logs, slope = log_scores(mix @ terms, np.float32(rivals.floor) * mix.sum())
        logs += narrow[count:-1] @ factors
        losses, pull = (_surprises, rank_losses)[stage](
            sharpness * logs.reshape(choices, -1), rivals.stands_for
        )
        pull = (pull * counts[:, None]).ravel()
        slope *= pull
        by_term = mix * (terms @ slope)
        by_term -= mix * by_term.sum() / mix.sum()  # the floor rises with the weights
        gradient = np.concatenate([sharpness * by_term, sharpness * (factors @ pull), [pull @ logs]])
        away = _PRIOR_ROWS * (point - start)
        return (losses @ rivals.counts + away @ (point - start)) / choices, (gradient + 2 * away) / choices

    point = np.concatenate([np.log(weights), powers, [1]])
    for stage, (sharpness, steps) in enumerate([((0.5, 4), 50), ((1, 1), 30)]):
        point[-1], limits = 1, [*[(-14, 6)] * count, *bounds, sharpness]
        options = {"maxiter": steps, "ftol": 1e-6}
        point = minimize(loss, point, (point, stage), "L-BFGS-B", True, bounds=limits, options=options).x
    return np.exp(point[:count]), point[count:-1]
