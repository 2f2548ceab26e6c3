"""Read settings past their mistakes, since one would hide the next."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from swayrec.settings import Settings
from swayrec.settings.section import UnknownKeysError, describe


@dataclass
class Reading:
    settings: Settings | None = None  # without what is wrong, if that could be taken out
    mistakes: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # dotted keys

    def lacks_part_of(self, key: str) -> bool:
        """Whether a complaint about `key` may only follow from what was taken out."""
        return any(f"{one}.".startswith(f"{key}.") or f"{key}.".startswith(f"{one}.") for one in self.dropped)


def read_past_mistakes(given: dict[str, Any], folder: Path) -> Reading:
    """Changes `given`."""
    reading, has_changed = Reading(), True
    while has_changed:
        try:
            reading.settings = Settings.model_validate(given, context={"folder": folder})
            break
        except pydantic.ValidationError as error:
            problems = error.errors()
        for problem in problems:
            key = ".".join(map(str, problem["loc"]))
            if not (reading.lacks_part_of(key) if key else reading.dropped) or _unknown_keys(problem):
                reading.mistakes.append(describe(problem))
        has_changed = any([_take_out(problem, given, reading.dropped) for problem in problems])  # noqa: C419
    reading.mistakes = list(dict.fromkeys(reading.mistakes))
    return reading


def _unknown_keys(problem: Any) -> dict[str, str | None]:
    cause = problem.get("ctx", {}).get("error")
    return dict(cause.meant) if isinstance(cause, UnknownKeysError) else {}


def _take_out(problem: Any, given: dict[str, Any], dropped: list[str]) -> bool:
    """A misspelt key is put right, and anything else removed. False if nothing could be."""
    path: list[Any] = []
    parent = value = given
    for key in problem["loc"]:
        if not isinstance(value, dict) or key not in value:
            break
        path, parent, value = [*path, key], value, value[key]
    is_reached = len(path) == len(problem["loc"])
    if is_reached and (unknown := _unknown_keys(problem)) and unknown.keys() <= value.keys():
        for key, meant in unknown.items():
            content = value.pop(key)
            if meant and meant not in value:
                value[meant] = content
        return True
    if path and (is_reached or not isinstance(value, dict) or problem["type"] == "missing"):
        dropped.append(".".join(map(str, path)))
        del parent[path[-1]]
        return True
    return False
