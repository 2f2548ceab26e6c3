"""What `blend` and `sway` promise, on logs small enough to reason about."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import swayrec
from swayrec.models.blend.links import learn_links
from tests.simulate.music import Library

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


def test_links_are_normalised_co_occurrence():
    baskets = (np.random.default_rng(0).random((50, 12)) < 0.3) * 1.0
    together = baskets.T @ (baskets / np.sqrt(np.maximum(1, baskets.sum(axis=1, keepdims=True))))
    expected = together / np.sqrt(baskets.sum(axis=0)) * (1 - np.eye(12))
    learned = learn_links(csr_array(baskets), {"near"})
    found = csr_array((learned["near_weights"], learned["near_sources"], learned["near_starts"])).toarray().T
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), rtol=1e-6)


def test_a_sample_tunes_the_same_model_however_the_logs_are_split(spark, tmp_path):
    library = Library(items=300, users=400)
    logs = {"choices": library.plays(0), "group_choices": library.group_choices(3000)}
    config = {
        "preferences": {"blend": {"sample_rows": 20_000}},
        "relevance_lists": {"depth": 0},
        "model": {"path": tmp_path},
    }
    first = swayrec.fit(config, **logs)
    second = swayrec.fit(
        config, **{name: spark.createDataFrame(log).repartition(5) for name, log in logs.items()}
    )
    assert len(set(first._published.manifest.tuned.values())) > 3
    assert "Learned: solo item" in str(first)
    requests = library.requests(50)
    lists = [model.local().recommend_batch(requests) for model in (first, second)]
    assert lists[0]["item_id"] == lists[1]["item_id"]
    np.testing.assert_allclose(lists[0]["score"], lists[1]["score"], rtol=1e-6)


def test_a_sample_that_holds_nobody_gives_no_links():
    learned = learn_links(csr_array((0, 5)), {"near", "ridge", "factors"})
    assert [learned[f"{kind}_starts"].tolist() for kind in ("near", "ridge", "factors")] == [[0] * 6] * 3
