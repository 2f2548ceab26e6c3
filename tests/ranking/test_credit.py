"""A choice's credit is the same whether or not links are followed."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from swayrec.arrays.sparse import Ragged, Sparse
from swayrec.ranking.credit import Judge, credit_among_available
from swayrec.ranking.postings import Sections
from swayrec.ranking.ranker import Ranker
from swayrec.ranking.windows import EVER, Windows

ITEMS, USERS, FEATURES = 40, 6, 30


@given(
    seed=st.integers(0, 2**32),
    top_k=st.sampled_from([1, 5]),
    fine_scale=st.sampled_from([0, 1, 8]),
    has_links=st.booleans(),
)
def test_credit_is_rule_1(seed, top_k, fine_scale, has_links):
    rng, is_fine = np.random.default_rng(seed), np.arange(FEATURES) < FEATURES - 3
    vectors, profiles = (
        rng.integers(3, size=(rows, FEATURES))
        * np.where(is_fine, fine_scale * (rng.random((rows, FEATURES)) < 0.1), 4.0)
        for rows in (ITEMS, USERS)
    )
    sections = Sections(FEATURES - 3, np.zeros(3, np.int32), np.ones(3)) if has_links else None
    ranker = Ranker(csr_array(vectors), np.zeros(0, np.int32), np.zeros(ITEMS), sections=sections)
    credits = credit_among_available(
        Judge(*ranker.links_apart, Sparse.of(csr_array(profiles)), top_k),
        Ragged.of(np.arange(USERS + 1) * ITEMS, np.tile(np.arange(ITEMS), USERS)),
        Windows.of(ITEMS, np.arange(ITEMS), np.full(ITEMS, 0), np.full(ITEMS, 9)),
        np.array([-EVER, 0, 9]),
        np.full(USERS * ITEMS, 5),
    )
    scores = profiles @ vectors.T
    above, level = (
        compare(scores[:, None, :], scores[:, :, None]).sum(axis=2) for compare in (np.greater, np.equal)
    )
    assert credits.tolist() == np.clip((top_k - above) / level, 0, 1).ravel().tolist()
