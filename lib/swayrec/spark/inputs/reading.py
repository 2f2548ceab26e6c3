"""Build one input column by column, noting for each what would make a row bad."""

from collections.abc import Callable, Mapping

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from swayrec import limits
from swayrec.errors import InputError
from swayrec.parsing import times as rules
from swayrec.parsing.cells import NO_VALUE
from swayrec.parsing.column_names import Columns, fold_name, matches
from swayrec.settings.context import Context
from swayrec.settings.inputs import Source
from swayrec.spark.inputs.cells import ids, numbers, times, vectors
from swayrec.spark.inputs.input import Input
from swayrec.spark.inputs.raw_table import RawTable

THUMBS = dict.fromkeys(["up", "thumbs up", "like", "liked", "true", "👍"], 1)
THUMBS |= dict.fromkeys(["down", "thumbs down", "dislike", "disliked", "false", "👎"], 0)
NOT_FINITE = r"(?i)^[+-]?(nan|inf|infinity)$"


class Reading:
    """Each reading method adds our column of that name to `frame`, and returns it."""

    def __init__(
        self, label: str, table: RawTable, columns: Columns, source: Source, context: Context
    ) -> None:
        self.label, self.table, self.columns = label, table, columns
        self.source, self.context = source, context
        self.frame = table.frame
        self._kept: list[str] = []
        self._stops: list[Column] = []
        self._checks: list[Column] = []
        self._remedies = dict(table.remedies)

    def add(self, name: str, value: Column, keep: bool = True) -> Column:
        self.frame = self.frame.withColumn(name, value)
        if keep and name not in self._kept:
            self._kept.append(name)
        return F.col(name)

    def add_costly(self, name: str, value: Column) -> Column:
        """Spark pushes no filter through a generator, so the value is worked out once, not once a check."""
        self.frame = self.frame.select("*", F.explode(F.array(value)).alias(name))
        return self.add(name, F.col(name))

    def reject(self, condition: Column, reason: str) -> None:
        self._checks.append(F.when(condition, reason))

    def stop(self, condition: Column, reason: str, remedy: str) -> None:
        """A problem that stops the job, however few rows have it."""
        self._stops.append(F.when(condition, reason))
        self._remedies[reason] = remedy

    def finish(self, with_others: bool = False) -> Input:
        """`with_others`, the source's plain columns can still be had as they are stored."""
        others = self._others() if with_others else {}
        problem = F.coalesce(F.col("flaw"), *self._stops, *self._checks).alias("problem")
        frame = self.frame
        if self.table.is_text:
            # As in `add_costly`, for all the cells at once.
            stored = self.table.frame.columns
            ours = [name for name in frame.columns if name not in stored]
            frame = frame.select(*stored, F.inline(F.array(F.struct(*ours))))
        judged = frame.select(
            *self._kept,
            problem,
            "source",
            self.table.original_row().alias("row"),
            *dict.fromkeys(others.values()),
        )
        return Input(self.label, judged, self._remedies, others=others)

    def _others(self) -> dict[str, str]:
        names = self.table.names
        places = {
            name: at for at, name in reversed([*enumerate(names)]) if self.source.columns.get(name, name)
        }
        places |= {
            ours: at
            for ours, theirs in self.source.columns.items()
            if theirs
            for at in matches(theirs, names)[:1]
        }
        plain = (
            name
            for name, at in sorted(places.items(), key=lambda each: each[1])
            if _is_plain(self.table.types[at])
        )
        return {name: f"c{places[name]}" for name in plain}

    def cell(self, position: int, may_be_list: bool = False) -> tuple[Column, T.DataType]:
        cell, kind = F.col(f"c{position}"), self.table.types[position]
        value = kind.elementType if may_be_list and isinstance(kind, T.ArrayType) else kind
        if isinstance(value, T.ArrayType | T.MapType | T.StructType):
            raise self._wrong_type(position, "plain values")
        if isinstance(kind, T.NullType):
            return cell.cast("string"), T.StringType()
        if self.source.null_values and isinstance(kind, T.StringType):
            cell = F.when(~cell.isin(*self.source.null_values), cell)
        return cell, kind

    def id(self, name: str, required: bool = True) -> Column:
        cell, kind = self.cell(self.columns.require(name))
        value = self.add(name, ids.as_id(cell, kind))
        if isinstance(kind, T.FractionalType):
            self.reject(value.isNull() & times.is_given(cell, kind), f"{name} is not an exact whole number")
        elif self.table.is_text and isinstance(kind, T.StringType):
            self.reject(ids.is_rounded(cell), f"{name} was rounded by a spreadsheet")
        if required:
            self.reject(value.isNull(), f"no {name}")
        return value

    def id_list(self, name: str, distinct: bool = False) -> Column:
        """Null for an empty cell. The caller adds it."""
        position = self.columns.require(name)
        _, kind = self.cell(position, may_be_list=True)
        values = self.values(position, ids.as_id)
        if isinstance(kind.elementType if isinstance(kind, T.ArrayType) else kind, T.FractionalType):
            given = F.array_compact(self.values(position, ids.as_label))
            lost = F.array_size(F.array_compact(values)) < F.array_size(given)
            self.reject(lost, f"one of {name} is not an exact whole number")
        if distinct:  # unlike a lambda, this is compiled with the rest of the scan
            return F.array_except(values, F.array(F.lit(None)))
        return F.filter(values, lambda value: value.isNotNull())

    def values(self, position: int, read: Callable[[Column, T.DataType], Column]) -> Column:
        return ids.as_list(*self.cell(position, may_be_list=True), self.source.list_separator, read)

    def vector(self, name: str, ours: str) -> Column:
        position = self.columns.require(name)
        kind = self.table.types[position]
        cell = self.cell(position)[0] if isinstance(kind, T.StringType) else F.col(f"c{position}")
        if isinstance(kind, T.StringType):
            cell = F.when(~cell.isin(*NO_VALUE, "nan"), cell)
        if (vector := vectors.as_vector(cell, kind)) is None:
            raise self._wrong_type(position, "lists of numbers")
        vector = self.add_costly(ours, vector)
        self.reject(~vectors.is_finite(vector), f"{name} is not a list of finite numbers")
        too_long = f"more than {limits.VECTOR_LENGTH:,} numbers in {name}"
        self.stop(F.array_size(vector) > limits.VECTOR_LENGTH, too_long, "That is the limit for a vector.")
        return vector

    def limit_list(self, values: Column, name: str) -> None:
        self.stop(F.array_size(values) > limits.LIST_CELL, *limits.too_long(name))

    def time(self, name: str, keep: bool = True) -> Column:
        position = self.columns.require(name)
        cell, kind = self.cell(position)
        is_written = isinstance(kind, T.StringType | T.NumericType)
        if not is_written and not isinstance(kind, T.TimestampType | T.TimestampNTZType | T.DateType):
            raise self._wrong_type(position, "dates with times")
        time_format = None if self.table.has_iso_times else self.source.time_format
        if isinstance(kind, T.StringType) and not time_format:
            cell = self.add(f"written_{name}", times.without_month_names(cell), keep=False)
        value = self.add(name, times.as_time(cell, kind, self.context.timezone, time_format), keep)
        if not is_written:
            return value
        unread = rules.MISMATCH if time_format else rules.UNREADABLE
        self.reject(value.isNull() & times.is_given(cell, kind), unread.format(name))
        if not time_format:
            self.stop(
                times.has_unclear_unit(cell, kind),
                rules.UNCLEAR_UNIT.format(name),
                rules.TIME_REMEDIES[rules.UNCLEAR_UNIT],
            )
            if isinstance(kind, T.StringType):
                self.stop(
                    F.trim(cell).rlike(rules.DAY_OR_MONTH_FIRST),
                    rules.UNCLEAR_ORDER.format(name),
                    rules.TIME_REMEDIES[rules.UNCLEAR_ORDER],
                )
        return value

    def weight(self) -> Column:
        """Null for an empty cell, which is wrong for an amount and not for a rating."""
        return self.number("weight", required=False, words=THUMBS)

    def number(self, name: str, required: bool = True, words: Mapping[str, int] | None = None) -> Column:
        position = self.columns.require(name)
        cell, kind = self.cell(position)
        if isinstance(kind, T.StringType):
            cell = cell if required else F.when(~cell.isin(*NO_VALUE), cell)
            value = self._written_number(
                name, F.trim(cell), fold_name(self.table.names[position]), words or {}
            )
        elif isinstance(kind, T.DayTimeIntervalType):
            value = self.add(name, cell.cast("interval second").cast("decimal(20,6)").cast("double"))
        elif isinstance(kind, T.NumericType | T.BooleanType):
            value = self.add(name, cell.cast("double"))
        else:
            raise self._wrong_type(position, "numbers")
        if required:
            self.reject(value.isNull(), f"no {name}")
        if not isinstance(kind, T.IntegralType):
            self.reject(F.abs(value) >= float("inf"), f"{name} is NaN or infinite")  # Spark sorts NaN last
        return value

    def _written_number(self, name: str, text: Column, theirs: str, words: Mapping[str, int]) -> Column:
        decimal = self.source.decimal or numbers.decimal_mark(self.table.samples.get(theirs, ()))
        value = numbers.as_number(text, decimal)
        if words:
            meanings = F.create_map(*(F.lit(part) for pair in words.items() for part in pair))
            word = F.try_element_at(meanings, F.translate(F.lower(text), "_-", "  "))
            value = F.coalesce(value, numbers.as_seconds(text), word)
        value = self.add(name, value)
        if decimal is None:
            self.stop(
                numbers.is_ambiguous(text, self.table.separator),
                f"{name} may have a decimal mark or a thousands mark",
                'Name the decimal mark with  decimal: ","  or  decimal: "."',
            )
        unread = F.when(text.rlike(NOT_FINITE), f"{name} is NaN or infinite").otherwise(
            f"{name} is not a number"
        )
        self._checks.append(F.when(value.isNull() & (text != ""), unread))
        return value

    def _wrong_type(self, position: int, expected: str) -> InputError:
        name, kind = self.table.names[position], self.table.types[position].simpleString()
        return InputError(f"column {name!r} holds {kind}, not {expected}. Convert it, or map another column.")


def _is_plain(kind: T.DataType) -> bool:
    if isinstance(kind, T.ArrayType):
        return isinstance(kind.elementType, T.StringType | T.IntegralType)
    times = T.DateType | T.TimestampType | T.TimestampNTZType
    return isinstance(kind, T.StringType | T.NumericType | T.BooleanType | T.NullType | times)
