"""`exclude_chosen`: what `auto` learns, and what each choice leaves out."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import swayrec
from swayrec.data.group_history import group_contexts
from swayrec.data.habits import Habits
from swayrec.learning.returns import count_returns

DAY = 86_400e6


def habits(rows, timed=True, are_ratings=False):
    """`rows` are (members, item, day), and perhaps how often the item was chosen again."""
    records = [
        {
            "user": user, "item": item, "group": hash(members) if len(members) > 1 else 0, "size": len(members),
            "time": day * DAY if timed else np.nan, "counts": True, "repeats": sum(repeats),
        }
        for members, item, day, *repeats in rows
        for user in members
    ]  # fmt: skip
    return Habits(**count_returns(pd.DataFrame(records)), are_ratings=are_ratings)


FILMS = [((user,), 100 * user + day, day) for user in range(10) for day in range(50)]
SONGS = [((user,), 100 * user + day % 5, day) for user in range(10) for day in range(50)]
NEW_TO_ALL = [((user, user + 1), 5000 + 100 * user + day, day) for user in (0, 2, 4) for day in range(60, 90)]
SHOWN_TO_OTHERS = [
    ((user, user + 1), 100 * user + day - 60, day) for user in (0, 2, 4) for day in range(60, 90)
]
COPIES = [((user,), item, day) for members, item, day in NEW_TO_ALL for user in members]
LOGS = {
    "films": (FILMS, (True, True)),
    "songs": (SONGS, (False, False)),
    "plays counted in one row": ([(*row, 3) for row in FILMS], (False, False)),
    "a household's plays counted in one row": ([(*row, 19) for row in NEW_TO_ALL], (False, False)),
    "too few rows": (FILMS[:10], (False, False)),
    "film nights": (FILMS + NEW_TO_ALL, (True, True)),
    "film nights that are in the members' logs too": (FILMS + NEW_TO_ALL + COPIES, (True, True)),
    "trips to where one has been": (FILMS + SHOWN_TO_OTHERS, ("group", True)),
    "songs alone and film nights": (SONGS + NEW_TO_ALL, (True, False)),
    "a regular table": (SONGS + [((0, 1), 7000 + day % 3, day) for day in range(60)], (False, False)),
}
MANY_FILMS = [((user,), day, day) for user in range(100) for day in range(50)]
LOGS["films, and a bot on a loop"] = (
    MANY_FILMS + [((999,), 1, day / 100) for day in range(5000)],
    (True, True),
)


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(("rows", "exclusion"), LOGS.values(), ids=LOGS)
def test_what_auto_leaves_out(rows, exclusion, timed):
    assert habits(rows, timed).exclusion == exclusion


def test_a_film_resumed_the_next_evening_is_not_watched_again():
    assert habits(FILMS + [(members, item, day + 1) for members, item, day in FILMS]).exclusion == (
        True,
        True,
    )


def test_ratings_need_no_evidence():
    learned = habits(FILMS[:3], are_ratings=True)
    assert learned.exclusion == (True, True)
    assert str(learned).endswith("these are ratings.")


def test_the_stored_key_of_a_group_never_changes():
    contexts = group_contexts(np.array([0, 2, 3, 5]), pa.array(["ann", "bob", "cy", "bob", "ann"]))
    assert contexts[0] == contexts[2] == 7768494085729560842 != contexts[1]


@pytest.mark.parametrize("model", ["blend", "tensor"])
def test_all_that_was_met_is_left_out_through_every_door(spark, tmp_path, model):
    logs = {
        "choices": "user_id,item_id,seconds,mood\nann,a,900,up\nann,zapped,5,up\nann,unlisted,900,up\nbob,b,900,up\n"
        "cy,c,900,up\ncy,d,900,up\ncy,e,900,up\nzapper,a,0,up\n",
        "group_choices": "members,item_id,seconds,mood\nann|bob,c,900,up\nbob|ann,d,5,up\nann|bob|cy,e,900,up\n",
    }
    config = {
        "inputs": {name: {"path": tmp_path / name} for name in logs},
        "context": {"dimensions": {"mood": {}}},
        "min_weight": 60,
        "preferences": {"model": model},
        "model": {"path": tmp_path / "model"},
    }
    for name, text in logs.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "1.csv").write_text(text)
    every = {*"abcde", "zapped", "unlisted"}
    swayrec.fit(config, items=pa.table({"item_id": sorted(every - {"unlisted"})}))
    (tmp_path / "choices" / "2.csv").write_text("user_id,item_id,seconds,mood\ncy,c,900,down\n")
    swayrec.update(config, items=pa.table({"item_id": sorted(every - {"unlisted"})}))
    fitted = swayrec.load(config, items=pa.table({"item_id": sorted(every)}))
    assert "Lists leave out nothing (exclude_chosen: auto): there are too few rows" in str(fitted)

    members = [["bob", "ann"], ["cy", "ann", "bob", "cy"], ["ann", "cy"], ["zapper"]]
    requests, local = pa.table({"request_id": range(4), "members": members}), fitted.local()
    for setting, left_out in {
        True: [every, every, every - {"b"}, {"a"}],
        "group": [{"c", "d"}, {"e"}, set(), {"a"}],
        "auto": [set()] * 4,
    }.items():
        in_bulk = fitted.recommend(requests, exclude_chosen=setting).toArrow().to_pylist()
        for request, expected in enumerate(left_out):
            alone = local.recommend(members[request], exclude_chosen=setting)["item_id"].to_pylist()
            assert every - {*alone} == expected
            assert {row["item_id"] for row in in_bulk if row["request_id"] == request} == {*alone}

    swayrec.forget(config, ["cy"])
    kept = spark.read.format("delta").load(str(tmp_path / "model" / "profiles")).where(f"context >= {2**62}")
    assert {(row.user_id, row.context) for row in kept.collect()} == {
        (user, group_contexts(np.array([0, 2]), pa.array(["ann", "bob"]))[0]) for user in ("ann", "bob")
    }


def test_strangers_get_what_many_people_chose_and_new_items_by_their_kind(spark, tmp_path):
    rows = (
        [(f"u{user}", "news") for user in range(9)]
        + [("fan", "soap")] * 50
        + [(f"u{u}", "match") for u in range(4)]
    )
    genres = {
        "news": "news",
        "soap": "drama",
        "match": "sport",
        "A": "drama",
        "B": "sport",
        "C": "news",
        "0": None,
    }
    local = swayrec.fit(
        {"preferences": {"attributes": ["genre"]}, "model": {"path": tmp_path}},
        choices=pa.table(list(zip(*rows, strict=True)), names=["user_id", "item_id"]),
        items=pa.table({"item_id": [*genres], "genre": [*genres.values()]}),
    ).local()
    known = local.recommend(["stranger"], candidates=["news", "soap", "match"])
    assert (known["item_id"].to_pylist(), known["score"].to_pylist()) == (
        ["news", "match", "soap"],
        [9, 4, 1],
    )
    assert local.recommend(["stranger"], candidates=[*"0ABC"])["item_id"].to_pylist() == [*"CBA0"]
