from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array

from swayrec.arrays.sparse import Sparse
from swayrec.evaluation.members import judge
from swayrec.evaluation.variety import variety_of
from swayrec.ranking.eligibility import NO_FILTERS
from swayrec.ranking.ranker import Ranker
from swayrec.ranking.scoring import Groups


def judged(scores, served, k):
    """One request, whose members have `scores` [members, items]."""
    members, items = np.shape(scores)
    ranker = Ranker(eye_array(items, format="csr"), np.zeros(0), np.zeros(items))
    profiles = Sparse.of(csr_array(np.array(scores, float)))
    groups = Groups(np.array([0, members]), np.arange(members), np.ones(members), profiles)
    heterogeneity, worst_off = judge(ranker, groups, NO_FILTERS, np.int32([[[served]]]), np.array([k]))
    return heterogeneity.item(), worst_off.item()


def footrule(one, other):
    places = [{item: place for place, item in enumerate(np.argsort(-row)[:3], 1)} for row in (one, other)]
    return sum(abs(places[0].get(item, 4) - places[1].get(item, 4)) for item in range(len(one)))


@pytest.mark.parametrize("seed", range(20))
def test_against_the_definitions(seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(random.integers(2, 6), random.integers(2, 9)))
    served = random.permutation(scores.shape[1])[:2]
    gains = scores - scores.min(axis=1, keepdims=True)
    utilities = gains[:, served].sum(axis=1) / np.sort(gains)[:, -2:].sum(axis=1)
    distances = [footrule(*pair) for pair in combinations(scores, 2)]
    assert judged(scores, served, 2) == pytest.approx((np.mean(distances), utilities.min()), abs=1e-6)


def test_the_footrule_runs_from_0_to_12():
    assert judged([[6, 5, 4, 3, 2, 1]] * 2, [0], 1) == (0, 1)
    assert judged([[6, 5, 4, 3, 2, 1], [1, 2, 3, 4, 5, 6]], [0], 1) == (12, 0)


def test_a_lone_indifferent_member_and_a_short_list():
    assert judged([[2, 2, 2]], [1], 1) == pytest.approx((np.nan, 1), nan_ok=True)
    assert judged([[3, 1, 0]], [0, -1], 2)[1] == 0.75


def test_novelty_and_diversity():
    vectors = csr_array(np.array([[1, 0], [1, 0], [0.6, 0.8]]))
    catalogue = SimpleNamespace(
        shared=SimpleNamespace(items=SimpleNamespace(rows=np.array([15, 3]))),
        index_codes=np.array([0, 1, -1]),
        unit_likeness=Ranker(vectors, np.zeros(0, np.int32), np.zeros(3)).space,
    )
    found = variety_of(catalogue, np.int32([[0, 1, 2], [1, 0, -1], [2, -1, -1], [-1, -1, -1]]))
    np.testing.assert_allclose(found, [[0.5, 0.8 / 3], [0.25, 0], [1, np.nan], [np.nan, np.nan]], atol=1e-6)
