"""Where findings are kept: a Delta table for each, and the report as a file where the place is a folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
from pyspark.sql import SparkSession

from swayrec.errors import StoreError
from swayrec.evaluation.findings import Findings
from swayrec.evaluation.result import Evaluation
from swayrec.parsing.files.listing import is_local
from swayrec.settings.learning import ModelStore
from swayrec.spark.file_system import spark_path
from swayrec.spark.releases import from_arrow
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.table import Table

TABLES = ("metrics", "comparisons", "influence", "speed", "rating_errors", "conditions", "report")
SIGNATURE = "<!DOCTYPE html>\n<!-- Written by `swayrec evaluate`, which replaces it on its next run. -->\n"


class Results:
    def __init__(self, spark: SparkSession, place: ModelStore) -> None:
        self._spark, prefix = spark, "" if place.path else "evaluation_"
        self.work = Store(spark, place, f"{prefix}work_")
        places = {
            name: (place.path and f"{place.path}/{name}", f"{place.schema_name}.{prefix}{name}")
            for name in TABLES
        }
        self._tables = {name: Table(spark, f"evaluation {name}", *places[name]) for name in TABLES}
        self._file = (
            Path(place.path, "report.html")
            if place.path and is_local(spark_path(spark, place.path))
            else None
        )

    def prepare(self) -> None:
        """Refuse somebody else's table or file before the work starts."""
        self._check_file()
        self.work.prepare()
        for table in self._tables.values():
            table.exists()

    def write(self, findings: Findings, html: str, run: str) -> Evaluation:
        """Replace the last evaluation. A table that this one does not fill is emptied."""
        counts = pa.array([list(findings.counts.items())], pa.map_(pa.string(), pa.int64()))
        report = pa.table(
            {"verdict": [findings.verdict], "split": [findings.split], "counts": counts, "html": [html]}
        )
        tables = findings.tables | {"report": report}

        def replace(name: str) -> None:
            if (rows := tables.get(name)) is None:
                self._tables[name].delete("true")
            else:
                rows = rows.append_column("run", pa.repeat(run, rows.num_rows))
                self._tables[name].overwrite(from_arrow(self._spark, rows).coalesce(1))

        with ThreadPoolExecutor(len(TABLES)) as pool:  # a commit this small is mostly waiting
            list(pool.map(replace, TABLES))
        where = f"Tables: {self.work.label}"
        if self._file is None:
            return Evaluation(
                findings, html, f"{where}\nReport: the column `html` of {self._tables['report'].label}"
            )
        self._check_file()
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.write_text(SIGNATURE + html, encoding="utf-8")
        return Evaluation(findings, html, f"{where}\nReport: {self._file}")

    def _check_file(self) -> None:
        if (file := self._file) is None:
            return
        is_ours = file.is_file() and file.read_text("utf-8", "replace").startswith(SIGNATURE)
        if file.parent.is_file() or (file.exists() and not is_ours):
            raise StoreError(
                f"evaluate.output: {file if file.exists() else file.parent} is a file that swayrec did not "
                "write, so it is left alone. Name a new or empty place."
            )
