import sys
from pathlib import Path

import pytest

from swayrec.spark.session import DELTA
from tests.deployment.processes import (
    DELTA_PACKAGE,
    QUICK_START,
    ROOT,
    environment,
    free_port,
    run,
    running,
    wait_for_line,
)

pytestmark = pytest.mark.deployment


def test_everything_runs_through_a_connect_server(tmp_path):
    """A process cannot hold both kinds of session, so the client's tests run in one of their own."""
    port = free_port()
    conf = DELTA | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.connect.grpc.maxInboundMessageSize": 24 << 20,  # so that a modest catalogue is too large
        "spark.driver.memory": "3g",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 4,
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": 2,  # or VACUUM runs 10,000 tasks
        "spark.databricks.delta.snapshotPartitions": 1,
    }
    server = [Path(sys.executable).with_name("spark-submit"), "--packages", DELTA_PACKAGE]
    server += [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    server += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    with running(
        *server, log=tmp_path / "server.log", env=environment(JAVA_TOOL_OPTIONS=QUICK_START)
    ) as process:
        wait_for_line("Spark Connect server started", process)
        client = ["tests/deployment/on_connect.py", f"--basetemp={tmp_path / 'client'}", "--tb=short"]
        env = environment(SPARK_REMOTE=f"sc://127.0.0.1:{port}")
        run(sys.executable, "-m", "pytest", *client, cwd=ROOT, env=env)
