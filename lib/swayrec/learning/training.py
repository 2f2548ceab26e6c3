"""How a model learns from the logs without knowing Spark: it hands over functions, and the fit job runs them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.data.habits import Habits
from swayrec.data.profiles import Profiles
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Records
from swayrec.learning.sample import Sample

Learned = dict[str, Array]
Rows = Mapping[str, Array] | Array  # arrays by name
Keyed = Iterable[tuple[int, Learned]]
Step = Callable[[Catalogue, int, Iterable[Learned]], Keyed]
HOUR = 3_600_000_000
_DAY = 24.0 * HOUR


class Hours(NamedTuple):
    """One entry for each hour that has rows, in order."""

    last_times: Array
    rows: Array
    group_rows: Array

    @property
    def latest(self) -> int:
        return latest_believable(self.last_times, self.rows, time.time() * 1e6) if len(self.rows) else 0


class Logs(ABC):
    """The logs, wherever they are. The functions given to them run there."""

    catalogue: Catalogue

    @abstractmethod
    def sum_over_rows(
        self, count: Callable[[Catalogue, Rows], Array], shape: tuple[int, ...], with_keys: bool = False
    ) -> Array:
        """Add up a function over every row of the logs, a piece at a time and on all executors.

        Args:
            count: Takes the catalogue and some rows, as arrays under "item" (codes), "context", "time",
                "in_group" and "liking" (1 for a choice, from -1 to 1 for a rating). Returns an array of `shape`.
            shape: The shape of the result.
            with_keys: Whether the rows also have a "group_key", as a sample's do.

        Returns:
            The sum of all that `count` returned.
        """

    @abstractmethod
    def on_sample(self, learn: Callable[[Catalogue, Sample], Learned], most: int = 4_000_000) -> Learned:
        """Run a function once, in one task, on a sample of the users with all their rows.

        Args:
            learn: Takes the catalogue and the sample, and returns arrays by name.
            most: The most records in the sample. Logs that have no more are taken whole.

        Returns:
            What `learn` returned.
        """

    def latest_time(self) -> int:
        """When the logs end, for counting the age of a row. A few rows dated far past the rest do not count.

        Returns:
            Epoch microseconds, or 0 if no row has a time.
        """
        return self.hours().latest

    @abstractmethod
    def hours(self) -> Hours:
        """When the rows were logged."""

    @abstractmethod
    def by_user(
        self,
        label: Callable[[Rows], Array],
        with_keys: bool,
        blocks: int,
        first: Callable[[Catalogue, Iterable[Records]], Keyed],
        *steps: tuple[Step, int],
    ) -> dict[int, Learned]:
        """Call `first` on each of so many `blocks` of users, then each step on all that was yielded under one key.

        A step comes with its number of keys, and gets its arrays in a fixed order. A record's weight is its row's
        liking, and its verdict the row's `label`. Returns what the last step yielded.
        """


class Training(Logs):
    """What `PreferenceModel.train` is given. The functions that it takes run on executors.

    A function may use the model's own `self`, as it is at the call. It also gets the catalogue as its first
    argument, which only swayrec's own models need.

    Attributes:
        rows: The number of rows in each log, by the input's name.
        likes: [items], by code: each item's rows or, with ratings, the sum of its likings above 0.
        dislikes: [items]: the size of the sum of its likings below 0.
    """

    habits: Habits
    rows: dict[str, int]
    records: int  # one for each row and member
    likes: Array
    dislikes: Array

    @abstractmethod
    def on_ratings(
        self, learn: Callable[[Catalogue, Iterable[Records]], tuple[Learned, Profiles]]
    ) -> Learned:
        """Run `learn` in one task on all solo rows, with their weights as given. Its profiles go to the store."""

    @abstractmethod
    def count_users(self) -> int:
        """About how many users have solo rows."""


def latest_believable(times: Array, rows: Array, now: float) -> int:
    """The last of the ascending `times` that is not far past nearly all `rows`, nor in a past log's future."""
    median, high, higher = times[
        np.searchsorted(np.cumsum(rows), np.array([0.5, 0.8, 0.95]) * (rows.sum() - 1))
    ]
    fence = higher + 3.0 * (higher - high)
    return int(times[times <= (min(fence, now) if median <= now else fence) + _DAY][-1])
