"""Find the active SparkSession, or start a local one with Delta."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING
from xml.etree import ElementTree

from swayrec.errors import SetupError
from swayrec.settings import Settings
from swayrec.settings.checks import names_tables

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_CORES = os.cpu_count() or 1
ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.maxResultSize": "0",
    "spark.driver.extraJavaOptions": (
        "-XX:+UseParallelGC -XX:ReservedCodeCacheSize=512m "
        # Java would spend a fifth of a job optimising Spark's planner. Loops over rows pass these counts at once.
        "-XX:Tier4InvocationThreshold=100000 -XX:Tier4MinInvocationThreshold=12000 "
        "-XX:Tier4CompileThreshold=300000 -XX:Tier4BackEdgeThreshold=200000"
    ),
    # Over TCP, a task can stall for good once the buffers to and from its Python worker are both full.
    "spark.python.unix.domain.socket.enabled": str(os.name == "posix").lower(),
    "spark.python.unix.domain.socket.dir": "/tmp",  # a socket's path may have about 100 characters
    # A table under this size becomes part of the plan, where the driver goes through it slowly for every query.
    "spark.sql.execution.arrow.localRelationThreshold": "1m",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": str(4 * _CORES),
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.artifact.isolation.enabled": "false",  # with it, no query reuses another's generated code
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.vacuum.parallelDelete.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(_CORES),
}


def require_spark() -> None:
    if importlib.util.find_spec("pyspark") is None:
        raise SetupError("Spark is not installed. Install the extra:  pip install 'swayrec[spark]'")


def is_set_up_elsewhere() -> bool:
    """Whether the session, running or to come, may have settings that are not swayrec's."""
    imported = getattr(sys.modules.get("pyspark.sql"), "SparkSession", None)
    given = {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION", "PYSPARK_GATEWAY_PORT", "HADOOP_CONF_DIR"}
    return bool(os.environ.keys() & given or (imported and imported.getActiveSession()))


def spark_session(**conf: str) -> SparkSession:
    """The active session as it is; else the one that spark-submit or SPARK_REMOTE sets up; else a local one.

    `conf` applies to a local session only.
    """
    require_spark()
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    with contextlib.suppress(PySparkRuntimeError):
        return SparkSession.active()
    if os.environ.keys() & {"SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"}:
        return SparkSession.builder.getOrCreate()
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return _start_submitted()
    return _start_local(conf)


def session_for(settings: Settings) -> SparkSession:
    # A local session's default catalog forgets its tables when the process ends.
    return spark_session(**{"spark.sql.catalogImplementation": "hive"} if names_tables(settings) else {})


def _start_submitted() -> SparkSession:
    """Delta's two settings fill in where spark-submit was given none, so the user's extensions stay."""
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    SparkContext._ensure_initialized()  # until then, a SparkConf cannot see spark-submit's settings
    submitted = SparkConf()
    for key, value in DELTA.items():
        submitted.setIfMissing(key, value)
    return SparkSession.builder.config(conf=submitted).getOrCreate()


def _start_local(conf: dict[str, str]) -> SparkSession:
    from pyspark.errors import PySparkRuntimeError
    from pyspark.sql import SparkSession

    if importlib.util.find_spec("delta") is None:
        raise SetupError("Delta Lake is not installed. Install the extra:  pip install 'swayrec[spark]'")
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(java_home, "bin")) if java_home else None):
        raise SetupError(
            "Java was not found. Install Java 17 or 21 (on Debian:  apt install openjdk-17-jre-headless) "
            "and put it on PATH, or point JAVA_HOME at it."
        )
    from delta import configure_spark_with_delta_pip

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if mirror := maven_mirror(Path.home() / ".m2" / "settings.xml"):
        os.environ.setdefault("DEFAULT_ARTIFACT_REPOSITORY", mirror)
    memory = {"spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", "4g")}
    builder = (
        SparkSession.builder.master("local[*]")
        .appName("swayrec")
        .config(map={**DELTA, **ONE_MACHINE, **memory, **conf})
    )
    with tempfile.TemporaryFile("w+") as log:
        try:
            with _output_to(log):
                return configure_spark_with_delta_pip(builder).getOrCreate()
        except PySparkRuntimeError as error:
            log.seek(0)
            raise SetupError(why_not_started(log.read())) from error


def why_not_started(log: str) -> str:
    """The cause in a line or two, from all that Java printed."""
    missing = re.findall(r"(?:unresolved dependency|download failed): ([^#\s]+)#([^;\s]+);([^:!\s]+)", log)
    if missing:
        return (
            f"Spark did not start: it could not fetch {', '.join(dict.fromkeys(map(':'.join, missing)))}. The "
            "first run needs Maven Central, or a mirror of it in ~/.m2/settings.xml. If it has one, install the "
            "releases that are tested together:  pip install 'swayrec[spark]'"
        )
    lines = [line for line in log.splitlines() if line.strip() and not line[0].isspace()]
    cause = next((line for line in lines if re.search("Error|Exception|Invalid", line)), "".join(lines[-1:]))
    return f"Spark did not start. It needs Java 17 or 21. {cause[:300]}\nSWAYREC_DEBUG=1 shows its whole log."


def maven_mirror(settings: Path) -> str | None:
    """The address that the user's Maven takes in place of Maven Central, which Spark's resolver ignores."""
    if not settings.exists():
        return None
    for mirror in ElementTree.parse(settings).iterfind(".//{*}mirror"):
        mirrored = {name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")}
        if mirrored & {"*", "central", "external:*"} and "!central" not in mirrored:
            return mirror.findtext("{*}url", "").strip()
    return None


@contextlib.contextmanager
def _output_to(log: IO[str]) -> Iterator[None]:
    """The JVM keeps the stdout and stderr that it starts with, which takes it off the terminal for good."""
    if os.environ.get("SWAYREC_DEBUG"):
        yield
        return
    terminals = {stream: os.dup(stream) for stream in (1, 2)}
    for stream in terminals:
        os.dup2(log.fileno(), stream)
    try:
        yield
    finally:
        for stream, terminal in terminals.items():
            os.dup2(terminal, stream)
            os.close(terminal)
