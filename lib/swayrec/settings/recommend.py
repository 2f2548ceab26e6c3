"""The `recommend:` section."""

import contextlib
import re
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, field_validator

from swayrec import limits
from swayrec.errors import suggest
from swayrec.plugins import METHODS
from swayrec.settings.rules import RuleList
from swayrec.settings.section import Section, Share

MethodName = Annotated[str, AfterValidator(METHODS.validate), Field(examples=[*METHODS.built_in])]
TURN_LISTS = 5  # that `take_turns` looks back on
TEMPLATE_FIELD = r"\{([^{}]*)\}"
TEMPLATE_FIELDS = ("item", "member", "attribute", "value", "dimension", "condition", "source")


def read_moment(moment: Any) -> Any:
    """An ISO time or date, perhaps as 2013/2/6 8:30 UTC. A number is refused: it could be seconds or a year."""
    if isinstance(moment, str):
        padded = re.sub(r"(?<![\d.,W])(?<!W\d\d-)\d(?!\d)", r"0\g<0>", moment.strip().replace("/", "-"))
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(re.sub(" ?(UTC|GMT|Z)$", "Z", padded))
    elif isinstance(moment, datetime) or moment is None:
        return moment
    elif isinstance(moment, date):
        return datetime(moment.year, moment.month, moment.day)
    raise ValueError(f"{moment!r} is not a time. Write it as 2013-02-16 or 2013-02-16T20:30.")


class Explanations(Section):
    threshold: float | None = Field(default=None, ge=0)
    """The least effect of a condition that an explanation names. By default it depends on the model."""
    values: int = Field(default=3, ge=1, le=100)
    """How many attribute values, and how many items, are named for each recommended item."""
    templates: dict[str, str] = {}
    """Your own sentences, by the kind of reason or by the condition."""

    @field_validator("templates")
    @classmethod
    def _known_fields(cls, templates: dict[str, str]) -> dict[str, str]:
        for key, template in templates.items():
            for name in {*re.findall(TEMPLATE_FIELD, template)} - {*TEMPLATE_FIELDS}:
                raise ValueError(f"{key}: there is no field {{{name}}}. {suggest(name, TEMPLATE_FIELDS)}")
        return templates


class Recommend(Section, extra="allow"):
    registry = METHODS

    k: int = Field(default=10, ge=1, le=limits.K)
    """The length of a list."""
    method: MethodName = "sway"
    """How the members' scores become the group's: a built-in method or a plug-in. The default is `sway` under
    `blend`, and `ctx_infl` under any other model.
    """
    search: Literal["auto", "ta", "scan"] = "auto"
    """How the best items are found: `ta` is the threshold algorithm. It changes time, never a list."""
    exclude_chosen: bool | Literal["auto", "group"] = "auto"
    """Leave out what any member has chosen (`true`), what these members chose together (`group`), or nothing
    (`false`). `auto` goes by whether people in the logs return to items.
    """
    max_per: dict[str, Annotated[int, Field(ge=1, lt=2**31)]] = {}
    """The most items in a list with one value of an attribute, such as `{artist: 2}`."""
    rules: RuleList = []
    """What may be listed, and what is boosted. All that apply, apply. Those of a call are added to these."""
    diversity: Share = 0
    """How much score to trade for unlike items within a list."""
    rotation: int = Field(default=0, ge=0, le=limits.ROTATION)
    """Hold back what a group was shown in so many of its last lists."""
    take_turns: bool = False
    """Give more weight to the members whom the group's last lists served worst."""
    time: datetime | Literal["now"] | None = None
    """The time of requests that have none."""
    day: date | Literal["today", "tomorrow"] | None = None
    """In place of `requests`, ask for every group in `groups` at each time slot of this day."""
    explain: bool = False
    """Add the columns that say why each item was recommended."""
    explanations: Explanations = Explanations()
    """What explanations say."""

    @property
    def lists_remembered(self) -> int:
        """How many of a group's last lists matter."""
        return max(self.rotation, TURN_LISTS * self.take_turns)

    @property
    def ranked_items(self) -> int:
        """How many of the best items a list is drawn from."""
        return max(100, min(5 * self.k, self.k + 500)) if self.diversity else self.k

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
