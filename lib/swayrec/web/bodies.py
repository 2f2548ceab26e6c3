"""What the service takes and gives, with its limits."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StrictStr, model_validator

from swayrec.data.feedback import APP_SCALE
from swayrec.errors import suggest
from swayrec.plugins import METHODS

MOST_MEMBERS, MOST_K, MOST_REQUESTS, MOST_ROWS, LONGEST_TEMPLATE = 100, 1000, 1000, 100_000, 500
Id = StrictStr | StrictInt
Moment = StrictStr | StrictInt | StrictFloat


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Options(_Body):
    """Any that is left out is as in the export's settings."""

    model_config = ConfigDict(extra="allow")

    k: int | None = Field(None, ge=1, le=MOST_K)
    """The length of a list."""
    method: str | None = None
    """How the members' scores become the group's. Its own settings go under its name."""
    search: Literal["auto", "ta", "scan"] | None = None
    """It changes time, never a list."""
    exclude_chosen: bool | Literal["auto", "group"] | None = None
    """Whether to leave out what members have chosen."""
    max_per: dict[str, int] | None = None
    """The most items with one value of a column."""
    rules: list[dict[str, Any]] | None = None
    """Rules to add to those of the settings."""
    diversity: float | None = None
    """From 0 to 1: how much score to trade for unlike items."""
    rotation: int | None = None
    """Hold back so many of the lists in `shown`."""
    take_turns: bool | None = None
    """Give more weight to the members whom the lists in `shown` served worst."""
    explain: bool | None = None
    """Add why each item was recommended."""
    explanations: dict[str, Any] | None = None
    """What explanations say."""

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        for name in self.model_extra or ():
            if not METHODS.knows(name):
                raise ValueError(f"unknown key {name!r}. {suggest(name, type(self).model_fields)}")
        templates = (self.explanations or {}).get("templates")
        if isinstance(templates, dict) and any(
            len(str(each)) > LONGEST_TEMPLATE for each in templates.values()
        ):
            raise ValueError(f"a template is over {LONGEST_TEMPLATE} characters, which is the limit.")
        return self

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(include={*Options.model_fields, *(self.model_extra or ())}, exclude_none=True)


class Group(_Body):
    """Who is asking, and on what occasion."""

    members: list[Id] | dict[str, float] | Id | None = None
    """Their ids, or each one's weight by their id."""
    group_id: Id | None = None
    """In place of `members`, a group that the export has."""
    member_weights: list[float] | None = None
    """One for each of a list of members."""
    context: dict[str, Any] = {}
    """Values of dimensions, and of the columns that rules read."""
    time: Moment | None = None
    """When they are choosing, as ISO text or an epoch."""
    until: Moment | None = None
    """Items that become available before this time count too."""
    candidates: list[Id] | None = None
    """The only items that may be listed."""
    exclude: list[Id] | None = None
    """Items that may not be listed."""
    recent: dict[str, Any] | list[Any] | None = None
    """What members have chosen that the model has not seen: items or ratings by user, or rows."""
    shown: list[list[Id]] | list[Id] | None = None
    """The group's last lists, the latest first."""


class OneList(Group, Options):
    model_config = ConfigDict(
        extra="allow", json_schema_extra={"examples": [{"members": ["ann", "bob"], "k": 5}]}
    )


class Request(Group):
    request_id: Id | None = None
    """Unique in the batch. By default, its place there."""


class ManyLists(Options):
    requests: list[Request] = Field(min_length=1, max_length=MOST_REQUESTS)
    """The groups."""


class Rating(_Body):
    user_id: Annotated[str, Field(min_length=1, max_length=1000)] | StrictInt
    """Who rated."""
    item_id: Id
    """An item of the catalogue."""
    rating: float = Field(strict=True, ge=APP_SCALE.lowest, le=APP_SCALE.highest)
    """From 1 to 5, whatever the model's own scale."""
    context: dict[str, Any] = {}
    """Values of dimensions."""
    time: Moment | None = None
    """By default, now."""
    rating_id: str | None = Field(None, pattern=r"^[0-9A-Za-z-]{8,64}$")
    """A new random text for each rating. Sent again with the same one, it counts once."""


class Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    item_id: Id
    title: str
    rank: int | None = None
    score: float | None = None
    details: dict[str, Any] | None = None


class ItemList(BaseModel):
    model_version: int
    items: list[Item]


class RequestsList(BaseModel):
    request_id: Id
    items: list[Item]


class ItemLists(BaseModel):
    model_version: int
    lists: list[RequestsList]


class Refusal(BaseModel):
    error: str
