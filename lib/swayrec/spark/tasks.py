"""How far Spark is with the tasks that it is running."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from pyspark.sql import SparkSession

from swayrec.progress import CountTasks
from swayrec.spark.releases import is_connect, reports_progress


@contextlib.contextmanager
def counting_tasks(spark: SparkSession) -> Iterator[CountTasks]:
    latest = [(0, 0)]

    def note(stages: Iterable[Any] | None, done: bool = False, **_: Any) -> None:
        running = [] if done else [*(stages or ())]
        latest[0] = sum(each.num_completed_tasks for each in running), sum(each.num_tasks for each in running)

    def ask() -> tuple[int, int]:
        tracker = spark.sparkContext.statusTracker()
        stages = [*filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))]
        return sum(each.numCompletedTasks for each in stages), sum(each.numTasks for each in stages)

    with contextlib.ExitStack() as stack:
        if reports_progress(spark):
            spark.registerProgressHandler(note)  # type: ignore[arg-type]
            stack.callback(spark.removeProgressHandler, note)  # type: ignore[arg-type]
        yield (lambda: latest[0]) if is_connect(spark) else ask
