"""What a job says while it runs, and when it is done."""

import contextlib
import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("swayrec")


class Progress:
    """Times a job's steps and keeps its warnings. It shows them on a console, or else logs them."""

    def __init__(self, console: "Console | None" = None) -> None:
        self.console = console
        self.seconds: dict[str, float] = {}
        self.warnings: list[str] = []

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        with self.console.status(name) if self.console else contextlib.nullcontext():
            yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - began, 2)
        self._say(logging.INFO, f"{name} ({time.perf_counter() - began:.1f} s)", "dim")

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._say(logging.WARNING, message, "yellow")

    def _say(self, level: int, message: str, style: str) -> None:
        if self.console:
            self.console.print(
                message, style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
            )
        else:
            log.log(level, message)


@dataclass
class Summary:
    headline: str
    counts: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        figures = {
            name: f"{count:,}" if isinstance(count, int) else f"{count:,.4g}"
            for name, count in self.counts.items()
        }
        left, right = (max(map(len, column), default=0) for column in (figures, figures.values()))
        rows = [f"  {name:<{left}}  {figure:>{right}}" for name, figure in figures.items()]
        return "\n".join([self.headline, *rows, *self.notes])

    __repr__ = __str__


def examples(values: Iterable[object]) -> str:
    return ", ".join(repr(str(value)[:60]) for value, _ in zip(values, range(3), strict=False))


def size(count: float) -> str:
    power = min(4, (len(str(int(count))) - 1) // 3)
    return f"{count / 1000**power:.3g} {['B', 'kB', 'MB', 'GB', 'TB'][power]}"
