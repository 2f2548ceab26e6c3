"""Commands, servers and virtualenvs, each apart from the test's own process."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import psutil

from swayrec.spark.session import DELTA

ROOT = Path(__file__).resolve().parents[2]
SPARK_LINE = ".".join(version("pyspark").split(".")[:2])
DELTA_PACKAGE = f"io.delta:delta-spark_{SPARK_LINE}_2.13:{version('delta-spark')}"
# For JVMs that are short-lived and share the machine. With one compiler, the usual code cache is too small for Spark.
ONE_COMPILER = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=512m"
QUICK_START = f"{ONE_COMPILER} -XX:+UseSerialGC -XX:MetaspaceSize=256m"


def environment(python=sys.executable, **extra):
    """Without what a Spark session in this process has put there, and with Spark on loopback."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("SPARK_", "PYSPARK_"))}
    if python != sys.executable:
        kept.pop("PYTHONPATH", None)
        kept["NUMBA_OPT"] = "1"  # each environment compiles anew, for a few rows
    path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    return kept | {"PATH": path, "PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1"} | extra


def run(*command, cwd, env=None, status=0):
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=env or environment(), capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == status, f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done


@contextlib.contextmanager
def running(*command, log, env=None):
    """Kills the process and its descendants at the end, with SIGKILL."""
    with log.open("w") as output:
        process = subprocess.Popen(
            [*map(str, command)],
            cwd=log.parent,
            env=env or environment(),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    process.log = log
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            os.killpg(process.pid, signal.SIGKILL)
            for descendant in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    descendant.kill()
        process.wait()


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert process.poll() is None, process.log.read_text()[-4000:]
        assert time.monotonic() < deadline, process.log.read_text()[-4000:]
        time.sleep(0.01)
    return found


def wait_for_line(text, process):
    wait_for(lambda: text in process.log.read_text(), process)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def new_virtualenv(folder, *requirements, python=sys.executable):
    """Returns its bin folder. A package that `requirements` do not pin comes from the lock file."""
    uv, locked = (sys.executable, "-m", "uv"), folder.with_name("constraints.txt")
    pinned = tuple(str(each).partition("==")[0] + "==" for each in requirements)
    lines = (ROOT / "requirements.lock").read_text().splitlines(keepends=True)
    locked.write_text("".join(line for line in lines if not line.startswith(pinned)))
    run(*uv, "venv", "--python", python, folder, cwd=folder.parent)
    run(
        *uv,
        "pip",
        "install",
        "--compile-bytecode",
        "--python",
        folder,
        "-c",
        locked,
        *requirements,
        cwd=folder.parent,
    )
    return folder / "bin"


@contextlib.contextmanager
def connect_server(folder, python=sys.executable, packages=DELTA_PACKAGE, java_options=QUICK_START, **conf):
    """Gives the environment for a client."""
    port = free_port()
    usual = DELTA | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.memory": "3g",
        "spark.log.level": "WARN",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 4,
        "spark.sql.codegen.cache.maxEntries": 2000,
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": 2,  # or VACUUM runs 10,000 tasks
        "spark.databricks.delta.snapshotPartitions": 1,
    }
    server = [Path(python).with_name("spark-submit"), "--packages", packages]
    server += [word for key, value in (usual | conf).items() for word in ("--conf", f"{key}={value}")]
    server += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    env = environment(python, JAVA_TOOL_OPTIONS=java_options)
    with running(*server, log=folder / "server.log", env=env) as process:
        wait_for(lambda: _accepts(port), process)
        yield environment(python, SPARK_REMOTE=f"sc://127.0.0.1:{port}")
