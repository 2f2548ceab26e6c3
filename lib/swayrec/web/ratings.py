"""Ratings given through the service. Each is a file that never changes, so `update` reads it exactly once."""

import contextlib
import json
import os
import secrets
import threading
import time
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Any

from swayrec.data.feedback import APP_SCALE, Scale
from swayrec.errors import InputError
from swayrec.progress import log
from swayrec.serving.export.folder import write_file

_SETTLED_SECONDS = 2  # a folder's time may be coarser than two writes to it


class TakenIdError(InputError):
    """Another rating has that id."""


class Ratings:
    """Several processes may share the folder. Each has the others' ratings from its next `refresh` on."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._listed: tuple[int, Set[str]] | None = None  # the folder's time, and what was learned
        self._user_of: dict[str, str] = {}  # by the file's name
        self._by_user: dict[str, dict[str, dict[str, Any]]] = {}
        self._refused: set[str] = set()

    def __len__(self) -> int:
        return len(self._user_of)

    def add(self, rating_id: str, row: dict[str, Any]) -> bool:
        """False if it is there already, as after a retry."""
        file, unfinished = self.folder / f"r-{rating_id}.json", self.folder / f".{secrets.token_hex(8)}"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            write_file(unfinished, json.dumps(row).encode() + b"\n")
            with self._lock:
                if not file.exists():
                    unfinished.rename(file)
                    self._keep(file.name, row)
                    return True
        finally:
            unfinished.unlink(missing_ok=True)
        kept = self._read(file.name) or {}
        if any(kept.get(name) != row[name] for name in ("user_id", "item_id", "rating")):
            raise TakenIdError("Another rating was kept under that rating_id, and it stands.")
        return False

    def as_recent(
        self, user_ids: Iterable[str], learned: Set[str], scale: Scale | None
    ) -> list[dict[str, Any]]:
        """These users' rows, but for the files that the model has `learned` from, in the terms of its solo log."""
        with self._lock:
            named = [each for user in user_ids for each in sorted(self._by_user.get(user, {}).items())]
        rows = [row for name, row in named if name not in learned]
        likings = (APP_SCALE.liking_of(row["rating"]) for row in rows)
        weights = (scale.rating_at(each) if scale else None if each > 0 else 0 for each in likings)
        return [
            {"user_id": row["user_id"], "item_id": row["item_id"], "weight": weight, "time": row["time"]}
            for row, weight in zip(rows, weights, strict=True)
        ]

    def refresh(self, learned: Set[str]) -> None:
        """Read the files that are new and not `learned` from, and drop those that are gone."""
        held = {*self._user_of}
        try:
            state = self.folder.stat().st_mtime_ns, learned
            if state == self._listed and not self._refused:
                return
            self._listed = state if time.time() - state[0] / 1e9 > _SETTLED_SECONDS else None
            names = {name for name in os.listdir(self.folder) if name[0] not in "._"}
        except FileNotFoundError:
            self._listed, names = None, set()
        rows = {name: self._read(name) for name in names - held - learned}
        for name in (name for name, row in rows.items() if not row and name not in self._refused):
            log.warning(
                f"{self.folder / name} is not one rating as swayrec writes them, so it waits for `update`."
            )
        self._refused = {name for name, row in rows.items() if not row}
        with self._lock:
            for name in held - names:
                del self._by_user[self._user_of.pop(name)][name]
            for name, row in rows.items():
                if row:
                    self._keep(name, row)

    def _keep(self, name: str, row: dict[str, Any]) -> None:
        self._user_of[name] = row["user_id"]
        self._by_user.setdefault(row["user_id"], {})[name] = row

    def _read(self, name: str) -> dict[str, Any] | None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            row = json.loads((self.folder / name).read_bytes())
            has_all = all(isinstance(row[each], str) for each in ("user_id", "item_id", "time"))
            return row if has_all and APP_SCALE.lowest <= row["rating"] <= APP_SCALE.highest else None
        return None
