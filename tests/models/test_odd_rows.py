"""One odd row, user or name does not spoil the rest."""

import numpy as np
import pyarrow as pa
import pytest

import swayrec
from swayrec.learning.training import latest_believable
from tests.models.blend.test_profiles import rows

DAY = 86_400e6


@pytest.mark.parametrize(
    ("days", "latest"),
    [([*range(100)], 99), ([*range(100), 900], 99), ([0, 1, 2, 30_000], 2), ([*range(100), *[5000] * 20], 99),
     ([2000, 2001, 2002], 2002), ([0] * 8 + [30] * 4, 30)],
)  # fmt: skip
def test_the_latest_believable_time(days, latest):
    assert latest_believable(np.array(days) * DAY, np.ones(len(days)), now=1000 * DAY) == latest * DAY


def test_a_row_from_2099_ages_no_other(spark, tmp_path):
    choices = [
        *rows("ann", "match", 8, days_ago=30),
        *rows("ann", "quiz", 4),
        *rows("bob", "quiz", 1, days_ago=-27_400),
    ]
    config = {"preferences": {"blend": {"half_life_days": 10}}, "model": {"path": tmp_path}}
    model = swayrec.fit(config, choices=pa.Table.from_pylist(choices))
    quiz = model.preferences.where("user_id = 'ann' AND value = 'quiz'").first()
    assert quiz.preference == pytest.approx(4 / (4 + 8 / 2**3))


def test_a_dimension_named_like_one_of_our_columns_keeps_its_values(spark, tmp_path):
    situation = {"condition": ["wet"], "Score": ["high"], "value": ["good"]}
    config = {
        "context": {"dimensions": {name: {} for name in situation}},
        "preferences": {"model": "tensor"},
        "model": {"path": tmp_path / "model"},
        "output": {"path": tmp_path / "output"},
    }
    model = swayrec.fit(config, choices=pa.table({"user_id": ["ann"], "item_id": ["a"], **situation}))
    requests = pa.table({"request_id": [1], "members": [["ann"]], **situation})
    model.write_recommendations(requests, explain=True)
    (row,) = spark.read.format("delta").load(str(tmp_path / "output")).toArrow().to_pylist()
    assert (
        row.items()
        >= {"context_condition": "wet", "context_Score": "high", "value": "good", "score": 1}.items()
    )
    assert model.local().recommend_batch(requests, explain=True).to_pylist() == [row]
    assert model.preferences.where("context_value = 'good'").first().value == "a"

    local = model.local()
    for call in (
        lambda: local.recommend(["ann"], candidates={"a": 1}),
        lambda: local.recommend_batch({"request_id": [1], "members": [{"ann": 2}]}),
    ):
        with pytest.raises(
            swayrec.InputError, match=r"values would be lost|holds struct<ann: int64>, not lists"
        ):
            call()
