"""What `blend` and `sway` promise, on logs small enough to reason about."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

import swayrec

NOW = datetime(2024, 1, 1, tzinfo=UTC)
CONTEXT = {"dimensions": {"day": {}, "slot": {}}}


def rows(who, item, count, day="weekday", slot="noon", days_ago=0):
    key = "members" if isinstance(who, list) else "user_id"
    return [{key: who, "item_id": item, "day": day, "slot": slot, "time": NOW - timedelta(days_ago)}] * count


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    choices = [
        *rows("ann", "news", 30), *rows("ann", "film", 10, "weekend", "night"),
        *rows("bob", "match", 20), *rows("lucky", "quiz", 5),
        *rows("fickle", "match", 8, days_ago=30), *rows("fickle", "quiz", 4),
    ]  # fmt: skip
    together = [
        *rows(["ann", "bob"], "news", 20),
        *rows(["lucky", "bob"], "quiz", 1),
        *rows(["guest", "bob"], "opera", 9),
    ]
    genres = {
        "news": "news",
        "film": "film",
        "match": "sport",
        "quiz": "quiz",
        "opera": "music",
        "new news": "news",
        "new film": "film",
    }
    config = {
        "context": CONTEXT,
        "preferences": {"attributes": ["genre"], "blend": {"half_life_days": 10}},
        "model": {"path": tmp_path_factory.mktemp("blend")},
    }
    items = pa.table({"item_id": [*genres], "genre": [*genres.values()]})
    return swayrec.fit(
        config,
        choices=pa.Table.from_pylist(choices),
        group_choices=pa.Table.from_pylist(together),
        items=items,
    )


@pytest.fixture(scope="module")
def shares(model):
    found = model.preferences.where("log = 'solo' AND attribute = 'item_id'").collect()
    return {(row.user_id, row.day, row.slot, row.value): row.preference for row in found}


def test_contexts_back_off_by_their_evidence(shares):
    # Ten rows weigh as much as the more general level.
    assert shares["ann", None, None, "film"] == pytest.approx(0.25)
    assert shares["ann", "weekend", None, "film"] == pytest.approx((1 + 0.25) / 2)
    assert shares["ann", "weekend", "night", "film"] == pytest.approx((1 + 0.625) / 2)


def test_recent_choices_count_for_more(shares):
    assert shares["fickle", None, None, "quiz"] == pytest.approx(4 / (4 + 8 / 2**3))


def test_partial_contexts_new_items_and_group_taste(model):
    local = model.local()

    def best(member, **options):
        return local.recommend([member], 1, **options)["item_id"][0].as_py()

    new = ["new news", "new film"]
    assert best("ann", candidates=new) == "new news"
    film = [
        local.recommend(["ann"], candidates=["film"], context=c)["score"][0].as_py()
        for c in ({}, {"slot": "night"}, {"slot": "night", "day": "weekend"})
    ]
    assert film == sorted(set(film))
    assert best("guest") == "opera"


def test_sway_gives_nobody_all_or_nothing(model):
    found = {row.user_id: row for row in model.influences.where("day IS NULL").collect()}
    assert found["ann"].sway > found["bob"].sway > 0
    assert found["lucky"].influence == 1
    assert found["lucky"].sway < found["ann"].sway < 1
    # All of bob's group taste comes from these very choices, and none of it vouches for them.
    assert found["bob"].sway < 0.15
