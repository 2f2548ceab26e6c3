"""A method gives the same lists on its contenders as on every item."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from swayrec.plugins import METHODS
from swayrec.ranking.block import Caps
from swayrec.ranking.ranker import NO_CAPS, Plan, Ranker
from tests.ranking.test_link_scan import REQUESTS, SECTIONS, linked_world
from tests.ranking.test_routes import NO_FACTORS, listed, random_rules

ITEMS = 3001
SETTINGS = {
    "dis": "mean_weight",
    "fai": "mean_weight",
    "avg_without_misery": "threshold",
    "gfar": None,
    "ep_fuzz_da": None,
}


def both_ways(world, method, k, caps=NO_CAPS, sections=SECTIONS):
    ranker = Ranker(csr_array(world.vectors), NO_FACTORS, np.zeros(ITEMS), sections=sections)
    plan = Plan(k, method, caps=caps)
    narrowed = ranker.rank(world.groups, world.filters, plan)
    ranker._has_contenders = False
    return narrowed, ranker.rank(world.groups, world.filters, plan)


@pytest.mark.parametrize("name", SETTINGS)
@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    flags=st.tuples(*[st.booleans()] * 4),
    k=st.sampled_from([1, 3, 10]),
    share=st.sampled_from([0, 0.2, 0.5, 0.8, 1]),
    size=st.sampled_from([1e-9, 0.1, 0.1, 30]),
)
def test_contenders_give_the_direct_list(name, seed, flags, k, share, size):
    rng, (coarse, filtered, ruled, capped) = np.random.default_rng(seed), flags
    world, kind = linked_world(rng, ITEMS, seed % 8 == 0, coarse, filtered), METHODS.load(name)
    world.vectors *= size
    if ruled:
        world.filters = world.filters._replace(rules=random_rules(rng, ITEMS, REQUESTS)[0])
    caps = Caps(np.arange(ITEMS + 1), rng.integers(6, size=ITEMS, dtype=np.int32), np.ones(6, np.int32))
    method = kind(kind.Settings(**{SETTINGS[name]: share}) if SETTINGS[name] else None)
    narrowed, direct = both_ways(
        world, method, k, caps if capped else NO_CAPS, SECTIONS if seed % 3 else None
    )
    assert listed(narrowed) == listed(direct)


@pytest.mark.parametrize("name", SETTINGS)
def test_few_items_are_scored(name):
    world = linked_world(np.random.default_rng(1), ITEMS, False, False, False)
    world.vectors *= 0.1
    world.groups = world.groups._replace(
        weights=1 / np.diff(world.groups.starts).repeat(np.diff(world.groups.starts))
    )
    assert np.median(both_ways(world, METHODS.load(name)(), 3)[0].processed) < ITEMS / 10
