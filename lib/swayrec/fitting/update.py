"""The update job: add what was appended since the published version, or refit and say why."""

from dataclasses import replace

import numpy as np

from swayrec.columns import from_bytes
from swayrec.fitting.habits import learn_habits
from swayrec.fitting.job import publish
from swayrec.fitting.material import Base, Material, gather, learn_shared, log_names, row_counts
from swayrec.fitting.past import Past, overlaid
from swayrec.fitting.survey import met_rows
from swayrec.habits import Habits
from swayrec.inputs import Inputs, NotAppendOnly
from swayrec.items.book import ItemBook
from swayrec.items.vocabulary import OWN, Vocabulary
from swayrec.ranking.sparse import widen
from swayrec.screening import Screening
from swayrec.settings import Settings
from swayrec.shared_model import SharedModel
from swayrec.store.manifest import Version
from swayrec.store.model_store import Store
from swayrec.store.upkeep import clean_up, only_warning

_LOGS = ("choices", "group_choices", "log", "scores")


class _MustRefitError(Exception):
    """The reason why the stored sums cannot be added to."""


def update(screening: Screening, inputs: Inputs, store: Store) -> Version:
    """When nothing is new, returns the published version with a note that says so."""
    store.prepare()
    settings, history = screening.settings, store.history()
    past, reason = Past(), "there was no model yet"
    if history:
        manifest, parts = history[-1].manifest, store.get_parts(history[-1].run)
        shared = SharedModel.from_parts(settings.as_fitted(manifest.settings), parts)
        base = Base(
            history[-1], shared, from_bytes(parts["availability"]) if "availability" in parts else None
        )
        past = Past.of(store, history, settings)
        past = past if inputs.has("items") else replace(past, items=None)
        try:
            return _add(screening, inputs, store, history, base, past)
        except (_MustRefitError, NotAppendOnly) as error:
            reason = str(error).rstrip(".")
        if screening.progress.warnings:  # the full fit will meet the same bad rows
            store.discard([screening.run], [store.rejects])
            screening.progress.warnings.clear()
        screening.counts.clear()
    material = _with_past(gather(screening, inputs, store), past)
    shared = learn_shared(settings, material, past_items=past.added_to(None))
    return publish(
        screening, store, material, shared, history, "fit", notes=(f"Fitted in full, because {reason}.",)
    )


def _add(
    screening: Screening, inputs: Inputs, store: Store, history: list[Version], base: Base, past: Past
) -> Version:
    settings, manifest = screening.settings, base.version.manifest
    _check_settings(settings, inputs, base)
    if manifest.habits is None:
        raise _MustRefitError("the model is from a release that did not keep all that users have met")
    logs = {
        name: inputs.appended_since(name, mark, manifest.feedback.get(name))
        for name, mark in manifest.marks.items()
    }
    for name, before in manifest.feedback.items():
        if str(logs[name].feedback) != str(before):
            raise _MustRefitError(f"inputs.{name} now has {logs[name].feedback}")
    cannot_add = _MustRefitError(f"`{settings.preferences.model}` preferences cannot be added to")
    additive = base.shared.preferences.additive
    if not additive and any(log.mark != manifest.marks[name] for name, log in logs.items()):
        raise cannot_add

    material = _with_past(gather(screening, inputs, store, logs), past)
    if _is_nothing_new(material, base):
        with only_warning(store, screening.progress):
            clean_up(store, history)
        note = f"Nothing is new since version {base.version.number}, so it stays published."
        return replace(base.version, manifest=manifest.model_copy(update={"notes": [note]}))
    if not additive:
        raise cannot_add
    shared = learn_shared(settings, material, base.shared, past.added_to(base.shared.book))
    _check_items(shared, base.shared)
    screening.counts |= {f"new {name.replace('_', ' ')}": log.count for name, log in material.logs.items()}
    base = replace(base, habits=_habits(settings, inputs, material, base))
    return publish(screening, store, material, shared, history, "update", base)


def _habits(settings: Settings, inputs: Inputs, material: Material, base: Base) -> Habits | None:
    """Judged again, from the whole logs, each time that those have doubled."""
    habits, rows = base.version.manifest.habits, sum(row_counts(material, 0, base).values())
    if habits and rows < 2 * habits.rows:
        return habits
    whole = {name: log for name in material.feedback if (log := inputs.get(name))}
    met = {name: met_rows(name, log, settings, material.forgotten) for name, log in whole.items()}
    return learn_habits(met, material.feedback, rows)


def _check_settings(settings: Settings, inputs: Inputs, base: Base) -> None:
    manifest, sources = base.version.manifest, settings.inputs.model_dump(mode="json", exclude_defaults=True)
    fitted = base.shared.settings
    changed = [name for name, value in settings.fitted().items() if value != fitted.fitted()[name]]
    if list(settings.context.dimensions) != list(fitted.context.dimensions):  # their order makes the codes
        changed.append("context")
    names = [*_LOGS, "groups"] if manifest.has_group_log else _LOGS
    moved = {name for name in names if sources.get(name) != manifest.sources.get(name)}
    moved |= {*log_names(settings, inputs)} ^ {*manifest.marks}
    had = {"availability": manifest.has_availability, "items": manifest.has_items}
    moved |= {name for name in had if inputs.has(name) != had[name]}
    changed += [f"inputs.{name}" for name in sorted(moved)]
    if changed:
        raise _MustRefitError(f"the settings changed: {', '.join(dict.fromkeys(changed))}")


def _check_items(shared: SharedModel, known: SharedModel) -> None:
    """The stored sums hold only if every item behind them has the values that a full fit would give it."""
    was, wanted = known.values, shared.settings.preferences
    changed = np.diff((shared.values[: was.shape[0]] != widen(was, shared.values.shape[1])).indptr) > 0
    if len(chosen := np.flatnonzero(changed & (known.book.rows > 0))):
        example = shared.book.keys[chosen[0]].as_py()
        raise _MustRefitError(f"the attributes of items chosen in the past changed, such as {example!r}")
    if wanted.max_values or wanted.min_items > 1:
        items = shared.book.table.filter(shared.book.described)
        kept = Vocabulary.learn(items, wanted.max_values, wanted.min_items, None)
        in_use = shared.vocabulary.attribute[np.unique(shared.values.indices)]
        if (in_use != OWN).sum() != (kept.attribute != OWN).sum():
            raise _MustRefitError("`max_values` and `min_items` now keep other attribute values")


def _is_nothing_new(material: Material, base: Base) -> bool:
    if any(log.count or len(log.light_items) for log in material.logs.values()):
        return False
    book, no_rows = base.shared.book, next(iter(material.logs.values())).items
    return ItemBook.learn(material.items, no_rows, book).table.equals(book.table) and (
        material.availability is None or material.availability.equals(overlaid(None, base.availability))
    )


def _with_past(material: Material, past: Past) -> Material:
    if material.availability is None:
        return material
    return replace(material, availability=overlaid(past.windows, material.availability))
