"""Pin what a source holds now, so that every pass sees the same rows and a later run finds the new ones."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from swayrec.errors import InputError
from swayrec.parsing.files.listing import File, format_of, is_local
from swayrec.settings.inputs import Source
from swayrec.spark.files import hollow_files, list_files
from swayrec.spark.inputs.formats.delimited import read_delimited
from swayrec.spark.inputs.formats.delta import DeltaSnapshot, sql_name
from swayrec.spark.inputs.formats.json_lines import read_json
from swayrec.spark.inputs.formats.parquet import read_parquet
from swayrec.spark.inputs.formats.xmltv import read_xmltv
from swayrec.spark.inputs.input import Checkpoint, NotAppendOnly
from swayrec.spark.inputs.raw_table import RawTable


class Snapshot(Protocol):
    @property
    def checkpoint(self) -> Checkpoint | None: ...

    def read(self) -> RawTable: ...

    def read_since(self, checkpoint: Checkpoint) -> RawTable | None:
        """The rows appended since `checkpoint`, or None when there are none."""


@dataclass(frozen=True)
class Untracked:
    table: RawTable
    checkpoint = None

    def read(self) -> RawTable:
        return self.table

    def read_since(self, checkpoint: Checkpoint) -> RawTable | None:
        raise NotAppendOnly("only files and Delta tables tell which of their rows are new.")


@dataclass(frozen=True)
class FilesSnapshot:
    spark: SparkSession
    source: Source
    files: Sequence[File]
    wanted: Set[str]  # folded column names, by which a header is found

    @property
    def checkpoint(self) -> Checkpoint:
        return {"files": [list(file) for file in self.files]}

    def read(self) -> RawTable:
        return self._read(self._filled or self.files)

    def read_since(self, checkpoint: Checkpoint) -> RawTable | None:
        if "files" not in checkpoint:
            raise NotAppendOnly("it was a table before, and is files now.")
        before = {File(*file) for file in checkpoint["files"]}
        if changed := before.difference(self.files):
            raise NotAppendOnly(f"{min(changed).path} was changed or removed. Add new rows as new files.")
        added = [file for file in self._filled if file not in before]
        return self._read(added) if added else None

    @cached_property
    def _filled(self) -> list[File]:
        """A quiet day's file has no rows, and often other columns or types than the rest."""
        hollow = hollow_files(self.spark, self.files, self.source.format or format_of(self.files))
        return [file for file in self.files if file not in hollow]

    def _read(self, files: Sequence[File]) -> RawTable:
        match self.source.format or format_of(files):
            case "parquet":
                return read_parquet(self.spark, files, self.source.path or "")
            case "json":
                return read_json(self.spark, files, self.source)
            case "xmltv":
                return read_xmltv(self.spark, files, self.source)
        return read_delimited(self.spark, files, self.source, self.wanted)


def take_snapshot(spark: SparkSession, source: Source, wanted: Set[str]) -> Snapshot:
    path = source.path
    if path is None:
        delta = DeltaSnapshot.latest(spark, source)
        return delta or Untracked(RawTable.of(spark.table(sql_name(source)), F.lit(source.table)))
    may_be_delta = not is_local(path) or Path(path, "_delta_log").is_dir()
    if may_be_delta and (delta := DeltaSnapshot.latest(spark, source)):
        return delta
    if source.format == "delta" or (may_be_delta and is_local(path)):
        spark.read.format("delta").load(path)  # says what is wrong with it
        raise InputError("it is not a Delta table.")
    if files := list_files(spark, path):
        return FilesSnapshot(spark, source, files, wanted)
    raise InputError("it is empty. (Spark also skips files whose names start with _ or a dot.)")
