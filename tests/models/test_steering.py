"""Member weights, guests, variety and `similar`, under every model and through every door."""

import itertools
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import swayrec
from swayrec.plugins import METHODS
from tests.models.cases import by_request, every_model
from tests.models.test_rules import one_model, with_columns
from tests.models.world import NEW, STRANGER

WHEN = {"time": "2024-03-28T12:00Z", "until": "2024-04-09"}


def scores(table):
    return dict(zip(table["item_id"].to_pylist(), table["score"].to_pylist(), strict=True))


def weights(table):
    return {part["user_id"]: part["weight"] for part in table["contributions"][0].as_py()}


def steered(world):
    """The world's requests, with all that can steer them."""

    def steer(request):
        number, members = request["request_id"], request["members"]
        recent = [
            {
                "user_id": members[-1],
                "item_id": item,
                "weight": None,
                "time": request["time"] if item % 2 else None,
            }
            for item in (number % 9, number % 31, NEW)
        ]
        return with_columns(request, [{"boost": {"country": "de"}, "by": 2}]) | {
            "member_weights": [1 + at for at in range(len(members))] if number % 3 else None,
            "recent": recent if number % 4 == 1 else None,
            "shown": [[number % 40, 1, 2], [3, 4]] if number % 5 else None,
        }

    return pa.Table.from_pylist([*map(steer, world.requests)])


EVERYTHING = {
    "rules": [
        {"match": "country", "when": {"age": {"max": 20}}},
        {"never": {"genres": "quiz"}, "when": {"kids": True}},
    ],
    "diversity": 0.3,
    "rotation": 1,
    "take_turns": True,
    "exclude_chosen": True,
    "max_per": {"channel": 3},
}


@every_model
def test_executors_give_what_the_driver_gives(spark, case):
    requests, options = steered(case.world), EVERYTHING | {"k": 5, "explain": True, "search": "ta"}
    on_executors = case.model.recommend(spark.createDataFrame(requests).repartition(3), **options).toArrow()
    on_driver = case.local.recommend_batch(requests, **options)
    assert len(on_driver) > 100
    assert (
        on_executors.sort_by([("request_id", "ascending"), ("rank", "ascending")]).to_pylist()
        == on_driver.to_pylist()
    )


@every_model
@pytest.mark.parametrize("method", METHODS.built_in)
def test_no_list_depends_on_the_route_or_on_other_requests(case, method):
    requests, options = (
        steered(case.world)[:40],
        EVERYTHING | {"method": method, "diversity": 0.3 * (len(method) % 2)},
    )
    whole = case.local.recommend_batch(requests, 4, search="scan", **options)
    parts = (
        case.local.recommend_batch(requests[at : at + 7], 4, search="ta", **options) for at in range(0, 40, 7)
    )
    assert pa.concat_tables(parts) == whole


@every_model
def test_member_weights_multiply_influence(case):
    def asked(members):
        return case.local.recommend(members, 50, method="sway", explain=True, **WHEN)

    plain, weighed = weights(asked([3, 4, 5])), asked({3: 4, STRANGER: 9, 4: 1, 5: 0})
    total = 4 * plain[3] + plain[4]
    assert weights(weighed) == pytest.approx({3: 4 * plain[3] / total, 4: plain[4] / total, 5: 0})
    for row in weighed.to_pylist():
        assert sum(part["contribution"] for part in row["contributions"]) == pytest.approx(
            row["score"], abs=1e-9
        )


@one_model("tags")
@pytest.mark.parametrize("method", ["avg", "dis", "avg_without_misery", "borda", "fai", "gfar", "ep_fuzz_da"])
def test_a_heavy_member_gets_their_favourite(case, method):
    firsts = {user: case.local.recommend([user], 1)["score"][0].as_py() for user in (3, 4)}
    for user, other in itertools.permutations(firsts):
        own = scores(case.local.recommend([user], 50))
        options = {"dis": {"mean_weight": 1}, "avg_without_misery": {"threshold": 0}}
        listed = case.local.recommend({user: 1000, other: 1}, 1, method=method, **options)
        assert own[listed["item_id"][0].as_py()] == firsts[user]


@pytest.mark.parametrize("case", ["tensor", "tags", "tags without cosine", "naive_bayes"], indirect=True)
def test_a_guest_with_a_users_rows_gets_that_users_list(case):
    rows = [row | {"user_id": "guest"} for row in case.world.choices if row["user_id"] == 20]
    options = {"time": WHEN["time"], "until": WHEN["until"], "exclude_chosen": True}
    as_guest = case.local.recommend(["guest"], 50, recent=rows, **options)
    assert scores(as_guest) == pytest.approx(scores(case.local.recommend([20], 50, **options)))
    assert {*as_guest["basis"].to_pylist()} == {"universal"}


