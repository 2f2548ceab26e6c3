"""The interface of an aggregation method."""

from typing import Any, ClassVar

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.errors import SettingsError
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.contenders import Contenders, Needs
from swayrec.ranking.methods.aggregates import MEAN, rank_by_aggregate
from swayrec.ranking.methods.members import request_view
from swayrec.ranking.methods.selection import fill_lists
from swayrec.settings.section import Section

WEIGHTS = ("influence", "sway", "rows", "equal")
CHOOSING = ("all", "each", "universal", "none")


class Method:
    """Turns the members' scores into the group's list. A subclass defines `combine`; all else is optional.

    Attributes:
        Settings: The method's own settings, a subclass of `Section`. Users give them in `recommend`, under
            the method's name, and the method finds them in `self.settings`.
        weights: What the members' weights are: "equal", their "influence" or "sway", or their number of "rows".
        context: When members are scored in the request's context: if "all" of them have feedback in it, or
            "each" who has. "universal" is like "all", but with their universal influences. With "none" the
            members play no part, and items rank by their rows in the logs.
        vetoes: With ratings, whether what a member has rated low is never listed.
        depends_on_k: Whether a short list can differ from the start of a longer one.
    """

    Settings: ClassVar[type[Section]] = Section
    weights = "equal"
    context = "all"
    vetoes = False
    depends_on_k = False
    monotone: int | None = None  # for swayrec's own: the aggregate that quicker routes use in place of `rank`

    def __init_subclass__(cls) -> None:
        for name, allowed in {"weights": WEIGHTS, "context": CHOOSING}.items():
            if (given := getattr(cls, name)) not in allowed:
                raise SettingsError(f"{cls.__name__}.{name} is {given!r}. Choose from: {', '.join(allowed)}.")
        if cls.monotone is not None and cls.combine is not Method.combine:
            raise SettingsError(f"{cls.__name__} sets `monotone`, under which `combine` would not be called.")

    def __init__(self, settings: Any = None, misery_floor: float | None = None) -> None:
        """`misery_floor` is the score under which the model expects a dislike, if it learned from ratings."""
        self.settings: Any = settings or self.Settings()
        self.misery_floor = misery_floor

    def combine(self, scores: Array, weights: Array) -> Array:
        """The group's score for each item. swayrec lists the highest, breaks ties and applies `max_per`.

        Args:
            scores: [members, items]: each known member's score for each item that the request may be given.
                There is at least one of each. They are the model's own, so they may be tiny or negative.
            weights: [members], summing to 1.

        Returns:
            [items]: finite numbers.
        """
        raise SettingsError(f"recommend.method: {type(self).__name__} must define combine.")

    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        """The lists of many requests at once. A compiled method defines this in place of `combine`.

        Args:
            block: The requests' scores and weights.
            k: The most items in a list.
            caps: The limits of `max_per`.

        Returns:
            A list for each request.

        Raises:
            SettingsError: `combine` gave something other than one finite number for each item.
        """
        count, starts, combined = len(block.item_starts) - 1, block.item_starts, np.empty(len(block.items))
        for request in np.flatnonzero(np.diff(starts)).tolist():
            weights, items, scores = request_view(block, request)
            found = np.asarray(self.combine(scores, weights), float)
            if found.shape != items.shape or not np.isfinite(found).all():
                raise SettingsError(
                    f"recommend.method: {type(self).__name__}.combine must give one finite number for each item. "
                    f"For scores of shape {scores.shape} it gave shape {found.shape}: {found}"
                )
            combined[starts[request] : starts[request + 1]] = found
        as_one = Block(np.arange(count + 1), np.ones(count), starts, block.items, starts, combined)
        return fill_lists(rank_by_aggregate, as_one, k, caps, MEAN)

    # What follows serves swayrec's own methods, and may change between releases.

    def needs(self, k: int) -> Needs | None:
        """The contenders that `rank` may be tried on, in place of all items."""
        return None

    def is_proven(self, lists: Lists, block: Block, contenders: Contenders) -> Array:
        """bool [requests]: whether no other item could have got into the lists. It counts only for full ones."""
        return np.zeros(len(lists.lengths), bool)
