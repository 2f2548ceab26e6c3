"""The update job: add what was appended since the published version, or refit and say why."""

from dataclasses import replace

import numpy as np

from swayrec.arrays.arrow import from_bytes
from swayrec.arrays.sparse import widen
from swayrec.data.anchors import anchors_in
from swayrec.data.habits import Habits
from swayrec.data.items import ItemIndex
from swayrec.data.manifest import Version
from swayrec.data.vocabulary import OWN, Vocabulary
from swayrec.learning.guide import overlaid
from swayrec.learning.shared_model import SharedModel
from swayrec.settings import Settings
from swayrec.spark.fit.habits import learn_habits
from swayrec.spark.fit.job import publish
from swayrec.spark.fit.log_stats import met_rows
from swayrec.spark.fit.past import Past
from swayrec.spark.fit.training_data import Base, TrainingData, gather, learn_shared, log_names, row_counts
from swayrec.spark.inputs import Inputs, NotAppendOnly
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.upkeep import clean_up, only_warning
from swayrec.spark.validator import Validator

_LOGS = ("choices", "group_choices", "log", "scores")


class _MustRefitError(Exception):
    """The reason why the stored sums cannot be added to."""


def update(validator: Validator, inputs: Inputs, store: Store) -> Version:
    """When nothing is new, returns the published version with a note that says so."""
    store.prepare()
    settings, history = validator.settings, store.history()
    past, reason = Past(), "there was no model yet"
    if history:
        past = Past.of(store, history, settings)
        past = past if inputs.has("items") else replace(past, items=None)
        try:
            return _add(validator, inputs, store, history, past)
        except (_MustRefitError, NotAppendOnly) as error:
            reason = str(error).rstrip(".")
        if validator.progress.warnings:  # the full fit will meet the same bad rows
            store.discard([validator.run], [store.rejects])
            validator.progress.warnings.clear()
        validator.counts.clear()
    data = _with_past(gather(validator, inputs, store, anchors=past.anchors), past)
    shared = learn_shared(settings, data, past_items=past.added_to(None))
    validator.notes.append(f"Fitted in full, because {reason}.")
    return publish(validator, store, data, shared, history)


def _add(validator: Validator, inputs: Inputs, store: Store, history: list[Version], past: Past) -> Version:
    settings, manifest = validator.settings, history[-1].manifest
    if manifest.model != settings.preferences.model:  # first, since its plug-in may not be imported
        raise _MustRefitError("the settings changed: preferences")
    parts = store.get_parts(history[-1].run)
    shared = SharedModel.from_parts(settings.as_fitted(manifest.settings), parts)
    base = Base(history[-1], shared, from_bytes(parts["availability"]) if "availability" in parts else None)
    if manifest.habits is None:
        raise _MustRefitError("the model is from a release that did not keep all that users have met")
    if manifest.has_factors or (settings.takes_scores and inputs.has("user_factors")):
        raise _MustRefitError("factors are read whole")
    _check_settings(settings, inputs, base)
    forgotten = store.forgotten_users() if shared.preferences.incremental else None
    if forgotten is not None and forgotten.count() > manifest.forgotten:
        raise _MustRefitError("users were forgotten, whose part in what was learned about items must go")
    logs = {
        name: inputs.appended_since(name, checkpoint, manifest.feedback.get(name))
        for name, checkpoint in manifest.marks.items()
    }
    for name, before in manifest.feedback.items():
        if str(logs[name].feedback) != str(before):
            raise _MustRefitError(f"inputs.{name} now has {logs[name].feedback}")
    cannot_add = _MustRefitError(f"`{settings.preferences.model}` preferences cannot be added to")
    can_add = base.shared.preferences.additive or base.shared.preferences.incremental
    if not can_add and not all(log.checked.isEmpty() for log in logs.values()):
        raise cannot_add

    data = _with_past(gather(validator, inputs, store, logs, past.anchors), past)
    for name in data.anchors.keys() | anchors_in(parts).keys():
        if data.anchors.get(name) is not past.anchors.get(name):
            raise _MustRefitError(f"the vectors of {name!r} are new, gone, or of another length")
    if _is_nothing_new(data, base):
        with only_warning(store, validator.progress):
            clean_up(store, history)
        note = f"Nothing is new since version {base.version.number}, so it stays published."
        return replace(base.version, manifest=manifest.model_copy(update={"notes": [note]}))
    if not can_add:
        raise cannot_add
    shared = learn_shared(settings, data, base.shared, past.added_to(base.shared.items))
    if shared.preferences.additive:
        _check_items(shared, base.shared)
    new_rows = shared.items.rows - np.pad(
        base.shared.items.rows, (0, len(shared.items) - len(base.shared.items))
    )
    latest = max((log.span[1] for log in data.logs.values() if log.span), default=None)
    if reason := shared.preferences.refit_reason(new_rows, latest):
        raise _MustRefitError(reason)
    validator.notes.append(f"Added the new rows to version {base.version.number}.")
    validator.counts |= {f"new {name.replace('_', ' ')}": log.count for name, log in data.logs.items()}
    base = replace(base, habits=_habits(settings, inputs, data, base))
    return publish(validator, store, data, shared, history, base)


