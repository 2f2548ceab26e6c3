"""A model's tables. Rows are keyed by the run that wrote them; one commit to `versions` publishes a run."""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from swayrec.arrays.arrow import pack, unpack
from swayrec.data.manifest import Manifest, Version
from swayrec.errors import StoreError
from swayrec.settings.learning import ModelStore
from swayrec.spark.file_system import spark_path
from swayrec.spark.files import list_files
from swayrec.spark.releases import from_arrow, to_arrow
from swayrec.spark.sql_text import literal, literals, quote_dotted
from swayrec.spark.store.mentions import likely_mentioned, row_mentions
from swayrec.spark.store.table import Table

PARTS = pa.schema([("name", pa.string()), ("part", pa.int32()), ("data", pa.binary())])
PART_BYTES = 1 << 18
_VERSIONS = "step long, version long, run string, published timestamp, manifest string"
# Table properties, because Delta drops these as a writer's options. With rows sorted by shard, small pages let
# a few members be read without the rest.
_LAYOUT = {
    "parquet.block.size": str(32 << 20),
    "parquet.page.row.count.limit": "200",
    "parquet.page.size.row.check.min": "8",
    "parquet.enable.dictionary": "false",  # packed cells never repeat, and a dictionary must be read whole
}
_IN_A_TABLE = re.compile(r"(versions|forgotten|shared|profiles|scratch|rejects)/(run=[^/]+/)?part-[^/]+$")


def run_prefix(began: datetime) -> str:
    """Runs sort by when they began."""
    return f"{began:%Y%m%dT%H%M%S}"


def new_run() -> str:
    return f"{run_prefix(datetime.now(UTC))}-{secrets.token_hex(6)}"


def cut(name: str, data: bytes) -> pa.Table:
    """Rows of PARTS, small enough for Parquet and Arrow to batch."""
    cells = pack(np.append(np.arange(0, len(data), PART_BYTES), len(data)), np.frombuffer(data, np.uint8))
    return pa.table([pa.repeat(name, len(cells)), np.arange(len(cells), dtype=np.int32), cells], schema=PARTS)


def join(parts: DataFrame) -> dict[str, bytes]:
    table = to_arrow(parts.select(*PARTS.names)).sort_by("part")
    return {
        name: unpack(table["data"].filter(pa.compute.equal(table["name"], name)), np.uint8)[1].tobytes()
        for name in table["name"].unique().to_pylist()
    }


def versions_of(rows: Iterable[Iterable[Any]]) -> list[Version]:
    """From the rows of `versions`, with their times in microseconds."""
    return [
        Version(
            step, number, run, datetime.fromtimestamp(micros / 1e6, UTC), Manifest.model_validate_json(text)
        )
        for step, number, run, micros, text in sorted(map(tuple, rows))
    ]


