import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from swayrec.evaluation.conditions import compare
from swayrec.evaluation.ratings import folds_of, rating_errors
from swayrec.models.camf.settings import CamfSettings
from swayrec.models.camf.trained import RatingRows


def ratings_of(item, rating, condition):
    user = np.arange(len(item), dtype=np.int32) % 50
    return RatingRows(user, np.int32(item), np.float32(rating), np.int32(condition)[:, None], 50, 2)


def test_one_items_comparison_is_students_test():
    under, without = [5, 4, 4, 5, 3, 5], [3, 2, 4, 3, 3]
    rows = ratings_of([0] * 11, under + without, [1] * 6 + [-1] * 5)
    category, condition, figures = compare(csr_array([[1.0]]), rows)
    assert (category.tolist(), condition.tolist()) == ([0], [1])
    assert figures["difference"] == pytest.approx([np.mean(under) - 3])
    assert figures["p_value"] == pytest.approx([stats.ttest_ind(under, without).pvalue])


def test_a_condition_is_not_credited_with_the_items_rated_under_it():
    item = np.repeat([0, 1, 0, 1, 2], [30, 3, 3, 30, 20])
    rows = ratings_of(item, np.array([5, 1, 3])[item], np.repeat([0, -1, 0], [33, 33, 20]))
    figures = compare(csr_array(np.ones((1, 3))), rows)[2]
    assert figures["ratings"].tolist() == [33]  # item 2 was never rated without context
    assert figures["difference"] == pytest.approx([0])


def test_folds_and_errors():
    random = np.random.default_rng(0)
    item, condition = random.integers(0, 10, 1500), random.integers(0, 2, 1500)
    rating = item / 5 + (2 * condition - 1) * (item % 2) + random.normal(0, 0.1, 1500)
    rows = ratings_of(item, rating, condition)
    fold = folds_of(rows, 3, 0)
    assert np.bincount(fold) == pytest.approx([500] * 3, abs=60)
    assert np.mean(fold == folds_of(rows, 3, 1)) < 0.4

    table = rating_errors(rows, csr_array((10, 0)), CamfSettings(rank=2), fold).to_pydict()
    means = [rating[(item == item[row]) & (fold != fold[row])].mean() for row in range(1500)]
    assert table["mae"][2] == pytest.approx(np.abs(means - rating).mean(), rel=1e-5)
    assert table["rmse"] == pytest.approx([0.1, 0.71, 0.71], abs=0.04)
