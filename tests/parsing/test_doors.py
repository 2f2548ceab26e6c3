"""The same requests, however they are written, get the same lists or the same refusal through every door."""

import csv
import re
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import swayrec
from swayrec.parsing.cells import as_ids, as_lists
from swayrec.parsing.times import as_times
from tests.spark.inputs.conftest import inputs, read  # noqa: F401

USERS, ITEMS = ["1", "2", "3", "ann", "padded "], ["10", "11", "12", "O'Neil, Jr", "[REC]", "Face|Off"]
NIGHT = datetime(2013, 2, 16, 20, 30, tzinfo=UTC)
SECONDS = int(NIGHT.timestamp())


@pytest.fixture(scope="module")
def config(spark, tmp_path_factory):
    choices = [
        {
            "user_id": user,
            "item_id": item,
            "weight": 1 + (3 * u + 2 * i + hour) % 7,
            "mood": mood,
            "time": NIGHT.replace(hour=hour),
        }
        for u, user in enumerate(USERS)
        for i, item in enumerate(ITEMS)
        for hour, mood in ((9, "1"), (20, "1"), (20, "sad"))
    ]
    config = {
        "inputs": {"max_bad_share": 0},
        "context": {
            "timezone": "Europe/Rome",
            "dimensions": {"slot": {"slots": {"day": "07:00", "night": "21:00"}}, "mood": {}},
        },
        "preferences": {"model": "tensor", "feedback": "choices"},
        "recommend": {"k": 3, "exclude_chosen": False},
        "model": {"path": tmp_path_factory.mktemp("doors")},
    }
    swayrec.fit(config, choices=pa.Table.from_pylist(choices))
    return config


@pytest.fixture(scope="module")
def model(config):
    return swayrec.load(config, groups=pa.table({"group_id": [7, 8], "members": [["1", "ann"], ["2"]]}))


@pytest.fixture(scope="module")
def local(model):
    return model.local()


def id_lists(known):
    """A strategy for each way to write a column of lists. A column has one type."""
    some, numbers = (
        st.lists(st.sampled_from(ids), max_size=3) for ids in ([*known, "99"], [1, 2, 3, 10, 11, 99])
    )
    spaced = some.map(lambda ids: [f"{each}.0" if each.isdigit() else f"{each} " for each in ids])
    texts = [
        some.map("|".join),
        spaced.map(" | ".join),
        some.map(str),
        numbers.map(str),
        some.map(lambda ids: str(np.array(ids))),
    ]
    floats = st.lists(
        st.sampled_from([1.0, 2.0, 3.0, 10.0, 11.0, float("nan"), None] * 4 + [2.5]), max_size=3
    )
    return [
        some,
        spaced,
        numbers,
        floats,
        st.one_of(texts),
        st.sampled_from([1, 10]),
        st.sampled_from([3.0, 11.0]),
    ]


TIMES = [
    [
        "2013-02-16T21:30",
        "2013/2/16 8:30",
        "2013-02-16 20:30:00 UTC",
        "2013-02-16",
        f"{SECONDS}",
        f"{SECONDS}000.0",
        " NA",
        "",
    ]
    * 4
    + ["20130216", "16/02/2013", "41321", "soon"],
    [SECONDS, SECONDS * 1000, SECONDS * 1_000_000, SECONDS - 40_000] * 4 + [20130216],
    [float(SECONDS), SECONDS - 40_000.5, float("nan")],
    [NIGHT, NIGHT.replace(hour=9)],
    [datetime(2013, 2, 16, 21, 30), datetime(2013, 10, 27, 2, 30)],
    [date(2013, 2, 16), date(2013, 2, 17)],
]
COLUMNS = {
    "members": id_lists(USERS),
    "candidates": id_lists(ITEMS),
    "exclude": id_lists(ITEMS),
    "time": [*map(st.sampled_from, TIMES)],
    "until": [*map(st.sampled_from, TIMES)],
    "mood": [st.sampled_from(each) for each in (["SAD ", "1.0", "new", ""], [1, 2], [1.0])],
    "group_id": [st.sampled_from(each) for each in ([7, 8, 9], [7.0, 8.0], ["7", "8 ", "7.0", ""])],
}


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 3))
    names = ["members", *draw(st.lists(st.sampled_from([*COLUMNS][1:]), unique=True, max_size=4))]
    columns = {}
    for name in names:
        cell = draw(st.sampled_from(COLUMNS[name]))
        columns[name] = [draw(cell) if draw(st.integers(0, 7)) < 7 else None for _ in range(rows)]
    spell = draw(st.sampled_from([str, str.upper, lambda name: f" {name.replace('_', ' ').title()}"]))
    return {"request_id": [*range(rows)], **columns}, spell


