"""A source's rows as they are stored, whatever the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType

from swayrec.parsing.column_names import fold_name


def positional(count: int) -> list[str]:
    return [f"c{position}" for position in range(count)]


@dataclass(frozen=True)
class RawTable:
    """`frame` has the columns c0, c1, ..., so that users' names never reach Spark's parser, and then:

    source  the file or table that the row is from
    flaw    null, or why the row could not be split into cells
    line    the text of a flawed row
    """

    frame: DataFrame
    names: Sequence[str]
    remedies: Mapping[str, str] = field(default_factory=dict)  # for each flaw that stops the job
    is_text: bool = False
    separator: str | None = None
    samples: Mapping[str, Sequence[str]] = field(default_factory=dict)  # first cells, by folded name

    @classmethod
    def of(cls, frame: DataFrame, source: Column) -> Self:
        names, nothing = frame.columns, F.lit(None).cast("string")
        extended = frame.select("*", source, nothing, nothing)
        return cls(extended.toDF(*positional(len(names)), "source", "flaw", "line"), names)

    @cached_property
    def types(self) -> list[DataType]:
        return [column.dataType for column in self.frame.schema]

    def original_row(self) -> Column:
        cells = [F.col(f"c{position}").alias(name) for position, name in enumerate(self.names)]
        as_cells = F.to_json(F.struct(*cells), {"timeZone": "UTC"})
        return F.when(F.col("line").isNull(), as_cells).otherwise(F.to_json(F.struct("line")))

    def without_rows(self) -> Self:
        return replace(self, frame=self.frame.limit(0))

    def followed_by(self, other: "RawTable") -> Self:
        """The rows of both, with columns matched by name. A column that one lacks is empty there."""
        ours, theirs = _keys(self.names), _keys(other.names)
        added = [position for position, key in enumerate(theirs) if key not in ours]
        keys = ours + [theirs[position] for position in added]
        renamed = other.frame.toDF(*[f"c{keys.index(key)}" for key in theirs], "source", "flaw", "line")
        both = self.frame.unionByName(renamed, allowMissingColumns=True)
        return replace(
            self,
            frame=both.select(*positional(len(keys)), "source", "flaw", "line"),
            names=[*self.names, *(other.names[position] for position in added)],
            remedies={**self.remedies, **other.remedies},
        )


def _keys(names: Sequence[str]) -> list[tuple[str, int]]:
    folded = [fold_name(name) for name in names]
    return [(name, folded[:position].count(name)) for position, name in enumerate(folded)]
