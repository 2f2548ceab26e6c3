"""One Delta table that swayrec owns, at a path or in a catalog."""

import random
import re
import shutil
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from swayrec.errors import StoreError
from swayrec.spark.failures import storage_errors
from swayrec.spark.file_system import spark_path
from swayrec.spark.sql_text import quote, quote_dotted

FORMAT = 2
_ATTEMPTS = 8
_CONFLICT = re.compile(r"Concurrent\w+Exception|DELTA_CONCURRENT|DELTA_(METADATA|PROTOCOL)_CHANGED")
_ABSENT = re.compile(
    r"TABLE_OR_VIEW_NOT_FOUND|PATH_NOT_FOUND|DELTA_PATH_DOES_NOT_EXIST|DELTA_MISSING_DELTA_TABLE"
    r"|DELTA_TABLE_NOT_FOUND|DELTA_TABLE_ONLY_OPERATION|UNSUPPORTED_DATASOURCE_FOR_DIRECT_QUERY"
)


class Table:
    def __init__(
        self,
        spark: SparkSession,
        role: str,
        path: str | None,
        name: str | None,
        partition: str | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        self.spark, self.role, self.path, self.partition = spark, role, path, partition
        self.label = str(path or name)
        self.sql_name = f"delta.{quote(path)}" if path else quote_dotted(str(name))
        # Deletion vectors would shut out older readers, and keep forgotten rows in their files.
        own = {"swayrec.role": role, "swayrec.format": str(FORMAT), "delta.enableDeletionVectors": "false"}
        self._wanted = dict(properties or {})
        self._own_properties = own | self._wanted
        self._properties: dict[str, str] | None = None

    def exists(self) -> bool:
        """Raises if something else is there, or a table of a later format."""
        if self._properties is None:
            if not self.path and not self.spark.catalog.tableExists(self.sql_name):
                return False  # asked first, because PySpark logs a failed statement as an error
            try:
                found = {
                    row[0]: row[1] for row in self.spark.sql(f"SHOW TBLPROPERTIES {self.sql_name}").collect()
                }
            except AnalysisException as error:
                if _ABSENT.search(str(error)):
                    return False
                if "DELTA_INVALID_PARTITION_PATH" in str(error):  # a folder inside another table
                    raise self._not_ours() from None
                raise
            if self.path and not any(key.startswith("delta.") for key in found):
                return False  # a folder with no commit in it
            if found.get("swayrec.role") != self.role:
                raise self._not_ours()
            if int(found["swayrec.format"]) > FORMAT:
                raise StoreError(
                    f"{self.label} is in store format {found['swayrec.format']}, and this swayrec reads "
                    f"formats up to {FORMAT}. Upgrade swayrec."
                )
            self._properties = found
        return True

    @property
    def format(self) -> int:
        return int(self._properties["swayrec.format"]) if self.exists() and self._properties else FORMAT

    @property
    def created(self) -> datetime:
        detail = self.spark.sql(f"DESCRIBE DETAIL {self.sql_name}").selectExpr("unix_seconds(createdAt)")
        return datetime.fromtimestamp(detail.collect()[0][0], UTC)

    def upgrade(self) -> None:
        """Mark it as of this format, so that an earlier release refuses it and cannot misread it."""
        if self.format < FORMAT:
            self.run(f"ALTER TABLE {self.sql_name} SET TBLPROPERTIES ('swayrec.format' = '{FORMAT}')")
            self._properties = None

    def _not_ours(self) -> StoreError:
        return StoreError(
            f"{self.label} holds something that swayrec did not create as its {self.role} table, so it is "
            "left alone. Name a new or empty place."
        )

    def create(self, schema: StructType) -> None:
        """Create it empty. Whatever a later write leaves behind then lies in a table known to be ours."""
        if self.exists():
            return
        columns = ", ".join(f"{quote(field.name)} {field.dataType.simpleString()}" for field in schema)
        partition = f"PARTITIONED BY ({self.partition})" if self.partition else ""
        statement = (
            f"CREATE TABLE IF NOT EXISTS {self.sql_name} ({columns}) USING delta {partition} "
            f"TBLPROPERTIES ({_assignments(self._own_properties)})"
        )
        try:
            self.run(statement)
        except AnalysisException as error:
            if "NON_EMPTY_LOCATION" not in str(error):
                raise
        if self.exists():
            return
        time.sleep(2)  # another run may be creating it just now
        if self.path and _holds_only_an_empty_log(
            spark_path(self.spark, self.path)
        ):  # or was killed while it did
            shutil.rmtree(Path(self.path, "_delta_log"))
            self.run(statement)
        if not self.exists():
            raise self._not_ours()

    def read(self) -> DataFrame:
        return (
            self.spark.read.format("delta").load(self.path) if self.path else self.spark.table(self.sql_name)
        )

    def read_pinned(self) -> DataFrame:
        """The rows as they are now, whatever is deleted before the DataFrame is used."""
        latest = self.spark.sql(f"DESCRIBE HISTORY {self.sql_name} LIMIT 1").collect()[0].version
        reader = self.spark.read.format("delta").option("versionAsOf", latest)
        return reader.load(self.path) if self.path else reader.table(self.sql_name)

    def write(self, frame: DataFrame, mode: str = "append", **options: str) -> None:
        """One commit."""
        self.create(frame.schema)
        writer = frame.write.format("delta").mode(mode).options(**options)
        self._commit(lambda: writer.save(self.path) if self.path else writer.saveAsTable(self.sql_name))

    def overwrite(self, frame: DataFrame) -> None:
        """Replace the rows and the columns. Replacing a table in a catalog would drop its properties."""
        self.create(frame.schema)
        if self.path:
            self.write(frame, "overwrite", overwriteSchema="true")
            return
        writer = frame.writeTo(self.sql_name).using("delta")
        for key, value in self._own_properties.items():
            writer = writer.tableProperty(key, value)
        self._commit(writer.replace)

    def delete(self, condition: str) -> None:
        if self.exists():
            self.run(f"DELETE FROM {self.sql_name} WHERE {condition}")

    def vacuum(self) -> None:
        """Remove the files that the table stopped using, once they are past the retention in `properties`."""
        if not self.exists():
            return
        if not self._wanted.items() <= (self._properties or {}).items():
            self.run(f"ALTER TABLE {self.sql_name} SET TBLPROPERTIES ({_assignments(self._wanted)})")
        self.run(f"VACUUM {self.sql_name}")

    def run(self, statement: str) -> None:
        self._commit(lambda: self.spark.sql(statement))

    def _commit(self, commit: Callable[[], object]) -> None:
        with storage_errors(writing=self.label):
            _retry_on_conflict(commit)


def _assignments(properties: Mapping[str, str]) -> str:
    return ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())


def _holds_only_an_empty_log(path: str) -> bool:
    folder, log = Path(path), Path(path, "_delta_log")
    return (
        log.is_dir()
        and list(folder.iterdir()) == [log]
        and all(entry.is_dir() or entry.name.startswith(".") for entry in log.rglob("*"))
    )


def _retry_on_conflict(commit: Callable[[], object]) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            commit()
            return
        except Exception as error:  # Delta's conflicts arrive as different classes on Connect and off it
            if attempt == _ATTEMPTS or not _CONFLICT.search(f"{type(error).__name__} {error}"):
                raise
            time.sleep(random.uniform(0, attempt))
