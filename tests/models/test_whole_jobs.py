"""Every model and method through the real jobs, on inputs with every awkward case, and against slow oracles."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from swayrec.plugins import METHODS
from tests.models.cases import by_request, every_model, referenced_models
from tests.models.oracles import BlendOracle, CamfOracle, GivenOracle
from tests.models.world import NEW, ONLY_IN_GROUPS, STRANGER


@referenced_models
def test_influences_are_eq_2(case):
    found = {
        (row.user_id, row.slot and (row.slot, row.company)): (row.influence, row.group_choices)
        for row in case.model.influences.collect()
    }
    assert found.keys() == case.reference.credits.keys()
    for key, credits in case.reference.credits.items():
        assert found[key] == pytest.approx((case.reference.influence(*key), len(credits)))


@referenced_models
@pytest.mark.parametrize("method", [name for name in METHODS.built_in if name != "sway"])
def test_lists_are_the_brute_force_ones(case, method):
    exclude_chosen = method in ("ctx_infl_mix", "lm", "popularity")
    found = by_request(
        case.local.recommend_batch(case.requests, 6, method=method, exclude_chosen=exclude_chosen)
    )
    for request in case.world.requests:
        expected = case.reference.recommend(request, method, 6, exclude_chosen)
        assert found[request["request_id"]] == [
            (item, pytest.approx(score), basis) for item, score, basis in expected
        ]


@every_model
@pytest.mark.parametrize("method", METHODS.built_in)
def test_the_route_and_the_batch_size_never_change_the_answer(case, method):
    for options in ({}, {"max_per": {"channel": 1}, "exclude_chosen": True}):
        scanned = case.local.recommend_batch(case.requests, 4, method=method, search="scan", **options)
        assert np.isfinite(scanned["score"]).all()
        for search in ("ta", "auto"):
            assert (
                case.local.recommend_batch(case.requests, 4, method=method, search=search, **options)
                == scanned
            )
        halves = [
            case.local.recommend_batch(part, 4, method=method, **options)
            for part in (case.requests[:7], case.requests[7:])
        ]
        assert pa.concat_tables(halves) == scanned


@every_model
def test_executors_give_what_the_driver_gives(spark, case):
    options = {"k": 5, "search": "ta", "exclude_chosen": True, "explain": True, "max_per": {"channel": 2}}
    on_executors = case.model.recommend(
        spark.createDataFrame(case.requests).repartition(3), **options
    ).toArrow()
    on_driver = case.local.recommend_batch(case.requests, **options)
    assert on_executors.column_names == on_driver.column_names
    assert (
        on_executors.sort_by([("request_id", "ascending"), ("rank", "ascending")]).to_pylist()
        == on_driver.to_pylist()
    )
    assert on_executors["item_id"].type == on_executors["request_id"].type == pa.int64()


@every_model
def test_one_request_gives_what_a_batch_gives(case):
    in_batch = by_request(case.local.recommend_batch(case.requests, 3))
    for request in case.world.requests[:25]:
        filters = {name: request[name] for name in ("time", "until", "candidates", "exclude")}
        alone = case.local.recommend(
            request["members"], 3, context={"company": request["company"]}, **filters
        )
        assert [(row["item_id"], row["score"], row["basis"]) for row in alone.to_pylist()] == in_batch[
            request["request_id"]
        ]


@every_model
def test_a_plain_call_gives_what_one_that_is_parsed_gives(case):
    """Also a microsecond either side of a window's edge."""
    guide = case.world.now().get("availability")
    edges = guide["end"].drop_null().to_pylist()[:8] if guide else [datetime(2024, 3, 28, 12, tzinfo=UTC)]
    for time in (edge + timedelta(microseconds=step) for edge in edges for step in (-(10**7), -1, 0, 1)):
        assert case.local.recommend([3, 4], 50, time=time) == case.local.recommend((3, 4), 50, time=time)


