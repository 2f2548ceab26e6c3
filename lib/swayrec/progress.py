"""What a job says while it runs, and when it is done."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

log = logging.getLogger("swayrec")

CountTasks = Callable[[], tuple[int, int]]  # Spark's tasks that are done, and all that it is running
_TICK_SECONDS = 1.0


class Progress:
    """Times a job's steps and keeps its warnings. It shows them on a console, or else logs them.

    In a terminal or a notebook, a step that is running has a line that keeps count of its time and tasks.
    """

    def __init__(self, console: "Console | None" = None) -> None:
        self.console = console
        self.seconds: dict[str, float] = {}
        self.warnings: list[str] = []
        self.counting_tasks: Callable[[], contextlib.AbstractContextManager[CountTasks]] | None = None

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        with self._kept_up(name, began):
            yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - began, 2)
        self._say(logging.INFO, f"{name} ({time.perf_counter() - began:.1f} s)", "dim")

    @contextlib.contextmanager
    def _kept_up(self, name: str, began: float) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            show: Callable[[str], None]
            if self.console and self.console.is_terminal:
                show = stack.enter_context(self.console.status(name)).update
            elif "ipykernel" in sys.modules and not (self.console and self.console.quiet):
                show = stack.enter_context(_rewritten_line())
            else:
                yield
                return
            count = stack.enter_context(self.counting_tasks()) if self.counting_tasks else lambda: (0, 0)

            def tick() -> None:
                while not stop.wait(_TICK_SECONDS):
                    done, tasks = count()
                    show(
                        f"{name}: {time.perf_counter() - began:.0f} s"
                        + f", {done:,} of {tasks:,} tasks" * (tasks > 0)
                    )

            stop, ticker = threading.Event(), threading.Thread(target=tick, daemon=True)
            ticker.start()
            stack.callback(ticker.join, 2 * _TICK_SECONDS)
            stack.callback(stop.set)
            yield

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


@contextlib.contextmanager
def _rewritten_line() -> Iterator[Callable[[str], None]]:
    """The last text stays, without its count of tasks. Nothing is printed for a step that is over at once."""
    shown = [""]

    def show(text: str, end: str = "") -> None:
        print(f"\r{text:<{len(shown[0])}}", end=end, flush=True)
        shown[0] = text

    try:
        yield show
    finally:
        if shown[0]:
            show(shown[0].partition(" s, ")[0].removesuffix(" s") + " s", "\n")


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


def printable(text: str) -> str:
    """On one line, with nothing that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def size(count: float) -> str:
    power = min(4, (len(str(int(count))) - 1) // 3)
    return f"{count / 1000**power:.3g} {['B', 'kB', 'MB', 'GB', 'TB'][power]}"
