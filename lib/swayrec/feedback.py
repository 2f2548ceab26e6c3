"""Whether a log's weights are ratings, and what a rating says."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

# A rating's *liking* runs from -1 at the bottom of its scale to 1 at the top.
NEUTRAL = 0.2  # a liking within this of 0 is neither a like nor a dislike
UNRATED = 0.25  # of an item that was chosen and not rated

_RATINGS = re.compile(r"rating|(?<![a-z])(stars?|thumbs?|liked?|vote)(?![a-z])")
_COUNTS = re.compile(
    r"(?<![a-z])(plays|(play)?count|listens|views|visits|scrobbles|purchases|orders)(?![a-z])"
)
_LENGTHS = re.compile(r"seconds|secs|minutes|hours|duration|time|(?<![a-z])ms(?![a-z])")
_RARE = 0.01


class Scale(NamedTuple):
    lowest: float
    highest: float

    def rating_at(self, liking: float) -> float:
        return self.lowest + (liking + 1) / 2 * (self.highest - self.lowest)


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
        return self.scale is None and bool(_COUNTS.search((self.weight or "").lower()))

    def __str__(self) -> str:
        times = f"times from {self.time!r}" if self.time else "no times"
        if self.scale:
            return f"{times}; ratings of {self.scale.lowest:g} to {self.scale.highest:g} from {self.weight!r}"
        weights = f"weights from {self.weight!r}, taken as amounts and not ratings"
        return f"{times}; {weights if self.weight else 'no weights or ratings'}"


def name_says_ratings(column: str) -> bool | None:
    """None where the name does not tell."""
    if _COUNTS.search(column.lower()) or _LENGTHS.search(column.lower()):
        return False
    return True if _RATINGS.search(column.lower()) else None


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
    steps, rare = sorted(rows), max(1, _RARE * rows.total())
    for at in range(2, len(steps)):
        is_apart = steps[at] - steps[at - 1] > max(1, steps[at - 1] - steps[0])
        if is_apart and sum(rows[step] for step in steps[at:]) <= rare < rows.total() / 10:
            rows = Counter({step: rows[step] for step in steps[:at]})
            break
    highest, negative = max(rows, default=0), [step for step in rows if step < 0]
    if len(negative) == 1 and highest > 2 * -negative[0]:
        del rows[negative[0]]
    if (
        highest >= 5
        and min(rows) == 0
        and rows[1]
        and rows[0] > max(rows.total() / 10, 3 * (rows[1] + rows[2]))
    ):
        del rows[0]
    return rows
