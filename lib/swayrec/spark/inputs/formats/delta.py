"""Delta tables, pinned at a version, and the rows appended to them between two versions."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from swayrec.arrays.arrow import numbers
from swayrec.settings.inputs import Source
from swayrec.spark.failures import unreadable_file
from swayrec.spark.inputs.input import Checkpoint, NotAppendOnly
from swayrec.spark.inputs.raw_table import RawTable
from swayrec.spark.releases import to_arrow
from swayrec.spark.sql_text import quote, quote_dotted

# Operations that leave every row as it was.
UPKEEP = re.compile(
    r"OPTIMIZE|REORG|VACUUM.*|(UN)?SET .*(TBLPROPERTIES|TAGS)|(ADD|CHANGE) COLUMNS?|(ADD|DROP) CONSTRAINT"
    r"|UPGRADE PROTOCOL|DROP FEATURE|CLUSTER BY|COMPUTE STATS|ROW TRACKING .*|UPDATE COLUMN METADATA"
)
_WRITTEN = "unix_micros(_metadata.file_modification_time)"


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
        """None for anything but a Delta table whose versions may be read, which row filters and masks forbid."""
        try:
            detail = spark.sql(f"DESCRIBE DETAIL {sql_name(source)}").collect()[0]
            if detail.format != "delta":
                return None
            last = spark.sql(f"DESCRIBE HISTORY {sql_name(source)} LIMIT 1").collect()[0]
            snapshot = cls(spark, source, detail.id, last.version)
            snapshot.read()
        except PySparkException:  # also a view, or nothing at all: reading it will tell
            return None
        return snapshot

    @property
    def checkpoint(self) -> Checkpoint:
        """`digest` stands for the files, of which the last was `written` then."""
        files = self._files
        written = pc.max(files["written"]).as_py() or 0
        counts = {"version": self.version, "rows": _rows_in(files), "written": written}
        return {"table_id": self.table_id, **counts, "digest": _digest(files)}

    def read(self) -> RawTable:
        return self._table(self._at(self.version))

    def read_since(self, checkpoint: Checkpoint) -> RawTable | None:
        """While every file that was read is still there, that needs neither history nor time travel."""
        if checkpoint.get("table_id") != self.table_id or checkpoint["version"] > self.version:
            raise NotAppendOnly("it is not the table that was read before.")
        if "digest" not in checkpoint:
            raise NotAppendOnly("there is no record of which files were read before.")
        gained = _rows_in(self._files) - checkpoint["rows"]
        if _are_intact(self._files, checkpoint):
            return self._written_after(self.version, checkpoint) if gained else None
        runs = [
            [*run]
            for appends, run in groupby(self._commits_after(checkpoint["version"]), _appends)
            if appends
        ]
        try:
            parts = [self._added(run[0].version - 1, run[-1].version, checkpoint) for run in runs if gained]
            added = reduce(RawTable.followed_by, parts) if parts else None
            found = added.frame.count() if added else 0
        except Exception as error:  # Py4J passes on a missing file's error without a type of Spark's
            if not isinstance(error, PySparkException) and not unreadable_file(error):
                raise
            raise NotAppendOnly(
                "its new rows were compacted, and their first files can no longer be read."
            ) from error
        if found != gained:
            raise NotAppendOnly(f"it gained {gained:,} rows, and its history accounts for {found:,}.")
        return added

    @cached_property
    def _files(self) -> pa.Table:
        return self._files_at(self.version)

    def _files_at(self, version: int) -> pa.Table:
        """name, written and count, which leaves out the rows that a deletion vector hides."""
        rows = self._at(version).selectExpr("_metadata.file_name AS name", f"{_WRITTEN} AS written")
        return to_arrow(rows.groupBy("name", "written").count())

    def _written_after(self, version: int, checkpoint: Checkpoint) -> RawTable:
        return self._table(self._at(version).where(F.expr(_WRITTEN) > checkpoint["written"]))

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

    def _added(self, before: int, after: int, checkpoint: Checkpoint) -> RawTable:
        """The rows of a run of appends, from their own files. The recorded version may be too old to read."""
        if before == checkpoint["version"] and _are_intact(self._files_at(after), checkpoint):
            return self._written_after(after, checkpoint)
        rows = self._at(after)
        files = set(rows.inputFiles()) - set(
            self._at(before).inputFiles()
        )  # best effort, so the caller counts
        names = sorted(file.rsplit("/", 1)[-1] for file in files)  # Delta puts a UUID in each
        return self._table(rows.where(F.col("_metadata.file_name").isin(names)))


def _rows_in(files: pa.Table) -> int:
    return int(numbers(files["count"]).sum())


def _digest(files: pa.Table) -> str:
    each = pc.binary_join_element_wise(files["name"], files["count"].cast(pa.string()), "/")
    return hashlib.sha256("/".join(sorted(each.to_pylist())).encode()).hexdigest()


def _are_intact(files: pa.Table, checkpoint: Checkpoint) -> bool:
    """Whether the files that are as old as the checkpoint are the very ones that it stands for."""
    return _digest(files.filter(numbers(files["written"]) <= checkpoint["written"])) == checkpoint["digest"]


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