def outcome(door):
    """The rows, or else the problems that the refusal names."""
    try:
        rows = door()
    except swayrec.InputError as error:
        return {
            *re.findall(
                r"no members|until is before time|\w+ (?:is not an exact|is a number of|may have the day|is not ISO)",
                str(error),
            )
        }
    return sorted(
        (int(row["request_id"]), row["rank"], row["item_id"], row["score"], row["basis"]) for row in rows
    )


def one_by_one(local, columns):
    for row in pa.table(columns).to_pylist():
        number, mood = row.pop("request_id"), row.pop("mood", None)
        yield from (
            {"request_id": number} | each
            for each in local.recommend(**row, context={"Mood": mood}).to_pylist()
        )


def assert_alike(found, expected):
    """A job names every problem that it found, and the driver the first."""
    if isinstance(expected, set):
        assert isinstance(found, set)
        assert expected
        assert found
        assert found & expected or re.search("a number of|the day", str(found | expected))
    else:
        assert found == expected


@settings(max_examples=500)
@given(tables())
def test_the_drivers_doors_agree(local, drawn):
    columns, spell = drawn
    spelled = {spell(name): cells for name, cells in columns.items()}
    expected = outcome(lambda: local.recommend_batch(pa.table(spelled)).to_pylist())
    assert_alike(outcome(lambda: local.recommend_batch(spelled).to_pylist()), expected)
    assert_alike(outcome(lambda: local.recommend_batch(pd.DataFrame(spelled)).to_pylist()), expected)
    if "group_id" not in columns:
        assert_alike(outcome(lambda: [*one_by_one(local, columns)]), expected)


@settings(max_examples=40)
@given(tables())
def test_spark_agrees_with_the_driver(model, local, drawn):
    columns, spell = drawn
    table = pa.table({spell(name): cells for name, cells in columns.items()})
    expected = outcome(lambda: local.recommend_batch(table).to_pylist())
    assert_alike(outcome(lambda: model.recommend(table).toArrow().to_pylist()), expected)


