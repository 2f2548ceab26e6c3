"""A source's rows as they are stored, whatever the format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from swayrec.parsing.column_names import fold_name, matches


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
    refusals: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be read, by folded name
    has_iso_times: bool = False  # whatever `time_format` says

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

    def with_fields(self, paths: Iterable[str]) -> Self:
        """With a column for each nested field, such as movie.ids.trakt, that is there and is no column's name."""
        found = {path: self._field(path) for path in paths if "." in path and not matches(path, self.names)}
        fields = {path: cell for path, cell in found.items() if cell is not None}
        if not fields:
            return self
        names, others = [*self.names, *fields], ["source", "flaw", "line"]
        frame = self.frame.select(*positional(len(self.names)), *fields.values(), *others)
        return replace(self, frame=frame.toDF(*positional(len(names)), *others), names=names)

    def _field(self, path: str) -> Column | None:
        first, *steps = path.split(".")
        if not (found := matches(first, self.names)):
            return None
        cell, kind, in_list = F.col(f"c{found[0]}"), self.types[found[0]], False
        for step in steps:
            if isinstance(kind, ArrayType) and not in_list:  # gives the field of each element
                kind, in_list = kind.elementType, True
            if isinstance(kind, StructType) and (found := matches(step, kind.names)):
                cell, kind = cell.getField(kind.names[found[0]]), kind.fields[found[0]].dataType
            elif isinstance(kind, MapType) and not in_list:
                cell, kind = F.try_element_at(cell, F.lit(step)), kind.valueType
            else:
                return None
        return cell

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
            refusals={**self.refusals, **other.refusals},
        )


def _keys(names: Sequence[str]) -> list[tuple[str, int]]:
    folded = [fold_name(name) for name in names]
    return [(name, folded[:position].count(name)) for position, name in enumerate(folded)]
