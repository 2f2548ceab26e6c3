from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import swayrec
from swayrec.settings.context import Context
from swayrec.spark.recommend.daily import slots_of
from tests.spark.station import GROUPS, rows_at


def in_utc(day, /, **slots):
    context = Context(timezone="Europe/Rome", dimensions={"slot": {"slots": slots}} if slots else {})
    return [
        "-".join(f"{datetime.fromtimestamp(edge / 1e6, UTC):%d %H:%M}" for edge in edges)
        for _, *edges in slots_of(day, context)
    ]


@pytest.mark.parametrize(
    ("day", "expected"),
    [
        (date(2024, 1, 10), ["10 06:00-10 19:30", "10 19:30-11 06:00"]),
        (date(2024, 3, 30), ["30 06:00-30 19:30", "30 19:30-31 05:00"]),  # a night an hour short
        (date(2024, 10, 26), ["26 05:00-26 18:30", "26 18:30-27 06:00"]),  # and an hour long
    ],
)
def test_slots_follow_local_clocks(day, expected):
    assert in_utc(day, night="20:30", day="07:00") == expected


def test_slots_that_start_in_the_skipped_hour():
    found = in_utc(date(2024, 3, 31), a="00:00", skipped="02:10", b="02:30", c="03:15")
    assert found == ["30 23:00-31 01:00", "31 01:00-31 01:15", "31 01:15-31 22:00"]


def test_without_slots_the_day_is_one_request():
    assert in_utc(date(2024, 10, 27)) == ["26 22:00-27 23:00"]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])  # never on the same date
def test_tomorrow_is_local(zone):
    before = datetime.now(ZoneInfo(zone)).date()
    [(label, _, _)] = slots_of("tomorrow", Context(timezone=zone))
    assert date.fromisoformat(label[:10]) - timedelta(days=1) in (before, datetime.now(ZoneInfo(zone)).date())


def test_every_group_gets_a_list_for_each_slot(station, tmp_path):
    del station.config["inputs"]["requests"]
    station.config["recommend"] |= {"day": "2024-03-05", "k": 10}
    swayrec.recommend(station.config)
    found = {}
    for row in rows_at(tmp_path / "output"):
        found.setdefault((row["request_id"], row["group_id"], row["slot"]), set()).add(row["item_id"])
    # Nothing is on air when a slot starts, so these were found through `until`.
    assert found == {
        (f"{group}@2024-03-05T{start}", group, slot): {
            f"{channel}'1/{hour}" for channel in ("one", "two", "three", "four")
        }
        for group in GROUPS
        for slot, start, hour in (("day", "07:00", 10), ("night", "20:30", 21))
    }
