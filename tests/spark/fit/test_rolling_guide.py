"""A guide that holds only the coming days loses nothing of the past."""

import pyarrow as pa
import pytest

import swayrec
from swayrec.learning.guide import WINDOWS, overlaid, uncovered
from swayrec.ranking.windows import EVER
from swayrec.simulate.tv import Panel
from tests.benchmarks.defaults import guide_from_today
from tests.spark.station import open_station, preferences, programmes


def windows(rows):
    return pa.Table.from_pylist([dict(zip(WINDOWS.names, row, strict=True)) for row in rows], WINDOWS)


ON_DEMAND = [(f"film {number}", None, None) for number in range(9)]


def day(number, channels="abc"):
    return [(f"{channel}{number}", 10 * number, 10 * number + 10) for channel in channels]


@pytest.mark.parametrize(
    ("past", "guide", "merged"),
    [
        # A corrected window replaces the old one, and a cancelled one goes.
        ([("a", 0, 5), ("b", 5, 9), ("c", 9, 12), ("d", 12, 14)], [("b", 5, 9), ("c", 9, 14)], [("a", 0, 5)]),
        (
            [("a", 0, 9), ("b", 1, 2), ("c", 5, 9)],
            [("a", 0, 9), ("c", 5, 9)],
            [("b", 1, 2)],
        ),  # "a" outlasts it
        ([("a", None, 3), ("b", 1, None)], [("c", 5, None)], [("a", None, 3), ("b", 1, 5)]),
        ([("a", 0, 5)], [("a", None, None)], []),
        (day(0) + ON_DEMAND, day(1) + ON_DEMAND, day(0)),
        ([("a", 0, 5)], [], [("a", 0, 5)]),
        (day(0) + day(1) + day(2), day(0, "a") + day(3), day(0, "bc") + day(1) + day(2)),  # one stale window
        (day(0) + day(1) + day(2), day(0) + day(3), day(1) + day(2)),  # a stale day
        (day(1) + day(2), [("old", 0, 99), *day(3)], day(1) + day(2)),
    ],
)
def test_which_past_windows_are_kept(past, guide, merged):
    assert overlaid(windows(past), windows(guide)) == windows(sorted(merged + guide))


def test_a_window_that_rolls_forward_is_one_window():
    assert overlaid(windows([("a", 0, 30)]), windows([("a", 1, 31)])) == windows([("a", 0, 31)])


def test_a_stale_window_or_on_demand_items_cover_no_time():
    starts, ends = uncovered(windows([("stale", 0, 5), *ON_DEMAND, *day(3, "abcde"), *day(4, "abcde")]))
    assert (starts.tolist(), ends.tolist()) == ([-EVER, 50], [30, EVER])


def test_neither_a_stale_window_nor_a_rollback_loses_the_past(spark, tmp_path):
    station = open_station(tmp_path)
    swayrec.update(station.config)
    for night in (2, 3):
        station.show_guide(night)
        station.write("availability", programmes(0)[:1] + programmes(night))
        station.deliver(night - 1)
        swayrec.update(station.config)
    swayrec.rollback(station.config, 1)
    station.show_guide(4)
    station.deliver(3)
    model = swayrec.update(station.config)
    counts = model.summary.counts
    assert (counts["items"], counts["new choices"], counts["log rows with an item outside items"]) == (
        40,
        192,
        0,
    )
    assert counts["group choices unavailable"] == 0
    assert "log rows at times that availability does not cover" not in counts
    assert preferences(model) == station.tensor()


def test_a_guide_that_starts_today_is_nearly_as_good_as_the_whole(spark, tmp_path):
    recalls = guide_from_today(tmp_path, Panel(150, 21, 12))
    assert recalls["from today"] >= 0.9 * recalls["whole"] > 0.3