def _habits(settings: Settings, inputs: Inputs, data: TrainingData, base: Base) -> Habits | None:
    """Judged again, from the whole logs, each time that those have doubled."""
    habits, rows = base.version.manifest.habits, sum(row_counts(data, 0, base).values())
    if habits and rows < 2 * habits.rows:
        return habits
    whole = {name: log for name in data.feedback if (log := inputs.get(name))}
    met = {name: met_rows(name, log, settings, data.forgotten) for name, log in whole.items()}
    return learn_habits(met, data.feedback, rows)


def _check_settings(settings: Settings, inputs: Inputs, base: Base) -> None:
    manifest, sources = base.version.manifest, settings.inputs.model_dump(mode="json", exclude_defaults=True)
    changed = settings.changed_since(base.shared.settings)
    names = [*_LOGS, "groups"] if manifest.has_group_log else _LOGS
    moved = {name for name in names if sources.get(name) != manifest.sources.get(name)}
    moved |= {*log_names(settings, inputs)} ^ {*manifest.marks}
    had = {"availability": manifest.has_availability, "items": manifest.has_items}
    moved |= {name for name in had if inputs.has(name) != had[name]}
    changed += [f"inputs.{name}" for name in sorted(moved)]
    if changed:
        raise _MustRefitError(f"the settings changed: {', '.join(changed)}")


def _check_items(shared: SharedModel, known: SharedModel) -> None:
    """The stored sums hold only if every item behind them has the values that a full fit would give it."""
    was, wanted = known.values, shared.settings.preferences
    changed = np.diff((shared.values[: was.shape[0]] != widen(was, shared.values.shape[1])).indptr) > 0
    if len(chosen := np.flatnonzero(changed & (known.items.rows > 0))):
        example = shared.items.ids[chosen[0]].as_py()
        raise _MustRefitError(f"the attributes of items chosen in the past changed, such as {example!r}")
    if wanted.max_values or wanted.min_items > 1:
        items = shared.items.table.filter(shared.items.described)
        kept = Vocabulary.learn(items, wanted.max_values, wanted.min_items, None)
        in_use = shared.vocabulary.attribute[np.unique(shared.values.indices)]
        if (in_use != OWN).sum() != (kept.attribute != OWN).sum():
            raise _MustRefitError("`max_values` and `min_items` now keep other attribute values")


def _is_nothing_new(data: TrainingData, base: Base) -> bool:
    if any(log.count or len(log.light_items) for log in data.logs.values()):
        return False
    index, no_rows = base.shared.items, next(iter(data.logs.values())).items
    return ItemIndex.learn(data.items, no_rows, index).table.equals(index.table) and (
        data.availability is None or data.availability.equals(overlaid(None, base.availability))
    )


def _with_past(data: TrainingData, past: Past) -> TrainingData:
    if data.availability is None:
        return data
    return replace(data, availability=overlaid(past.windows, data.availability))
