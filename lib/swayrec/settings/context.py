"""The `context:` section."""

from datetime import time
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import field_validator, model_validator

from swayrec.settings.section import Section

# Names that our own input and output columns have.
RESERVED = frozenset(
    {"user_id", "item_id", "group_id", "request_id", "members", "time", "until", "weight", "score"}
    | {"candidates", "exclude", "rank", "basis", "batch", "model_version"}
)


class Dimension(Section):
    from_time: Literal["weekend", "day_of_week", "season"] | None = None
    """Work the value out from the row's local date."""
    slots: dict[str, time] | None = None
    """Parts of the day, each with its local start time, such as `{day: "07:00", night: "20:30"}`."""
    labels: dict[str, str] = {}
    """Names for the codes in the dimension's column, such as `{1: alone, 2: family}`. A cell may hold either."""
    per_item: bool = False
    """For `camf`: a request gives one value for each of its candidates, as it would for distance."""

    @property
    def is_column(self) -> bool:
        return not (self.from_time or self.slots)

    @field_validator("slots", mode="before", json_schema_input_type=dict[str, str] | None)
    @classmethod
    def _clock_times(cls, slots: Any) -> Any:
        if not isinstance(slots, dict):
            return slots
        if not slots or any(isinstance(start, int | float) for start in slots.values()):
            raise ValueError('give each slot its local start time as text, such as {night: "20:30"}.')
        return {name: start.zfill(5) if isinstance(start, str) else start for name, start in slots.items()}

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(map(bool, (self.from_time, self.slots, self.labels or self.per_item))) > 1:
            raise ValueError("a dimension comes from one of `from_time`, `slots`, or a column.")
        if self.slots and len(set(self.slots.values())) < len(self.slots):
            raise ValueError("two slots start at the same time.")
        return self


class Context(Section):
    timezone: str = "UTC"
    """The zone of local time, and of times that are written without one."""
    dimensions: dict[str, Dimension] = {}
    """What makes one occasion differ from another, by name. One with no settings is read from the column of its
    name.
    """

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"unknown time zone {name!r}. Use an IANA name, such as Europe/Rome.") from None
        return name

    @field_validator("dimensions")
    @classmethod
    def _free_names(cls, dimensions: dict[str, Dimension]) -> dict[str, Dimension]:
        if taken := sorted(RESERVED & dimensions.keys()):
            raise ValueError(
                f"{taken[0]!r} is one of swayrec's own columns. Give the dimension another name, and map "
                f"it in each input with  columns: {{your_name: {taken[0]}}}"
            )
        if len({name.lower() for name in dimensions}) < len(dimensions):
            raise ValueError("two dimensions differ only in letter case.")
        return dimensions
