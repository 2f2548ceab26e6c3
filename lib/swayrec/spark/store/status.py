"""What a store holds."""

from pyspark.sql import functions as F

from swayrec.data.status import Status, VersionStatus
from swayrec.spark.store.model_store import Store


def read_status(store: Store) -> Status:
    history = store.history()
    sizes: dict[str, int] = {}
    for table in (store.shared, store.profiles) if history else ():
        files = table.read().select("run", "_metadata.file_path", "_metadata.file_size").distinct()
        for run, total in files.groupBy("run").agg(F.sum("file_size")).collect():
            sizes[run] = sizes.get(run, 0) + total
    versions = [
        VersionStatus(
            **dict(kept.manifest), version=number, published_at=kept.published, bytes=sizes.get(kept.run, 0)
        )
        for number, kept in sorted({version.number: version for version in history}.items())
    ]
    forgotten = 0 if (users := store.forgotten_users()) is None else users.distinct().count()
    published = history[-1].number if history else None
    return Status(
        location=str(store.label),
        format=store.versions.format,
        published=published,
        forgotten_users=forgotten,
        versions=versions,
    )
