"""`swayrec evaluate` on the simulated panel at the paper's size: all methods against one.

    python -m tests.benchmarks.evaluation [FOLDER]

All methods run first, so that the JVM's warm-up counts against them. Popularity is scored in both runs.
"""

import sys
import tempfile
import time
from pathlib import Path

import swayrec
from swayrec.demo import write_panel
from swayrec.progress import Progress
from swayrec.settings.loading import load_settings
from swayrec.simulate.tv import Panel
from swayrec.spark.session import spark_session

AS_IN_THE_PAPER = ["preferences.model=tensor", "recommend.method=ctx_infl", "evaluate.split={at: 2013-02-16}"]
AS_IN_THE_PAPER += ["evaluate.baselines=[]"]


def timed(config, *overrides):
    progress, began = Progress(), time.perf_counter()
    evaluation = swayrec.evaluate(load_settings(config, [*AS_IN_THE_PAPER, *overrides]), progress=progress)
    seconds = time.perf_counter() - began
    print(evaluation, progress.seconds, sep="\n", end="\n\n", flush=True)
    return seconds, sum(spent for step, spent in progress.seconds.items() if step.startswith("Scoring"))


def main(folder):
    config = write_panel(Path(folder), Panel())
    spark_session()
    every = timed(config)
    one = timed(config, "evaluate.methods=[ctx_infl]", "evaluate.output.path=one_method")
    for name, many, single in zip(("the whole job", "scoring alone"), every, one, strict=True):
        print(f"{name}: all methods {many:.1f} s, one {single:.1f} s, ratio {many / single:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if len(sys.argv) > 1 else scratch)
