"""What a store holds."""

from datetime import datetime

from pydantic import BaseModel
from pyspark.sql import functions as F
from rich.table import Table

from swayrec.progress import size
from swayrec.store.manifest import Manifest
from swayrec.store.model_store import Store


class VersionStatus(Manifest):
    version: int
    published_at: datetime
    bytes: int


class Status(BaseModel):
    location: str
    format: int
    published: int | None
    forgotten_users: int
    versions: list[VersionStatus]

    def table(self) -> Table:
        table = Table(
            "version",
            "published (UTC)",
            "job",
            "model",
            "log rows",
            "users",
            "items",
            "size",
            "seconds",
            box=None,
        )
        for kept in self.versions:
            rows = sum(kept.counts.get(name, 0) for name in ("choices", "group choices", "scores"))
            table.add_row(
                f"{kept.version}{' *' if kept.version == self.published else ''}",
                f"{kept.published_at:%Y-%m-%d %H:%M}",
                kept.job,
                kept.settings["preferences"]["model"],
                *(
                    f"{count:,}"
                    for count in (rows, kept.counts["users with preferences"], kept.counts["items"])
                ),
                size(kept.bytes),
                f"{sum(kept.seconds.values()):.0f}",
            )
        return table


def read_status(store: Store) -> Status:
    history = store.history()
    sizes: dict[str, int] = {}
    for table in (store.shared, store.profiles) if history else ():
        files = table.read().select("run", "_metadata.file_path", "_metadata.file_size").distinct()
        for run, total in files.groupBy("run").agg(F.sum("file_size")).collect():
            sizes[run] = sizes.get(run, 0) + total
    latest = {version.number: version for version in history}
    forgotten = store.forgotten_users()
    return Status(
        location=str(store.label),
        format=store.versions.format,
        published=history[-1].number if history else None,
        forgotten_users=0 if forgotten is None else forgotten.distinct().count(),
        versions=[
            VersionStatus(
                **dict(kept.manifest),
                version=number,
                published_at=kept.published,
                bytes=sizes.get(kept.run, 0),
            )
            for number, kept in sorted(latest.items())
        ],
    )