@every_model
def test_recent_rows_count_as_seen_and_for_taste_in_their_request_alone(case):
    before = scores(case.local.recommend([3, "guest"], 50, exclude_chosen=False, **WHEN))
    recent = {"guest": [30, NEW, "no such item"], "nobody": [31]}
    after = scores(case.local.recommend([3, "guest"], 50, recent=recent, exclude_chosen=False, **WHEN))
    assert after.keys() == before.keys() >= {30, NEW}
    assert (after != before) == (
        case.model.settings.preferences.model != "given"
    )  # a table of scores cannot tell
    assert scores(case.local.recommend([3, "guest"], 50, exclude_chosen=False, **WHEN)) == before
    unseen = scores(case.local.recommend([3], 50, exclude_chosen=True, **WHEN))
    assert {*scores(case.local.recommend([3, "guest"], 50, recent=recent, exclude_chosen=True, **WHEN))} == {
        *unseen
    } - {30, NEW}
    together = {3: [NEW, NEW + 1], "guest": [NEW]}
    assert {
        *scores(case.local.recommend([3, "guest"], 50, recent=together, exclude_chosen="group", **WHEN))
    } == {*before} - {NEW}


@one_model("camf")
def test_a_recent_rating_moves_the_prediction_toward_it(case):
    def predicted(user, **recent):
        return case.local.recommend([user], candidates=[5], exclude_chosen=False, **recent)[
            "predicted_rating"
        ][0].as_py()

    low, high = (predicted(3, recent={3: {5: rating}}) for rating in (2, 6))
    assert 2 < low < predicted(3) < high < 6
    assert (
        predicted("guest", recent={"guest": {5: 6}}) - predicted("guest", recent={"guest": {5: 2}})
        > high - low
    )
    with pytest.raises(swayrec.InputError, match="a rating in recent is not from 0 to 6"):
        predicted(3, recent={3: {5: 9}})


@one_model("tags")
def test_a_recent_row_with_no_weight_is_as_the_members_usual_one(case):
    mine = [
        row
        for row in case.world.choices
        if row["user_id"] == 3 and row["weight"] >= 2 and row["item_id"] < 40
    ]
    plain, light, usual, heavy = (
        scores(case.local.recommend([3], 50, exclude_chosen=False, recent={3: each}))[39]
        for each in ([], {39: 2}, [39], {39: 6})
    )
    assert 2 < np.mean([row["weight"] for row in mine]) < 6
    assert plain < light < usual < heavy


RECENT_CELLS = [
    [{"user_id": "g", "item_id": 5, "weight": 3.0}, {"user_id": "g", "item_id": 6, "weight": 4.0}],
    [{"User ID": "g", "item_id": "5", "rating": "3"}, {"User ID": "g ", "item_id": "6.0", "rating": "4"}],
    {"g": {5: 3, np.int64(6): np.float32(4)}},
    [("g", 5, 3), ("g", "6", 4)],
    '{"g": {"5": 3, "6": 4}}',
    "{'g': {5: 3, 6: 4}}",
    '[["g", 5, 3], ["g", 6, 4]]',
    json.dumps([{"user_id": "g", "item_id": 5, "weight": 3}, {"user_id": "g", "item_id": 6, "weight": 4}]),
]


@one_model("tags")
def test_cells_may_be_written_in_any_usual_way(case):
    def listed(**cells):
        request = {"request_id": [0], "members": ["3|g"]} | {name: [cell] for name, cell in cells.items()}
        return scores(case.local.recommend_batch(request, rotation=2 * ("shown" in cells), method="avg"))

    expected = scores(case.local.recommend({3: 1, "g": 2.5}, recent={"g": {5: 3, 6: 4}}, method="avg"))
    by_weights = [[1, 2.5], "1|2.5", "[1, 2.5]", {"g": 2.5, 3: 1}, '{"g": 2.5, "3": 1}']
    for recent, member_weights in zip(RECENT_CELLS, itertools.cycle(by_weights)):
        assert listed(recent=recent, member_weights=member_weights) == expected
    as_frame = pd.DataFrame(
        {"request_id": [0], "members": ["3|g"], "recent": [RECENT_CELLS[2]], "member_weights": [{"g": 2.5}]}
    )
    assert scores(case.model.recommend(as_frame, method="avg").toArrow()) == expected
    as_map = pa.array(
        [[("g", [("5", 3), ("6", None)])]], pa.map_(pa.string(), pa.map_(pa.string(), pa.int8()))
    )
    with_map = case.local.recommend_batch({"request_id": [0], "members": ["g"], "recent": as_map})
    assert scores(with_map) == scores(case.local.recommend("g", recent={"g": {5: 3, 6: None}}))
    first, second, *rest = listed()
    for shown in ([[first], [second]], [first, second], f"{first}|{second}", f"[[{first}], [{second}]]"):
        assert [*listed(shown=shown)][:8] == rest


