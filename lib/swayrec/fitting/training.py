"""What a model gets that must be trained as a whole before users' profiles can be made."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame

from swayrec.catalogue import Catalogue
from swayrec.cluster.parcel import Parcel
from swayrec.fitting.survey import Survey
from swayrec.habits import Habits


@dataclass
class Training:
    """A trainer fills `catalogue.shared.preferences.learned`, and may return rows for `profiles`."""

    catalogue: Catalogue
    logs: Mapping[str, Survey]
    habits: Habits
    park: Callable[[DataFrame], DataFrame]  # works out rows of PARTS once, for reading several times

    @cached_property
    def _parcel(self) -> Parcel[Catalogue]:
        return Parcel(next(iter(self.logs.values())).rows.sparkSession, self.catalogue)

    def parcel(self) -> Parcel[Catalogue]:
        """The catalogue as it is at the first call."""
        return self._parcel
