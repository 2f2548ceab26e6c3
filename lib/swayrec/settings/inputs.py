"""The `inputs:` section."""

import codecs
import glob
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from swayrec.errors import InputError
from swayrec.settings.section import Location, Section, Share

Format = Literal["delta", "parquet", "csv", "json", "xmltv"]

SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}

# Microseconds in each unit that a time may be counted in.
TIME_UNITS = {
    "epoch_seconds": 1e6,
    "epoch_millis": 1e3,
    "epoch_micros": 1.0,
    "epoch_nanos": 1e-3,
    "spreadsheet_days": 86_400e6,
}


def pattern_letters(pattern: str) -> set[str]:
    """The fields of a datetime pattern, without its quoted text."""
    return set(re.findall("[A-Za-z]", re.sub("'[^']*'", "", pattern)))


class Source(Location):
    """Where one input is and how it is written. A DataFrame may stand in for `path` and `table`."""

    columns: dict[str, str | None] = Field(default_factory=dict)
    """Your name for each of swayrec's columns, such as `{user_id: userID}`. Null goes without that column."""
    format: Format | None = None
    """How the files are written. By default their names tell."""
    encoding: str = "utf-8"
    """The encoding of a text file."""
    separator: str | None = Field(default=None, min_length=1)
    """What splits a row into cells: the characters, or `comma`, `semicolon`, `tab`, `space` or `pipe`. By default
    it is found.
    """
    names: list[str] | None = Field(default=None, min_length=1)
    """The columns of a file that has no header."""
    quote: str | None = Field(default='"', min_length=1, max_length=1)
    """The character that encloses a cell. Null makes quotes ordinary characters."""
    escape: str | None = Field(default=None, min_length=1, max_length=1)
    """The character before a quote inside a quoted cell. By default such a quote is doubled."""
    multiline: bool | None = None
    """Whether quoted cells may hold line breaks. By default it is found."""
    list_separator: str = Field(default="|", min_length=1)
    """What splits a cell into a list, as in `ann|bob`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default it is found, and an ambiguous number stops the job."""
    time_format: str | None = None
    """For times that are not ISO: a pattern such as `dd/MM/yyyy HH:mm`, or `epoch_seconds`, `epoch_millis`,
    `epoch_micros`, `epoch_nanos` or `spreadsheet_days`.
    """
    null_values: tuple[str, ...] = ()
    """Texts that mean an empty cell, in every column."""

    @field_validator("format", mode="before", json_schema_input_type=Format | Literal["tsv", "jsonl"] | None)
    @classmethod
    def _other_names_of_formats(cls, name: Any) -> Any:
        return (
            {"tsv": "csv", "jsonl": "json"}.get(name.lower(), name.lower()) if isinstance(name, str) else name
        )

    @field_validator("separator", "list_separator")
    @classmethod
    def _named_separators(cls, separator: str | None) -> str | None:
        return separator and SEPARATOR_NAMES.get(separator, separator)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"unknown encoding {name!r}. Try utf-8, latin-1, cp1252 or utf-16.") from None

    @field_validator("time_format")
    @classmethod
    def _spark_pattern(cls, pattern: str | None) -> str | None:
        if pattern is None or pattern in TIME_UNITS:
            return pattern
        letters = pattern_letters(pattern)
        # Spark would take `mm` for minutes, `DD` for the day of the year and a bare `hh` for the morning.
        whole_date = set("yMd") <= letters <= set("yMdHhmsSaXxZzVO")
        is_odd = re.search(r"%|([dHhms])\1\1|aa|M{5}", pattern)
        if is_odd or not whole_date or ("h" in letters) != ("a" in letters):
            raise ValueError(
                f"{pattern!r} is not a time format. Give a pattern with y, M (month) and d, such as "
                f"dd/MM/yyyy HH:mm:ss or M/d/yyyy h:mm a, or one of: {', '.join(TIME_UNITS)}."
            )
        return pattern

    def label(self, name: str) -> str:
        where = self.table or (self.path.rsplit("/", 1)[-1] if self.path else "DataFrame")
        return f"inputs.{name} ({where})"

    def require_present(self, name: str) -> None:
        """Refuse a local path that matches nothing. A URI or a table can only be checked by Spark."""
        if self.path and ":/" not in self.path and not Path(self.path).exists() and not glob.glob(self.path):
            raise InputError(
                f"inputs.{name}: {self.path} does not exist. "
                "A relative path starts at the settings file's folder."
            )


class InputSettings(Section):
    choices: Source | None = None
    """What people chose or rated alone."""
    group_choices: Source | None = None
    """What groups chose together."""
    log: Source | None = None
    """One log with a row for each viewer, in place of `choices` and `group_choices`."""
    ratings: Source | None = None
    """The folder in which `swayrec serve` keeps the ratings that it is given. They are added to the solo log."""
    groups: Source | None = None
    """The members of each group_id."""
    items: Source | None = None
    """The catalogue, with its attributes and titles."""
    availability: Source | None = None
    """When each item can be had."""
    scores: Source | None = None
    """Another recommender's scores, for the model `given`."""
    user_factors: Source | None = None
    """In place of `scores`: each user's factors, as Spark ML's ALS writes them."""
    item_factors: Source | None = None
    """Each item's factors, to go with `user_factors`."""
    requests: Source | None = None
    """The groups to recommend for."""
    users: Source | None = None
    """Users' traits, by which `evaluate` slices its results."""
    test: Source | None = None
    """Choices for `evaluate` to test on, in place of a split."""
    max_bad_share: Share = 0.01
    """A job stops if more than this share of an input's rows are bad."""

    @model_validator(mode="after")
    def _one_origin_of_choices(self) -> Self:
        if self.log and (self.choices or self.group_choices):
            raise ValueError("`log` holds both choices and group choices: give it or them, not both.")
        return self
