"""Settings from a YAML file or a dict, with overrides."""

import copy
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from swayrec.errors import SettingsError
from swayrec.settings import Settings
from swayrec.settings.mistakes import Reading, read_past_mistakes
from swayrec.settings.recommend import Recommend
from swayrec.settings.section import validate

Config = str | PathLike[str] | Mapping[str, Any] | Settings


class _TextLoader(yaml.BaseLoader):
    """Leaves scalars as text for the settings' types to read. YAML 1.1 takes 20:30 for 1230, and no for false."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def load_settings(config: Config, overrides: Iterable[str] = ()) -> Settings:
    """`overrides` are of the form dotted.key=value."""
    reading = read_settings(config, overrides)
    if reading.mistakes or not reading.settings:
        raise SettingsError("\n".join(reading.mistakes))
    return reading.settings


def read_settings(config: Config, overrides: Iterable[str] = ()) -> Reading:
    """Raises only if the file or an override cannot be read at all."""
    if isinstance(config, Settings):
        return Reading(config)
    if isinstance(config, Mapping):
        given, folder = copy.deepcopy(dict(config)), Path.cwd()
    else:
        try:
            with open(config, "rb") as file:
                given, folder = _parse(file, str(config)) or {}, Path(config).absolute().parent
        except OSError as error:
            raise SettingsError(f"{config}: cannot read the settings: {error.strerror}.") from None
        if not isinstance(given, dict):
            raise SettingsError(f"{config}: expected YAML settings, with sections such as `inputs:`.")
    for assignment in overrides:
        _set(given, assignment)
    return read_past_mistakes(given, folder)


def override(settings: Recommend, options: Mapping[str, Any], k: int | None = None) -> Recommend:
    """With a call's own `options` and `k`. Its rules are added, so that no call can lift one of the settings'."""
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in {"k": settings.k if k is None else k, **options}.items()
    }
    if not options and k is None:
        return settings
    chosen = validate(Recommend, dict(settings) | {"rules": []} | given, "recommend")
    if not settings.rules:
        return chosen
    return validate(Recommend, dict(chosen) | {"rules": [*settings.rules, *chosen.rules]}, "recommend")


def _parse(text: Any, where: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise SettingsError(f"{where}: not valid YAML: {error}") from None


def _set(given: dict[str, Any], assignment: str) -> None:
    key, equals, value = assignment.partition("=")
    if not equals or not key:
        raise SettingsError(f"--set {assignment}: write it as dotted.key=value.")
    *parents, last = key.strip().split(".")
    for parent in parents:
        if not isinstance(given.get(parent), dict):
            given[parent] = {}
        given = given[parent]
    given[last] = _parse(value, f"--set {key}")
    # Naming a place replaces the one in the file, of whichever kind.
    if last in ("path", "table", "schema") and given[last] is not None and parents[-1:] != ["columns"]:
        for other in {"path", "table", "schema"} - {last}:
            given.pop(other, None)
