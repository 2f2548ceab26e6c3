"""Where a path with no scheme leads. Spark puts it on its default file system, which need not be the driver's disk."""

import functools
import os
import re

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from swayrec.parsing.files.listing import is_local, local_files
from swayrec.spark.files import list_files
from swayrec.spark.releases import is_connect

_NOWHERE = "/swayrec-asks-for-the-default-file-system"


def spark_path(spark: SparkSession, path: str) -> str:
    """The place that Spark takes `path` for: a URI, unless the driver's disk has it under that very path."""
    if not is_local(path) or (_on_databricks() and path.startswith("/Volumes/")):
        return path
    root = _default_file_system(spark)
    return path if root.startswith("file:") else root.removesuffix("/") + path


def input_path(spark: SparkSession, path: str) -> str:
    """As `spark_path`. What is not there, such as a file beside the settings, may be on the other side's disk."""
    if _on_databricks() and path.startswith("/dbfs/"):
        return path.replace("/dbfs/", "dbfs:/", 1)
    if not is_local(path):
        return path
    if is_local(found := spark_path(spark, path)):
        return f"file:{path}" if is_connect(spark) and not local_files(path) else path
    if _on_databricks() and path.startswith("/Workspace/"):
        return f"file:{path}"
    return f"file:{path}" if local_files(path) and not list_files(spark, found, may_be_absent=True) else found


def _on_databricks() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ


def _default_file_system(spark: SparkSession) -> str:
    if is_connect(spark):
        return _named_by_an_error(spark)
    return spark._jsparkSession.sessionState().newHadoopConf().get("fs.defaultFS")


@functools.lru_cache(maxsize=1)
def _named_by_an_error(spark: SparkSession) -> str:
    """Spark Connect does not give out Hadoop's settings."""
    named = None
    try:
        spark.read.format("binaryFile").load(_NOWHERE).collect()
    except PySparkException as error:
        named = re.search(rf"(\w+:\S*?){_NOWHERE}", str(error))
    return named[1] if named else "dbfs:/" if _on_databricks() else "file:/"
