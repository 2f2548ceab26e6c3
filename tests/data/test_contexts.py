from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from swayrec import InputError
from swayrec.data.contexts import Contexts
from swayrec.parsing.times import micros
from swayrec.settings.context import Context

FROM_TIME = Context.model_validate(
    {
        "timezone": "Europe/Rome",
        "dimensions": {
            "day": {"from_time": "weekend"},
            "name": {"from_time": "day_of_week"},
            "season": {"from_time": "season"},
            "slot": {"slots": {"night": "20:30", "daytime": "07:00"}},
        },
    }
)
FROM_COLUMNS = Context.model_validate({"dimensions": {"with": {"labels": {1: "alone"}}, "Mood": {}}})


def described(contexts, table):
    return [tuple(row.values()) for row in pa.table(contexts.describe(contexts.encode(table))).to_pylist()]


@pytest.mark.parametrize(
    ("utc", "expected"),
    [
        ("2024-03-30T05:30Z", ("weekend", "saturday", "spring", "night")),
        ("2024-03-31T05:30Z", ("weekend", "sunday", "spring", "daytime")),  # the clocks have gone forward
        ("2024-05-31T22:00Z", ("weekend", "saturday", "summer", "night")),
        ("2024-12-02T19:29:59Z", ("weekday", "monday", "winter", "daytime")),
        ("2024-12-02T19:30Z", ("weekday", "monday", "winter", "night")),
        ("1969-10-01T12:00Z", ("weekday", "wednesday", "autumn", "daytime")),
    ],
)
@pytest.mark.parametrize("copies", [1, 50])
def test_dimensions_follow_local_time(utc, expected, copies):
    times = pa.table({"time": [micros(datetime.fromisoformat(utc), "UTC")] * copies + [None]})
    assert described(Contexts.learn(FROM_TIME, {}, None), times) == [expected] * copies + [(None,) * 4]


def test_values_match_whatever_their_case_and_spaces():
    contexts = Contexts.learn(
        FROM_COLUMNS, {0: {"1": 3, "NULL": 9}, 1: {"happy ": 1, "Happy": 5, "na": 2, "Cafe\u0301": 1}}, None
    )
    assert contexts.values == [["alone"], ["Happy", "Cafe\u0301"]]
    rows = pa.table(
        {"context_0": ["1", " ALONE", "NA", "1"], "context_1": ["HAPPY", "café", "happy", "never seen"]}
    )
    assert described(contexts, rows) == [
        ("alone", "Happy"),
        ("alone", "Cafe\u0301"),
        (None, "Happy"),
        ("alone", None),
    ]
    assert (contexts.complete(contexts.encode(rows)) > 0).tolist() == [True, True, False, False]
    assert contexts.unseen(rows) == {"with": [], "Mood": ["never seen"]}


def test_codes_survive_new_values():
    older = Contexts.learn(FROM_COLUMNS, {1: {"happy": 1, "sad": 1}}, None)
    newer = Contexts.learn(FROM_COLUMNS, {0: {"friends": 1}, 1: {"lazy": 9}}, older)
    codes = np.arange(6)
    assert newer.describe(newer.recode(codes, older)) == older.describe(codes)


def test_too_many_values_are_refused():
    with pytest.raises(InputError, match="Mood: over 10,000 values"):
        Contexts.learn(FROM_COLUMNS, {1: {str(value): 1 for value in range(10_001)}}, None)
