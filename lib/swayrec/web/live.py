"""The export that is being served, which a newer one replaces between two requests."""

import contextlib
import gc
import threading
import weakref
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from swayrec.errors import SettingsError, SwayrecError
from swayrec.parsing.requests import ID_COLUMNS
from swayrec.progress import log
from swayrec.serving.export.contents import Export
from swayrec.serving.export.folder import read_header
from swayrec.web.items import Items
from swayrec.web.ratings import Ratings

POLL_SECONDS, _LISTED_USERS = 1.0, 5000
_LONGEST_PAUSE = 30.0  # between tries at one bad export, which may yet be completed


class Served:
    """All that answers a request. One request uses one of these throughout, so no answer is mixed."""

    def __init__(self, folder: Path, plugins: Collection[str]) -> None:
        self.export = export = Export(folder, plugins, {})
        export.check()
        self.local, self.version = export.local, export.description.number
        self.items, self.ratings_read = Items(export), frozenset(export.description.ratings_read)
        self.some_users = sorted(
            export.users.some_keys(_LISTED_USERS).to_pylist(), key=lambda each: (len(each), each)
        )
        self._warm_up()

    def _warm_up(self) -> None:
        """Build the indexes, and load the kernels, before a request waits for them."""
        catalogue, members = self.export.catalogue, [*self.some_users[:2], "\0"]
        item, rules = catalogue.ids[0].as_py(), self.export.settings.recommend.rules
        context = {rule.match: None for rule in rules if rule.match and rule.match not in ID_COLUMNS}
        time = self.items.usual_time() or datetime.now(UTC)
        for asked in (members, members[-1:]):
            self.local.recommend(asked, time=time, context=context, group_id=0, shown=[], explain=True)
        self.local.recommend(
            members, time=time, context=context, group_id=0, shown=[], recent={members[0]: [item]}
        )
        self.local.similar(item)


class Live:
    def __init__(self, folder: Path, ratings: Path, plugins: Collection[str]) -> None:
        self._folder, self._plugins, self.ratings = folder, plugins, Ratings(ratings)
        self._retired: weakref.WeakSet[Export] = weakref.WeakSet()
        self.problem: str | None = None  # why the export in the folder is not the one served
        self.served = Served(folder, plugins)
        try:
            self.ratings.refresh(self.served.ratings_read)
        except OSError as error:
            raise SettingsError(
                f"{ratings} cannot hold the ratings: {error.strerror}. Name a folder with --ratings."
            ) from None

    def refresh(self) -> None:
        try:
            if read_header(self._folder) != self.served.export.generation.header:
                newer = Served(self._folder, self._plugins)
                self._retired.add(self.served.export)
                self.served = newer
                log.info(f"Now serving model version {self.served.version}.")
            self.problem = None
        except Exception as error:
            if (problem := str(error) if isinstance(error, SwayrecError) else repr(error)) != self.problem:
                log.warning(f"Still serving model version {self.served.version}. {problem}")
            self.problem = problem
        with contextlib.suppress(OSError):  # lists go on with the ratings that were read
            self.ratings.refresh(self.served.ratings_read)
        if self._retired:  # it is in a cycle, and would keep its files and its memory for long
            gc.collect()

    def watch(self, stop: threading.Event) -> None:
        pause = POLL_SECONDS
        while not stop.wait(pause):
            self.refresh()
            pause = min(1.3 * pause, _LONGEST_PAUSE) if self.problem else POLL_SECONDS
