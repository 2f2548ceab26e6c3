from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from swayrec.errors import InputError
from swayrec.settings.inputs import Source
from tests.spark.inputs.conftest import read

ROME = {"timezone": "Europe/Rome"}
UNREADABLE = "time is not ISO or epoch (see time_format)"


def at(utc):
    return (round(datetime.fromisoformat(utc).replace(tzinfo=UTC).timestamp() * 1e6),)


def log_with(column, cells):
    return f"user_id;item_id;{column}\n" + "".join(f"u;i;{cell}\n" for cell in cells)


@pytest.fixture
def _foreign_session_zone(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    yield
    spark.conf.set("spark.sql.session.timeZone", before)


@pytest.mark.usefixtures("_foreign_session_zone")
def test_written_times(from_text):
    expected = {
        "2013-02-01 20:30:00": at("2013-02-01 19:30"),
        "2013-07-01T20:30": at("2013-07-01 18:30"),
        "2013/2/1 8:30:00.25": at("2013-02-01 07:30:00.25"),
        "2013-02-01T20:30:00Z": at("2013-02-01 20:30"),
        "2013-02-01T20:30-05:00": at("2013-02-02 01:30"),
        "2013-02-01 20:30:00 +0530": at("2013-02-01 15:00"),
        "2013-02-01 20:30:00+02": at("2013-02-01 18:30"),
        "2013-02-01": at("2013-01-31 23:00"),
        "2013-10-27 02:30": at("2013-10-27 00:30"),  # repeated in Rome
        "2013-03-31 02:30": at("2013-03-31 01:30"),  # skipped in Rome
        "2013-03-10 02:30": at("2013-03-10 01:30"),  # skipped in New York
        "1359750600": at("2013-02-01 20:30"),
        "1359750600.0": at("2013-02-01 20:30"),
        "1359750600123": at("2013-02-01 20:30:00.123"),
        "": (None,),
        "NULL": (None,),
        "2013-02-30": UNREADABLE,
        "20:30": UNREADABLE,
        "today": UNREADABLE,
    }
    times = read(from_text(log_with("time", expected), context=ROME), "time")
    assert dict(zip(expected, times, strict=True)) == expected


@pytest.mark.usefixtures("_foreign_session_zone")
def test_typed_times(inputs, tmp_path):
    local = [datetime(2013, 10, 27, 2, 30), datetime(2013, 3, 31, 2, 30), datetime(2013, 3, 10, 2, 30, 0, 5)]
    expected = [at("2013-10-27 00:30"), at("2013-03-31 01:30"), at("2013-03-10 01:30:00.000005")]
    log = pa.table({"user_id": [1] * 3, "item_id": [2] * 3, "time": local})
    pq.write_table(log, tmp_path / "log.parquet")
    assert read(inputs(ROME, choices={"path": tmp_path}).get("choices"), "time") == expected
    assert read(inputs(ROME, frames={"choices": log.to_pandas()}).get("choices"), "time") == expected
    window = pa.table(
        {"item_id": [1], "start": [date(2013, 2, 1)], "end": [datetime(2013, 2, 2, tzinfo=UTC)]}
    )
    windows = inputs(ROME, frames={"availability": window}).get("availability")
    assert read(windows) == [(1, *at("2013-01-31 23:00"), *at("2013-02-02"))]


@pytest.mark.usefixtures("_foreign_session_zone")
@pytest.mark.parametrize(
    ("cell", "time_format", "utc"),
    [
        ("01/02/2013 20:30", "dd/MM/yyyy HH:mm", "2013-02-01 19:30"),
        ("1/2/2013 8:30 PM +00:00", "M/d/yyyy h:mm a XXX", "2013-01-02 20:30"),
        ("20130201", "yyyyMMdd", "2013-01-31 23:00"),
        ("41306.8541666667", "spreadsheet_days", "2013-02-01 19:30"),
        ("86400000000", "epoch_millis", "1972-09-27"),
    ],
)
def test_an_ambiguous_time_needs_its_format(from_text, cell, time_format, utc):
    with pytest.raises(InputError, match="time_format"):
        read(from_text(log_with("time", [cell])))
    stated = from_text(log_with("time", [cell, "soon"]), context=ROME, time_format=time_format)
    assert read(stated, "time") == [at(utc), "time does not match time_format"]


@pytest.mark.parametrize(
    "pattern", ["%d/%m/%Y", "dd/mm/yyyy", "YYYY-MM-DD", "ddd/M/yyyy", "dd/MM/yyyy hh:mm"]
)
def test_a_pattern_that_would_misread_is_refused(pattern):
    with pytest.raises(ValidationError, match="not a time format"):
        Source(time_format=pattern)


def test_written_weights(from_text):
    expected = {
        "2.5": (2.5,),
        "1,234.5": (1234.5,),
        "1.234": (1.234,),
        "1e3": (1000.0,),
        "0": (0.0,),
        "-1": "weight is negative",
        "NaN": "weight is NaN or infinite",
        "1e999": "weight is NaN or infinite",
        "3d": "weight is not a number",
        "": "no weight",
    }
    assert read(from_text(log_with("weight", expected)), "weight") == list(expected.values())


def test_an_ambiguous_number_needs_its_decimal_mark(from_text):
    content = log_with("weight", ["1.250", "30"])
    with pytest.raises(InputError, match='decimal: ","'):
        read(from_text(content))
    assert read(from_text(content, decimal=","), "weight") == [(1250.0,), (30.0,)]


def test_typed_weights_and_scores(inputs):
    numbers = [-2.0, float("nan"), float("-inf"), None]
    table = pa.table({"user_id": [1] * 4, "item_id": [2] * 4, "weight": numbers, "score": numbers})
    opened = inputs(frames={"choices": table, "scores": table})
    assert read(opened.get("choices")) == [
        "weight is negative",
        *["weight is NaN or infinite"] * 2,
        "no weight",
    ]
    assert read(opened.get("scores")) == [(1, 2, -2.0), *["score is NaN or infinite"] * 2, "no score"]


def test_written_ids(from_text):
    expected = {
        "516.0": ("516",),
        "007": ("007",),
        "1.10": ("1.10",),
        "9223372036854775807": ("9223372036854775807",),
        " Ab ": ("Ab",),
        "NULL": ("NULL",),
        "9.22337E+18": "user_id was rounded by a spreadsheet",
        "": "no user_id",
    }
    content = "user_id,item_id\n" + "".join(f"{cell},i\n" for cell in expected)
    assert read(from_text(content), "user_id") == list(expected.values())


def test_typed_ids(inputs):
    inexact = "user_id is not an exact whole number"
    frame = pd.DataFrame({"user_id": [516.0, 1.5, 2.0**60, None], "item_id": 2**63 - 1, "mood": 1.0})
    choices = inputs({"dimensions": {"mood": {}}}, frames={"choices": frame}).get("choices")
    assert read(choices) == [(516, 2**63 - 1, 1.0, "1"), inexact, inexact, "no user_id"]
    assert choices.feedback.weight is None
    table = pa.table({"user_id": [Decimal("5.00")], "item_id": pa.array([2**64 - 1], pa.uint64())})
    assert read(inputs(frames={"choices": table}).get("choices")) == [(5, str(2**64 - 1), 1.0)]
