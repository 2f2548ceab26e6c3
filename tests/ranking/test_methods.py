import numpy as np
import pytest
from grouprec import aggregators
from pydantic import ValidationError

from swayrec.plugins import METHODS
from swayrec.ranking.block import Block, Caps
from swayrec.ranking.methods.aggregates import aggregate
from swayrec.ranking.methods.sorting import sort_scores
from swayrec.ranking.order import round_score
from tests.ranking.method_oracles import DEFAULTS, GREEDY, method_of, oracle, parameters_of

UNCAPPED = Caps(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32))
DISTINCT = ["ctx_infl", "lm", "ms", "dis", "avg_without_misery", "borda", "fai", "gfar", "ep_fuzz_da"]
CATALOGUE = 80
SCORES = {
    "unit": lambda random, shape: random.random(shape),
    "tied": lambda random, shape: random.integers(0, 4, shape) / 10,
    "noisy ties": lambda random, shape: random.integers(0, 4, shape) / 10 * random.normal(1, 2e-16, shape),
    "sparse": lambda random, shape: random.random(shape) * (random.random(shape) < 0.1),
    "ratings": lambda random, shape: random.integers(1, 6, shape) * 1.0,
    "signed": lambda random, shape: random.normal(size=shape),
    "negative": lambda random, shape: -1 - random.random(shape),
    "tiny": lambda random, shape: random.random(shape) * 1e-30,
    "huge": lambda random, shape: random.uniform(-1, 1, shape) * 1.7e308,
    "equal": lambda random, shape: np.full(shape, random.choice([0, 0.3, 7, -2])),
}
# grouprec's version of each of our methods, given the members' weights.
PEERS = {
    "avg": lambda weights: aggregators.get("AVG"),
    "ctx_infl": lambda weights: aggregators.get("wAVG", member_weights=weights),
    "lm": lambda weights: aggregators.get("LMS"),
    "ms": lambda weights: aggregators.get("MPL"),
    "avg_without_misery": lambda weights: aggregators.get("AVGNM", threshold=0.2),
    "borda": lambda weights: aggregators.get("BDC"),
    "fai": lambda weights: aggregators.get("PAR"),
    "gfar": lambda weights: aggregators.get("GFAR"),
    "ep_fuzz_da": lambda weights: aggregators.get("EPFuzzDA", member_weights=weights),
}


def starts(sizes):
    return np.cumsum([0, *sizes])


def block_of(requests):
    """From (scores, weights, items) for each request."""
    scores, weights, items = zip(*requests, strict=True)
    return Block(
        starts(map(len, weights)),
        np.concatenate(weights),
        starts(map(len, items)),
        np.concatenate(items).astype(np.int32),
        starts(matrix.size for matrix in scores),
        np.concatenate([matrix.ravel() for matrix in scores]),
    )


def caps_of(values_of_item, most):
    values = np.concatenate(values_of_item).astype(np.int32)
    return Caps(starts(map(len, values_of_item)), values, np.array(most, np.int32))


def weights_for(name, members, random, parameters=DEFAULTS):
    if method_of(name, parameters).weights == "equal":
        return np.full(members, 1 / members)
    return random.dirichlet(np.ones(members))


def ranked(name, scores, k=10, caps=UNCAPPED, weights=None, **parameters):
    scores = np.array(scores, float)
    weights = np.full(len(scores), 1 / len(scores)) if weights is None else np.array(weights)
    block = block_of([(scores, weights, np.arange(scores.shape[1]))])
    lists = method_of(name, parameters_of(**parameters)).rank(block, k, caps)
    return lists.items[0, : lists.lengths[0]].tolist(), lists.scores[0, : lists.lengths[0]].tolist()


def check_against_oracle(name, kind, k, capped, parameters=DEFAULTS):
    random = np.random.default_rng([k, capped])
    requests = []
    for size in [0, 1, 2, CATALOGUE, 0, *random.integers(3, CATALOGUE, 7)]:
        members = random.integers(1, 6)
        weights = weights_for(name, members, random, parameters)
        items = np.sort(random.choice(CATALOGUE, size, replace=False))
        requests.append((SCORES[kind](random, (members, size)), weights, items))
    values = [random.choice(6, random.choice(3, p=[0.05, 0.7, 0.25]), False) for _ in range(CATALOGUE)]
    most = [1, 1, 2, 3, 5, 0]
    lists = method_of(name, parameters).rank(
        block_of(requests), k, caps_of(values, most) if capped else UNCAPPED
    )
    for request, (scores, weights, items) in enumerate(requests):
        own_values = [values[item] for item in items] if capped else None
        positions, expected = oracle(name, scores, weights, k, own_values, most, parameters)
        found = lists.scores[request, : lists.lengths[request]]
        assert lists.items[request, : lists.lengths[request]].tolist() == items[positions].tolist()
        assert np.isfinite(found).all()
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12 if name in GREEDY else 0)
        assert name in ("fai", "ep_fuzz_da") or (found[1:] <= found[:-1]).all()


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("name", DISTINCT)
def test_lists_match_the_oracle(name, kind):
    for k in (1, 7, 100_000):
        check_against_oracle(name, kind, k, capped=False)
        check_against_oracle(name, kind, k, capped=True)


@pytest.mark.parametrize("name", METHODS.built_in)
def test_every_method_matches_its_oracle_and_serves_nothing_from_nothing(name):
    check_against_oracle(name, "unit", 5, capped=True)
    assert ranked(name, np.zeros((2, 0))) == ([], [])


