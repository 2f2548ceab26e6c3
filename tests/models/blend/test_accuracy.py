"""Floors a little under what the default model scores on real logs. docs/results.md has the figures."""

import pytest

from tests.benchmarks.protocols import TASKS


@pytest.mark.parametrize(("log", "floor"), [("saopaulo", 0.36), ("mafengwo", 0.80), ("amazon-beauty", 0.055)])
def test_the_default_model_keeps_its_accuracy(spark, real_data, tmp_path, log, floor):
    task = TASKS[log]()
    assert task.score(task.lists(task.fit(tmp_path))) > floor
