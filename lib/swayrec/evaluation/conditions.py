"""ReRex's Table 1: a category's mean rating under a condition, against its items' ratings without context."""

import numpy as np
import pyarrow as pa
from scipy import stats
from scipy.sparse import coo_array, csr_array, vstack

from swayrec.arrays.kernels import Array
from swayrec.data.vocabulary import OWN
from swayrec.evaluation.statistics import holm
from swayrec.learning.shared_model import SharedModel
from swayrec.models.camf.trained import RatingRows

FEWEST_RATINGS = 5  # on each side of a comparison
ALL_ITEMS = "all items"


def condition_effects(shared: SharedModel, ratings: RatingRows) -> pa.Table:
    """A category is an attribute value, or all the items. The surest differences come first."""
    vocabulary, names = shared.vocabulary, shared.contexts.condition_names
    values = np.flatnonzero(vocabulary.attribute != OWN)
    categories = vstack(
        [csr_array(np.ones((1, len(shared.items)))), shared.values[:, values].T], format="csr"
    )
    category, condition, figures = compare(categories, ratings)
    attributes = vocabulary.attribute_names(shared.settings.attributes).take(values).to_pylist()
    adjusted = holm(figures["p_value"])
    table = pa.table(
        {
            "attribute": pa.array([None, *attributes], pa.string()).take(category),
            "category": pa.array([ALL_ITEMS, *vocabulary.values.take(values).to_pylist()]).take(category),
            "dimension": pa.array([name for name, _ in names], pa.string()).take(condition),
            "condition": pa.array([value for _, value in names], pa.string()).take(condition),
            **figures,
            "p_adjusted": adjusted,
            "significant": adjusted < 1 - shared.settings.evaluate.confidence,
        }
    )
    return table.sort_by("p_value")


def compare(categories: csr_array, ratings: RatingRows) -> tuple[Array, Array, dict[str, Array]]:
    """`categories` is [categories, items]. Returns the category, condition and figures of each comparison.

    Only items rated both ways count, and each weighs the same on both sides, so that a condition is not
    credited with which items happened to be rated under it. The test is Student's, with those weights.
    """
    shape, rating = (categories.shape[1], ratings.condition_count), ratings.rating.astype(float)
    row, dimension = np.nonzero(ratings.conditions >= 0)
    cells = ratings.item[row], ratings.conditions[row, dimension]
    free = (ratings.conditions < 0).all(axis=1)
    without = [
        np.bincount(ratings.item[free], rating[free] ** power, shape[0])[:, None] for power in range(3)
    ]
    under = [
        coo_array((rating[row] ** power, cells), shape).toarray() * (without[0] > 0) for power in range(3)
    ]
    count_without = np.maximum(without[0], 1)

    count = categories @ under[0]
    enough = (count >= FEWEST_RATINGS) & (categories @ ((under[0] > 0) * without[0]) >= FEWEST_RATINGS)

    def summed(by_item: Array) -> Array:
        return (categories @ by_item)[enough]

    n, total, squares = map(summed, under)
    m, other_total, other_squares = (summed((under[0] > 0) * power) for power in without)
    mean, mean_without = total / n, summed(under[0] * without[1] / count_without) / n
    variance = (squares - total**2 / n + other_squares - other_total**2 / m) / (n + m - 2)
    error = np.sqrt(np.maximum(variance, 1e-12) * (1 / n + summed(under[0] ** 2 / count_without) / n**2))
    figures = {
        "ratings": n.astype(np.int64),
        "ratings_without_context": m.astype(np.int64),
        "mean": mean,
        "mean_without_context": mean_without,
        "difference": mean - mean_without,
        "p_value": 2 * stats.t.sf(abs(mean - mean_without) / error, n + m - 2),
    }
    category, condition = np.nonzero(enough)
    return category, condition, figures
