"""Commands in new processes, with numba's cache empty and then full. The data is the demo's."""

import shutil
import sys

import pyarrow.parquet as pq

from tests.benchmarks.timing import Ratio, note, timed
from tests.deployment import processes


def run(folder):
    panel = folder / "panel"

    def swayrec(*words, cache):
        env = processes.environment(NUMBA_CACHE_DIR=str(folder / cache))
        return timed(lambda: processes.run(sys.executable, "-m", "swayrec", *words, cwd=folder, env=env))[0]

    def demo():
        shutil.rmtree(panel, ignore_errors=True)
        return swayrec("demo", panel, cache="demo")

    def night(number):
        pq.write_table(last_rows, logs / f"night-{number}.parquet")
        return sum(swayrec(job, panel / "config.yaml", cache="nights") for job in ("update", "recommend"))

    yield Ratio("demo, cold", "warm", demo(), demo(), 1 / 1.4)
    logs, rows = panel / "choices.parquet", pq.read_table(panel / "choices.parquet")
    last_rows = rows.sort_by("time")[-len(rows) // 100 :]
    logs.unlink()
    logs.mkdir()
    pq.write_table(rows, logs / "past.parquet")
    swayrec("fit", panel / "config.yaml", cache="demo")
    yield Ratio("update and recommend, cold", "warm", night(1), night(2), 1 / 1.4)
    note(f"status: {swayrec('status', panel / 'config.yaml', cache='nights'):.1f} s")
