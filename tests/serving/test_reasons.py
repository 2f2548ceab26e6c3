"""An explanation names what made the score: without that, the score falls."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import swayrec

GENRE = {f"{genre}{number}": genre for genre in ("crime", "comedy", "nature") for number in range(6)}
TITLE = {item: f"The {{{item}}}" for item in GENRE}


def log():
    """Made up: each user keeps to one genre. ann has one item in each of two, and bob one in the third."""
    rows = [
        (f"u{user}", f"{['crime', 'comedy', 'nature'][user % 3]}{number}")
        for user, numbers in enumerate(np.repeat([*combinations(range(6), 3)], 3, axis=0))
        for number in numbers
    ]
    rows += [("ann", "crime0"), ("ann", "comedy0"), ("bob", "nature0")]
    return pa.table(list(zip(*rows, strict=True)), names=["user_id", "item_id"])


def fit(folder, choices, genre=GENRE, **preferences):
    items = pa.table({"item_id": [*genre], "genre": [*genre.values()], "Title": [*TITLE.values()]})
    config = {"preferences": preferences, "model": {"path": folder}, "recommend": {"k": 18, "explain": True}}
    swayrec.fit(config, choices=choices, items=items)
    return swayrec.load(config).local()  # titles come from the model


def by_item(local, members, **options):
    return {row["item_id"]: row for row in local.recommend(members, **options).to_pylist()}


@pytest.fixture(scope="module")
def linked(spark, tmp_path_factory):
    return fit(tmp_path_factory.mktemp("linked"), log())


def test_without_the_named_item_the_score_falls(linked, tmp_path):
    rows = by_item(linked, ["ann", "bob"])
    for item, row in rows.items():
        member, source = "bob" if GENRE[item] == "nature" else "ann", f"{GENRE[item]}0"
        assert row["explanation"] == f"Because {member} chose {TITLE[source]}."
        assert row["top_items"][0].items() >= {"user_id": member, "item_id": source}.items()
        assert row["top_items"][0]["contribution"] > row["score"] / 2
    without = log().filter((pc.field("user_id") != "ann") | (pc.field("item_id") != "crime0"))
    after = by_item(fit(tmp_path, without), ["ann", "bob"])
    assert {item for item in rows if after[item]["score"] < rows[item]["score"] / 2} == {
        f"crime{n}" for n in range(1, 6)
    }


def test_repeats_popularity_and_the_member_who_decides(linked):
    alone = by_item(linked, ["bob"], exclude_chosen=False)
    assert alone["nature0"]["explanation"] == "Because you have chosen it before."
    assert alone["crime3"]["explanation"] == "It is a popular choice."
    assert alone["crime3"]["top_items"] == []
    # The least miserable score is that of the member who knows nothing like the item.
    assert {row["explanation"] for row in by_item(linked, ["ann", "bob"], method="lm").values()} == {
        "It is a popular choice."
    }
    assert by_item(linked, ["ann", "bob"], method="ms")["nature1"]["explanation"].startswith("Because bob")


@pytest.mark.parametrize("model", ["blend", "tensor", "tags", "naive_bayes"])
def test_without_the_named_value_the_score_falls(spark, tmp_path, model):
    settings = {"model": model, "attributes": ["genre"], "blend": {"links": False}}
    rows = by_item(fit(tmp_path / "with", log(), **settings), ["bob"])
    for item, row in rows.items():
        is_his = GENRE[item] == "nature"
        assert row["explanation"] == (
            "It matches your taste for genre nature." if is_his else "It is a popular choice."
        )
    after = by_item(fit(tmp_path / "without", log(), GENRE | {"nature1": "other"}, **settings), ["bob"])
    assert after["nature1"]["score"] < 0.6 * rows["nature1"]["score"]
    assert after["nature1"]["explanation"] == "It is a popular choice."
