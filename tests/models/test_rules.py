"""Rules give the lists of a brute force, under every model and method."""

import json
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import swayrec
from swayrec.plugins import METHODS
from tests.models.cases import by_request, every_model
from tests.models.world import details, licence

some = lambda *values: st.lists(st.sampled_from(values), min_size=1, max_size=3)  # noqa: E731
CONDITIONS = st.fixed_dictionaries(
    {},
    optional={
        "genres": some("news", "FILM", "sport", "NA", "opera"),
        "country": some("it", "fr"),
        "item_id": some(1, 2, 3, 5, 800),
        "minutes": st.sampled_from([{"max": 102}, {"min": 81, "max": 150}, [70.5, 81]]),
    },
).filter(bool)
WHENS = st.fixed_dictionaries(
    {},
    optional={
        "kids": st.booleans(),
        "company": some("family", "friends"),
        "age": st.just({"min": 18}),
        "members": some(1, 2, 3),
    },
).map(lambda when: dict([*when.items()][:2]))
PLAIN_RULES = st.one_of(
    st.fixed_dictionaries({"only": CONDITIONS}),
    st.fixed_dictionaries({"never": CONDITIONS}),
    st.fixed_dictionaries({"boost": CONDITIONS, "by": st.sampled_from([0.25, 1.3, 8])}),
)
RULES = st.builds(
    lambda rule, when: rule | {"when": when}, PLAIN_RULES | st.just({"match": "country"}), WHENS
)


def with_columns(request, own_rules=None):
    number = request["request_id"]
    countries = [["it"], ["de", "FR"], ["es"], None][number % 4]
    columns = {"kids": [True, False, None][number % 3], "age": number % 40, "country": countries}
    return request | columns | {"rules": json.dumps(own_rules) if own_rules and number % 2 else None}


def values_in(cell):
    values = cell if isinstance(cell, list) else cell.split("|") if isinstance(cell, str) else [cell]
    return {each.lower() if isinstance(each, str) else each for each in values if each is not None}


def meets(row, condition):
    return all(
        any(wanted.get("min", -1) <= each <= wanted.get("max", 999) for each in values_in(row[name]))
        if isinstance(wanted, dict)
        else values_in(row[name]) & values_in(wanted)
        for name, wanted in condition.items()
    )


def countries_of(world, item, request):
    if not world.availability:
        return values_in(item["country"])
    time, until = request["time"], request["until"] or request["time"] + timedelta(microseconds=1)
    return {
        country
        for at, window in enumerate(world.availability)
        if window["item_id"] == item["item_id"]
        and (window["start"] or time) < until
        and (window["end"] or until) > time
        for country in licence(at)
    }


def boosts_of_allowed(world, request, rules):
    """By brute force: each item that the request may be given, with its boost."""
    rules = [
        rule for rule in rules + json.loads(request["rules"] or "[]") if meets(request, rule.get("when", {}))
    ]
    allowed = {}
    for item in (each | details(each["item_id"]) for each in world.items_now):
        boost = 1
        for rule in rules:
            if "boost" in rule:
                boost *= rule["by"] if meets(item, rule["boost"]) else 1
            elif "match" in rule:
                boost *= bool(values_in(request["country"]) & countries_of(world, item, request))
            else:
                boost *= meets(item, rule.get("only") or rule["never"]) == ("only" in rule)
        if boost and (request["candidates"] is None or item["item_id"] in request["candidates"]):
            allowed[item["item_id"]] = boost
    return allowed


@every_model
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rules=st.lists(RULES, max_size=4),
    own=st.lists(PLAIN_RULES, max_size=2),
    method=st.sampled_from([*METHODS.built_in]),
    search=st.sampled_from(["auto", "ta"]),
)
def test_rules_give_the_brute_force_lists(case, rules, own, method, search):
    if (
        METHODS.load(method).monotone is None
    ):  # under the others, a boosted score is the score times the boost
        rules, own = ([rule for rule in each if "boost" not in rule] for each in (rules, own))
    requests = [with_columns(request, own) for request in case.world.requests[:40]]
    boosts = [boosts_of_allowed(case.world, request, rules) for request in requests]
    by_hand = [
        request | {"candidates": [*each], "rules": None}
        for request, each in zip(requests, boosts, strict=True)
    ]
    k = 4 if METHODS.load(method).depends_on_k else 50
    whole = by_request(case.local.recommend_batch(pa.Table.from_pylist(by_hand), k, method=method))
    found = by_request(
        case.local.recommend_batch(
            pa.Table.from_pylist(requests), 4, method=method, search=search, rules=rules
        )
    )
    for number, boost in enumerate(boosts):
        scores = {item: score * boost[item] ** (1 if score > 0 else -1) for item, score, _ in whole[number]}
        if {*boost.values()} <= {1}:
            assert found[number] == whole[number][:4]
        else:
            expected = pytest.approx(sorted(scores.values(), reverse=True)[:4])
            assert [score for _, score, _ in found[number]] == expected
            assert [scores[item] for item, _, _ in found[number]] == expected


def one_model(name):
    return pytest.mark.parametrize("case", [name], indirect=True)


@one_model("given")
def test_a_boost_raises_a_negative_score_and_its_explanation_adds_up(case):
    user, (item, score) = next(
        (user, (row["item_id"], row["score"]))
        for user in range(12)
        for row in case.local.recommend([user], 50).to_pylist()
        if row["score"] < 0
    )
    rules = [{"boost": {"item_id": item}, "by": 4}]
    [row] = case.local.recommend([user], candidates=[item], rules=rules, explain=True).to_pylist()
    assert row["score"] == row["contributions"][0]["contribution"] == pytest.approx(score / 4)


