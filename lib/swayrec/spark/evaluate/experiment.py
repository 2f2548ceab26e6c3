"""Split the logs, and fit every model, variant and baseline on the training part."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import SparkSession
from rich.console import Console

from swayrec.errors import InputError
from swayrec.evaluation.comparison import Comparison
from swayrec.parsing.requests import rule_columns
from swayrec.progress import Progress
from swayrec.serving.rule_book import item_columns_of
from swayrec.settings import Settings
from swayrec.settings.checks import check_for
from swayrec.settings.variants import variants_of
from swayrec.spark.evaluate import trial_model
from swayrec.spark.evaluate.baselines import baselines
from swayrec.spark.evaluate.held_out import HeldOut, held_out
from swayrec.spark.evaluate.splits import Parts, split
from swayrec.spark.evaluate.trial_model import TrialModel, fit_trial, under
from swayrec.spark.fit.training_data import TrainingData, gather, log_names
from swayrec.spark.inputs import Inputs
from swayrec.spark.store.model_store import Store
from swayrec.spark.validator import Validator


@dataclass(frozen=True)
class Experiment:
    parts: Parts
    comparison: Comparison
    trials: dict[str, TrialModel]  # in the comparison's order
    tests: dict[str, HeldOut]  # the same choices for each, in its own dimensions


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
        check_for("evaluate", under(model, settings), [name for name in frames if frames[name] is not None])
    return Inputs(spark, settings, trial_model.attributes_read(settings), frames)


def set_up(validator: Validator, inputs: Inputs, store: Store, work: Store) -> Experiment:
    progress = validator.progress
    variants = {name: _as_testable(each, progress) for name, each in variants_of(validator.settings).items()}
    settings = _as_testable(validator.settings, progress)
    by_model = {model: under(model, settings) for model in Comparison.of(settings).methods}
    served = [each.recommend for each in (settings, *variants.values())]
    others = {name for options in served for name in (*item_columns_of(options.rules), *options.max_per)}
    with progress.step("Splitting the logs"):
        parts = _split(inputs, [*by_model.values()], validator)
    if is_given := any(each.takes_scores for each in by_model.values()):
        given = "`scores`" if inputs.has("scores") else "Factors"
        progress.warn(f"{given} are taken as they are. The test is fair only if no test choice shaped them.")
    data = gather(validator, inputs, store, parts.training, others=others, with_factors=is_given)
    if not data.factors and not any(log.count for log in data.logs.values()):
        raise InputError(f"evaluate.split: nothing is left to train on beside {parts.description}.")
    with progress.step("Reading the test choices"):
        test = held_out(parts, data, inputs.get("users"), validator)
    validator.counts |= {f"training {name.replace('_', ' ')}": log.count for name, log in data.logs.items()}
    trials: dict[str, TrialModel] = {}

    def validator_for(own: Settings) -> Validator:
        return replace(validator, settings=own, run=f"{validator.run}-{len(trials)}", counts={})

    def fit(own: Settings, training: TrainingData) -> TrialModel:
        return fit_trial(validator_for(own), work, training, parts.cut, test.joining)

    for model, own in by_model.items():
        trials[model] = fit(own, data)
    first, tests = trials[settings.preferences.model], {}
    for name, own in variants.items():
        if not settings.changed_since(own) and own.inputs == settings.inputs:
            trials[name] = first.served_with(own.recommend, progress)
            continue
        own, theirs = under(own.preferences.model, own), inputs.under(own)
        training = _split(theirs, [own], validator_for(own), parts.cut).training
        trials[name] = fit(own, gather(validator_for(own), theirs, store, training, others=others))
        if "context" in settings.changed_since(own):
            tester = validator_for(settings.model_copy(update={"context": own.context}))
            own_parts = _split(inputs.under(tester.settings), [*by_model.values()], tester, parts.cut)
            tests[name] = held_out(own_parts, data, None, tester)
    for name, (own, learned_from) in baselines(data, first.manifest, validator).items():
        with progress.step(f"Fitting the baseline {name}"):  # its warnings would be no news
            silent = replace(validator_for(own), progress=Progress(Console(quiet=True)))
            trials[name] = fit_trial(silent, work, learned_from, parts.cut, test.joining)
    named = {name: trial.options.method for name, trial in trials.items() if name not in by_model}
    return Experiment(parts, Comparison.of(settings, named), trials, dict.fromkeys(trials, test) | tests)


def _split(inputs: Inputs, learners: list[Settings], validator: Validator, cut: int | None = None) -> Parts:
    names = dict.fromkeys(name for settings in learners for name in log_names(settings, inputs))
    return split(
        {name: log for name in names if (log := inputs.get(name))}, inputs.get("test"), validator, cut
    )
