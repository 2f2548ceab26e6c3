import io
import re
import sys
import time
from functools import partial

import pytest
from rich.console import Console

from swayrec import progress
from swayrec.spark.tasks import counting_tasks


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_a_long_step_counts_its_tasks(spark, monkeypatch, capsys, place):
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.05)
    screen = io.StringIO()
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setenv("TERM", "xterm")
    shown = progress.Progress(Console(file=screen, force_terminal=True) if place == "terminal" else None)
    shown.counting_tasks = partial(counting_tasks, spark)
    with shown.step("Dawdling"):
        spark.sparkContext.parallelize(range(7), 7).foreach(lambda _: time.sleep(0.5))
    assert re.search(r"Dawdling: \d+ s, [1-6] of 7 tasks", screen.getvalue() + capsys.readouterr().out)
