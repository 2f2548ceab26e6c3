"""Files as other tools write them, read with no options."""

import json
import uuid
from datetime import UTC, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from swayrec import InputError
from swayrec.parsing.times import as_times, micros
from tests.spark.inputs.conftest import read

ROME = {"timezone": "Europe/Rome"}
EVENING = micros(datetime(2024, 3, 14, 19, 30, tzinfo=UTC), "UTC")
ID = uuid.UUID(int=0xABCDEF << 90)


@pytest.mark.parametrize("at_uri", [False, True])
def test_parquet_with_nanoseconds_beside_microseconds(inputs, tmp_path, at_uri):
    for part, unit in enumerate(["ns", "us"]):
        columns = {
            "user_id": pa.array(["ann"]).dictionary_encode(),
            "item_id": pa.array([part], pa.uint32()),
            "time": pa.array([datetime(2024, 3, 14, 20, 30, 0, 7)], pa.timestamp(unit)),
            "weight": pa.array([timedelta(minutes=2)], pa.duration(unit)),
            "unused": pa.array([{"at": [1]}], pa.struct({"at": pa.list_(pa.timestamp("ns", "UTC"))})),
            "clock": pa.array([time(1)], pa.time64("ns")),
            "differs": [1 if part else [True]],
        }
        (tmp_path / f"day={part}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"day={part}" / "log.parquet")
    opened = inputs(ROME, choices={"path": tmp_path.as_uri() if at_uri else tmp_path}).get("choices")
    assert sorted(read(opened)) == [("ann", part, EVENING + 7, 120.0) for part in (0, 1)]


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this pyarrow cannot write UUIDs")
@pytest.mark.parametrize("stored", ["in memory", "with Arrow's schema", "without it"])
def test_uuids_and_zoned_nanoseconds(inputs, tmp_path, stored):
    times = pa.array([EVENING * 1000 + 999, -1], pa.timestamp("ns", "Asia/Tokyo"))
    log = pa.table({"user_id": pa.array([ID.bytes] * 2, pa.uuid()), "item_id": [1, 2], "time": times})
    pq.write_table(log, tmp_path / "log.parquet", store_schema=stored == "with Arrow's schema")
    opened = inputs(
        ROME, frames={"choices": log} if stored == "in memory" else {}, choices={"path": tmp_path}
    )
    [first, second] = read(opened.get("choices"), "user_id", "time")
    assert (first, second[1] in (-1, 0)) == ((str(ID), EVENING), True)


def test_any_arrow_stream_and_unused_columns_of_any_kind(inputs):
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            odd = pa.array([pa.MonthDayNano([1, 2, 3])])
            return pa.table({"userId": [1], "itemID": [2], "odd": odd}).__arrow_c_stream__(requested_schema)

    assert read(inputs(frames={"choices": Stream()}).get("choices")) == [(1, 2, 1.0)]
    mixed = pd.DataFrame({"user_id": [1, "ann"], "item_id": 2, "note": [{}, object()], "empty": [{}, {}]})
    assert read(inputs(frames={"choices": mixed}).get("choices")) == [("1", 2, 1.0), ("ann", 2, 1.0)]


def test_nested_fields(inputs, tmp_path):
    def write(day, trakt):
        movie = {"ids": {"trakt": trakt}, "genres": [{"name": "Drama"}, {"name": "War"}]}
        (tmp_path / f"{day}.json").write_text(json.dumps([{"user.id": "ann", "movie": movie}], indent=1))

    def opened():
        source = {"path": tmp_path, "columns": {"user_id": "user.id", "item_id": "movie.ids.trakt"}}
        return inputs(attributes=["movie.genres.name"], choices=source, items=source)

    write(1, 10)
    assert read(opened().get("items"), "item_id", "attribute_0") == [("10", ["Drama", "War"])]
    mark = opened().get("choices").checkpoint
    write(2, 11)
    assert read(opened().appended_since("choices", mark)) == [("ann", "11", 1.0)]
    with pytest.raises(InputError, match=r"no column 'movie\.ids\.imdb'"):
        inputs(items={"path": tmp_path, "columns": {"item_id": "movie.ids.imdb"}}).get("items")


def test_durations_are_weights_in_seconds(from_text):
    cells = ["00:41:10", "41:10", "0 days 00:41:10", '"1 day, 0:00:00.5"', "PT41M10S", "2470", "41:70"]
    opened = from_text("user_id,item_id,weight\n" + "".join(f"ann,a,{cell}\n" for cell in cells))
    seconds = [(2470,)] * 3 + [(86_400.5,), (2470,), (2470,), "weight is not a number"]
    assert read(opened, "weight") == seconds


def test_month_names_on_spark_and_on_the_driver(from_text):
    written = {
        "14 Mar 2024": EVENING - 41 * 1_800_000_000,
        "14-MAR-2024 20:30": EVENING,
        "14 Mar 2024, 20:30:00": EVENING,
        "March 14th, 2024 at 8:30\u202fPM": EVENING,
        "Mar 15, 2024 12:30 am": EVENING + 4 * 3_600_000_000,
        "Thu, 14 Mar 2024 14:30:00 -0500": EVENING,
        "30 Feb 2024": None,
        "14 Marzo 2024": None,
    }
    opened = from_text(
        "user_id\titem_id\ttime\n" + "".join(f"a\tb\t{each}\n" for each in written), context=ROME
    )
    assert [row[0] if isinstance(row, tuple) else None for row in read(opened, "time")] == [*written.values()]
    assert as_times(pa.array([*written]), "Europe/Rome", None)[0].to_pylist() == [*written.values()]


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ('1::"Big" Day::Drama\n2::"Up"::Comedy\n', ['"Big" Day', '"Up"']),
        ('1::"A::B"::Drama\n2::Up::Comedy\n', ["A::B", "Up"]),
    ],
)
def test_quotes_between_double_colons(from_text, text, titles):
    items = from_text(text, "items", "movies.dat", names=["item_id", "title", "genre"])
    assert read(items, "title") == [([title],) for title in titles]


@pytest.mark.parametrize(
    ("declared", "actual", "options"),
    [("ISO-8859-1", "latin-1", {}), ("UTF-16", "utf-16", {}), ("ISO-8859-1", "utf-8", {"encoding": "utf-8"})],
)
def test_xmltv_as_its_dtd_has_it(from_text, declared, actual, options):
    starts = ["20240314203000 CET", "202403141930", "20240314143000 -0500", "202403", "20240314203000 XYZ"]
    programmes = (
        f'<programme start="{each}" stop="2025" channel="c"><title>Café</title></programme>'
        for each in starts
    )
    guide = f'<?xml version="1.0" encoding="{declared}"?><tv>{"".join(programmes)}</tv>'.encode(actual)
    windows = from_text(guide, "availability", "guide.xml", ROME, time_format="yyyyMMddHHmmss z", **options)
    assert read(windows, "item_id", "start") == [
        "start is not ISO or epoch (see time_format)",
        ("c/Café", micros(datetime(2024, 3, 1), "UTC")),
        *[("c/Café", EVENING)] * 3,
    ]
