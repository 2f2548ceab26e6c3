"""The evaluate job: split, fit on the training part, score the rest, report."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from swayrec.data.manifest import understanding
from swayrec.evaluation.findings import Findings
from swayrec.evaluation.report import render
from swayrec.evaluation.result import Evaluation
from swayrec.evaluation.slices import ANY, CHOICE, DISLIKES, REPEAT, SYNTHETIC
from swayrec.evaluation.sums import WHOLE
from swayrec.evaluation.tables import comparisons_table, metrics_table
from swayrec.progress import Progress
from swayrec.settings import Settings
from swayrec.spark.evaluate import trial_model
from swayrec.spark.evaluate.examples import example_lists
from swayrec.spark.evaluate.experiment import Experiment, open_inputs, set_up
from swayrec.spark.evaluate.influence import influence_by_context
from swayrec.spark.evaluate.ratings import rating_tables
from swayrec.spark.evaluate.results import Results
from swayrec.spark.evaluate.scoring import score_methods
from swayrec.spark.evaluate.speed import depth_against_speed
from swayrec.spark.fit.training_data import gather, learn_shared
from swayrec.spark.inputs import Inputs
from swayrec.spark.store.model_store import Store
from swayrec.spark.validator import Validator


def evaluate(
    spark: SparkSession, settings: Settings, frames: Mapping[str, Any], progress: Progress
) -> Evaluation:
    results = Results(spark, settings.evaluate.place(settings.model))
    validator = Validator(settings, progress)
    results.prepare()
    inputs = open_inputs(spark, settings, frames)
    # All that is read of the model's own store is who has been forgotten.
    has_store = settings.model.path or settings.model.schema_name
    store = Store(spark, settings.model) if has_store else results.work
    with trial_model.erased_afterwards(results.work, validator):
        findings = measure(set_up(validator, inputs, store, results.work), validator)
    if "camf" in findings.comparison.methods:
        findings.tables.update(measure_ratings(validator, inputs, store))
    with progress.step("Writing the results"):
        return results.write(findings, render(findings), validator.run)


def measure(experiment: Experiment, validator: Validator) -> Findings:
    asked, progress = validator.settings.evaluate, validator.progress
    comparison, trials = experiment.comparison, experiment.trials
    first, test = trials[comparison.models[0]], experiment.tests[comparison.models[0]]
    with progress.step(f"Scoring {len(comparison.recommenders)} methods"):
        every = score_methods(trials, experiment.tests, comparison)
        sums = {kind: each for kind, each in every.items() if not kind.endswith(DISLIKES)}
        disliked = {kind: every[kind + DISLIKES] for kind in sums if kind + DISLIKES in every}
        items = [len(trial.catalogue) for trial in trials.values()]
        tables = {
            "metrics": metrics_table(sums, comparison, items, asked.confidence, disliked),
            "comparisons": comparisons_table(sums, comparison, asked.confidence),
        }
    real = next(each for kind, each in sums.items() if kind != SYNTHETIC)
    choices = real.rows_in(WHOLE)
    why = "test choices are of an item that is unknown, unavailable or excluded, so no list can hold it."
    validator.mismatch(real.counts["whose item was not eligible"], choices, why, fatal=False)
    strangers = real.counts["with no member that the model knows"]
    validator.mismatch(
        strangers, choices, "test choices have no member that the training part knows.", fatal=False
    )
    if first.manifest.has_group_log:
        with progress.step("Summing up the influences"):
            tables["influence"] = influence_by_context(first)
    if asked.examples:
        with progress.step("Making some lists to read"):
            tables["examples"] = example_lists(first, test, asked.examples, asked.seed)
    if asked.speed.groups:
        with progress.step("Timing the relevance lists"):
            tables["speed"] = depth_against_speed(first, test, comparison.ks)
    counts = {"test choices": choices, f"test choices {REPEAT}": real.rows_in((CHOICE, REPEAT, ANY))}
    counts |= {f"test choices {what}": count for what, count in real.counts.items() if count}
    if disliked:
        counts["test dislikes"] = sum(
            each.rows_in(WHOLE) for kind, each in disliked.items() if kind != SYNTHETIC
        )
    counts |= validator.counts | {"items": items[0]}
    notes = list(dict.fromkeys(progress.warnings))
    manifest = first.manifest
    understood = understanding(
        manifest.feedback, manifest.habits, validator.settings.recommend.exclude_chosen
    )
    if experiment.parts.test.feedback.scale:
        understood.append(
            "Only likes count as test choices. `disliked` is the share of the test dislikes that are listed."
        )
    return Findings(
        comparison, experiment.parts.description, asked.confidence, tables, counts, notes, understood
    )


def measure_ratings(validator: Validator, inputs: Inputs, store: Store) -> dict[str, pa.Table]:
    """These use every rating, whatever the split."""
    settings, ratings = trial_model.under("camf", validator.settings), inputs.get("choices")
    assert ratings is not None
    with validator.progress.step("Cross-validating the ratings"):
        data = trial_model.as_known(
            gather(Validator(settings), inputs, store, {"choices": ratings}), None, settings
        )
        return rating_tables(learn_shared(settings, data), data.logs["choices"])
