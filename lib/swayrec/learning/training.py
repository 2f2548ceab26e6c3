"""How a model learns from the logs without knowing Spark: it hands over functions, and the fit job runs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from swayrec.arrays.kernels import Array
from swayrec.data.habits import Habits
from swayrec.data.profiles import Profiles
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Records
from swayrec.learning.sample import Sample

Learned = dict[str, Array]


class Training(ABC):
    """What `PreferenceModel.train` is given. The functions that it takes run on executors.

    Each function gets the catalogue first. Its `shared.preferences` is the model as it was at the call.

    Attributes:
        catalogue: The items that can be recommended.
        habits: Whether people in the logs return to items.
        rows: The number of rows in each log, by the input's name.
        likes: [items], by code: each item's rows or, with ratings, the sum of its likings above 0.
        dislikes: [items]: the size of the sum of its likings below 0.
    """

    catalogue: Catalogue
    habits: Habits
    rows: dict[str, int]
    likes: Array
    dislikes: Array

    @abstractmethod
    def sum_over_rows(
        self, count: Callable[[Catalogue, dict[str, Array]], Array], shape: tuple[int, ...]
    ) -> Array:
        """Add up a function over every row of the logs, a piece at a time and on all executors.

        Args:
            count: Takes the catalogue and some rows, as arrays under "item" (codes), "context", "time" and
                "liking" (1 for a choice, from -1 to 1 for a rating). Returns an array of `shape`.
            shape: The shape of the result.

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

    @abstractmethod
    def on_ratings(
        self, learn: Callable[[Catalogue, Iterable[Records]], tuple[Learned, Profiles]]
    ) -> Learned:
        """Run `learn` in one task on all solo rows, with their weights as given. Its profiles go to the store."""

    @abstractmethod
    def count_users(self) -> int:
        """About how many users have solo rows."""

    @abstractmethod
    def times_by_hour(self) -> tuple[Array, Array]:
        """For each hour that has rows, in order: its last row's time, and its number of rows."""
