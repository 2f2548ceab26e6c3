"""`update` adds to the default model, and refits when enough has changed."""

import numpy as np
import pandas as pd
import pytest

import swayrec

START = pd.Timestamp("2024-01-01")


@pytest.fixture
def shop(spark, tmp_path):
    rng, count = np.random.default_rng(0), iter(range(99))
    (tmp_path / "log").mkdir()

    def deliver(rows, day, items=None, slot="noon"):
        users = rng.integers(100, size=rows)
        chosen = 10 * (users % 5) + rng.integers(10, size=rows) if items is None else items
        times = START + pd.to_timedelta(
            day * rng.random(rows) if rows > 1000 else day + rng.random(rows), "D"
        ).floor("s")
        log = pd.DataFrame({"user_id": users, "item_id": chosen, "time": times, "slot": slot})
        log.to_parquet(tmp_path / "log" / f"{next(count)}.parquet", coerce_timestamps="us")

    config = {
        "inputs": {"choices": {"path": tmp_path / "log"}},
        "context": {"dimensions": {"slot": {}}},
        "preferences": {"blend": {"half_life_days": 30}},
        "model": {"path": tmp_path / "model"},
    }
    deliver(2000, 50)
    return config, deliver, swayrec.fit(config)


def shares(model):
    return {(row.user_id, row.slot, row.value): row.preference for row in model.preferences.collect()}


def test_new_rows_items_and_conditions_count_as_in_a_full_fit(shop, tmp_path):
    config, deliver, first = shop
    deliver(100, 50)
    deliver(1, 51, items=777, slot="dusk")
    updated = swayrec.update(config)
    assert "Added the new rows to version 1. " in " ".join(updated.summary.notes)
    assert "The next is due within 100 more rows" in str(updated)
    refitted = swayrec.fit(config | {"model": {"path": tmp_path / "refitted"}})
    assert shares(updated) == pytest.approx(shares(refitted))

    def state(model):
        recommender = model.local()._recommender
        profiles, shared = recommender.profiles, recommender.catalogue.shared
        ids = np.array(shared.items.ids.to_pylist())
        latest = profiles.latest_items.take(
            profiles.user_starts[[profiles.users.of[str(user)] for user in range(100)]]
        )
        return ids[latest.values].tolist(), dict(zip(ids, shared.preferences.learned["boost"], strict=True))

    assert state(updated)[0] == state(refitted)[0]
    assert state(updated)[1] == pytest.approx(state(refitted)[1], rel=0.01)
    before, after = (model._shared.preferences.learned for model in (first, updated))
    np.testing.assert_array_equal(before["weights"], after["weights"])
    assert len(updated.local().recommend([1, 2], 51, context={"slot": "dusk"})) == 51

    assert swayrec.forget(config, [1]).counts["found in a kept version"] == 1
    assert "Fitted in full, because users were forgotten" in str(swayrec.update(config))
    deliver(50, 52)
    later = swayrec.update(config)
    assert later._published.manifest.job == "update"
    assert later.local().recommend([1], 1)["basis"].to_pylist() == ["popularity"]


def test_tonights_rows_are_the_latest_though_most_new_rows_are_old(shop):
    config, deliver, _ = shop
    deliver(100, 3)
    deliver(1, 55, items=7)
    updated = swayrec.update(config)
    assert updated._published.manifest.job == "update"
    assert updated.local()._recommender.profiles.latest.max() >= (START + pd.Timedelta(days=55)).value // 1000


def test_it_refits_when_the_logs_have_grown_or_new_items_lack_links(shop):
    config, deliver, _ = shop
    deliver(300, 50)
    assert "Fitted in full, because the logs have grown by 15%" in str(swayrec.update(config))
    deliver(50, 51, items=777)
    assert "because 100% of the new rows are of items that are too new" in str(swayrec.update(config))
