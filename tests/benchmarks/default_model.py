"""The default model on each log, beside baselines, without each of its parts, and by the paper's methods.

python -m tests.benchmarks.default_model [LOG...] [--only model baselines ablation methods] [--validation]
"""

import argparse
import tempfile
from typing import get_args

import swayrec
from swayrec.models.blend.settings import Part
from tests.benchmarks.baselines import tuned_baselines
from tests.benchmarks.protocols import TASKS, TIMED_GROUPS

SECTIONS = ["model", "baselines", "ablation", "methods"]
PAPERS_METHODS = ["ctx_infl", "ctx_infl_mix", "infl", "avg", "lm", "ms", "dis", "fai", "exp"]


def parts_of(task):
    """The settings that leave out each part that the log can have."""
    has_times, has_groups = "time" in task.inputs["choices"], "group_choices" in task.inputs
    needs = dict.fromkeys(["recency", "order", "trend"], has_times) | {"item_context": task.context}
    needs |= dict.fromkeys(["company", "common", "repeat"], has_groups)
    parts = {part: {"without": [part]} for part in get_args(Part) if needs.get(part, True)}
    return (
        parts | {"links": {"links": False}} | ({"group taste": {"group_taste": False}} if has_groups else {})
    )


def report(name, sections, validation):
    task, trial = TASKS[name](validation), TASKS[name](True)

    def show(label, score, *notes):
        print(f"{name:17}{label:40}{task.measure}@{task.k:<3}{score:.4f}", *notes, flush=True)

    def blend(task, label, **settings):
        with tempfile.TemporaryDirectory() as folder:
            model = task.fit(folder, **settings)
            show(label, task.score(task.lists(model)), *model.summary.notes[-1:] * (not settings))
            if not settings and "group_choices" in task.inputs:
                show(f"{label}, equal weights", task.score(task.lists(model, method="avg")))

    if "model" in sections:
        blend(task, "blend")
        if name == "lightgcn-gowalla":
            blend(task, "blend, an 8% sample", sample_rows=len(task.inputs["choices"]) * 8 // 100)
    if "baselines" in sections:
        for baseline, (score, settings) in tuned_baselines(task, trial).items():
            show(baseline, score, settings)
    if "ablation" in sections:  # it decides which parts stay, so it never sees the test
        blend(trial, "validation: blend")
        for part, settings in parts_of(task).items():
            blend(trial, f"validation: without {part}", **settings)
    for model in ("tensor", "blend") if "methods" in sections and name in TIMED_GROUPS else ():
        with tempfile.TemporaryDirectory() as folder:
            preferences = {"model": model, "attributes": task.attributes}
            fitted = swayrec.fit(
                {"context": task.context, "preferences": preferences, "model": {"path": folder}},
                **task.inputs,
            )
            for method in PAPERS_METHODS:
                show(f"{model}, {method}", task.score(task.lists(fitted, method=method)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=[*TASKS], help=", ".join(TASKS))
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--validation", action="store_true", help="split the training rows, and leave the test alone"
    )
    arguments = parser.parse_args()
    for log in arguments.logs:
        report(log, arguments.only, arguments.validation)