@one_model("camf")
def test_a_boost_leaves_the_predicted_rating_alone(case):
    plain, boosted = (
        case.local.recommend([3], candidates=[5], rules=rules).to_pylist()[0]
        for rules in ([], [{"boost": {"item_id": 5}, "by": 2}])
    )
    assert boosted["predicted_rating"] == plain["predicted_rating"]
    assert boosted["score"] == pytest.approx(2 * plain["score"])


@one_model("tags")
def test_a_call_adds_to_the_rules_and_cannot_lift_them(case):
    local = case.model.local(rules={"only": {"country": "de"}, "when": {"kids": True}})
    short = [{"only": {"minutes": {"max": 100}}}]
    for kids in (True, "yes", 1):
        items = local.recommend([3], 50, context={"Kids": kids}, rules=short)["item_id"].to_pylist()
        assert items
        assert all("de" in details(item)["country"] and details(item)["minutes"] <= 100 for item in items)
    assert local.recommend([3], 50, rules=[]) == case.local.recommend([3], 50)


@one_model("tags")
@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ({"kids": 1}, {"context": {"kids": True}}),
        ({"kids": "yes", "Kids": True}, {"context": {"kids": True}}),
        ({"price": 4.5}, {"context": {"price": "4.50"}}),
        ({"price": "4.00"}, {"context": {"price": 4}}),
        ({"slot": "night"}, {"time": "2024-03-29 21:00"}),
        ({"group_id": 7}, {"group_id": "7"}),
    ],
)
def test_equal_values_meet_however_they_are_written(case, when, arguments):
    rules = [{"only": {"item_id": 5}, "when": when}]
    assert case.local.recommend([3], rules=rules, exclude_chosen=False, **arguments)[
        "item_id"
    ].to_pylist() == [5]
    assert len(case.local.recommend([3], rules=rules)) == 10


@one_model("tags")
def test_a_rule_with_a_long_array_is_not_taken_for_another(case):
    for item in (5, 6):
        ids = np.insert(np.arange(1000, 3000), 1000, item)
        assert case.local.recommend([3], rules=[{"only": {"item_id": ids}}])["item_id"].to_pylist() == [item]


@one_model("tensor")
def test_what_a_rule_reads_must_be_there(case):
    for door in (case.local.recommend_batch, case.model.recommend):
        with pytest.raises(swayrec.InputError, match="no column 'company', which a rule reads"):
            door(
                case.requests.drop_columns("company"),
                rules=[{"never": {"genres": "news"}, "when": {"company": "family"}}],
            )
    items = case.world.now()["items"]
    without_windows = swayrec.load({"model": {"path": case.model.settings.model.path}}, items=items).local()
    with pytest.raises(swayrec.SettingsError, match="its column 'country' is not stored"):
        without_windows.recommend(
            [3], time="2024-03-29", context={"country": "it"}, rules=[{"match": "country"}]
        )


@one_model("tags")
@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        ({"never": {"genre": "news"}}, swayrec.SettingsError, "no column 'genre'.*Did you mean 'genres'"),
        (
            {"only": {"channel": {"max": 2}}},
            swayrec.InputError,
            "`channel` holds '.*', and a rule's range needs",
        ),
        (
            {"never": {"genres": "news"}, "when": {"kid": True}},
            swayrec.InputError,
            "no column 'kid', which a rule",
        ),
        (
            {"never": {"genres": "news"}, "when": {"group_id": 1}},
            swayrec.InputError,
            "no column 'group_id', which a rule",
        ),
        ({"never": {"genres": []}}, swayrec.SettingsError, "give a value, a list of values, or a range"),
        ({"boost": {"genres": "news"}}, swayrec.SettingsError, "`boost` and `by` go together"),
        ({"never": {"genres": "a"}, "only": {"genres": "b"}}, swayrec.SettingsError, "a rule has one of"),
        ({"only": {"minutes": {"most": 3}}}, swayrec.SettingsError, "unknown key 'most'"),
    ],
)
def test_a_wrong_rule_is_refused_before_anything_is_ranked(case, rule, error, message):
    for door in (case.local.recommend_batch, case.model.recommend):
        with pytest.raises(error, match=message):
            door(case.requests[:2], rules=[rule])


@one_model("tags")
def test_a_rule_that_matches_nothing_is_reported(case, caplog):
    rules = [{"never": {"genres": "nwes"}}, {"only": {"genres": ["film", "flim"]}}]
    case.local.recommend([3], rules=rules)
    assert caplog.messages == [
        'The rule {"never": {"genres": ["nwes"]}} matches no item.',
        """The rule {"only": {"genres": ["film", "flim"]}} names 'flim', which no item has as its genres.""",
    ]
    with pytest.raises(swayrec.InputError, match="a rule matches on `country`"):
        case.local.recommend([3], rules=[{"match": "country"}])


@one_model("blend")
def test_many_kinds_of_request_are_served_in_pieces(case, monkeypatch):
    requests = pa.Table.from_pylist([*map(with_columns, case.world.requests)])
    whole = case.local.recommend_batch(requests, rules=[{"match": "country"}])
    monkeypatch.setattr("swayrec.serving.rule_book._MOST_BITS", 400)
    assert len(whole) > 100
    assert case.local.recommend_batch(requests, rules={"match": "country"}) == whole
