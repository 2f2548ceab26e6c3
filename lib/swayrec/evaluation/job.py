"""The evaluate job: split, fit on the training part, score the rest, report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from swayrec.errors import InputError, SettingsError
from swayrec.evaluation.contest import contest
from swayrec.evaluation.findings import Findings
from swayrec.evaluation.held_out import DISLIKED, SYNTHETIC, HeldOut, held_out
from swayrec.evaluation.influence import influence_by_context
from swayrec.evaluation.lineup import Lineup
from swayrec.evaluation.ratings import rating_tables
from swayrec.evaluation.report import render
from swayrec.evaluation.results import Evaluation, Results
from swayrec.evaluation.slices import ANY, CHOICE, REPEAT
from swayrec.evaluation.speed import depth_against_speed
from swayrec.evaluation.splits import Parts, split
from swayrec.evaluation.sums import WHOLE
from swayrec.evaluation.tables import comparisons_table, metrics_table
from swayrec.evaluation.trial import Trial, as_known, attributes_read, erased_afterwards, fit_trial, under
from swayrec.fitting.material import gather, learn_shared, log_names
from swayrec.inputs import Inputs
from swayrec.progress import Progress
from swayrec.screening import Screening
from swayrec.settings import Settings
from swayrec.settings.checks import check_for
from swayrec.settings.model import ModelName
from swayrec.store.manifest import understanding
from swayrec.store.model_store import Store


@dataclass(frozen=True)
class Experiment:
    parts: Parts
    test: HeldOut
    trials: dict[ModelName, Trial]


def evaluate(
    spark: SparkSession, settings: Settings, frames: Mapping[str, Any], progress: Progress
) -> Evaluation:
    results, screening = (
        Results(spark, settings.evaluate.place(settings.model)),
        Screening(settings, progress),
    )
    results.prepare()
    inputs = open_inputs(spark, settings, frames)
    # All that is read of the model's own store is who has been forgotten.
    has_store = settings.model.path or settings.model.schema_name
    store = Store(spark, settings.model) if has_store else results.work
    with erased_afterwards(results.work, screening):
        findings = measure(set_up(screening, inputs, store, results.work), screening)
    if "camf" in findings.lineup.methods:
        findings.tables.update(measure_ratings(screening, inputs, store))
    with progress.step("Writing the results"):
        return results.write(findings, render(findings), screening.run)


def open_inputs(spark: SparkSession, settings: Settings, frames: Mapping[str, Any]) -> Inputs:
    for model in settings.evaluate.models:
        check_for("evaluate", under(model, settings), [name for name in frames if frames[name] is not None])
    inputs = Inputs.for_learning(spark, settings, attributes_read(settings), frames)
    if settings.recommend.max_per and not inputs.has("items"):
        raise SettingsError("inputs.items is missing: recommend.max_per names its columns.")
    return inputs


def set_up(screening: Screening, inputs: Inputs, store: Store, work: Store) -> Experiment:
    """Split the logs, and fit each preference model on the training part."""
    by_model = {model: under(model, screening.settings) for model in Lineup.of(screening.settings).methods}
    with screening.progress.step("Splitting the logs"):
        names = dict.fromkeys(name for settings in by_model.values() for name in log_names(settings, inputs))
        parts = split(
            {name: log for name in names if (log := inputs.get(name))}, inputs.get("test"), screening
        )
    if "given" in by_model:
        screening.progress.warn(
            "`scores` are taken as they are. The test is fair only if no test choice shaped them."
        )
    material = gather(screening, inputs, store, parts.training)
    if not any(log.count for log in material.logs.values()):
        raise InputError(f"evaluate.split: nothing is left to train on beside {parts.description}.")
    with screening.progress.step("Reading the test choices"):
        groups = material.logs["group_choices"].rows if "group_choices" in material.logs else None
        test = held_out(
            parts,
            groups,
            inputs.get("users"),
            material.availability is not None,
            material.forgotten,
            screening,
        )
    screening.counts |= {
        f"training {name.replace('_', ' ')}": log.count for name, log in material.logs.items()
    }
    trials = {}
    for model, settings in by_model.items():
        own = replace(screening, settings=settings, run=f"{screening.run}-{model}", counts={})
        trials[model] = fit_trial(own, work, material, parts.cut, test.joining)
    return Experiment(parts, test, trials)


def measure(experiment: Experiment, screening: Screening) -> Findings:
    asked, progress, lineup = screening.settings.evaluate, screening.progress, Lineup.of(screening.settings)
    trials, test = experiment.trials, experiment.test
    first = next(iter(trials.values()))
    with progress.step(f"Scoring {len(lineup.contenders)} methods"):
        every = contest(trials, test, lineup)
        sums = {kind: each for kind, each in every.items() if not kind.endswith(DISLIKED)}
        disliked = {kind: every[kind + DISLIKED] for kind in sums if kind + DISLIKED in every}
        items = [len(trial.catalogue) for trial in trials.values()]
        tables = {
            "metrics": metrics_table(sums, lineup, items, asked.confidence, disliked),
            "comparisons": comparisons_table(sums, lineup, asked.confidence),
        }
    real = next(each for kind, each in sums.items() if kind != SYNTHETIC)
    choices = real.rows_in(WHOLE)
    screening.mismatch(
        real.counts["whose item was not eligible"],
        choices,
        "test choices are of an item that is unknown, unavailable or excluded, so no list can hold it.",
        fatal=False,
    )
    strangers = real.counts["with no member that the model knows"]
    screening.mismatch(
        strangers, choices, "test choices have no member that the training part knows.", fatal=False
    )
    if first.manifest.has_group_log:
        with progress.step("Summing up the influences"):
            tables["influence"] = influence_by_context(first)
    if asked.speed.groups:
        with progress.step("Timing the relevance lists"):
            tables["speed"] = depth_against_speed(first, test, lineup.ks)
    counts = {"test choices": choices, f"test choices {REPEAT}": real.rows_in((CHOICE, REPEAT, ANY))}
    counts |= {f"test choices {what}": count for what, count in real.counts.items() if count}
    if disliked:
        counts["test dislikes"] = sum(
            each.rows_in(WHOLE) for kind, each in disliked.items() if kind != SYNTHETIC
        )
    counts |= screening.counts | {"items": items[0]}
    notes = list(dict.fromkeys(progress.warnings))
    manifest = first.manifest
    understood = understanding(
        manifest.feedback, manifest.habits, screening.settings.recommend.exclude_chosen
    )
    if experiment.parts.test.feedback.scale:
        understood.append(
            "Only likes count as test choices. `disliked` is the share of the test dislikes that are listed."
        )
    return Findings(lineup, experiment.parts.description, asked.confidence, tables, counts, notes, understood)


def measure_ratings(screening: Screening, inputs: Inputs, store: Store) -> dict[str, pa.Table]:
    """These use every rating, whatever the split."""
    settings, ratings = under("camf", screening.settings), inputs.get("choices")
    assert ratings is not None
    with screening.progress.step("Cross-validating the ratings"):
        material = as_known(gather(Screening(settings), inputs, store, {"choices": ratings}), None, settings)
        return rating_tables(learn_shared(settings, material), material.logs["choices"])
