"""`rotation` and `take_turns` find a group's last lists in the output table."""

import shutil

import pyarrow as pa
import pytest

import swayrec
from swayrec.progress import Progress
from tests.spark.station import GROUPS, rows_at

OPTIONS = {"k": 1, "rotation": 2, "take_turns": True, "exclude_chosen": False}


def items_of(rows, batch):
    return {row["request_id"]: row["item_id"] for row in rows if row["batch"] == batch}


def test_each_night_is_new_and_a_retry_is_not(station):
    """The batch `default` is there already, written with no rotation."""
    model, output, progress = swayrec.load(station.config), station.config["output"]["path"], Progress()
    first = {row["request_id"]: row for row in rows_at(output) if row["rank"] == 1}
    evening = {"time": first["home"]["time"], "mood": "calm"}
    by_id = pa.Table.from_pylist([{"request_id": name, "group_id": name, **evening} for name in GROUPS])
    last = {name: [row["item_id"] for row in rows_at(output) if row["request_id"] == name] for name in GROUPS}

    # The names do not sort in the order of the nights.
    for night in ("z'9", "a${x}"):
        model.write_recommendations(by_id, batch=night, **OPTIONS)
    rows = rows_at(output)
    one, two = items_of(rows, "z'9"), items_of(rows, "a${x}")
    assert one.keys() == {*GROUPS}
    assert all(one[name] not in last[name] for name in GROUPS)  # 3 of the 4 on air were shown
    assert all(two[name] in last[name] for name in GROUPS)  # now all were, so the best come back
    assert {row["batch"]: row["batch_number"] for row in rows} == {"default": None, "z'9": 1, "a${x}": 2}

    swayrec.load(station.config, progress=progress).write_recommendations(by_id, batch="z'9", **OPTIONS)
    assert sorted(map(str, rows_at(output))) == sorted(map(str, rows))
    assert progress.warnings == []
    local = model.local(**OPTIONS)
    for batch in ("a${x}", "default", "tomorrow"):
        lazy = model.recommend(by_id, batch=batch, **OPTIONS).toArrow().to_pylist()
        assert items_of(lazy, batch) == items_of(local.recommend_batch(by_id, batch=batch).to_pylist(), batch)
    assert items_of(local.recommend_batch(by_id, batch="a${x}").to_pylist(), "a${x}") == two
    alone = local.recommend(GROUPS["home"], group_id="home", time=evening["time"], context={"mood": "calm"})
    assert alone["item_id"][0].as_py() == items_of(lazy, "tomorrow")["home"]
    with pytest.raises(swayrec.SettingsError, match='retry batch "z\'9" with the job'):
        local.recommend_batch(by_id, batch="z'9")


def test_a_group_without_an_id_is_its_members(station):
    shutil.rmtree(station.config["output"]["path"])
    progress, time = Progress(), "2024-03-05T21:00Z"
    model, options = swayrec.load(station.config, progress=progress), OPTIONS | {"take_turns": False}
    rules = [{"never": {"genre": "opera"}, "when": {"slot": "day"}}]
    summary = model.write_recommendations(
        pa.table({"request_id": [1], "members": [["ann", "bob"]], "time": [time]}),
        batch="1",
        rules=rules,
        **options,
    )
    endings = "matches no item.", "such as the date.", "applies to no request."
    assert [*map(str.endswith, progress.warnings, endings)] == [True] * 3
    assert [count for name, count in summary.counts.items() if name.startswith("requests under")] == [0]
    [shown] = rows_at(station.config["output"]["path"])
    requests = pa.table(
        {"request_id": [2, 1], "members": [["bob", "ann"], ["ann", "anna"]], "time": [time] * 2}
    )
    found = items_of(model.recommend(requests, batch="2", **options).toArrow().to_pylist(), "2")
    plain = items_of(model.local().recommend_batch(requests, 1, exclude_chosen=False).to_pylist(), "default")
    assert plain[2] == shown["item_id"] != found[2]
    assert found[1] == plain[1]
    assert model.local(**options).recommend(["ann", "bob"], time=time)["item_id"][0].as_py() == found[2]
