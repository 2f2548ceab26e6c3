"""An export in a new virtualenv that has no pyspark, on a PATH that has no Java."""

import json

import mlflow
import pytest

import swayrec
from swayrec.pyfunc import log_model
from tests.deployment.processes import environment, new_virtualenv, run
from tests.web.conftest import export, fitted_club  # noqa: F401

pytestmark = pytest.mark.deployment

PREDICT = """
import importlib.util, sys, mlflow, pandas
assert not importlib.util.find_spec("pyspark")
requests = pandas.DataFrame({"request_id": [7, 8], "members": ["ann|bob", "di"], "exclude": ["10", None]})
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(requests, params={"k": 2}).to_json(orient="records"))
"""


def test_mlflow_logs_it_and_loads_it(export, wheel, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    mlflow.set_tracking_uri((tmp_path / "mlruns").as_uri())
    (export / "older.pkl").touch()
    with mlflow.start_run():
        logged = mlflow.artifacts.download_artifacts(
            log_model(export).model_uri, dst_path=tmp_path / "logged"
        )
    assert not [*(tmp_path / "logged").rglob("*.pkl")]
    clean = new_virtualenv(tmp_path / "venv", wheel, "mlflow-skinny", "pandas")
    env = environment(clean / "python", PATH=str(clean), JAVA_HOME="")
    rows = json.loads(run(clean / "python", "-c", PREDICT, logged, cwd=tmp_path, env=env).stdout)
    local = swayrec.load_local(export)
    lists = {7: local.recommend(["ann", "bob"], 2, exclude=[10]), 8: local.recommend(["di"], 2)}
    assert [(row["request_id"], row["item_id"]) for row in rows] == [
        (request, item) for request, listed in lists.items() for item in listed["item_id"].to_pylist()
    ]
    said = run(clean / "swayrec", "serve", export, cwd=tmp_path, env=env, status=1).stderr
    assert "swayrec[serve]" in said
