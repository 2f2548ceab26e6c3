"""Whether a log's weights are ratings, and what a rating says."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

# A rating's *liking* runs from -1 at the bottom of its scale to 1 at the top.
NEUTRAL = 0.2  # a liking within this of 0 is neither a like nor a dislike
UNRATED = 0.25  # of an item that was chosen and not rated

_RATINGS = {"rating", "ratings", "userrating", "starrating", "star", "stars"}
_RATINGS |= {"thumb", "thumbs", "like", "liked", "vote"}
_COUNTS = {"count", "plays", "listens", "views", "visits", "scrobbles", "purchases", "orders"}
_COUNTS |= {"playcount", "listencount", "viewcount", "visitcount"}
_LENGTHS = {"ms", "seconds", "secs", "minutes", "hours", "duration", "time", "watchtime"}
_USUAL_TOPS = (1, 5, 10, 100)
_RARE = 0.01


class Scale(NamedTuple):
    lowest: float
    highest: float

    def liking_of(self, ratings: Any) -> Any:
        """For an array, or a column of Spark's."""
        return 2 * ((ratings - self.lowest) / (self.highest - self.lowest)) - 1

    def rating_at(self, liking: Any) -> Any:
        return self.lowest + (liking + 1) / 2 * (self.highest - self.lowest)


APP_SCALE = Scale(1, 5)  # of the ratings that `swayrec serve` takes, whatever the model's is


class Feedback(BaseModel):
    """How a log was understood. Columns go by their names in the log."""

    time: str | None = None
    weight: str | None = None
    scale: Scale | None = None  # None unless the weights are ratings
    rows_by_weight: dict[float, int] = {}  # as far as the scale rests on them
    doubts: list[str] = []  # about columns that were not taken

    @property
    def counts_repeats(self) -> bool:
        """Whether a weight is the number of times that the item was chosen."""
        return self.scale is None and bool(_COUNTS & _words(self.weight or ""))

    def __str__(self) -> str:
        times = f"times from {self.time!r}" if self.time else "no times"
        if self.scale:
            return f"{times}; ratings of {self.scale.lowest:g} to {self.scale.highest:g} from {self.weight!r}"
        weights = f"weights from {self.weight!r}, taken as amounts and not ratings"
        return f"{times}; {weights if self.weight else 'no weights or ratings'}"


def name_says_ratings(column: str) -> bool | None:
    """None where the name does not tell."""
    words = _words(column)
    return False if words & _COUNTS else True if words & _RATINGS else False if words & _LENGTHS else None


def _words(column: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)}


def look_like_ratings(rows_by_weight: Mapping[float, int]) -> bool:
    """Ratings sit on the steps of a usual scale and lean to its top. Plays and seconds crowd at the bottom."""
    rows = _on_the_scale(rows_by_weight)
    total, steps = sum(rows.values()), sorted(rows)
    if len(steps) < 2 or total < sum(rows_by_weight.values()) / 10:
        return False
    lowest, highest = scale_of(rows)
    is_usual = highest in (5, 10) or steps == [0, 1] or lowest == -highest >= -10
    mean = sum(weight * count for weight, count in rows.items()) / total
    leans_up = lowest < 0 or mean - lowest >= 0.4 * (highest - lowest)
    return is_usual and leans_up and all((2 * step).is_integer() for step in map(float, steps))


def scale_of(rows_by_weight: Mapping[float, int]) -> Scale:
    steps = _on_the_scale(rows_by_weight) or [1]
    lowest, highest = min(steps), max(steps)
    if lowest < 0:
        return Scale(lowest, highest if highest > 0 else -lowest)
    return Scale(min(lowest, 1), highest) if highest > 1 else Scale(0, 1)


def _on_the_scale(rows_by_weight: Mapping[float, int]) -> Counter[float]:
    """Without the odd 99, and the -1 or 0 that some logs write for an item that was not rated."""
    rows = Counter(rows_by_weight)
    total = rows.total()

    def drop_if_rare(steps: list[float], beside: int) -> None:
        count = sum(rows[step] for step in steps)
        if count <= max(1, _RARE * total) and 10 * count <= beside:
            for step in steps:
                del rows[step]

    for top in _USUAL_TOPS:
        drop_if_rare([step for step in rows if step > top], rows[top])
    drop_if_rare([step for step in rows if step < -max(rows)], total)
    if rows[0] or max(rows, default=0) > 1:  # else these are the thumbs down
        drop_if_rare([step for step in rows if step < 0], total)
    highest, negative = max(rows, default=0), [step for step in rows if step < 0]
    if len(negative) == 1 and highest > 2 * -negative[0]:
        del rows[negative[0]]
    is_crowded = rows[0] > max(rows.total() / 10, 3 * (rows[1] + rows[2]))
    if highest >= 5 and min(rows) == 0 and rows[1] and is_crowded:
        del rows[0]
    return rows
