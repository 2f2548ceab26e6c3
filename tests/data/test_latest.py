"""A user's latest items do not depend on how their rows were split or ordered."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from swayrec.arrays.sparse import row_ids
from swayrec.data.latest import LATEST_ITEMS, latest_matrix


@given(
    seed=st.integers(0, 2**32), count=st.sampled_from([1, 30, 2000]), moments=st.sampled_from([1, 5, 10_000])
)
def test_they_are_the_last_distinct_items_whole_or_in_pieces(seed, count, moments):
    rng = np.random.default_rng(seed)
    users, items, times = (
        rng.integers(3, size=count),
        rng.integers(150, size=count),
        rng.integers(-3, moments, count),
    )
    pieces = [
        latest_matrix(users[part], items[part], times[part], (4, 150)) for part in (np.s_[::2], np.s_[1::2])
    ]
    entries = zip(*((row_ids(piece.indptr), piece.indices, piece.data) for piece in pieces), strict=True)
    for found in (
        latest_matrix(users, items, times, (4, 150)),
        latest_matrix(*map(np.concatenate, entries), (4, 150)),
    ):
        for user in range(4):
            last = {item: times[(users == user) & (items == item)].max() for item in items[users == user]}
            entry = slice(*found.indptr[user : user + 2])
            expected = sorted(last.items(), key=lambda each: (-each[1], each[0]))[:LATEST_ITEMS]
            assert [*zip(found.indices[entry], found.data[entry], strict=True)] == expected
