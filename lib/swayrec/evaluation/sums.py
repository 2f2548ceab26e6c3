"""Outcomes added up, in a form that chunks can add together.

A group's choices are not independent, so variances come from each group's total and not from each row.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.data.profiles import summing_matrix
from swayrec.evaluation.outcomes import Outcomes
from swayrec.evaluation.slices import ALL, ANY, Slice

METRICS = ("recall", "ndcg", "mrr", "worst_off", "novelty", "diversity")
# Sums over the groups, of: 1, n, n², y, y·n and y², where a group has n rows whose values add up to y.
MOMENTS = GROUPS, ROWS, ROWS_SQUARED, TOTAL, TOTAL_BY_ROWS, TOTAL_SQUARED = range(6)

Cell = tuple[str, str, str]  # slice, value, feedback
WHOLE: Cell = (ALL, ALL, ANY)


@dataclass
class Sums:
    moments: dict[Cell, Array]  # [MOMENTS, recommenders, ks, METRICS]
    both_hit: Array  # [ks, recommenders, recommenders]: the rows that two lists both hit
    group_products: Array  # the same shape: the sum over groups of the product of two lists' hits
    shown: list[Array]  # each model's `Outcomes.shown`
    counts: Counter[str]

    @staticmethod
    def of(models: list[Outcomes]) -> "Sums":
        """From each model's outcomes on the same rows. The first model's slices hold for all."""
        first = models[0]
        ranks = np.concatenate([model.ranks for model in models], axis=1)
        worst_off = np.concatenate([model.worst_off for model in models], axis=1)
        hits, places = ranks > 0, np.maximum(ranks, 1)
        variety = np.moveaxis(np.concatenate([model.variety for model in models], axis=1), -1, 0)
        values = np.stack([hits, hits / np.log2(places + 1), hits / places, worst_off, *variety], axis=-1)
        counted = ~np.isnan(values)
        terms = np.stack([counted, np.where(counted, values, 0)], axis=1)
        groups, group = np.unique(first.group, return_inverse=True)

        anyhow = Slice("feedback", [ANY], np.zeros(len(group), np.int32))
        moments: dict[Cell, Array] = {}
        for part, feedback in product(first.slices, filter(None, [anyhow, first.feedback])):
            cells = [(part.name, *pair) for pair in product(part.values, feedback.values)]
            cell = np.where(part.value < 0, -1, part.value * len(feedback.values) + feedback.value)
            moments |= {cells[at]: sums for at, sums in _moments(cell, group, terms).items()}

        by_row = hits.transpose(2, 0, 1).astype(np.float64)
        adder = summing_matrix(group, len(groups), np.arange(len(group)), len(group))
        by_group = np.stack([adder @ at_k for at_k in by_row])
        shown = [model.shown for model in models]
        both_hit, products = (each.swapaxes(1, 2) @ each for each in (by_row, by_group))
        return Sums(moments, both_hit, products, shown, Counter(first.counts))

    def __add__(self, other: "Sums") -> "Sums":
        cells = self.moments | other.moments
        moments = {cell: np.add(self.moments.get(cell, 0), other.moments.get(cell, 0)) for cell in cells}
        shown = [ours | theirs for ours, theirs in zip(self.shown, other.shown, strict=True)]
        products = self.both_hit + other.both_hit, self.group_products + other.group_products
        return Sums(moments, *products, shown, self.counts + other.counts)

    def rows_in(self, cell: Cell) -> int:
        return int(self.moments[cell][ROWS].flat[0]) if cell in self.moments else 0


def _moments(cell: Array, group: Array, terms: Array) -> dict[int, Array]:
    """For each cell that has rows. `terms` is [rows, 2, ...]: whether a value counts, and the value."""
    found = {}
    for at in np.unique(cell[cell >= 0]).tolist():
        rows = np.flatnonzero(cell == at)
        groups, local = np.unique(group[rows], return_inverse=True)
        totals = summing_matrix(local, len(groups), rows, len(terms)) @ terms.reshape(len(terms), -1)
        n, y = totals.reshape(len(groups), *terms.shape[1:]).swapaxes(0, 1)
        found[at] = np.stack([term.sum(axis=0) for term in (n > 0, n, n * n, y, y * n, y * y)])
    return found
