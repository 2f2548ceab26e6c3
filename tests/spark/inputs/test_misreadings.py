"""What could be taken for something else is read rightly, or said."""

import pandas as pd
import pyarrow as pa
import pytest

from swayrec import InputError
from tests.spark.inputs.conftest import read


def test_the_usual_names_of_time_and_weight(from_text):
    opened = from_text(
        "user_id,item_id,Rating,date,timestamp\nann,a,4.5,2020-01-01,1700000000\nann,b,,,\nann,c,NA,,\n"
    )
    assert read(opened, "time", "weight") == [(1_700_000_000_000_000, 4.5), (None, None), (None, None)]
    assert str(opened.feedback) == "times from 'timestamp'; ratings of 1 to 4.5 from 'Rating'"


@pytest.mark.parametrize(
    ("text", "columns", "doubt"),
    [
        ("rating\nann,a,PG", {}, "'rating' was not taken as the weight (weight is not a number)"),
        (
            "date\nann,a,01/02/2024",
            {},
            "'date' was not taken as the time (time may have the day or the month first)",
        ),
        ("played_at,rated_at\nann,a,2024-01-01,2024-01-02", {}, "'played_at' or 'rated_at' was not taken"),
        (
            "watch_time\nann,a,-1",
            {},
            "'watch_time' was not taken as the weight (it has empty or negative cells)",
        ),
        ("rating,timestamp\nann,a,1,2024-01-01", {"weight": None, "time": None}, ""),
    ],
)
def test_a_doubtful_column_is_not_taken(from_text, text, columns, doubt):
    opened = from_text(f"user_id,item_id,{text}\n", columns=columns)
    assert read(opened) == [("ann", "a", 1.0)]
    assert str(opened.feedback) == "no times; no weights or ratings"
    assert [each[: len(doubt)] for each in opened.feedback.doubts] == [doubt] * bool(doubt)


@pytest.mark.parametrize(
    "cell", ['"[-0.1157, 0.2, 3e-05, 0.4]"', "0.1157|-0.25|0.5", "[ 0.1157 -0.25  0.5 ]"]
)
def test_a_written_vector_is_no_list_of_labels(from_text, cell):
    [([first, *others],), (none,)] = read(
        from_text(f"item_id,plot\na,{cell}\nb,\n", "items", attributes=["plot"]), "attribute_0"
    )
    assert (abs(first), len(others), none) == (0.1157, 3 if "," in cell else 2, None)


def test_nor_is_an_array_of_floats_but_numbers_can_be_labels(inputs, from_text):
    items = pa.table({"item_id": [1, 2], "plot": [[0.5, 1.0], [0.5, None]]})
    opened = inputs(attributes=["plot"], frames={"items": items}).get("items")
    assert read(opened, "attribute_0") == [([0.5, 1.0],), "plot is not a list of finite numbers"]
    sound = from_text("item_id,sound\na,2.0|5.1|7.1\n", "items", attributes=["sound"])
    assert read(sound, "attribute_0") == [(["2", "5.1", "7.1"],)]


@pytest.mark.parametrize("closing", ['cy\tc\tMix 12"', 'cy\t12"\tMix'])
def test_stray_quotes_swallow_no_rows(from_text, closing):
    text = f'user_id\titem_id\ttrack\nann\ta\t"Unfinished\nbob\tb\tSong\n{closing}\n'
    with pytest.raises(InputError, match="quote: null"):
        read(from_text(text))
    assert read(from_text(text, quote=None), "user_id") == [("ann",), ("bob",), ("cy",)]


@pytest.mark.parametrize("at_uri", [False, True])
@pytest.mark.parametrize("suffix", ["parquet", "json", "csv"])
def test_a_quiet_days_file_from_pandas_is_no_error(inputs, tmp_path, suffix, at_uri):
    def write(day, frame):
        options = {"orient": "records"} if suffix == "json" else {}
        getattr(frame, f"to_{suffix}")(tmp_path / f"{day}.{suffix}", **options)

    def opened():
        return inputs(choices={"path": tmp_path.as_uri() if at_uri else tmp_path})

    write(2, pd.DataFrame({"user_id": ["ann"], "item_id": ["a"], "weight": [30]}))
    mark = opened().get("choices").checkpoint
    write(1, pd.DataFrame())
    write(3, pd.DataFrame(columns=["user_id", "item_id", "weight"]))
    write(4, pd.DataFrame({"user_id": [], "item_id": [], "weight": []}))
    assert read(opened().get("choices")) == [("ann", "a", 30.0)]
    assert read(opened().appended_since("choices", mark)) == []


def test_a_viewers_low_rating_stays_their_own(inputs):
    log = {"choice_id": [1] * 3, "user_id": ["ann", "bob", "cy"], "item_id": ["a"] * 3, "rating": [5, 2, 4]}
    opened = inputs(frames={"log": pa.table(log)})
    assert read(opened.get("choices"), "user_id", "weight") == [("bob", 2)]
    assert read(opened.get("group_choices"), "members", "weight") == [(["ann", "cy"], 4.5)]


@pytest.mark.parametrize("name", ["group_choices", "requests"])
def test_an_input_that_is_one_empty_file_from_pandas(inputs, tmp_path, name):
    pd.DataFrame(columns=["request_id", "members", "item_id", "time"]).to_parquet(tmp_path / "quiet.parquet")
    assert read(inputs(**{name: {"path": tmp_path / "quiet.parquet"}}).get(name)) == []


def test_parquet_files_that_disagree_on_a_type(inputs, tmp_path):
    for day, user in enumerate(["ann", 7]):
        pd.DataFrame({"user_id": [user], "item_id": ["a"]}).to_parquet(tmp_path / f"{day}.parquet")
    with pytest.raises(InputError, match="'user_id' different types: bigint and string"):
        inputs(choices={"path": tmp_path}).get("choices")