@every_model
def test_strangers_are_left_out_and_new_items_compete(case):
    when = {"time": "2024-03-28T12:00Z", "until": "2024-04-09"}
    assert case.local.recommend([3, STRANGER, 3], 50, **when) == case.local.recommend([3], 50, **when)
    assert set(case.local.recommend([STRANGER], 5, **when)["basis"].to_pylist()) == {"popularity"}
    assert {NEW, NEW + 1, NEW + 2} < set(case.local.recommend([3, 4], 50, **when)["item_id"].to_pylist())
    assert case.local.recommend([3], 5, candidates=[], **when).num_rows == 0
    assert case.local.recommend_batch(case.requests[:0], explain=True).num_rows == 0


@every_model
def test_max_per_caps_each_value(case):
    channel = {item["item_id"]: item["channel"] for item in case.world.items_now}
    whole = by_request(case.local.recommend_batch(case.requests, 50))
    for request, listed in by_request(
        case.local.recommend_batch(case.requests, 5, max_per={"channel": 1})
    ).items():
        channels = [channel[item] for item, _, _ in whole[request]]
        expected = [
            row
            for at, row in enumerate(whole[request])
            if channels[at] is None or channels[at] not in channels[:at]
        ]
        assert listed == expected[:5]


@every_model
def test_explanations_add_up_and_change_nothing(case):
    plain = case.local.recommend_batch(case.requests, 5)
    explained = case.local.recommend_batch(case.requests, 5, explain=True)
    assert explained.select(plain.column_names) == plain
    attributes = {item["item_id"]: {item["channel"], *item["genres"]} for item in case.world.items_now}
    unknown = {STRANGER} if case.model.settings.preferences.model == "blend" else {STRANGER, ONLY_IN_GROUPS}
    for row in explained.filter(pc.field("basis") != "popularity").to_pylist():
        members = set(case.world.requests[row["request_id"]]["members"])
        assert sum(part["contribution"] for part in row["contributions"]) == pytest.approx(
            row["score"], abs=1e-9
        )
        assert sum(part["weight"] for part in row["contributions"]) == pytest.approx(1)
        assert {part["user_id"] for part in row["contributions"]} == members - {*row["unknown_members"]}
        assert members & unknown <= {*row["unknown_members"]}
        assert {part["value"] for part in row["top_values"]} <= attributes[row["item_id"]]
        assert row["explanation"].endswith(".")
        assert row["suited_to_context"] == (row["condition"] is not None)
        if row["condition"]:
            assert {*row["condition"].split(" & ")} <= {f"slot={row['slot']}", f"company={row['company']}"}
            assert row["condition_effect"] > 0


@every_model
def test_stored_lists_descend_within_their_depth(case):
    lists = defaultdict(list)
    for row in case.model.relevance_lists.orderBy("rank").collect():
        lists[row.user_id, row.slot, row.company].append(round(row.score, 10))
    liking = {row.user_id for row in case.model.preferences.where("preference > 0").collect()}
    assert len(liking) > 10
    assert {user for user, _, _ in lists} == liking
    assert all(scores == sorted(scores, reverse=True) for scores in lists.values())
    assert max(map(len, lists.values())) <= case.model.summary.counts["depth of relevance lists"]


@pytest.mark.parametrize("case", ["blend", "blend without availability", "camf", "given"], indirect=True)
def test_scores_and_sway_are_the_oracles(case):
    kind = {"blend": BlendOracle, "camf": CamfOracle, "given": GivenOracle}[
        case.model.settings.preferences.model
    ]
    oracle = kind(case.world, case.local._recommender)
    found = by_request(case.local.recommend_batch(case.requests, 50, method="sway", exclude_chosen=False))
    compared = 0
    for request in case.world.requests:
        if weights := oracle.weights(request):
            for item, score, _ in found[request["request_id"]]:
                expected = sum(weight * oracle.score(user, request, item) for user, weight in weights.items())
                assert score == pytest.approx(expected, rel=1e-4, abs=1e-6), (request, item)
                compared += 1
    assert compared > 1000

    swayed = {
        (row.user_id, row.slot and (row.slot, row.company)): row.sway
        for row in case.model.influences.collect()
    }
    assert len({round(sway, 6) for sway in swayed.values()}) > 5
    assert swayed == {key: pytest.approx(oracle.sway(*key), rel=1e-4) for key in swayed}
