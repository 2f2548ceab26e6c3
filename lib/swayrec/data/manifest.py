"""What a model version says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from swayrec.data.feedback import Feedback
from swayrec.data.habits import Habits


def listed_items(counts: dict[str, int]) -> int:
    """How many items the input listed, without those that `update` kept from the past."""
    return counts.get("items", 0) - counts.get("items from the past", 0)


def understanding(
    feedback: Mapping[str, Feedback], habits: Habits | None, exclude_chosen: bool | str
) -> list[str]:
    """Sentences on what was made of the logs."""
    lines = [f"{name.replace('_', ' ').capitalize()}: {each}." for name, each in feedback.items()]
    earlier = "Lists leave out nothing (exclude_chosen: auto), until the next fit or update learns what they should."
    return (
        [*lines, str(habits or earlier)] if exclude_chosen == "auto" and (feedback or not habits) else lines
    )


class Manifest(BaseModel):
    job: str  # fit or update
    swayrec: str
    settings: dict[str, Any]  # Settings.fitted()
    sources: dict[str, Any]  # each input's settings
    marks: dict[str, Any]  # each log's checkpoint: which files or table version were read
    id_types: dict[str, str]  # Arrow's names for the types of user_id and item_id
    depth: int
    has_group_log: bool
    has_items: bool
    has_availability: bool
    window_columns: list[str] = []  # those of `availability` that are not stored
    mean_influence: float = 1
    mean_sway: float = 1
    profile_bytes: int = 0  # of a row, on average
    forgotten: int = 0  # users, when its job began
    counts: dict[str, int] = {}
    seconds: dict[str, float] = {}
    tuned: dict[str, float] = {}
    notes: list[str] = []
    feedback: dict[str, Feedback] = {}  # of each log
    habits: Habits | None = None  # None in store format 1

    @property
    def model(self) -> str:
        return self.settings["preferences"]["model"]

    @property
    def has_factors(self) -> bool:
        return "user factors" in self.counts

    def id_type(self, column: str) -> pa.DataType:
        return pa.type_for_alias(self.id_types[column])


@dataclass(frozen=True)
class Version:
    """One publication. A rollback publishes an earlier number again."""

    step: int
    number: int
    run: str  # the key of its rows in the other tables
    published: datetime
    manifest: Manifest
