"""Contexts (§3.1) as numbers.

A code has one digit for each dimension, and the digit 0 leaves it unassigned. So partial contexts have codes
too, and the universal context is 0.
"""

import math
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec import limits
from swayrec.arrays.arrow import Column, distinct, flatten, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.errors import InputError
from swayrec.settings.context import Context, Dimension

UNIVERSAL = 0
NOWHERE = -1  # a context that nothing is stored under
CONTEXT_CODES = 2**62  # codes from here on stand for sets of people: see group_history.py
ANY = "any"  # stated for a dimension that comes from the time, it leaves that unknown
_FEW_CONTEXTS = 4096
_MINUTE = 60_000_000
_UNKNOWN = {"", "na", "null"}
_FROM_TIME = {
    "weekend": ["weekday", "weekend"],
    "day_of_week": ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"],
    "season": ["winter", "spring", "summer", "autumn"],
}


def fold(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).split()).casefold()


def spell(dimension: Dimension, raw: str) -> str | None:
    """A cell's value without stray spaces, or its label; None where it says that the context is unknown."""
    for code, label in dimension.labels.items():
        if fold(raw) in (fold(code), fold(label)):
            return label
    return None if fold(raw) in _UNKNOWN else " ".join(raw.split())


class Contexts:
    def __init__(self, settings: Context, values: list[list[str]]) -> None:
        self.timezone, self.values = settings.timezone, values
        self.names, self.dimensions = list(settings.dimensions), list(settings.dimensions.values())
        sizes = [len(known) + 1 for known in values]
        if math.prod(sizes) >= CONTEXT_CODES:
            raise InputError("context.dimensions: their values combine in over 2^62 ways. Use fewer.")
        self.sizes = np.array(sizes, np.int64)
        self.strides = np.cumprod(self.sizes) // self.sizes
        self._digit_of = [{fold(value): at + 1 for at, value in enumerate(known)} for known in values]
        self._shared = np.array([not dimension.per_item for dimension in self.dimensions], bool)
        self._first_condition = np.cumsum(self.sizes - 1) - (self.sizes - 1)

    @staticmethod
    def learn(
        settings: Context, seen: Mapping[int, Mapping[str, int]], known: "Contexts | None"
    ) -> "Contexts":
        """Add the values `seen` in each dimension's column, in their commonest spelling, to those known."""
        values = []
        for position, (name, dimension) in enumerate(settings.dimensions.items()):
            fixed = _FROM_TIME.get(dimension.from_time or "") or dimension.slots or dimension.labels.values()
            spellings = {fold(value): value for value in (known.values[position] if known else fixed)}
            counts = seen.get(position, {})
            for raw in sorted(counts, key=lambda raw: (-counts[raw], raw)):
                if value := spell(dimension, raw):
                    spellings.setdefault(fold(value), value)
            if len(spellings) > limits.DIMENSION_VALUES:
                raise InputError(
                    f"context.dimensions.{name}: over {limits.DIMENSION_VALUES:,} values, which is the limit. "
                    "Group them into a few conditions."
                )
            values.append(list(spellings.values()))
        return Contexts(settings, values)

    def digit(self, position: int, raw: str) -> int:
        """0 for an unknown context, and for a value that was not seen at fit."""
        return self._digit_of[position].get(fold(spell(self.dimensions[position], raw) or ""), 0)

    def column_digits(self, position: int, column: Column) -> Array:
        cells, indices = distinct(column)
        return np.array([*(self.digit(position, raw) for raw in cells.to_pylist()), 0])[indices]

    def encode(self, rows: pa.Table) -> Array:
        """int64 [rows], from the columns `context_i` and `time`. A stated value wins over the time's."""
        codes = np.zeros(rows.num_rows, np.int64)
        if "time" in rows.column_names and not all(dimension.is_column for dimension in self.dimensions):
            codes = self.of_times(numbers(rows["time"], self._any_time(rows["time"])))
            if rows["time"].null_count:
                codes[numbers(rows["time"].is_null())] = UNIVERSAL
        for position, dimension in enumerate(self.dimensions):
            name, stride = f"context_{position}", self.strides[position]
            if name in rows.column_names and not pa.types.is_list(rows[name].type):
                digits = self.column_digits(position, rows[name])
                if not dimension.is_column:
                    is_stated = (digits > 0) | numbers(pc.equal(texts(rows[name]), ANY), False)
                    digits -= np.where(is_stated, codes // stride % self.sizes[position], 0)
                codes += digits * stride
        return codes

    @staticmethod
    def _any_time(times: Column) -> int:
        return (pc.min(times).as_py() or 0) if times.null_count else 0

    def of_times(self, micros: Array) -> Array:
        minutes = micros // _MINUTE
        if len(minutes) and np.ptp(minutes) < len(minutes) // 2:  # a log has many rows to the minute
            first = minutes.min()
            return self.of_times(np.arange(first, minutes.max() + 1) * _MINUTE)[minutes - first]
        local = pc.local_timestamp(pa.array(minutes * 60, pa.timestamp("s", self.timezone))).to_numpy()
        days, seconds = np.divmod(local.astype(np.int64), 86_400)
        codes = np.zeros(len(micros), np.int64)
        for dimension, stride in zip(self.dimensions, self.strides, strict=True):
            if dimension.slots:
                starts = np.array(
                    [start.hour * 3600 + start.minute * 60 for start in dimension.slots.values()]
                )
                order = np.argsort(starts)
                codes += (order[np.searchsorted(starts[order], seconds, side="right") - 1] + 1) * stride
            elif dimension.from_time == "season":
                codes += ((local.astype("datetime64[M]").astype(np.int64) + 1) % 12 // 3 + 1) * stride
            elif dimension.from_time:
                weekday = (days + 3) % 7  # 1970 began on a Thursday
                codes += ((weekday >= 5 if dimension.from_time == "weekend" else weekday) + 1) * stride
        return codes

    def tabulated(self, of_codes: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """A function of the contexts' digits, worked out ahead if there are few contexts."""
        if (count := math.prod(self.sizes.tolist())) > _FEW_CONTEXTS:
            return of_codes
        return partial(_look_up, of_codes(np.arange(count)))

    def digits(self, codes: Array) -> Array:
        """int64 [codes, dimensions]."""
        return codes[:, None] // self.strides % self.sizes

    def complete(self, codes: Array) -> Array:
        """Each code if it assigns every dimension, else the universal context. `per_item` ones do not count."""
        return self._completed(codes)

    @cached_property
    def _completed(self) -> Callable[[Array], Array]:
        return self.tabulated(self._complete)

    def _complete(self, codes: Array) -> Array:
        digits = self.digits(codes)[:, self._shared]
        return np.where(digits.all(axis=1), digits @ self.strides[self._shared], UNIVERSAL)

    def conditions(self, codes: Array) -> Array:
        """int64 [codes, dimensions]: indexes into `condition_names`, or -1."""
        return self.condition_of(self.digits(codes), slice(None))

    def condition_of(self, digits: Array, position: int | slice) -> Array:
        return np.where(digits > 0, digits - 1 + self._first_condition[position], -1)

    @property
    def condition_names(self) -> list[tuple[str, str]]:
        """Every (dimension, value) pair."""
        return [(name, value) for name, known in zip(self.names, self.values, strict=True) for value in known]

    def recode(self, codes: Array, older: "Contexts") -> Array:
        return np.where(codes < CONTEXT_CODES, older.digits(codes) @ self.strides, codes)

    def describe(self, codes: Array) -> dict[str, pa.Array]:
        """A column of values for each dimension, null where it is unassigned."""
        digits = self.digits(codes)
        return {
            name: pa.array([None, *known], pa.string()).take(digits[:, position])
            for position, (name, known) in enumerate(zip(self.names, self.values, strict=True))
        }

    def unseen(self, rows: pa.Table) -> dict[str, list[str]]:
        """The values in each dimension's column that were not seen at fit."""
        found = {}
        for position, (name, dimension) in enumerate(zip(self.names, self.dimensions, strict=True)):
            if f"context_{position}" in rows.column_names:
                column = rows[f"context_{position}"]
                cells = distinct(flatten(column)[1] if dimension.per_item else column)[0].to_pylist()
                found[name] = [
                    raw
                    for raw in cells
                    if spell(dimension, raw)
                    and not self.digit(position, raw)
                    and (dimension.is_column or raw != ANY)
                ]
        return found

    def echo(self, rows: pa.Table, codes: Array) -> dict[str, pa.Array]:
        """The context of requests, for the dimensions that they have. A value new since fit stays as given."""
        described, echoed = self.describe(codes), {}
        for position, (name, dimension) in enumerate(zip(self.names, self.dimensions, strict=True)):
            if f"context_{position}" in rows.column_names and not dimension.per_item:
                cells, indices = distinct(rows[f"context_{position}"])
                spelled = texts(pa.array([*(spell(dimension, raw) for raw in cells.to_pylist()), None]))
                echoed[name] = pc.coalesce(described[name], spelled.take(indices % len(spelled)))
            elif "time" in rows.column_names and not dimension.is_column:
                echoed[name] = described[name]
        return echoed


def _look_up(table: Array, codes: Array) -> Array:
    return table[codes % len(table)]
