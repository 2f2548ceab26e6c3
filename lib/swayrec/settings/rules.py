"""`recommend.rules`."""

import functools
import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field, model_validator

from swayrec import limits
from swayrec.errors import InputError, SettingsError
from swayrec.settings.section import Section, validate


class Range(Section):
    min: float | None = None
    """The least number that passes."""
    max: float | None = None
    """The greatest number that passes."""

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is over `max`.")
        return self


def _as_texts(given: Any) -> Any:
    if isinstance(given, Mapping | Range):
        return given
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values or any(each is None or isinstance(each, Mapping | list) for each in values):
        raise ValueError("give a value, a list of values, or a range such as {max: 120}.")
    return [str(each).lower() if isinstance(each, bool | np.bool_) else str(each) for each in values]


Wanted = Annotated[
    Annotated[tuple[str, ...], pydantic.Tag("values")] | Annotated[Range, pydantic.Tag("range")],
    pydantic.Discriminator(lambda given: "range" if isinstance(given, Mapping | Range) else "values"),
    BeforeValidator(_as_texts, json_schema_input_type=Any),
]
Condition = dict[str, Wanted]


class Rule(Section):
    """One of `only`, `never`, `match` and `boost`. A condition gives columns, each with values or a range. It holds
    if every column has one of its values.
    """

    only: Condition = {}
    """List only the items that meet this condition."""
    never: Condition = {}
    """Never list the items that meet this condition."""
    match: str | None = None
    """List only the items that share a value of this column with the request. If `availability` has the column, it
    is the window's value that counts.
    """
    boost: Condition = {}
    """Raise the scores of the items that meet this condition."""
    by: float | None = Field(default=None, ge=0.001, le=1000)
    """What `boost` multiplies a score by, or divides a negative one by. Under 1, it lowers scores."""
    when: Condition = {}
    """Apply the rule only to the requests whose columns or dimensions meet this condition."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if sum(map(bool, (self.only, self.never, self.match, self.boost))) != 1:
            raise ValueError(
                "a rule has one of `only`, `never`, `match` and `boost`, and that names a column."
            )
        if bool(self.boost) != (self.by is not None):
            raise ValueError("`boost` and `by` go together, as in  {boost: {label: original}, by: 1.3}")
        return self

    @property
    def condition(self) -> Condition:
        """On the items."""
        return self.only or self.never or self.boost

    @property
    def request_columns(self) -> list[str]:
        return [*self.when, *filter(None, [self.match])]

    def __str__(self) -> str:
        return json.dumps(self.model_dump(exclude_defaults=True, warnings=False), ensure_ascii=False)


RuleList = Annotated[
    list[Rule],
    Field(max_length=limits.RULES),
    BeforeValidator(lambda given: [given] if isinstance(given, Mapping) else given or []),
]


class _OwnRules(Section):
    rules: RuleList


@functools.lru_cache(limits.OWN_RULE_SETS)
def own_rules(text: str) -> list[Rule]:
    """From a cell of the requests' column `rules`."""
    try:
        rules = validate(_OwnRules, {"rules": json.loads(text)}).rules
    except (ValueError, SettingsError) as error:
        raise InputError(f"requests: the rules {text[:200]} cannot be read as JSON rules. {error}") from None
    if any(rule.request_columns for rule in rules):
        raise InputError(
            f"requests: the rules {text[:200]} have `when` or `match`. Those go in the settings."
        )
    return rules


def rules_among(cells: Iterable[str | None]) -> list[Rule]:
    """The distinct rules in the distinct cells of that column."""
    if len(texts := [cell for cell in cells if cell and cell.strip()]) > limits.OWN_RULE_SETS:
        raise InputError(
            f"requests: over {limits.OWN_RULE_SETS:,} different cells of `rules`, which is the limit. "
            "Put the rules in the settings, with `when` or `match`."
        )
    return [*{str(rule): rule for text in texts for rule in own_rules(text)}.values()]
