"""The default model's fit, with ten times the items and then ten times the rows. Simulated music logs."""

import swayrec
from tests.benchmarks.logs import default_music_settings
from tests.benchmarks.timing import Ratio, note, timed
from tests.benchmarks.watching import worker_memory
from tests.simulate.music import Library


def fit(folder, items, users):
    config = default_music_settings(folder / f"{items}-{users}", Library(items, users=users))
    with worker_memory() as peak:
        seconds, model = timed(lambda: swayrec.fit(config))
    note(f"{items:,} items, {model.summary.counts['choices']:,} rows: {seconds:.0f} s, {peak}")
    note(f"its steps: {model._published.manifest.seconds}")
    return seconds


def run(folder):
    fit(folder, 1000, 1000)  # warms Spark
    few_items, base = fit(folder, 36_153, 101_932), fit(folder, 361_533, 101_932)
    yield Ratio("fit, blend, 361,533 items", "a tenth of the items", base, few_items, 1 / 12)
    yield Ratio("fit, blend, 48M rows", "a tenth of the rows", fit(folder, 361_533, 1_019_318), base, 1 / 12)
