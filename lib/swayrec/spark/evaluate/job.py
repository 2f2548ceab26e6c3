"""The evaluate job: split, fit on the training part, score the rest, report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from swayrec.data.manifest import understanding
from swayrec.errors import InputError
from swayrec.evaluation.comparison import Comparison
from swayrec.evaluation.findings import Findings
from swayrec.evaluation.report import render
from swayrec.evaluation.result import Evaluation
from swayrec.evaluation.slices import ANY, CHOICE, DISLIKES, REPEAT, SYNTHETIC
from swayrec.evaluation.sums import WHOLE
from swayrec.evaluation.tables import comparisons_table, metrics_table
from swayrec.parsing.requests import rule_columns
from swayrec.progress import Progress
from swayrec.serving.rule_book import item_columns_of
from swayrec.settings import Settings
from swayrec.settings.checks import check_for
from swayrec.spark.evaluate import trial_model
from swayrec.spark.evaluate.held_out import HeldOut, held_out
from swayrec.spark.evaluate.influence import influence_by_context
from swayrec.spark.evaluate.ratings import rating_tables
from swayrec.spark.evaluate.results import Results
from swayrec.spark.evaluate.scoring import score_methods
from swayrec.spark.evaluate.speed import depth_against_speed
from swayrec.spark.evaluate.splits import Parts, split
from swayrec.spark.fit.training_data import gather, learn_shared, log_names
from swayrec.spark.inputs import Inputs
from swayrec.spark.store.model_store import Store
from swayrec.spark.validator import Validator


@dataclass(frozen=True)
class Experiment:
    parts: Parts
    test: HeldOut
    trials: dict[str, trial_model.TrialModel]


def evaluate(
    spark: SparkSession, settings: Settings, frames: Mapping[str, Any], progress: Progress
) -> Evaluation:
    settings = _as_testable(settings, progress)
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


def _as_testable(settings: Settings, progress: Progress) -> Settings:
    """Without what needs more of a request than a test choice has."""
    options, kept = settings.recommend, []
    for rule in options.rules:
        if names := rule_columns([rule], settings.context):
            progress.warn(f"The rule {rule} is left out, since test choices have no `{names[0]}`.")
        else:
            kept.append(rule)
    if options.lists_remembered:
        progress.warn("`rotation` and `take_turns` are left out, since no list came before a test choice.")
    options = options.model_copy(update={"rules": kept, "rotation": 0, "take_turns": False})
    return settings.model_copy(update={"recommend": options})


def open_inputs(spark: SparkSession, settings: Settings, frames: Mapping[str, Any]) -> Inputs:
    for model in settings.evaluate.models:
        check_for(
            "evaluate",
            trial_model.under(model, settings),
            [name for name in frames if frames[name] is not None],
        )
    return Inputs(spark, settings, trial_model.attributes_read(settings), frames)


def set_up(validator: Validator, inputs: Inputs, store: Store, work: Store) -> Experiment:
    """Split the logs, and fit each preference model on the training part."""
    by_model = {
        model: trial_model.under(model, validator.settings)
        for model in Comparison.of(validator.settings).methods
    }
    with validator.progress.step("Splitting the logs"):
        names = dict.fromkeys(name for settings in by_model.values() for name in log_names(settings, inputs))
        parts = split(
            {name: log for name in names if (log := inputs.get(name))}, inputs.get("test"), validator
        )
    if is_given := any(settings.takes_scores for settings in by_model.values()):
        given = "`scores`" if inputs.has("scores") else "Factors"
        validator.progress.warn(
            f"{given} are taken as they are. The test is fair only if no test choice shaped them."
        )
    options = validator.settings.recommend
    others = item_columns_of(options.rules) | {*options.max_per}
    data = gather(validator, inputs, store, parts.training, others=others, with_factors=is_given)
    if not data.factors and not any(log.count for log in data.logs.values()):
        raise InputError(f"evaluate.split: nothing is left to train on beside {parts.description}.")
    with validator.progress.step("Reading the test choices"):
        test = held_out(parts, data, inputs.get("users"), validator)
    validator.counts |= {f"training {name.replace('_', ' ')}": log.count for name, log in data.logs.items()}
    trials = {}
    for model, settings in by_model.items():
        own = replace(validator, settings=settings, run=f"{validator.run}-{model}", counts={})
        trials[model] = trial_model.fit_trial(own, work, data, parts.cut, test.joining)
    return Experiment(parts, test, trials)


def measure(experiment: Experiment, validator: Validator) -> Findings:
    asked, progress = validator.settings.evaluate, validator.progress
    comparison = Comparison.of(validator.settings)
    trials, test = experiment.trials, experiment.test
    first = next(iter(trials.values()))
    with progress.step(f"Scoring {len(comparison.recommenders)} methods"):
        every = score_methods(trials, test, comparison)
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