@one_model("tags")
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"member_weights": [1]}, "does not have one value for each member"),
        ({"member_weights": [1, -1]}, "is not a number from 0"),
        ({"member_weights": "1|two"}, "is not a number from 0"),
        ({"member_weights": [0, 0]}, "are all 0"),
        ({"member_weights": {"5": 2}}, "names somebody who is not a member"),
        ({"recent": "5|6"}, "recent cannot be read"),
        ({"recent": [{"user": 3, "item_id": 5}]}, "`recent`: no column 'user_id'"),
        ({"recent": '{"3": {"5": -1}}'}, "a weight in recent is negative"),
        ({"recent": '[[3, 5, 1, "soon"]]'}, "a time in recent"),
        ({"rules": "no horror"}, "cannot be read as JSON rules"),
        ({"rules": '[{"match": "country"}]'}, "have `when` or `match`"),
    ],
)
def test_a_bad_cell_is_refused_by_name(case, cells, message):
    with pytest.raises(swayrec.InputError, match=message):
        case.local.recommend_batch(
            {"request_id": [0], "members": [[3, 4]]} | {name: [cell] for name, cell in cells.items()}
        )


@every_model
def test_diversity_is_maximal_marginal_relevance(case):
    catalogue = case.local._recommender.catalogue
    vectors = catalogue.likeness.vectors.toarray()
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    vector_of = dict(zip(catalogue.ids.to_pylist(), vectors, strict=True))
    pools = by_request(case.local.recommend_batch(case.requests[:30], 100))
    for request, found in by_request(
        case.local.recommend_batch(case.requests[:30], 5, diversity=0.4)
    ).items():
        pool, expected = pools[request], []
        best, worst = pool[0][1], pool[-1][1]

        def gain(row, expected=expected, best=best, worst=worst):
            nearest = max([0, *(vector_of[row[0]] @ vector_of[other[0]] for other in expected)])
            return round(0.6 * (row[1] - worst) / (best - worst or 1) - 0.4 * nearest, 10)

        while len(expected) < min(5, len(pool)):
            expected.append(max((row for row in pool if row not in expected), key=gain))
        assert found == expected


@every_model
def test_rotation_holds_back_the_last_lists_until_nothing_else_is_left(case):
    def listed(k, **options):
        return case.local.recommend([3, 4], k, **WHEN, **options)["item_id"].to_pylist()

    whole = listed(50)
    shown = [whole[:3], whole[5:7], whole[3:5]]
    fresh = whole[3:5] + whole[7:]
    assert listed(4, rotation=2, shown=shown) == fresh[:4]
    assert listed(len(fresh) + 4, rotation=2, shown=shown) == fresh + whole[:3] + whole[5:6]
    assert listed(4, rotation=2, shown=shown, candidates=whole[1:4]) == [whole[3], *whole[1:3]]
    assert len(listed(50, rotation=1, shown=whole, max_per={"channel": 1})) == len(
        listed(50, max_per={"channel": 1})
    )
    with pytest.raises(swayrec.SettingsError, match="need the group's last lists"):
        listed(4, rotation=1)


@every_model
def test_take_turns_favours_whom_the_last_list_served_worst(case):
    def asked(members, **options):
        return case.local.recommend(
            members, 3, method="avg", explain=True, exclude_chosen=False, **WHEN, **options
        )

    assert weights(asked([3, 4], take_turns=True, shown=[])) == {3: 0.5, 4: 0.5}
    says = [
        weights(asked([3, 4], take_turns=True, shown=asked([user])["item_id"].to_pylist())) for user in (3, 4)
    ]
    assert says[0][4] >= 0.5 <= says[1][3]
    assert says[0] != says[1] or asked([3])["item_id"] == asked([4])["item_id"]


@pytest.mark.parametrize("case", ["tensor", "blend", "camf"], indirect=True)
def test_similar_items_are_those_with_the_highest_product(case):
    catalogue, rules = case.local._recommender.catalogue, [{"never": {"item_id": [1, 2]}}]
    vectors, ids = catalogue.likeness.vectors.toarray(), catalogue.ids.to_pylist()
    every = case.model.similar(4, rules=rules).orderBy("source_id", "rank").toArrow()
    for source, vector in zip(ids, vectors, strict=True):
        products = dict(zip(ids, (vectors @ vector / (np.linalg.norm(vector) or 1)).round(10), strict=True))
        expected = [
            item for item in sorted(ids, key=lambda item: -products[item]) if item not in (source, 1, 2)
        ]
        found = case.local.similar(source, 4, rules=rules)
        assert found["item_id"].to_pylist() == [item for item in expected[:4] if products[item] > 0]
        assert (
            found.to_pylist()
            == every.filter(pa.compute.field("source_id") == source).drop_columns("source_id").to_pylist()
        )
    assert len(every) > 100
    with pytest.raises(swayrec.InputError, match="'Heat' is not the id of an item"):
        case.local.similar("Heat")
