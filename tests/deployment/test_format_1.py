"""A store that the release with format 1 wrote is served as it was, and `update` carries it forward."""

import json
import sys

import pyarrow.parquet as pq
import pytest

import swayrec
from tests.deployment.processes import ONE_COMPILER, ROOT, environment, run
from tests.spark.station import lists, open_station, preferences, rows_at

pytestmark = pytest.mark.deployment

RELEASE, MODELS = "7bed5b1", ("blend", "tensor", "camf")
FIT = """
import json, sys, swayrec
for config in json.loads(sys.argv[1]):
    swayrec.fit(config)
    swayrec.recommend(config)
"""


@pytest.fixture(scope="module")
def released(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    run("git", "archive", "-o", folder / "lib.tar", RELEASE, "lib", cwd=ROOT)
    run("tar", "-xf", "lib.tar", cwd=folder)
    station = open_station(folder)
    configs = {
        model: station.config
        | {"preferences": {"model": model, "attributes": ["channel", "genre"]}}
        | {place: {"path": str(folder / f"{model}-{place}")} for place in ("model", "output")}
        for model in MODELS
    }
    env = environment(PYTHONPATH=str(folder / "lib"), JAVA_TOOL_OPTIONS=ONE_COMPILER)
    run(sys.executable, "-c", FIT, json.dumps([*configs.values()]), cwd=folder, env=env)
    station.deliver(1)
    return station, configs


@pytest.mark.parametrize("model", MODELS)
def test_it_serves_its_own_lists_and_updates(released, model):
    station, config = released[0], released[1][model]
    before, requests = lists(rows_at(config["output"]["path"])), pq.read_table(station.folder / "requests")
    assert swayrec.status(config).format == 1
    swayrec.recommend(config)
    assert lists(rows_at(config["output"]["path"])) == before

    updated = swayrec.update(config)
    assert "Fitted in full, because the model is from a release" in str(updated)
    assert (updated.summary.counts["choices"], swayrec.status(config).format) == (128, 2)
    if model == "tensor":
        assert preferences(updated) == station.tensor()
    first = swayrec.rollback(config, 1).local()
    assert lists(first.recommend_batch(requests, explain=True).to_pylist()) == before
    assert swayrec.forget(config, ["ann"]).counts["found in a kept version"] == 1
