"""What `swayrec.status` returns."""

from collections import Counter
from datetime import datetime

from pydantic import BaseModel
from rich.table import Table

from swayrec.data.manifest import Manifest, Version
from swayrec.progress import size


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

    @staticmethod
    def of(
        location: str, format: int, history: list[Version], sizes: Counter[str], forgotten: int
    ) -> "Status":
        """`sizes` has the bytes of each run."""
        versions = [
            VersionStatus(
                **dict(kept.manifest), version=number, published_at=kept.published, bytes=sizes[kept.run]
            )
            for number, kept in sorted({version.number: version for version in history}.items())
        ]
        published = history[-1].number if history else None
        return Status(
            location=location,
            format=format,
            published=published,
            forgotten_users=forgotten,
            versions=versions,
        )

    def table(self) -> Table:
        names = "version", "published (UTC)", "job", "model", "log rows", "users", "items", "size", "seconds"
        table = Table(*names, box=None)
        for kept in self.versions:
            rows = sum(kept.counts.get(name, 0) for name in ("choices", "group choices", "scores"))
            number, when = (
                f"{kept.version}{' *' * (kept.version == self.published)}",
                f"{kept.published_at:%Y-%m-%d %H:%M}",
            )
            counts = map("{:,}".format, (rows, kept.counts["users with preferences"], kept.counts["items"]))
            table.add_row(
                number,
                when,
                kept.job,
                kept.model,
                *counts,
                size(kept.bytes),
                f"{sum(kept.seconds.values()):.0f}",
            )
        return table
