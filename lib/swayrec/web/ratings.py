"""Ratings given through the service. Each is a file that never changes, so `update` reads it exactly once."""

import contextlib
import json
import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from swayrec.data.feedback import APP_SCALE, Scale
from swayrec.progress import log
from swayrec.serving.export.folder import write_file

_SETTLED_SECONDS = 2  # a folder's time may be coarser than two writes to it


class Ratings:
    """Several processes may share the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock, self._listed_at = folder, threading.Lock(), -1
        self._names: set[str] = set()
        self._by_user: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)

    def add(self, rating_id: str, row: dict[str, Any]) -> bool:
        """False if that id is there already, as after a retry."""
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = self.folder / f".{secrets.token_hex(8)}"
        try:
            write_file(unfinished, json.dumps(row).encode() + b"\n")
            os.link(unfinished, self.folder / f"r-{rating_id}.json")
        except FileExistsError:
            return False
        finally:
            unfinished.unlink(missing_ok=True)
        return True

    def as_recent(
        self, user_ids: Iterable[str], learned: Collection[str], scale: Scale | None
    ) -> list[dict[str, Any]]:
        """These users' rows, but for the files that the model has `learned` from, in the terms of its solo log."""
        with self._lock:
            self._read_new()
            rows = [
                row
                for user in user_ids
                for name, row in sorted(self._by_user.get(user, {}).items())
                if name not in learned
            ]
        likings = (APP_SCALE.liking_of(row["rating"]) for row in rows)
        weights = (scale.rating_at(each) if scale else None if each > 0 else 0 for each in likings)
        return [
            {"user_id": row["user_id"], "item_id": row["item_id"], "weight": weight, "time": row["time"]}
            for row, weight in zip(rows, weights, strict=True)
        ]

    def _read_new(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if (changed := self.folder.stat().st_mtime_ns) == self._listed_at:
                return
            is_settled = time.time() - changed / 1e9 > _SETTLED_SECONDS
            names = {name for name in os.listdir(self.folder) if name[0] not in "._"}
            if self._names - names:
                self._names, self._by_user = set(), defaultdict(dict)
            for name in names - self._names:
                self._read(name)
            self._names, self._listed_at = names, changed if is_settled else -1

    def _read(self, name: str) -> None:
        try:
            row = json.loads((self.folder / name).read_bytes())
            if not APP_SCALE.lowest <= row["rating"] <= APP_SCALE.highest or not (
                row["item_id"] and row["time"]
            ):
                raise ValueError(row["rating"])
            self._by_user[row["user_id"]][name] = row
        except (OSError, ValueError, KeyError, TypeError):
            log.warning(
                f"{self.folder / name} is not one rating as swayrec writes them, so it waits for `update`."
            )
