"""One input in swayrec's own columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.data.feedback import Feedback
from swayrec.errors import InputError

# A JSON-able record of exactly what was read.
Checkpoint = dict[str, Any]


class NotAppendOnly(InputError):  # noqa: N818
    """What an input has gained since a checkpoint cannot be told from what it held then."""


@dataclass(frozen=True)
class Input:
    label: str
    judged: DataFrame  # our columns, then `problem`, `source` and the original `row`
    remedies: Mapping[str, str] = field(default_factory=dict)  # for each problem that stops the job
    checkpoint: Checkpoint | None = None
    feedback: Feedback = field(default_factory=Feedback)
    traits: tuple[str, ...] = ()
    others: Mapping[str, str] = field(
        default_factory=dict
    )  # the source's own columns, and where `judged` has them
    vectors: Mapping[str, str] = field(default_factory=dict)  # likewise the attributes that hold vectors

    def keeping(self, names: Sequence[str]) -> "Input":
        """With these of the `others` among our columns, as `column_0` and so on, and without the rest."""
        kept = [F.col(self.others[name]).alias(f"column_{at}") for at, name in enumerate(names)]
        return replace(self, judged=self.judged.select("*", *kept).drop(*self.others.values()), others={})

    @cached_property
    def checked(self) -> DataFrame:
        """Every row that is not blank. `problem` is null, or the reason why the row is bad."""
        return self.judged.drop("source", "row", *self.others.values())

    @cached_property
    def rows(self) -> DataFrame:
        return self.checked.where(F.col("problem").isNull()).drop("problem")

    @cached_property
    def rejects(self) -> DataFrame:
        bad = self.judged.where(F.col("problem").isNotNull())
        return bad.select("source", F.col("problem").alias("reason"), "row")

    def raise_if_fatal(self, reasons: Mapping[str, int]) -> None:
        """Given the number of rows with each problem, stop for those that no share of bad rows excuses."""
        for reason, remedy in self.remedies.items():
            if count := reasons.get(reason):
                examples = self.rejects.where(F.col("reason") == reason).select(F.substring("row", 1, 300))
                example = "".join(f", such as {row[0]}" for row in examples.take(1))
                rows = "1 row" if count == 1 else f"{count:,} rows"
                raise InputError(f"{self.label}: {reason} in {rows}{example}\n{remedy}")
