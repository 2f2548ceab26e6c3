"""The `recommend:` section."""

import re
from datetime import date, datetime
from typing import Any, Literal

from pydantic import Field, PositiveInt, ValidatorFunctionWrapHandler, field_validator

from swayrec import limits
from swayrec.settings.methods import MethodName, MethodParameters
from swayrec.settings.section import Section, suggest

TEMPLATE_FIELD = r"\{([^{}]*)\}"
TEMPLATE_FIELDS = ("item", "member", "attribute", "value", "dimension", "condition", "source")


def read_moment(moment: Any) -> Any:
    """An ISO time or date. Numbers are refused: they could be seconds, milliseconds or a year."""
    if isinstance(moment, str):
        try:
            return datetime.fromisoformat(moment.strip())
        except ValueError:
            pass
    elif isinstance(moment, datetime) or moment is None:
        return moment
    elif isinstance(moment, date):
        return datetime(moment.year, moment.month, moment.day)
    raise ValueError(f"{moment!r} is not a time. Write it as 2013-02-16 or 2013-02-16T20:30.")


class Explanations(Section):
    threshold: float | None = Field(default=None, ge=0)  # the least effect of a condition that is named
    values: int = Field(default=3, ge=1, le=100)  # attribute values, and items, named for each item
    templates: dict[str, str] = {}

    @field_validator("templates")
    @classmethod
    def _known_fields(cls, templates: dict[str, str]) -> dict[str, str]:
        for key, template in templates.items():
            for name in {*re.findall(TEMPLATE_FIELD, template)} - {*TEMPLATE_FIELDS}:
                raise ValueError(
                    f"{key}: there is no field {{{name}}}. {suggest(name, list(TEMPLATE_FIELDS))}"
                )
        return templates


class Recommend(MethodParameters):
    k: int = Field(default=10, ge=1, le=limits.K)
    method: MethodName = "sway"  # Settings makes it ctx_infl for any model but blend
    search: Literal["auto", "ta", "scan"] = "auto"
    exclude_chosen: bool | Literal["auto", "group"] = "auto"
    max_per: dict[str, PositiveInt] = {}
    time: datetime | Literal["now"] | None = None  # for requests that have none
    day: date | Literal["today", "tomorrow"] | None = None  # ask for every group × time slot of this day
    explain: bool = False
    explanations: Explanations = Explanations()

    @field_validator("exclude_chosen", mode="wrap")
    @classmethod
    def _what_to_exclude(cls, given: Any, read: ValidatorFunctionWrapHandler) -> Any:
        try:
            return read(given)
        except ValueError:
            raise ValueError(f"give auto, true, group or false, not {given!r}.") from None

    @field_validator("time", mode="before")
    @classmethod
    def _moment(cls, moment: Any) -> Any:
        return moment if moment == "now" else read_moment(moment)

    @field_validator("day", mode="before")
    @classmethod
    def _day(cls, day: Any) -> Any:
        return day if day in ("today", "tomorrow", None) else read_moment(day).date()
