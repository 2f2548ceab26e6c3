"""A billion rows through fit. Simulated TV logs; it needs 30 GB of disk."""

import swayrec
from tests.benchmarks.logs import link_tv_logs, tv_settings
from tests.benchmarks.timing import Ratio, note, timed
from tests.benchmarks.watching import worker_memory


def fit(folder, slabs, model, files="*"):
    link_tv_logs(folder, slabs, files)
    with worker_memory() as peak:
        seconds, fitted = timed(lambda: swayrec.fit(tv_settings(folder, model)))
    counts = fitted.summary.counts
    note(f"{model}, {counts['choices'] + counts['group choices']:,} rows: {seconds:.0f} s, {peak}")
    note(f"its steps: {fitted._published.manifest.seconds}")
    return seconds


def run(folder):
    fit(folder / "warm-up", 1, "tensor", "last")
    small = fit(folder / "100M", 2, "tensor")
    yield Ratio("fit, tensor, 1B rows", "100M rows", fit(folder / "1B", 20, "tensor"), small, 1 / 12)
