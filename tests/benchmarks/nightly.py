"""What an update costs beside a full fit, on simulated TV logs; and how far 30 nights of updates drift from one."""

import pandas as pd

import swayrec
from swayrec.simulate.tv import Panel
from tests.benchmarks.logs import LOGS, link_tv_logs, tv_settings
from tests.benchmarks.protocols import TASKS, tv_panel
from tests.benchmarks.timing import Ratio, note, timed
from tests.benchmarks.watching import worker_memory

NIGHTS = 30


def cost(folder, model_name, target):
    link_tv_logs(folder, 2, "[0-9]")
    config = tv_settings(folder, model_name)
    with worker_memory() as peak:
        full, model = timed(lambda: swayrec.fit(config))
    note(f"fit: {model._published.manifest.seconds}, {peak}")
    link_tv_logs(folder, 2, "last")
    with worker_memory() as peak:
        added, model = timed(lambda: swayrec.update(config))
    note(f"update: {model._published.manifest.seconds}, {peak}")
    assert model._published.manifest.job == "update"
    return Ratio(f"update, {model_name}, 1% on 100M rows", "fit of the other 99%", added, full, target)


def drift(folder, label, task, model_name):
    """The last days of the task's training rows come a night at a time."""
    config = {
        "inputs": {name: {"path": folder / name} for name in LOGS},
        "context": task.context,
        "preferences": {"model": model_name, "attributes": task.attributes},
        "model": {"path": folder / "updated"},
    }
    others = {name: table for name, table in task.inputs.items() if name not in LOGS}
    end, full_fits = max(task.inputs[name].time.max() for name in LOGS), []
    for night in range(NIGHTS + 1):
        for name in LOGS:
            log = task.inputs[name]
            nights = (NIGHTS - (end - log.time) // pd.Timedelta(days=1)).clip(lower=0)
            (folder / name).mkdir(parents=True, exist_ok=True)
            if len(rows := log[nights == night]):
                rows.to_parquet(folder / name / f"{night}.parquet", index=False, coerce_timestamps="us")
        updated = swayrec.update(config, **others)
        full_fits += [night] * (updated._published.manifest.job != "update")
    refitted = swayrec.fit(config | {"model": {"path": folder / "refitted"}}, **others)
    ours, fresh = (task.score(task.lists(model)) for model in (updated, refitted))
    note(
        f"{label}, {model_name}, {NIGHTS} nights with full fits on {full_fits}: {task.measure}@{task.k} "
        f"{ours:.4f} updated, {fresh:.4f} refitted"
    )


def run(folder):
    panel = tv_panel(panel=Panel(users=500))
    drift(folder / "real", "Kuala Lumpur", TASKS["kualalumpur"](), "blend")
    for model_name, target in (("blend", 4), ("tensor", 3)):
        drift(folder / f"drift-{model_name}", "simulated TV", panel, model_name)
        yield cost(folder / f"cost-{model_name}", model_name, target)
