"""The settings of each of `evaluate.variants`."""

from collections.abc import Mapping
from typing import Any

from swayrec.errors import SettingsError, located
from swayrec.plugins import METHODS, MODELS
from swayrec.settings import Settings
from swayrec.settings.section import Section, validate

_SPLIT = ("choices", "group_choices", "log", "test", "groups")
_SPLIT_ON = ("user_id", "item_id", "members", "group_id", "choice_id", "time", "start")


def variants_of(settings: Settings) -> dict[str, Settings]:
    return {name: _variant(settings, name) for name in settings.evaluate.variants}


def variant_mistakes(settings: Settings) -> list[str]:
    mistakes = []
    for name in settings.evaluate.variants:
        try:
            _variant(settings, name)
        except SettingsError as error:
            mistakes.append(str(error))
    return mistakes


def _variant(settings: Settings, name: str) -> Settings:
    with located(f"evaluate.variants.{name}", SettingsError):
        if METHODS.knows(name) or MODELS.knows(name) or name in ("favourites", "als"):
            raise SettingsError("a model, a method or a baseline has this name. Give the variant another.")
        variant = validate(Settings, _merged(settings, settings.evaluate.variants[name]))
        ours, theirs = _the_test(settings), _the_test(variant)
        if changed := [key for key in ours if ours[key] != theirs[key]]:
            raise SettingsError(f"all variants take one test, so none can change {' or '.join(changed)}.")
        return variant


def _merged(section: Section, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Sections and `columns` are added to. Any other setting, such as `dimensions`, is replaced."""
    aliases = {name: field.alias for name, field in type(section).model_fields.items() if field.alias}
    merged = {aliases.get(name, name): getattr(section, name) for name in section.model_fields_set}
    for key, value in changes.items():
        before = merged.get(key)
        if isinstance(before, Section) and isinstance(value, Mapping):
            value = _merged(before, value)
        elif key == "columns" and before and isinstance(value, Mapping):
            value = {**before, **value}
        merged[key] = value
    return merged


def _the_test(settings: Settings) -> dict[str, Any]:
    """What decides which rows are held out."""
    parts: dict[str, Any] = {"evaluate": settings.evaluate, "context.timezone": settings.context.timezone}
    for name in _SPLIT:
        source = getattr(settings.inputs, name)
        columns = source and {ours: theirs for ours, theirs in source.columns.items() if ours in _SPLIT_ON}
        parts[f"the rows of inputs.{name}"] = source and dict(source, columns=columns)
    return parts
