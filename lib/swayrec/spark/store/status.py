"""What a store holds."""

from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from swayrec.data.status import Status
from swayrec.spark.store.model_store import Store, versions_of
from swayrec.spark.store.table import FORMAT


def read_status(store: Store) -> Status:
    history, sizes = store.history(), Counter[str]()
    for table in (store.shared, store.profiles) if history else ():
        files = table.read().select("run", "_metadata.file_path", "_metadata.file_size").distinct()
        sizes.update(dict(files.groupBy("run").agg(F.sum("file_size")).collect()))
    forgotten = 0 if (users := store.forgotten_users()) is None else users.distinct().count()
    return Status.of(str(store.label), store.versions.format, history, sizes, forgotten)


def read_status_on_disk(folder: str) -> Status | None:
    """Without Spark, which takes ten times as long to start. None for anything but a store that this release reads."""
    if not find_spec("deltalake"):
        return None
    from deltalake import DeltaTable

    paths = {role: str(Path(folder, role)) for role in ("versions", "shared", "profiles", "forgotten")}
    tables = {
        role: DeltaTable(path) for role, path in paths.items() if any(Path(path).glob("_delta_log/*.json"))
    }
    properties = {role: table.metadata().configuration for role, table in tables.items()}
    if "versions" not in tables or not all(
        each.get("swayrec.role") == role and int(each["swayrec.format"]) <= FORMAT
        for role, each in properties.items()
    ):
        return None
    files = {
        role: pa.table(table.get_add_actions(flatten=True)).to_pylist() for role, table in tables.items()
    }

    def rows_of(role: str) -> list[dict]:
        return [
            row
            for file in files.get(role, ())
            for row in pq.ParquetFile(Path(paths[role], file["path"]), coerce_int96_timestamp_unit="us")
            .read()
            .to_pylist()
        ]

    sizes = Counter[str]()
    for file in (*files.get("shared", ()), *files.get("profiles", ())):
        sizes[file["partition.run"]] += file["size_bytes"]
    history = versions_of(
        (row | {"published": pa.scalar(row["published"]).value}).values() for row in rows_of("versions")
    )
    forgotten = len({row["user_id"] for row in rows_of("forgotten")})
    return Status.of(folder, int(properties["versions"]["swayrec.format"]), history, sizes, forgotten)