class Store:
    def __init__(self, spark: SparkSession, settings: ModelStore, prefix: str = "") -> None:
        self.spark, self.settings, self.label = spark, settings, settings.path or settings.schema_name
        self._shares_its_place = bool(prefix)
        age = round(settings.min_age_days * 86_400)
        properties = _LAYOUT | {
            "delta.dataSkippingNumIndexedCols": "1",  # keeps users' ids out of the statistics in Delta's log
            "delta.deletedFileRetentionDuration": f"interval {age} seconds",
            "delta.logRetentionDuration": f"interval {max(age, 30 * 86_400)} seconds",
        }

        def table(role: str, partition: str | None = "run") -> Table:
            path = settings.path and f"{settings.path}/{prefix}{role}"
            return Table(spark, role, path, f"{settings.schema_name}.{prefix}{role}", partition, properties)

        self.versions, self.forgotten = table("versions", None), table("forgotten", None)
        self.shared, self.profiles = table("shared"), table("profiles")
        self.scratch, self.rejects = table("scratch"), table("rejects")

    @property
    def run_tables(self) -> list[Table]:
        return [self.shared, self.profiles, self.scratch, self.rejects]

    def prepare(self) -> None:
        """Before the first version: make the schema, and refuse a place that holds somebody else's data."""
        if self.versions.exists():
            return
        if self.settings.path and not self._shares_its_place:
            self._refuse_foreign_files(self.settings.path)
        if (name := self.settings.schema_name) and not self.spark.catalog.databaseExists(quote_dotted(name)):
            self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {quote_dotted(name)}")
        for table in self.run_tables:
            table.exists()

    def prepare_scratch(self) -> None:
        self.scratch.create(from_arrow_schema(PARTS.append(pa.field("run", pa.string()))))

    def _refuse_foreign_files(self, path: str) -> None:
        """Tables inside another table or data set would spoil its reads, and its VACUUM would delete them."""
        files = list_files(self.spark, spark_path(self.spark, path), may_be_absent=True)
        if foreign := [file for file in files if not _IN_A_TABLE.search(file.path)]:
            raise StoreError(
                f"model ({self.label}): it holds files that swayrec did not create, such as "
                f"{foreign[0].name}, so it is left alone. Name a new or empty folder."
            )

    def history(self) -> list[Version]:
        """Every publication of a kept version, the current one last."""
        if not self.versions.exists():
            return []
        return versions_of(self.versions.read().withColumn("published", F.unix_micros("published")).collect())

    def version(self, number: int | None = None) -> Version:
        """The published version, or a kept one."""
        history = self.history()
        if not history:
            raise StoreError(
                f"model ({self.label}): no model has been published here. Run  swayrec fit  first."
            )
        for version in reversed(history):
            if number in (None, version.number):
                return version
        kept = ", ".join(map(str, sorted({version.number for version in history})))
        raise StoreError(f"model ({self.label}): there is no version {number}. Kept: {kept}.")

    def publish(self, run: str, manifest: Manifest) -> Version:
        """The step is read and written in one transaction, so two runs at once never get the same."""
        self.versions.create(self.spark.createDataFrame([], _VERSIONS).schema)
        self.versions.upgrade()
        return self._append_step("next", run, manifest, "true")

    def publish_again(self, version: Version) -> Version:
        still_kept = f"count_if(run = {literal(version.run)}) > 0"
        return self._append_step(str(version.number), version.run, version.manifest, still_kept)

    def _append_step(self, number: str, run: str, manifest: Manifest, condition: str) -> Version:
        name = self.versions.sql_name
        self.versions.run(
            f"INSERT INTO {name} SELECT next, {number}, {literal(run)}, current_timestamp(), "
            f"{literal(manifest.model_dump_json())} "
            f"FROM (SELECT coalesce(max(step), 0) + 1 AS next, {condition} AS go FROM {name}) WHERE go"
        )
        for version in reversed(self.history()):
            if version.run == run:
                return version
        raise StoreError(f"model ({self.label}): another job has just cleaned up that version.")

    def amend(self, run: str, manifest: Manifest) -> None:
        self.versions.run(
            f"UPDATE {self.versions.sql_name} SET manifest = {literal(manifest.model_dump_json())} "
            f"WHERE run = {literal(run)}"
        )

    def put(self, table: Table, run: str, rows: DataFrame) -> None:
        table.write(rows.withColumn("run", F.lit(run)), mergeSchema="true")  # format 1 has fewer columns

    def put_rejects(self, run: str, rows: DataFrame) -> None:
        if (forgotten := self.forgotten_users()) is not None and (named := likely_mentioned(forgotten, rows)):
            rows = rows.where(f"NOT {row_mentions(named)}")
        self.put(self.rejects, run, rows)

    def get(self, table: Table, run: str, pinned: bool = False) -> DataFrame:
        return (table.read_pinned() if pinned else table.read()).where(F.col("run") == run).drop("run")

    def discard(self, runs: Iterable[str], tables: Iterable[Table]) -> None:
        if listed := literals(runs):
            for table in tables:
                table.delete(f"run IN ({listed})")

    def put_parts(self, run: str, parts: Mapping[str, bytes]) -> None:
        rows = pa.concat_tables(cut(name, data) for name, data in parts.items())
        self.put(self.shared, run, from_arrow(self.spark, rows).coalesce(1))

    def get_parts(self, run: str, but: str = "", only: Sequence[str] = ()) -> dict[str, bytes]:
        name = F.col("name")
        return join(self.get(self.shared, run).where(name.isin(*only) if only else name != but))

    def forgotten_users(self) -> DataFrame | None:
        """user_id, as they are now."""
        return self.forgotten.read_pinned() if self.forgotten.exists() else None