@settings(max_examples=8)
@given(tables())
def test_a_file_agrees_with_the_driver(config, local, tmp_path_factory, drawn):
    columns = {
        name: ["" if cell is None else str(cell) for cell in cells]
        for name, cells in drawn[0].items()
        if name != "group_id"
    }
    with open(path := tmp_path_factory.mktemp("door") / "requests.csv", "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    model = swayrec.load(config | {"inputs": {"requests": {"path": path}, "max_bad_share": 0}})
    expected = outcome(lambda: local.recommend_batch(columns).to_pylist())
    assert_alike(outcome(lambda: model.recommend().toArrow().to_pylist()), expected)


@pytest.mark.parametrize(
    "members",
    [
        [3.0, 1],
        ["3 ", "1.0"],
        "['3', '1']",
        "[3 1]",
        "3|1",
        np.array([3, 1]),
        [np.int8(3), "1"],
        (Decimal(3), 1),
        {"1", "3"},
        pd.Series([3.0, None, 1.0]),
        pa.array([3, 1]),
    ],
    ids=repr,
)
def test_a_group_however_it_is_written(local, members):
    expected = local.recommend(["3", "1"])
    assert expected["basis"][0].as_py() == "universal"
    assert local.recommend(members, np.int64(3)) == expected


def test_what_is_excluded_is_not_served(local):
    served = local.recommend("ann", 5, exclude=str(["10", "O'Neil, Jr"]))["item_id"].to_pylist()
    assert sorted(served) == ["11", "12", "Face|Off", "[REC]"]
    assert "Face|Off" not in local.recommend("ann", 9, exclude="Face|Off")["item_id"].to_pylist()
    assert local.recommend("ann", candidates="[REC]")["item_id"].to_pylist() == ["[REC]"]


def test_an_id_is_tried_as_it_is_written_and_then_without_its_spaces(model):
    requests = pa.table({"request_id": [1, 2, 3], "User ID": [["padded "], ["ann "], ["padded"]]})
    for rows in (model.recommend(requests, 1).toArrow(), model.local().recommend_batch(requests, 1)):
        assert rows.sort_by("request_id")["basis"].to_pylist() == ["universal", "universal", "popularity"]


@pytest.mark.parametrize(
    ("users", "member"), [("ann", "ann"), (np.int64(2), 2), (np.array([2.0]), 2), (["ann "], "ann")]
)
def test_local_takes_one_user_or_several(model, users, member):
    assert model.local(users).recommend(member, 1)["basis"].to_pylist() == ["universal"]


@pytest.mark.parametrize(
    "time",
    [
        SECONDS,
        SECONDS * 10**3,
        SECONDS * 10**6,
        np.int64(SECONDS * 10**9),
        np.datetime64("2013-02-16T21:30"),
        pd.Timestamp(NIGHT),
        "2013-02-16 21",
        "20130216T2130",
        "2013-W07-6T21:30",
    ],
    ids=repr,
)
def test_a_time_in_any_unit(local, time):
    assert local.recommend("ann", time=time, context={"mood": 1}) == local.recommend(
        "ann", context={"mood": 1, "slot": "night"}
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": 20130216}, "time is a number of unclear meaning.*\nSet time_format"),
        ({"time": "2013-02-16", "until": "2013-02-15"}, "until is before time"),
        ({"exclude": [1.5]}, "one of exclude is not an exact whole number"),
        ({"members": []}, "no members"),
        ({"exclude": {"10": 2}}, "got a dict"),
        ({"members": [["ann"]]}, "not lists of plain values"),
        ({"time": ["2013-02-16"]}, "not plain values"),
    ],
)
def test_a_refusal_names_its_cause(local, arguments, message):
    with pytest.raises(swayrec.InputError, match=message):
        local.recommend(**{"members": ["ann"]} | arguments)


WRITTEN_TIMES = {
    None: [
        *{*TIMES[0]} - {"20130216", "16/02/2013", "41321"},
        "2013/2/1 8:30:00.25",
        "2013-02-01 20:30:00 +0530",
        "2013-02-01T20:30-05",
        "2013-03-31 02:30",
        "2013-10-27 02:30",
        "2013-02-30",
        "-5",
        "1e9",
        "9999-12-31",
    ],
    "dd/MM/yyyy[ HH:mm]": ["16/02/2013 20:30", "16/02/2013", "31/02/2013", "soon"],
    "M/d/yy h:mm:ss.SSS a XXX": ["2/16/13 8:30:01.250 PM +02:00", "2/16/13 12:00:00.000 AM Z"],
    "d MMM yyyy 'at' H:mm VV": [
        "6 Feb 2013 at 8:30 America/New_York",
        "27 Oct 2013 at 2:30 Europe/Rome",
        "31 Mar 2013 at 2:30 Europe/Rome",
        "6 Feb 2013 at 8:30 +01:00",
        "6 Feb 2013 at 8:30 No/Where",
    ],
    "d MMMM yyyy H:mm:ss.SSSSSSSSS X": ["6 February 2013 8:30:00.123456789 +01"],
    "d/M/yyyy H:mm O": ["6/2/2013 8:30 GMT+1"],
    "d/M/yyyy H:mm z": ["6/2/2013 8:30 PST", "6/7/2013 8:30 CEST", "6/7/2013 8:30 EDT", "6/7/2013 8:30 UTC"],
    "yyyyMMdd": ["20130216"],
    "spreadsheet_days": ["41306.8541666667", "1e99"],
    "epoch_millis": ["86400000000", "2013-02-16"],
}


