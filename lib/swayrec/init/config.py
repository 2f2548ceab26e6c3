"""Write the guesses as commented settings."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swayrec.errors import InputError, SettingsError
from swayrec.init.columns import NAMES, list_separator
from swayrec.init.roles import LOGS, Guess, assign
from swayrec.init.samples import Sample, take_sample
from swayrec.init.times import UnclearOrderError, find_time_format
from swayrec.parsing.column_names import fold_name
from swayrec.parsing.files.heads import NAME_THE_ENCODING
from swayrec.parsing.input_columns import OUR_COLUMNS
from swayrec.progress import printable
from swayrec.settings.context import RESERVED
from swayrec.settings.inputs import InputSettings, Source
from swayrec.settings.section import validate

_KNOWN_NAMES = {name for names in NAMES.values() for name in names} | NAMES.keys()
_BY_TIME = """\
# If taste goes with the day or the hour, name your zone and take out these comment marks.
# context:
#   timezone: Europe/Rome
#   dimensions:
#     day: {from_time: weekend}
#     part_of_day: {slots: {morning: "05:00", afternoon: "12:00", evening: "18:00"}}"""


def write_config(paths: Sequence[Path], config: Path, encoding: str | None = None) -> str:
    """Returns what to tell the user: each guess, each file that was left out, and the next commands."""
    if config.exists():
        raise SettingsError(f"{config} exists already, and is left alone. Name another file with --output.")
    validate(Source, {"encoding": encoding or "utf-8"})
    samples, unread = _samples(paths, encoding)
    try:
        inputs, unused = assign(samples)
    except InputError as error:
        raise InputError("\n".join([str(error), *unread])) from None
    lines, said = ["# Written by `swayrec init`. Paths start at this file's folder.", "inputs:"], []
    for name in (name for name in InputSettings.model_fields if name in inputs):
        options, remarks = _source(name, inputs[name], config.absolute().parent)
        lines += [f"  {name}:", *(f"    # {printable(remark)}" for remark in remarks)]
        lines += [f"    {key}: {_yaml(value)}" for key, value in options.items()]
        said += [f"inputs.{name} is {inputs[name].sample.path.name}.", *(f"  {remark}" for remark in remarks)]
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write("\n".join([*lines, *_other_sections(inputs, config), ""]))
    except OSError as error:
        raise SettingsError(f"{config} cannot be written: {error.strerror}.") from None
    log = inputs.get("choices") or inputs["log"]
    users = log.sample.filled(log.columns["user_id"]).drop_duplicates()[:2]
    members = ",".join(json.dumps(each, ensure_ascii=False) if "," in each else each for each in users)
    commands = ["swayrec", "fit", str(config)], ["swayrec", "recommend", str(config), "--members", members]
    said += [f"Left out {each}" for each in [*unread, *unused]]
    said += ["", f"Wrote {config}. Next:", *(f"  {shlex.join(command)}" for command in commands)]
    return "\n".join(map(printable, said))


def _samples(paths: Sequence[Path], encoding: str | None) -> tuple[list[Sample], list[str]]:
    if missing := [str(path) for path in paths if not path.exists()]:
        raise InputError(f"{', '.join(missing)}: no such file.")
    samples, unread = [], []
    for path in dict.fromkeys(path.absolute() for path in paths):
        try:
            samples.append(take_sample(path, encoding, _KNOWN_NAMES))
        except InputError as error:
            advice = str(error).replace(
                f"\n{NAME_THE_ENCODING}", " If you need it, name its encoding, as  --encoding latin-1"
            )
            unread.append(f"{path.name}: {advice}")
    return samples, unread


def _source(name: str, guess: Guess, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """An input's settings, and what was guessed in them."""
    sample, columns = guess.sample, dict[str, str | None](guess.columns)
    options: dict[str, Any] = {
        "path": os.path.relpath(sample.path.resolve(), folder.resolve()),
        **sample.options,
    }
    taken = [ours if ours == theirs else f"{ours} from {theirs}" for ours, theirs in columns.items()]
    remarks = [f"It gives {', '.join(taken)}."] if taken else []
    if guess.features:
        kind = "Taste is learned over" if name == "items" else "The context of a row is its"
        remarks.append(f"{kind} {', '.join(guess.features)}.")
    if name == "items" and "user_id" in map(fold_name, sample.rows):
        remarks.append("It is a log. Only the items that it names can be recommended.")
    if timed := next((each for each in ("time", "start") if each in columns), None):
        try:
            if time_format := find_time_format(sample, guess.columns[timed]):
                options["time_format"] = time_format
                remarks.append(f"Its times are written as {time_format}.")
        except UnclearOrderError as error:
            columns |= {each: None for each in ("time", "start", "end") if each in columns}
            remarks.append(
                f"Its times are not used yet. {error} Set it, and map  {timed}: {guess.columns[timed]}"
            )
    listed = [guess.columns["members"]] if "members" in columns else guess.features * (name == "items")
    separators = {list_separator(sample.filled(each)) for each in listed if each in sample.rows}
    if separators and "|" not in separators and sample.format == "csv":
        options["list_separator"] = min(separators)
        remarks.append(f"Its lists are joined by {min(separators)!r}.")
    if name in LOGS:
        columns |= {_dimension(each): each for each in guess.features}
    if "weight" in OUR_COLUMNS[name]:  # what was not taken for one of ours must not be read as one
        claimed = {each for each in columns.values() if each}
        stray = {fold_name(each) for each in sample.rows if each not in claimed} & {
            "time",
            "weight",
            "start",
            "end",
        }
        columns = dict.fromkeys(sorted(stray)) | columns
    if not sample.has_header:
        ours = {theirs: each for each, theirs in guess.columns.items() if columns[each]}
        options["names"], columns = [ours.get(each, each) for each in sample.rows], {}
        remarks.append("It has no header, so its columns were guessed from their order.")
    mapped = {ours: theirs for ours, theirs in columns.items() if ours != theirs}
    return options | ({"columns": mapped} if mapped else {}), remarks


def _dimension(column: str) -> str:
    return f"{column}_context" if column in RESERVED else column


def _other_sections(inputs: dict[str, Guess], config: Path) -> list[str]:
    log, items = inputs.get("choices") or inputs["log"], inputs.get("items")
    lines = []
    if log.features:
        lines += ["context:", f"  dimensions: {_yaml({_dimension(each): {} for each in log.features})}"]
    elif "time" in log.columns:
        lines.append(_BY_TIME)
    if items and items.features:
        lines += ["preferences:", f"  attributes: {_yaml(items.features)}  # new items are scored from these"]
    prefix = "" if config.stem == "config" else f"{config.stem}_"
    lines += ["model:", f"  path: {_yaml(prefix + 'model')}  # `swayrec fit` keeps its Delta tables here"]
    lines += ["recommend:", "  k: 10", "output:"]
    lines.append(
        f"  path: {_yaml(prefix + 'recommendations')}  # `swayrec recommend` answers inputs.requests here"
    )
    return lines + ["  item_columns: [title]"] * bool(items and "title" in items.columns)


def _yaml(value: Any) -> str:
    """On one line, and in quotes wherever it could be anything but text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    is_bare = isinstance(value, str) and value != "null" and re.fullmatch(r"[\w./][\w./-]*", value)
    return value if is_bare else json.dumps(value, ensure_ascii=False)
