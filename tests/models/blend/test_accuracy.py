"""The default model on real logs."""

from functools import cache

import pyarrow as pa
import pytest

from swayrec.serving.one_request import OneRequest
from tests.benchmarks.protocols import TASKS
from tests.benchmarks.watching import spy_on

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def fitted(spark, real_data, tmp_path_factory):
    @cache
    def fit(log):
        task = TASKS[log]()
        return task, task.fit(tmp_path_factory.mktemp(log))

    return fit


@pytest.mark.parametrize(("log", "floor"), [("saopaulo", 0.36), ("mafengwo", 0.80), ("amazon-beauty", 0.055)])
def test_the_default_model_keeps_its_accuracy(fitted, log, floor):
    """The floors are a little under the figures in docs/results.md."""
    task, model = fitted(log)
    assert task.score(task.lists(model)) > floor


@pytest.mark.parametrize("log", ["saopaulo", "mafengwo"])
@pytest.mark.parametrize(
    ("method", "excludes"), [("sway", "auto"), ("lm", False), ("ms", "group"), ("avg", True)]
)
def test_a_lone_request_gets_what_a_batch_gets(fitted, log, method, excludes):
    task, model = fitted(log)
    local, options = model.local(), {"method": method, "exclude_chosen": excludes}
    asked = task.requests[:60].filter(["members", "time"]).assign(request_id=range(60))
    asked["members"] = [members[: 1 if at % 5 == 0 else 8] for at, members in enumerate(asked.members)]
    times = [time.to_pydatetime() for time in asked.time] if "time" in asked else [None] * 60
    with spy_on(OneRequest, "recommend") as answers:
        alone = [
            local.recommend(members, 10, time=time, **options)
            for members, time in zip(asked.members, times, strict=True)
        ]
    assert pa.concat_tables(alone) == local.recommend_batch(asked, 10, **options).select(
        alone[0].column_names
    )
    assert sum(answer is not None for answer in answers) > 50
