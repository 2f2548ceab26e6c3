"""Each thing that `blend` should find in a log, planted in a made-up one."""

import numpy as np
import pandas as pd
import pytest

import swayrec

START = pd.Timestamp("2024-01-01")


def fit(folder, context=None, blend=None, attributes=(), **inputs):
    preferences = {"attributes": [*attributes], "blend": blend or {}}
    return swayrec.fit(
        {"context": context or {}, "preferences": preferences, "model": {"path": folder}}, **inputs
    )


def best(local, members, k=1, **options):
    return local.recommend(members, k, **options)["item_id"].to_pylist()


def test_the_next_episode_follows_the_last(spark, tmp_path):
    rng = np.random.default_rng(0)
    firsts, days = rng.integers(100, size=600), rng.integers(200, size=600)
    rows = [
        (user, (first + step) % 100, START + pd.Timedelta(days=day + step))
        for user, (first, day) in enumerate(zip(firsts, days, strict=True))
        for step in range(8)
    ]
    local = fit(tmp_path, choices=pd.DataFrame(rows, columns=["user_id", "item_id", "time"])).local()
    assert np.mean([best(local, [user]) == [(firsts[user] + 8) % 100] for user in range(600)]) > 0.95


@pytest.fixture(scope="module")
def town(spark, tmp_path_factory):
    """Bakeries suit the morning and bars the night. Even places are for company. Nobody has a taste."""
    rng, kinds = np.random.default_rng(0), np.repeat(["bakery", "bar"], 20)

    def visits(count, evenly):
        is_night = rng.random(count) < 0.5
        place = 2 * rng.integers(10, size=count) + (rng.random(count) > evenly)
        place += 20 * (is_night ^ (rng.random(count) < 0.1))
        return pd.DataFrame({"item_id": place, "slot": np.where(is_night, "night", "morning")})

    solo = visits(6000, 0.3).assign(user_id=rng.integers(1000, size=6000))
    solo.loc[len(solo)] = {"user_id": 5000, "item_id": 1, "slot": None}
    groups = visits(1500, 0.95).assign(
        members=[rng.choice(1000, 2, replace=False).tolist() for _ in range(1500)]
    )
    items = pd.DataFrame({"item_id": range(42), "kind": [*kinds, "bakery", "bar"]})
    folder = tmp_path_factory.mktemp("town")
    return fit(
        folder,
        {"dimensions": {"slot": {}}},
        attributes=["kind"],
        choices=solo,
        group_choices=groups,
        items=items,
    )


def test_an_item_suits_its_hour_whoever_asks_and_so_does_a_new_one(town):
    local = town.local(exclude_chosen=False)
    assert min(best(local, [5000], 5, context={"slot": "night"})) >= 20
    assert max(best(local, [5000], 5, context={"slot": "morning"})) < 20
    assert [
        best(local, [1, 2], candidates=[40, 41], context={"slot": slot}) for slot in ("morning", "night")
    ] == [[40], [41]]
    (row,) = local.recommend([5000], 1, context={"slot": "night"}, explain=True).to_pylist()
    assert row["condition"] == "slot=night"


def test_groups_get_the_places_that_are_for_company(town):
    local = town.local(exclude_chosen=False)
    assert np.mean([np.array(best(local, [user, user + 1], 5)) % 2 for user in range(100)]) < 0.1
    assert np.mean([np.array(best(local, [user], 5)) % 2 for user in range(100)]) > 0.8


def test_explanations_add_up_to_scaled_scores(town):
    rows = (
        town.local()
        .recommend([1, 2], 10, context={"slot": "night"}, explain=True, exclude_chosen=False)
        .to_pylist()
    )
    for row in rows:
        assert sum(each["contribution"] for each in row["contributions"]) == pytest.approx(row["score"])
        assert sum(each["contribution"] for each in row["top_values"] + row["top_items"]) <= row["score"]


