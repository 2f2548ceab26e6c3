"""Following links gives what scoring every item does, to the last bit."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from swayrec.arrays.sparse import Sparse
from swayrec.plugins import METHODS
from swayrec.ranking.postings import Sections
from swayrec.ranking.ranker import Plan, Ranker
from swayrec.ranking.scales import NO_SCALES, ItemScales, Scales
from tests.ranking.test_routes import (
    NO_FACTORS,
    USERS,
    listed,
    ragged,
    random_matrix,
    random_rules,
    random_world,
)

LINKED, VALUES, REQUESTS = 200, 12, 6
SECTIONS = Sections(
    LINKED, np.arange(VALUES + 2, dtype=np.int32) // 6, np.append(1 + np.arange(VALUES), [1.0, 1e-300])
)


def linked_world(rng, items, signed, coarse, filtered):
    """Features: links, attribute values, popularity, and a last one that only takes away."""
    world = random_world(rng, items, "dense", False, coarse, filtered, REQUESTS)
    rates = 1 / (1 + np.arange(items)[:, None] // (50 if coarse else 1))
    world.vectors = np.hstack(
        [
            random_matrix(rng, (items, LINKED), rng.choice([0.001, 0.03]), False, coarse),
            random_matrix(rng, (items, VALUES), 0.2, False, coarse) * rates,
            rates,
            -random_matrix(rng, (items, 1), 0.1 * signed, False, coarse),
        ]
    )
    profiles = np.hstack(
        [random_matrix(rng, (USERS, LINKED + VALUES), 0.15, signed, coarse), np.full((USERS, 2), 0.1)]
    )
    world.groups = world.groups._replace(profiles=Sparse.of(csr_array(profiles)))
    return world


def rank(world, method, k, scales, sections):
    """Without `sections`, every item is scored."""
    items, chosen = len(world.vectors), METHODS.load(method)()
    ranker = Ranker(
        csr_array(world.vectors),
        NO_FACTORS,
        np.zeros(items),
        None,
        scales.items,
        sections,
        np.arange(items, dtype=np.int32),
    )
    if not sections:
        ranker._take_shortcuts = lambda _, requests: requests[:0]
    first, again = (
        ranker.rank(world.groups, world.filters, Plan(k, chosen), scales=scales) for _ in range(2)
    )
    assert listed(first) == listed(again)
    return first


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    items=st.sampled_from([300, 3001]),
    flags=st.tuples(*[st.booleans()] * 5),
    k=st.sampled_from([1, 20, 400]),
    method=st.sampled_from(["ctx_infl", "lm", "ms"]),
)
def test_links_give_the_direct_list(seed, items, flags, k, method):
    rng, (*kinds, scaled, ruled) = np.random.default_rng(seed), flags
    world, scales = linked_world(rng, items, *kinds), NO_SCALES
    if scaled:
        table = np.exp2(rng.integers(-3, 3, (3, items))).astype(np.float32)
        penalised = ragged([np.flatnonzero(row) for row in rng.random((REQUESTS, items)) < 0.2])
        of_items = ItemScales(table, table.max(axis=0, initial=1).astype(float) ** 2)
        scales = Scales(of_items, rng.integers(3, size=(REQUESTS, 2), dtype=np.int32), penalised, 0.25)
    if ruled:
        world.filters = world.filters._replace(rules=random_rules(rng, items, REQUESTS)[0])
    assert listed(rank(world, method, k, scales, SECTIONS)) == listed(rank(world, method, k, scales, None))


def test_few_items_are_scored():
    world = linked_world(np.random.default_rng(0), 20_000, False, False, False)
    for method in ("avg", "lm", "ms"):
        assert rank(world, method, 10, NO_SCALES, SECTIONS).processed.max() < 500
