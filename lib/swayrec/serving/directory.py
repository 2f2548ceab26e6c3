"""Where a local model looks up users and groups."""

from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from swayrec.data.profiles import Profiles


class OnDisk(Protocol):
    """The ids are distinct, and text."""

    @property
    def has_groups(self) -> bool: ...

    def profiles_of(self, user_ids: pa.Array) -> Profiles: ...

    def groups_among(self, group_ids: pa.Array) -> pa.Table:
        """group_id and members."""


@dataclass(frozen=True)
class InMemory:
    """The model's recommender holds all its users."""

    groups: pa.Table | None

    @property
    def has_groups(self) -> bool:
        return self.groups is not None

    def groups_among(self, group_ids: pa.Array) -> pa.Table:
        return self.groups


Directory = OnDisk | InMemory
