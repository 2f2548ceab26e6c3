"""A standalone master and two workers on loopback, which know swayrec only from the built wheel."""

import contextlib

import psutil
import pytest

import swayrec
from tests.deployment.processes import (
    DELTA_PACKAGE,
    QUICK_START,
    ROOT,
    environment,
    free_port,
    running,
    wait_for,
    wait_for_line,
)
from tests.spark.station import lists, preferences, rows_at

pytestmark = pytest.mark.deployment


@pytest.fixture
def cluster(installed, tmp_path):
    env = environment(
        installed / "python",
        SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
        JAVA_TOOL_OPTIONS=QUICK_START,
    )
    port = free_port()
    url = f"spark://127.0.0.1:{port}"
    with contextlib.ExitStack() as stack:

        def start(name, role, *arguments):
            command = [installed / "spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
            log = tmp_path / f"{name}.log"
            return stack.enter_context(running(*command, "--webui-port", 0, *arguments, log=log, env=env))

        wait_for_line("New state: ALIVE", start("master", "master.Master", "--port", port))
        workers = [
            start(name, "worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir", tmp_path / name, url)
            for name in ("first", "second")
        ]
        for worker in workers:
            wait_for_line("Successfully registered", worker)
        yield url, env, workers


def executor_running_python(workers):
    for worker in workers:
        for executor in psutil.Process(worker.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if any("pyspark.daemon" in child.cmdline() for child in executor.children()):
                    return executor
    return None


def test_losing_an_executor_in_each_job_gives_the_same_rows(cluster, installed, served, tmp_path):
    url, env, workers = cluster
    config = served.config_file(tmp_path)
    conf = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 4,
        "spark.databricks.delta.snapshotPartitions": 1,
    }
    submit = [installed / "spark-submit", "--master", url, "--packages", DELTA_PACKAGE]
    submit += [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    for job in ("fit", "recommend"):
        script = [
            ROOT / "jobs" / f"{job}.py",
            config,
            "--set",
            "model.path=model",
            "--set",
            "output.path=out",
        ]
        with running(*submit, *script, log=tmp_path / f"{job}.log", env=env) as driver:
            wait_for(lambda: executor_running_python(workers), driver).kill()
            assert driver.wait(1500) == 0, driver.log.read_text()[-4000:]
        assert "ExecutorLostFailure" in driver.log.read_text()
        for worker in workers:
            psutil.wait_procs(psutil.Process(worker.pid).children(), timeout=120)

    assert (
        preferences(swayrec.load(served.config | {"model": {"path": tmp_path / "model"}})) == served.tensor()
    )
    assert lists(rows_at(tmp_path / "out")) == lists(rows_at(served.folder / "output"))
    assert len(rows_at(tmp_path / "out")) == 9