def test_groups_go_where_all_have_been(spark, tmp_path):
    rng, solo, groups = np.random.default_rng(0), [], []
    for pair in range(500):
        shared, *own = rng.choice(200, 3, replace=False)
        for user, favourite in zip((2 * pair, 2 * pair + 1), own, strict=True):
            solo += [(user, favourite, START)] * 9 + [(user, shared, START)] * 2
        groups.append(([2 * pair, 2 * pair + 1], shared, START + pd.Timedelta(hours=24 + pair)))
    solo, groups = (
        pd.DataFrame(rows, columns=[who, "item_id", "time"])
        for rows, who in ((solo, "user_id"), (groups, "members"))
    )
    local = fit(tmp_path, choices=solo, group_choices=groups[:400]).local(exclude_chosen=False)
    assert np.mean([best(local, row.members) == [row.item_id] for row in groups[400:].itertuples()]) > 0.9


def test_a_group_that_seldom_returns_gets_its_own_choices_late(spark, tmp_path):
    """It returns too often for its own choices to be left out, and its members go back alone."""
    rng, rows = np.random.default_rng(0), []
    solo = [(user, 20 * (user // 2 % 5) + place) for user in range(600) for place in rng.integers(20, size=8)]
    for pair in range(300):
        places = 20 * (pair % 5) + rng.choice(20, 6, replace=False)
        rows += [([2 * pair, 2 * pair + 1], place) for place in [*places, *places[: pair % 4 == 0]]]
    groups = pd.DataFrame(rows, columns=["members", "item_id"])
    model = fit(tmp_path, choices=pd.DataFrame(solo, columns=["user_id", "item_id"]), group_choices=groups)
    assert "Lists leave out nothing" in str(model.summary)
    requests = pd.DataFrame(
        {"request_id": range(20), "members": [[2 * pair, 2 * pair + 1] for pair in range(20)]}
    )
    lists = model.local().recommend_batch(requests, 5)
    been = {(members[0] // 2, place) for members, place in rows}
    assert not been & {*zip(lists["request_id"].to_pylist(), lists["item_id"].to_pylist(), strict=True)}
    assert (
        model.recommend(requests, 5)
        .toArrow()
        .sort_by([("request_id", "ascending"), ("rank", "ascending")])["item_id"]
        .equals(lists["item_id"])
    )


@pytest.mark.parametrize("copied_to", [1, 2])
def test_a_row_is_not_foreseen_from_its_copy(spark, tmp_path, copied_to):
    """Households choose by popularity, each item once, and the members' own logs repeat their choices."""
    rng, chances = np.random.default_rng(0), 1 / np.arange(5, 305)
    chosen = np.array([rng.choice(300, 21, replace=False, p=chances / chances.sum()) for _ in range(200)])
    groups = pd.DataFrame(
        [([2 * home, 2 * home + 1], item) for home in range(200) for item in chosen[home, :20]],
        columns=["members", "item_id"],
    )
    copies = groups.assign(user_id=groups.members.str[:copied_to]).explode("user_id")[["user_id", "item_id"]]
    own = pd.DataFrame({"user_id": np.repeat(range(400), 10), "item_id": rng.integers(300, 900, 4000)})
    local = fit(tmp_path, choices=pd.concat([copies.astype(int), own]), group_choices=groups).local()
    lists = np.array([best(local, [2 * home, 2 * home + 1], 10) for home in range(200)])
    assert np.mean(lists < 60) > 0.9


def test_three_rows_do_not_outvote_three_hundred(spark, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        (user, 600 * (user % 2) + item) for user in range(200) for item in rng.choice(600, 60, replace=False)
    ]
    rows += [("heavy", item) for item in rng.choice(600, 300, replace=False)] + [
        ("light", item) for item in (600, 601, 602)
    ]
    choices = pd.DataFrame(rows, columns=["user_id", "item_id"]).astype({"user_id": str})
    assert (
        np.mean(np.array(best(fit(tmp_path, choices=choices).local(), ["heavy", "light"], 20)) >= 600) <= 0.5
    )
