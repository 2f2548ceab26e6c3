"""Threshold algorithm = scan = float64 brute force, on random catalogues."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from swayrec.arrays.bits import to_bits
from swayrec.arrays.sparse import Ragged, Sparse, starts_of
from swayrec.plugins import METHODS
from swayrec.ranking.block import Caps
from swayrec.ranking.eligibility import NO_FILTERS, Filters
from swayrec.ranking.order import round_score
from swayrec.ranking.ranker import NO_CAPS, Plan, Ranker, Route, empty_lists
from swayrec.ranking.rules import NO_RULES
from swayrec.ranking.scales import NO_ITEM_SCALES, NO_SCALES, ItemScales, Scales
from swayrec.ranking.scan import scan
from swayrec.ranking.scoring import Groups
from swayrec.ranking.threshold import Duplicates, Relevance
from swayrec.ranking.windows import EVER, Windows
from tests.ranking.method_oracles import oracle

USERS = 7
NO_FACTORS = np.zeros(0, np.int32)


def ragged(rows):
    return Ragged.of(starts_of([len(row) for row in rows]), np.concatenate([[], *rows]))


def random_matrix(rng, shape, density, signed, coarse):
    values = rng.integers(1, 4, shape) / 10 if coarse else rng.random(shape)
    return values * (rng.random(shape) < density) * (rng.choice([-1, 1], shape) if signed else 1)


@dataclass
class World:
    vectors: np.ndarray
    profiles: np.ndarray
    groups: Groups
    filters: Filters
    eligible: np.ndarray

    def scores(self, request):
        members = slice(*self.groups.starts[request : request + 2])
        return self.profiles[self.groups.rows[members]] @ self.vectors.T, self.groups.weights[members]


def random_world(rng, items, shape, signed, coarse, filtered, requests):
    vectors = {
        "tags": lambda: random_matrix(rng, (items, 12), 0.25, False, coarse),
        "dense": lambda: random_matrix(rng, (items, 6), 1, signed, coarse),
        "one each": lambda: np.eye(items, min(items, 400)),
        "both": lambda: np.hstack(
            [random_matrix(rng, (items, 4), 0.5, signed, coarse), np.eye(items, min(items, 400)) / 2]
        ),
    }[shape]()
    profiles = random_matrix(rng, (USERS, vectors.shape[1]), rng.choice([0.05, 0.4, 1]), signed, coarse)
    members = [rng.choice(USERS, rng.integers(1, 5), replace=False) for _ in range(requests)]
    weights = [rng.integers(0, 3, len(group)) + (np.arange(len(group)) == 0) for group in members]
    groups = Groups(
        starts_of([len(group) for group in members]),
        np.concatenate(members),
        np.concatenate([each / each.sum() for each in weights]),
        Sparse.of(csr_array(profiles * 10.0 ** rng.choice([0, 0, -40, 40]))),
    )
    profiles = csr_array(
        (groups.profiles.values, groups.profiles.features, groups.profiles.starts), profiles.shape
    )
    filters, eligible = (
        random_filters(rng, items, members) if filtered else (NO_FILTERS, np.ones((requests, items), bool))
    )
    return World(vectors, profiles.toarray(), groups, filters, eligible)


def random_filters(rng, items, members):
    requests = len(members)
    item, opens = rng.integers(items, size=2 * items), rng.integers(0, 20, 2 * items)
    closes = opens + rng.integers(1, rng.choice([3, 40]), 2 * items)
    opens[::7], closes[::11] = -EVER, EVER
    times = rng.integers(0, 22, requests)
    periods = np.column_stack([times, times + rng.integers(1, 4, requests)])
    available = np.zeros((requests, items), bool)
    for request, (time, until) in enumerate(periods):
        available[request, item[(opens < until) & (closes > time)]] = True
    has_candidates = rng.random(requests) < 0.4
    candidates = (rng.random((requests, items)) < rng.random((requests, 1))) & has_candidates[:, None]
    excluded, chosen = rng.random((requests, items)) < 0.2, rng.random((USERS, items)) < 0.1
    filters = Filters(
        Windows.of(items, item, opens, closes),
        periods,
        has_candidates,
        *(ragged([np.flatnonzero(row) for row in sets]) for sets in (candidates, excluded)),
        ragged(members),
        ragged([np.flatnonzero(row) for row in chosen]),
        np.arange(items, dtype=np.int32),
    )
    by_members = np.array([chosen[group].any(axis=0) for group in members])
    return filters, available & (candidates | ~has_candidates[:, None]) & ~excluded & ~by_members


def stored_lists(rng, world, depth):
    """Lists of unequal depths, made when some items were missing, different, or there but now gone."""
    at_fit = rng.permutation(world.vectors)[: max(1, len(world.vectors) * 9 // 10)]
    at_fit[rng.random(len(at_fit)) < 0.05] *= 3
    distinct = np.sort(np.unique(at_fit, axis=0, return_index=True)[1])
    depths, lists = rng.integers(depth // 2, depth + 1, USERS), []
    for scores, own_depth in zip(world.profiles @ at_fit[distinct].T, depths, strict=True):
        best = np.argsort(-scores, kind="stable")[:own_depth]
        lists.append(distinct[best[scores[best] > 0]])
    is_whole = np.array([len(listed) for listed in lists]) < depths
    rows = world.groups.rows
    duplicates = Duplicates.of(csr_array(world.vectors), csr_array(at_fit), np.arange(len(at_fit)))
    return duplicates, Relevance(
        ragged(lists), rows, np.zeros(len(rows)), np.where(is_whole[rows], 0, np.inf)
    )


def listed(ranked):
    items, scores, lengths = ranked.lists
    return [(items[at, :length].tolist(), scores[at, :length].tolist()) for at, length in enumerate(lengths)]


@settings(max_examples=250)
@given(
    seed=st.integers(0, 2**32),
    items=st.sampled_from([1, 5, 60, 300, 2500]),
    shape=st.sampled_from(["tags", "dense", "one each", "both"]),
    flags=st.tuples(*[st.booleans()] * 4),
    k=st.sampled_from([1, 3, 20, 400]),
    depth=st.sampled_from([0, 2, 30, 5000]),
    method=st.sampled_from(["ctx_infl", "ctx_infl", "lm", "ms"]),
)
def test_every_route_gives_the_brute_force_list(seed, items, shape, flags, k, depth, method):
    rng = np.random.default_rng(seed)
    signed, coarse, filtered, capped = flags
    world = random_world(rng, items, shape, signed, coarse, filtered, 70 if items == 60 else 4)
    value = rng.integers(max(1, items // 8), size=items, dtype=np.int32)
    caps = Caps(np.arange(items + 1), value, np.full(items, 2, np.int32)) if capped else NO_CAPS
    ranker, stored = (
        Ranker(csr_array(world.vectors), NO_FACTORS, np.zeros(items)),
        stored_lists(rng, world, depth),
    )

    def rank(search, stored):
        plan = Plan(k, METHODS.load(method)(), search, caps)
        return listed(ranker.rank(world.groups, world.filters, plan, stored and (lambda: stored)))

    scanned = rank("scan", None)
    assert rank("ta", stored) == scanned
    assert rank("auto", stored) == scanned
    for request, (found, scores) in enumerate(scanned):
        members, weights = world.scores(request)
        eligible = np.flatnonzero(world.eligible[request])
        held = [(each,) for each in value[eligible]] if capped else None
        positions, expected = oracle(method, members[:, eligible], weights, k, held, caps.most)
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-9 * abs(members).max())
        if not (signed and coarse):  # terms that cancel leave noise that no rounding can tell from a score
            assert found == eligible[list(positions)].tolist()


def test_the_threshold_algorithm_stops_early_and_the_scan_takes_over_when_lists_run_out():
    scores = np.linspace(1, 0.001, 1000)
    ranker = Ranker(csr_array(np.eye(1000)), NO_FACTORS, np.zeros(1000))
    groups = Groups(np.array([0, 1]), np.array([0]), np.ones(1), Sparse.of(csr_array(scores[None])))
    duplicates = Duplicates.of(ranker.vectors, ranker.vectors, np.arange(1000))
    for depth, route, processed in [(50, Route.TA, 11), (10, Route.SCAN, 1000)]:
        relevance = Relevance(ragged([np.arange(depth)]), groups.rows, np.zeros(1), np.full(1, np.inf))
        plan = Plan(10, METHODS.load("avg")(), "ta")
        ranked = ranker.rank(groups, NO_FILTERS, plan, lambda found=(duplicates, relevance): found)
        assert (ranked.routes[0], ranked.processed[0], listed(ranked)[0][0]) == (
            route,
            processed,
            [*range(10)],
        )


@pytest.mark.parametrize("requests", [1, 3, 100])
def test_scores_that_float32_cannot_tell_apart_are_ranked_exactly(requests):
    rng = np.random.default_rng(0)
    vectors = np.column_stack([np.ones(9000), rng.permutation(9000) * 1e-10 + 1e-3])
    groups = Groups(
        np.arange(requests + 1),
        np.zeros(requests, int),
        np.ones(requests),
        Sparse.of(csr_array([[1.0, 1.0]])),
    )
    ranked = Ranker(csr_array(vectors), NO_FACTORS, np.zeros(9000)).rank(
        groups, NO_FILTERS, Plan(5, METHODS.load("avg")())
    )
    assert [items for items, _ in listed(ranked)] == [np.argsort(-vectors[:, 1])[:5].tolist()] * requests


def test_scores_equal_on_paper_settle_to_one_value():
    assert round_score(0.1 + 0.2) == round_score(0.3) == 0.3
    assert all(
        round_score(2.0**-power) == round_score(np.nextafter(2.0**-power, 0)) for power in range(1, 16)
    )
    assert all(
        round_score(2.0**-power) == round_score(np.nextafter(2.0**-power, 0)) for power in (19, 23, 26)
    )


@pytest.mark.parametrize("seed", range(12))
def test_fixed_point_lanes_and_the_prefilter_are_exact_on_a_large_catalogue(seed):
    rng = np.random.default_rng(seed)
    items, tags, k = 30_000, [24, 70, 300][seed % 3], [1, 20, 150, 9000][seed % 4]
    held = rng.random((items, tags)) < rng.random((items, 1)) * (np.arange(tags) + 2.0) ** -0.5
    vectors = held * (1 + rng.random(tags) * (seed % 2)) * (rng.random((items, 1)) + 0.2) ** (seed % 2)
    profiles = random_matrix(rng, (USERS, tags), 0.6, seed == 11, seed % 2 == 0) ** 3
    profiles[0, :-1] = 0  # most items tie at 0 for this user
    members = [[0], *(rng.choice(USERS, 2, replace=False) for _ in range(19))]
    weights = np.append(1, np.full(38, 0.5))
    groups = Groups(
        starts_of([len(group) for group in members]),
        np.concatenate(members),
        weights,
        Sparse.of(csr_array(profiles)),
    )
    filters, eligible = (
        random_filters(rng, items, members) if seed >= 8 else (NO_FILTERS, np.ones((20, items), bool))
    )
    ranker = Ranker(csr_array(vectors), NO_FACTORS, np.zeros(items))
    assert ranker.index.prefilter is not None

    together, alone = empty_lists(20, k), empty_lists(20, k)
    scan(ranker.space, ranker.index, groups, filters, np.arange(20), together)
    for request, group in enumerate(members):
        scan(ranker.space, ranker.index, groups, filters, np.array([request]), alone)
        scores, offered = (
            (vectors @ profiles[group].mean(axis=0)).round(12),
            np.flatnonzero(eligible[request]),
        )
        expected = offered[np.argsort(-scores[offered], kind="stable")[:k]]
        for lists in (together, alone):
            assert lists.items[request, : lists.lengths[request]].tolist() == expected.tolist()


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    items=st.sampled_from([1, 60, 2500, 9000]),
    shape=st.sampled_from(["tags", "dense", "one each", "both"]),
    flags=st.tuples(*[st.booleans()] * 3),
    k=st.sampled_from([1, 20, 400]),
    method=st.sampled_from(["avg", "avg", "lm"]),
)
def test_scaled_scores_give_the_brute_force_list(seed, items, shape, flags, k, method):
    rng = np.random.default_rng(seed)
    world = random_world(rng, items, shape, *flags, 4)
    table = np.exp2(rng.integers(-3, 3, (3, items)) if flags[1] else rng.normal(size=(3, items))).astype(
        np.float32
    )
    of_items = ItemScales(table, table.max(axis=0, initial=1).astype(float) ** 2)
    rows, is_penalised = rng.integers(3, size=(4, 2), dtype=np.int32), rng.random((4, items)) < 0.2
    scales = Scales(of_items, rows, ragged([np.flatnonzero(row) for row in is_penalised]), 0.25)
    ranker = Ranker(csr_array(world.vectors), NO_FACTORS, np.zeros(items), None, of_items)
    found = listed(ranker.rank(world.groups, world.filters, Plan(k, METHODS.load(method)()), scales=scales))
    for request, (listed_items, scores) in enumerate(found):
        (members, weights), eligible = world.scores(request), np.flatnonzero(world.eligible[request])
        members = members * table[rows[request]].prod(axis=0, dtype=float) * 0.25 ** is_penalised[request]
        positions, expected = oracle(method, members[:, eligible], weights, k)
        np.testing.assert_allclose(scores, expected, rtol=1e-9, atol=1e-12 * abs(members).max())
        assert listed_items == eligible[positions].tolist() or flags[0]  # signed sums may cancel to noise


def random_rules(rng, items, requests):
    """With whether each request may be given each item, and its boost."""
    allowed = rng.random((3, items)) < rng.choice([0.001, 0.1, 0.6, 1], (3, 1))
    boosted, factors = rng.random((2, items)) < rng.choice([0.002, 0.3]), rng.choice([0.125, 1.25, 32], 2)
    applying, kind_of = (
        rng.random((3, 2)) < rng.choice([0, 0.7]),
        rng.integers(3, size=requests, dtype=np.int32),
    )
    rules = NO_RULES._replace(
        kind_of=kind_of,
        allowed=np.array([*map(to_bits, allowed)]),
        counts=allowed.sum(axis=1),
        boosts=ragged([*map(np.flatnonzero, applying)]),
        boosted=np.array([*map(to_bits, boosted)]),
        factors=factors,
        highest=np.where(applying, np.maximum(factors, 1), 1).prod(axis=1),
    )
    boosts = np.where(applying[:, :, None] & boosted, factors[:, None], 1).prod(axis=1)
    return rules, allowed[kind_of], boosts[kind_of]


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    items=st.sampled_from([1, 60, 2500, 12_000]),
    shape=st.sampled_from(["tags", "dense", "one each", "both"]),
    flags=st.tuples(*[st.booleans()] * 4),
    k=st.sampled_from([1, 20, 400]),
    requests=st.sampled_from([2, 20]),
    method=st.sampled_from(["avg", "avg", "avg", "lm"]),
)
def test_rules_give_the_brute_force_list_by_every_route(seed, items, shape, flags, k, requests, method):
    rng, (signed, coarse, filtered, scaled) = np.random.default_rng(seed), flags
    world = random_world(rng, items, shape, signed, coarse, filtered, requests)
    if shape == "tags" and items > 10_000 and not signed:  # enough vectors for fixed point and the prefilter
        world.vectors = np.where(rng.random((items, 40)) < 0.2, 1 + rng.random((items, 1)), 0)
        world.profiles = random_matrix(rng, (USERS, 40), 0.6, False, coarse)
        world.groups = world.groups._replace(profiles=Sparse.of(csr_array(world.profiles)))
    rules, allowed, boosts = random_rules(rng, items, requests)
    table = np.exp2(rng.integers(-2, 2, (1, items)) * scaled).astype(np.float32)
    of_items = ItemScales(table, np.maximum(table[0], 1.0).astype(float)) if scaled else NO_ITEM_SCALES
    scales = NO_SCALES._replace(items=of_items, rows=np.zeros((requests, 1), np.int32)) if scaled else None
    ranker = Ranker(csr_array(world.vectors), NO_FACTORS, np.zeros(items), None, of_items)
    plan, filters = Plan(k, METHODS.load(method)()), world.filters._replace(rules=rules)
    lists = listed(ranker.rank(world.groups, filters, plan, scales=scales))
    if not scaled:
        stored = stored_lists(rng, world, 5000)
        assert listed(ranker.rank(world.groups, filters, replace(plan, search="ta"), lambda: stored)) == lists
    for request, (found, scores) in enumerate(lists):
        (members, weights), eligible = (
            world.scores(request),
            np.flatnonzero(world.eligible[request] & allowed[request]),
        )
        members, weights = (members, weights) if method == "lm" else (weights[None] @ members, np.ones(1))
        members = members * table[0] * boosts[request] ** np.sign(members)
        positions, expected = oracle(method, members[:, eligible], weights, k)
        np.testing.assert_allclose(scores, expected, rtol=1e-9, atol=1e-11 * abs(members).max())
        assert found == eligible[positions].tolist() or signed