@pytest.mark.parametrize(
    ("name", "given"),
    [(name, {"mean_weight": weight}) for name in ("dis", "fai") for weight in (0, 0.5, 1)]
    + [("avg_without_misery", {"threshold": threshold}) for threshold in (0, 0.5, 1)]
    + [("gfar", {"relevant_items": count}) for count in (2, 5, 10**30)]
    + [("ep_fuzz_da", {"weights": "influence"})],
)
def test_parameters_reach_the_kernels(name, given):
    for kind in ("unit", "tied", "sparse"):
        check_against_oracle(name, kind, 7, False, parameters_of(**{name: given}))


@pytest.mark.parametrize(
    "given", [{"dis": {"mean_weight": 1.1}}, {"gfar": {"relevant_items": 1}}, {"fai": {"mean_wieght": 1}}]
)
def test_wrong_parameters_are_refused(given):
    with pytest.raises(ValidationError):
        parameters_of(**given)


@pytest.mark.parametrize("name", PEERS)
def test_lists_match_grouprec(name):
    random = np.random.default_rng(1)
    given = {"ep_fuzz_da": {"weights": "influence"}}
    for members in (1, 2, 3, 5, 8):
        scores = random.random((members, 500))
        scores /= scores.max(axis=1, keepdims=True)  # their misery threshold is absolute
        weights = weights_for(name, members, random, parameters_of(**given))
        ours = ranked(name, scores, 25, weights=weights, **given)[0]
        theirs = PEERS[name](weights).aggregate(scores, 25).tolist()
        if name == "gfar" and ours != theirs:  # its gains tie often, and grouprec lets float noise decide
            rank = np.flatnonzero(np.not_equal(ours, theirs))[0]
            _, gains = GREEDY[name](scores, weights, 25, DEFAULTS)(ours[:rank])
            assert gains[ours[rank]] == pytest.approx(gains[theirs[rank]], rel=1e-14, abs=0)
            assert ours[rank] < theirs[rank]
        else:
            assert ours == theirs


@pytest.mark.parametrize("name", ["borda", "gfar"])
def test_tied_ranks_match_grouprec(name):
    scores = np.random.default_rng(2).integers(0, 100, (3, 500)) / 100
    assert ranked(name, scores)[0] == PEERS[name](None).aggregate(scores, 10).tolist()


@pytest.mark.parametrize(
    ("name", "items", "scores"),
    [
        ("avg", [0, 2, 1, 3], [0.55, 0.5, 0.4, 0.4]),
        ("lm", [2, 1, 0, 3], [0.4, 0.4, 0.1, 0.0]),
        ("ms", [0, 3, 2, 1], [1.0, 0.8, 0.6, 0.4]),
        ("dis", [2, 1, 0, 3], [0.56, 0.52, 0.46, 0.36]),
        ("avg_without_misery", [2, 1, 0, 3], [0.5, 0.4, 0.4, 0.4]),
        ("borda", [0, 2, 3, 1], [3, 3, 3, 2]),
    ],
)
def test_the_example_in_the_manual(name, items, scores):
    found = ranked(name, [[1.0, 0.4, 0.6, 0.0], [0.1, 0.4, 0.4, 0.8]])
    assert found == (items, pytest.approx(scores))


@pytest.mark.parametrize("name", GREEDY)
def test_greedy_methods_make_up_only_for_what_was_served(name):
    # Item 1 is the second member's best, but it shares a value with item 0; they are still owed item 3.
    scores = [[1.0, 0, 0.55, 0, 0], [0, 0.9, 0, 0.54, 0]]
    caps = caps_of([[0], [0], [], [], []], [1])
    assert ranked(name, scores, 2, caps, fai={"mean_weight": 0.6})[0] in ([0, 3], [1, 2])


@pytest.mark.parametrize("name", ["ctx_infl", "lm", "ms"])
def test_one_item_aggregates_to_the_very_same_score(name):
    random = np.random.default_rng(3)
    scores, weights = random.integers(0, 5, (4, 300)) / 7, weights_for(name, 4, random)
    keys = [aggregate(method_of(name).monotone, weights, column) for column in scores.T.copy()]
    order = sorted(range(300), key=keys.__getitem__, reverse=True)
    assert ranked(name, scores, 300, weights=weights) == (order, [keys[item][0] for item in order])


@pytest.mark.parametrize("name", DISTINCT)
def test_a_large_group(name):
    scores = np.random.default_rng(4).random((500, 30))
    assert ranked(name, scores)[0] == oracle(name, scores, np.full(500, 1 / 500), 10)[0].tolist()


@pytest.mark.parametrize("name", DISTINCT)
def test_caps_reach_past_thousands_of_better_items(name):
    values = [[0]] * 4999 + [[1]]
    assert ranked(name, [np.linspace(1, 0, 5000)], 3, caps_of(values, [1, 1]))[0] == [0, 4999]


@pytest.mark.parametrize("kind", SCORES)
def test_scores_sort(kind):
    random = np.random.default_rng(5)
    for size in (0, 1, 12, 13, 5000):
        for spread in (1, 10.0 ** -random.integers(0, 200, size)):
            scores = SCORES[kind](random, size) * spread
            rounded = np.array([round_score(score) for score in scores])
            assert sort_scores(scores)[1].tolist() == np.argsort(rounded, kind="stable").tolist()
