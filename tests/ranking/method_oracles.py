"""Each aggregation method as its definition reads, slowly, on one group's scores [members, items]."""

from collections import Counter
from types import SimpleNamespace

import numpy as np

from swayrec.plugins import METHODS
from swayrec.ranking.order import round_score
from swayrec.settings.recommend import Recommend


def parameters_of(**given):
    """Each method's settings, by its name."""
    options = Recommend(**given)
    return SimpleNamespace(**{name: options.section_of(name) for name in METHODS.built_in})


DEFAULTS = parameters_of()


def method_of(name, parameters=DEFAULTS):
    return METHODS.load(name)(getattr(parameters, name))


def oracle(name, scores, weights, k, values_of_item=None, most=None, parameters=DEFAULTS):
    """The list's positions among the items, and its scores.

    `weights` [members] sum to 1. Position i holds `values_of_item[i]`, each allowed `most[v]` times.
    """
    scores, weights = np.asarray(scores, float), np.asarray(weights, float)
    positions, reported, taken = [], [], Counter()
    values = values_of_item if values_of_item is not None else [()] * scores.shape[1]

    def fits(position):
        return all(taken[value] < most[value] for value in values[position])

    def serve(position, score):
        positions.append(position)
        reported.append(score)
        taken.update(values[position])

    if scores.shape[1] and name in GREEDY:
        step = GREEDY[name](scores, weights, k, parameters)
        while len(positions) < k and (
            left := [at for at in range(scores.shape[1]) if at not in positions and fits(at)]
        ):
            objectives, gains = step(positions)
            best = max(left, key=lambda at: round_score(objectives[at]))
            serve(best, gains[best])
    elif scores.shape[1]:
        group_scores, *keys = POINTWISE.get(name, _mean)(scores, weights, parameters)
        for position in np.lexsort([-_rounded(key) for key in reversed(keys or [group_scores])]):
            if len(positions) < k and fits(position):
                serve(position, round_score(group_scores[position]))
        if name == "avg_without_misery":
            reported = np.minimum.accumulate(reported)
    return np.array(positions, int), np.array(reported, float)


def _rounded(scores):
    return np.array([round_score(float(score)) for score in scores])


def _scaled(scores):
    low, high = min(0, scores.min()), max(1, scores.max())
    return (scores / 2 - low / 2) / (high / 2 - low / 2)


def _weighted(scores, weights):
    return sum(weight * row for weight, row in zip(weights, scores, strict=True))


# A pointwise method gives the items' scores, then the keys they rank by if these are not the scores.


def _mean(scores, weights, parameters):
    return (_weighted(scores, weights),)


def _least_misery(scores, weights, parameters):
    return scores.min(axis=0), scores.min(axis=0), _weighted(scores, weights)


def _maximum_satisfaction(scores, weights, parameters):
    return (scores.max(axis=0),)


def _disagreement(scores, weights, parameters):
    scores, w = _scaled(scores), parameters.dis.mean_weight
    one, other = np.triu_indices(len(scores), 1)
    mean, difference = (
        _weighted(scores, weights),
        abs(scores[one] - scores[other]).sum(axis=0) / max(len(one), 1),
    )
    cancels = np.isclose(w * mean, (1 - w) * difference, rtol=1e-9, atol=0)
    return w * mean + (1 - w) * (1 - difference), np.where(cancels, 0, w * mean - (1 - w) * difference)


def _without_misery(scores, weights, parameters):
    shares = _scaled(scores)
    bars = parameters.avg_without_misery.threshold * shares.max(axis=1, keepdims=True)
    miserable = ((shares < bars) & ~np.isclose(shares, bars, rtol=1e-9, atol=0)).any(axis=0)
    return _weighted(scores, weights), ~miserable, _weighted(scores, weights)


def _borda(scores, weights, parameters):
    points = [np.searchsorted(np.sort(row), row) for row in map(_rounded, scores)]
    return (_weighted(points, weights * len(weights)),)


# A greedy method gives a function from the list so far to each item's objective and gain.


def _fairness(scores, weights, k, parameters):
    scores, w = _scaled(scores), parameters.fai.mean_weight
    ideals = np.sort(scores)[:, -k:].sum(axis=1, keepdims=True)
    ideals[ideals == 0] = 1

    def objective(sums):
        mean = _weighted(sums / ideals, weights)
        return w * mean + (1 - w) * (1 - _weighted((sums / ideals - mean) ** 2, weights))

    def step(served):
        sums = scores[:, served].sum(axis=1, keepdims=True)
        return objective(sums + scores), objective(sums + scores) - objective(sums)

    return step


def _gfar(scores, weights, k, parameters):
    chances = np.zeros(scores.shape)
    for member, row in enumerate(map(_rounded, scores)):
        best = np.argsort(-row, kind="stable")[: parameters.gfar.relevant_items]
        for position in best[row[best] > row.min()]:
            chances[member, position] = (row[best] <= row[position]).sum() - 1
        chances[member] /= max(chances[member].sum(), 1)

    def step(served):
        gains = (weights * len(weights) * (1 - chances[:, served]).prod(axis=1)) @ chances
        return gains, gains

    return step


def _ep_fuzz_da(scores, weights, k, parameters):
    scores = _scaled(scores)

    def step(served):
        awarded = scores[:, served].sum(axis=1, keepdims=True)
        due = np.outer(weights, awarded.sum() + scores.sum(axis=0))
        gains = np.minimum(scores, np.maximum(due - awarded, 0)).sum(axis=0)
        return awarded.sum() + gains, gains

    return step


POINTWISE = {
    "lm": _least_misery,
    "ms": _maximum_satisfaction,
    "dis": _disagreement,
    "avg_without_misery": _without_misery,
    "borda": _borda,
}
GREEDY = {"fai": _fairness, "gfar": _gfar, "ep_fuzz_da": _ep_fuzz_da}
