"""Delta tables, pinned at a version, and the rows appended to them between two versions."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import reduce
from itertools import groupby
from typing import Self

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from swayrec.settings.inputs import Source
from swayrec.spark.inputs.input import Checkpoint, NotAppendOnly
from swayrec.spark.inputs.raw_table import RawTable
from swayrec.spark.sql_text import quote, quote_dotted

# Operations that leave every row as it was.
UPKEEP = re.compile(
    r"OPTIMIZE|REORG|VACUUM.*|(UN)?SET TBLPROPERTIES|ADD COLUMNS|(ADD|DROP) CONSTRAINT|UPGRADE PROTOCOL"
    r"|CLUSTER BY|COMPUTE STATS"
)


def sql_name(source: Source) -> str:
    return f"delta.{quote(source.path)}" if source.path else quote_dotted(source.table or "")


@dataclass(frozen=True)
class DeltaSnapshot:
    spark: SparkSession
    source: Source
    table_id: str
    version: int

    @classmethod
    def latest(cls, spark: SparkSession, source: Source) -> Self | None:
        """None for anything but a Delta table."""
        try:
            detail = spark.sql(f"DESCRIBE DETAIL {sql_name(source)}").collect()[0]
        except PySparkException:  # a view, or nothing at all: reading it will tell
            return None
        if detail.format != "delta":
            return None
        last = spark.sql(f"DESCRIBE HISTORY {sql_name(source)} LIMIT 1").collect()[0]
        return cls(spark, source, detail.id, last.version)

    @property
    def checkpoint(self) -> Checkpoint:
        return {"table_id": self.table_id, "version": self.version}

    def read(self) -> RawTable:
        return self._table(self._at(self.version))

    def read_since(self, checkpoint: Checkpoint) -> RawTable | None:
        """Each unbroken run of appends is read from the files it added, as they were before any OPTIMIZE."""
        if checkpoint.get("table_id") != self.table_id or checkpoint["version"] > self.version:
            raise NotAppendOnly("it is not the table that was read before.")
        commits = self._commits_after(checkpoint["version"])
        runs = [list(run) for appends, run in groupby(commits, _appends) if appends]
        if not runs:
            return None
        _refuse_vacuumed([commit for commit in commits if commit.version > runs[0][-1].version])
        try:
            added = [self._added(run[0].version - 1, run[-1].version) for run in runs]
        except PySparkException as error:
            raise NotAppendOnly(f"its version {checkpoint['version']} can no longer be read.") from error
        return reduce(RawTable.followed_by, added)

    def _at(self, version: int) -> DataFrame:
        reader = self.spark.read.format("delta").option("versionAsOf", version)
        return reader.load(self.source.path) if self.source.path else reader.table(sql_name(self.source))

    def _table(self, rows: DataFrame) -> RawTable:
        return RawTable.of(rows, F.lit(self.source.path or self.source.table))

    def _commits_after(self, version: int) -> list[Row]:
        if version == self.version:
            return []
        history = self.spark.sql(f"DESCRIBE HISTORY {sql_name(self.source)}")
        commits = history.where(F.col("version").between(version + 1, self.version)).collect()
        if len(commits) < self.version - version:
            raise NotAppendOnly(f"its history since version {version} is gone.")
        return sorted(commits, key=lambda commit: commit.version)

    def _added(self, before: int, after: int) -> RawTable:
        rows = self._at(after)
        files = set(rows.inputFiles()) - set(self._at(before).inputFiles())
        names = sorted(file.rsplit("/", 1)[-1] for file in files)  # Delta puts a UUID in each
        return self._table(rows.where(F.col("_metadata.file_name").isin(names)))


def _appends(commit: Row) -> bool:
    """True for a commit that only adds rows, False for one that changes none."""
    parameters, metrics = commit.operationParameters or {}, commit.operationMetrics or {}
    operation = commit.operation or "an unnamed operation"
    mode = parameters.get("mode") or parameters.get("outputMode")
    if operation == "COPY INTO" or (operation in ("WRITE", "STREAMING UPDATE") and mode == "Append"):
        return True
    changes = ("numTargetRowsUpdated", "numTargetRowsDeleted", "numTargetFilesRemoved")
    if operation == "MERGE" and all(metrics.get(change) == "0" for change in changes):
        return True
    touched = {"DELETE": "numDeletedRows", "UPDATE": "numUpdatedRows"}.get(operation, "")
    if UPKEEP.fullmatch(operation) or metrics.get(touched) == "0":
        return False
    raise NotAppendOnly(f"version {commit.version} ({operation}) changed or removed rows.")


def _refuse_vacuumed(commits: list[Row]) -> None:
    compacted = None
    for commit in commits:
        if commit.operation in ("OPTIMIZE", "REORG"):
            compacted = compacted or commit.timestamp
        elif compacted and commit.operation == "VACUUM START":
            parameters = commit.operationParameters
            kept = parameters.get("specifiedRetentionMillis") or parameters.get("defaultRetentionMillis") or 0
            if commit.timestamp - timedelta(milliseconds=int(kept)) >= compacted:
                raise NotAppendOnly(
                    f"version {commit.version} (VACUUM) removed files that held the new rows."
                )