@pytest.mark.parametrize("time_format", WRITTEN_TIMES)
def test_the_logs_read_times_by_the_same_rules(inputs, time_format):  # noqa: F811
    cells = pa.array(WRITTEN_TIMES[time_format])
    log = pa.table({"user_id": [1] * len(cells), "item_id": [1] * len(cells), "time": cells})
    opened = inputs(
        {"timezone": "Europe/Rome"}, frames={"choices": log}, choices={"time_format": time_format}
    )
    times, problems = as_times(cells, "Europe/Rome", time_format)
    ours = [(time,) for time in times.to_pylist()]
    for problem, rows in problems.items():
        ours = [
            problem.format("time") if is_wrong else each for each, is_wrong in zip(ours, rows, strict=True)
        ]
    assert ours == read(opened.get("choices"), "time")


@pytest.mark.parametrize(
    "cells",
    [
        ["a | b|3.0", "['a', 'b']", '["a\\u00e9", 3.0, null]', "[REC]", "007", " "],
        [[1.0, None]],
        [5],
        [Decimal("5.00")],
        [b"\xff", b"ok"],
    ],
    ids=repr,
)
def test_the_logs_read_lists_by_the_same_rules(inputs, cells):  # noqa: F811
    log = pa.table({"members": cells, "item_id": [1] * len(cells)})
    ours = [
        [each for each in as_ids(cell.values).to_pylist() if each is not None] if cell.is_valid else []
        for cell in as_lists(pa.array(cells), "|")
    ]
    theirs = read(inputs(frames={"group_choices": log}).get("group_choices"), "members")
    assert [(members,) if members else "no members" for members in ours] == theirs


def test_a_files_time_format_touches_neither_dates_nor_a_calls_arguments(config, local):
    def with_format(time_format):
        return swayrec.load(config | {"inputs": {"requests": {"time_format": time_format}}}).local()

    dated = {"request_id": [1], "members": ["ann"], "time": [date(2013, 2, 3)]}
    assert with_format("yyyy-dd-MM").recommend_batch(dated) == local.recommend_batch(dated)
    asked = {"time": SECONDS, "context": {"mood": 1}}
    assert with_format("epoch_millis").recommend("ann", **asked) == local.recommend("ann", **asked)


def test_rarer_types(local, model):
    key = uuid.UUID(int=2**127)
    assert local.recommend(np.array(3), time=np.datetime64("2013-02-16")) == local.recommend(
        3, time="2013-02-16"
    )
    assert local.recommend(key)["basis"][0].as_py() == "popularity"
    for ids, expected in (
        (pa.array([key.bytes], pa.uuid()), str(key)),
        (pa.array([b"\xff"], pa.binary(1)), "FF"),
    ):
        assert local.recommend_batch({"request_id": ids, "members": [1]})["request_id"][0].as_py() == expected
    periods = pd.DataFrame({"request_id": 1, "members": 1, "time": pd.period_range("2013-02-16", periods=1)})
    with pytest.raises(swayrec.InputError, match="not plain values"):
        local.recommend_batch(periods)
    for call in (
        lambda: model.local([[1]]),
        lambda: local.recommend_batch({"request_id": [1, 2], "members": [1]}),
    ):
        with pytest.raises(swayrec.InputError):
            call()
