"""The one reader of requests. The driver calls it on a table, and Spark's executors on each batch of rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec import limits
from swayrec.arrays.arrow import Column, combine_chunks, flatten, nest, numbers
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import starts_of
from swayrec.data.feedback import Scale
from swayrec.errors import InputError, located
from swayrec.parsing import nested
from swayrec.parsing.cells import ROUNDED, as_ids, as_labels, as_lists
from swayrec.parsing.column_names import Columns, fold_name, mapping_for, matches
from swayrec.parsing.nested import Problems
from swayrec.parsing.tables import is_plain
from swayrec.parsing.times import TIME_REMEDIES, as_times, micros
from swayrec.parsing.user_columns import as_label_lists, as_numbers
from swayrec.settings import Settings
from swayrec.settings.context import Context
from swayrec.settings.inputs import Source
from swayrec.settings.recommend import Recommend
from swayrec.settings.rules import Range, Rule

_PLAIN = ("members", "group_id", "time", "until", "candidates", "exclude")
NESTED = ("member_weights", "recent", "shown", "rules")
REQUEST_COLUMNS = ("request_id", "user_id", *_PLAIN, *NESTED)
ID_COLUMNS = ("request_id", "group_id", "members")
GROUP_MEMBERS = "group_members"  # what `groups` lists for the row's group_id; the caller looks it up
NO_GROUPS = "it names groups by group_id, so inputs.groups must list their members."
REPEATED = "request_id {!r} occurs more than once. Each must be unique."
UNTIMED = (
    "request {!r} has no time. With `availability`, a request needs one. Give it one, or set recommend.time."
)


def request_columns(columns: Columns, context: Context, has_groups: bool) -> dict[str, int]:
    """The position of each column that the parser takes, by the name under which it takes it."""
    found = {"request_id": columns.require("request_id")}
    names = {
        name: name
        for name in (*_PLAIN, *NESTED)
        if not matches(name, [*context.dimensions]) or name in _PLAIN
    }
    if not columns.has("members") and not (has_groups and columns.has("group_id")):
        if not columns.has("user_id"):
            raise InputError(NO_GROUPS) if columns.has("group_id") else columns.missing("members", "group_id")
        names["members"] = "user_id"
    names |= {f"context_{at}": name for at, name in enumerate(context.dimensions)}
    return found | {ours: at for ours, name in names.items() if (at := columns.find(name)) is not None}


def nested_columns(source: Source) -> set[str]:
    """For `as_table`."""
    return {fold_name(source.columns.get(name) or name) for name in NESTED}


def mapping_in_a_call(names: Sequence[str], source: Source) -> dict[str, str | None]:
    """`mapping_for`, but a column that would steer lists can be turned off for all requests."""
    return mapping_for(names, source.columns) | {
        name: None for name in NESTED if not source.columns.get(name, name)
    }


def remedies() -> dict[str, str]:
    """For each problem that stops a job, however few rows have it."""
    times = {
        problem.format(name): fix for problem, fix in TIME_REMEDIES.items() for name in ("time", "until")
    }
    return times | dict(map(limits.too_long, ("members", "candidates", "exclude", "recent")))


def rule_columns(rules: Iterable[Rule], context: Context) -> list[str]:
    """The requests' other columns that rules read. The parser takes them as `column_0` and so on."""
    named = dict.fromkeys(name for rule in rules for name in rule.request_columns)
    return [name for name in named if not matches(name, [*context.dimensions, *ID_COLUMNS])]


@dataclass(frozen=True)
class RequestParser:
    """`source` says how cells are written. `default_time` is for the requests that have none.

    `scale` is that of the ratings in `recent`. `shown` is read only if the options `remember` lists.
    """

    context: Context
    source: Source
    default_time: int | None
    rules: tuple[Rule, ...] = ()
    scale: Scale | None = None
    remember: bool = False

    @staticmethod
    def of(
        settings: Settings, options: Recommend, scale: Scale | None, source: Source | None = None
    ) -> "RequestParser":
        time = None if options.time is None else micros(options.time, settings.context.timezone)
        source = source or settings.inputs.requests or Source()
        return RequestParser(
            settings.context, source, time, (*options.rules,), scale, options.lists_remembered > 0
        )

    @property
    def columns(self) -> list[str]:
        return rule_columns(self.rules, self.context)

    def unread(self, ours: Collection[str], rules: Iterable[Rule]) -> str | None:
        """A column or dimension that the `rules` read, and that requests with these of `ours` say nothing of."""
        dimensions = [*self.context.dimensions]
        for name in (name for rule in rules for name in rule.request_columns):
            if found := matches(name, dimensions):
                has_time = "time" in ours or self.default_time is not None
                is_derived = has_time and not self.context.dimensions[dimensions[found[0]]].is_column
                is_there = is_derived or f"context_{found[0]}" in ours
            elif name in self.columns:
                is_there = f"column_{self.columns.index(name)}" in ours
            else:
                is_there = fold_name(name) != "group_id" or "group_id" in ours
            if not is_there:
                return name
        return None

    def parse(self, cells: Mapping[str, Column]) -> tuple[pa.Table, Problems]:
        """From the cells of `request_columns`, and any GROUP_MEMBERS and `rule_columns`.

        The table has ids as integers or text, times as epoch microseconds, and lists with no null in them.
        """
        cells = {name: self._checked(name, combine_chunks(column)) for name, column in cells.items()}
        problems: Problems = {}
        read = {name: _ids(name, cells[name], problems) for name in cells if name.endswith("_id")}
        problems["no request_id"] = numbers(read["request_id"].is_null())
        for name in ("members", "candidates", "exclude"):
            if name in cells:
                read[name] = self._id_lists(name, cells[name], problems)
        listed = read.get("members")
        read["members"] = _members(listed, cells.get(GROUP_MEMBERS), read.get("group_id"), problems)
        if "member_weights" in cells:
            are_listed = (
                np.zeros(len(read["members"]), bool) if listed is None else np.diff(flatten(listed)[0]) > 0
            )
            read["member_weights"] = nested.as_member_weights(
                cells["member_weights"], read["members"], are_listed, self.source, problems
            )
        read |= self._times(cells, problems) | self._steering(cells, problems)
        for at, (name, dimension) in enumerate(self.context.dimensions.items()):
            if (column := cells.get(f"context_{at}")) is not None:
                read[f"context_{at}"] = (
                    self._per_candidate(name, column, read.get("candidates"), problems)
                    if dimension.per_item
                    else as_labels(column)
                )
        return pa.table(read), {problem: rows for problem, rows in problems.items() if rows.any()}

    def _steering(self, cells: Mapping[str, pa.Array], problems: Problems) -> dict[str, pa.Array]:
        read = {}
        if "recent" in cells:
            with located("`recent`"):
                read["recent"] = nested.as_recent(
                    cells["recent"], self.source, self.context.timezone, self.scale, problems
                )
        if "shown" in cells and self.remember:
            read["shown"] = nested.as_shown(cells["shown"], self.source, problems)
        if "rules" in cells:
            read["rules"] = nested.as_rule_texts(cells["rules"])
        for at, name in enumerate(self.columns):
            if (column := cells.get(f"column_{at}")) is not None:
                read[f"column_{at}"] = lists = as_label_lists(column, self.source)
                if any(isinstance(rule.when.get(name), Range) for rule in self.rules):
                    starts, labels = flatten(lists)
                    if self.source.decimal == ",":
                        labels = pc.replace_substring(labels, ",", ".")
                    problems[f"{name} is not a number"] = nested.any_of(
                        starts, as_numbers(labels, Source())[1]
                    )
                    read[f"column_{at}"] = nest(starts, labels)
        return read

    def _checked(self, name: str, cells: pa.Array) -> pa.Array:
        kind, may_be_list = cells.type, name in ("members", GROUP_MEMBERS, "candidates", "exclude")
        if name.startswith("column_"):
            name, may_be_list = self.columns[int(name.removeprefix("column_"))], True
        elif name in NESTED and pa.types.is_nested(kind):
            return cells
        if name.startswith("context_"):
            name, dimension = [*self.context.dimensions.items()][int(name.removeprefix("context_"))]
            may_be_list = dimension.per_item
        if not is_plain(kind.value_type if may_be_list and pa.types.is_list(kind) else kind):
            raise InputError(
                f"`{name}` holds {kind}, not {'lists of ' * may_be_list}plain values. Convert it."
            )
        if self.source.null_values and pa.types.is_string(kind):
            return pc.if_else(pc.is_in(cells, pa.array(self.source.null_values)), None, cells)
        return cells

    def _id_lists(self, name: str, cells: pa.Array, problems: Problems) -> pa.Array:
        lists = as_lists(cells, self.source.list_separator)
        starts, values = flatten(lists)
        if (ids := as_ids(values)).null_count:
            problems[f"one of {name} is not an exact whole number"] = nested.any_of(
                starts, _is_lost(values, ids)
            )
            starts, ids = starts_of(numbers(ids.is_valid()))[starts], ids.drop_null()
        problems[limits.too_long(name)[0]] = np.diff(starts) > (
            limits.GROUP_SIZE if name == "members" else limits.LIST_CELL
        )
        return lists if ids is values and not ids.null_count else nest(starts, ids, lists.is_null())

    def _times(self, cells: Mapping[str, pa.Array], problems: Problems) -> dict[str, pa.Array]:
        read = {}
        for name in ("time", "until"):
            if name in cells:
                read[name], wrong = as_times(cells[name], self.context.timezone, self.source.time_format)
                problems |= {problem.format(name): rows for problem, rows in wrong.items()}
        if len(read) == 2:
            problems["until is before time"] = numbers(pc.less(read["until"], read["time"]), False)
        if self.default_time is not None:
            read["time"] = read.get("time", pa.nulls(len(cells["request_id"]), pa.int64())).fill_null(
                self.default_time
            )
        return read

    def _per_candidate(
        self, name: str, cells: pa.Array, candidates: pa.Array | None, problems: Problems
    ) -> pa.Array:
        """A value for each candidate, or null. A single value holds for them all."""
        starts, values = flatten(as_lists(cells, self.source.list_separator))
        given = np.diff(starts)
        wanted = 0 * given if candidates is None else np.diff(flatten(candidates)[0])
        problems[f"{name} does not have one value for each candidate"] = (given > 1) & (given != wanted)
        fits = (given == 1) | (given == wanted)
        repeats = np.repeat(np.where(given == 1, wanted, fits), given)
        return nest(
            starts_of(wanted * fits),
            as_labels(values).take(np.repeat(np.arange(len(values)), repeats)),
            pa.array(~fits | (wanted == 0)),
        )


def first_problems(problems: Problems, rows: int) -> pa.Array:
    """Each row's problem, or null. One that stops a job comes before the others."""
    order = sorted(problems, key=lambda problem: problem not in remedies())
    first = np.argmax([*(problems[problem] for problem in order), np.ones(rows, bool)], axis=0)
    return pa.array([*order, None], pa.string()).take(first)


def _ids(name: str, cells: pa.Array, problems: Problems) -> pa.Array:
    if (ids := as_ids(cells)).null_count:
        problems[f"{name} is not an exact whole number"] = _is_lost(cells, ids)
    if pa.types.is_string(ids.type):
        problems[f"{name} was rounded by a spreadsheet"] = numbers(
            pc.match_substring_regex(ids, ROUNDED), False
        )
    return ids


def _is_lost(cells: pa.Array, ids: pa.Array) -> Array:
    return numbers(pc.and_(ids.is_null(), as_labels(cells).is_valid()))


def _members(
    listed: pa.Array | None, known: pa.Array | None, group_ids: pa.Array | None, problems: Problems
) -> pa.Array:
    """A row's own list comes first, then its group's. A group that is not in `groups` is one of strangers."""
    members = listed if known is None else known
    assert members is not None
    if known is not None and listed is not None:
        kind = listed.type if listed.type == known.type else pa.list_(pa.string())
        members = pc.if_else(np.diff(flatten(listed)[0]) > 0, listed.cast(kind), known.cast(kind))
    starts, ids = flatten(members)
    problems["no members"] = np.diff(starts) == 0
    if known is not None and group_ids is not None:
        problems["no members"] &= numbers(group_ids.is_null())
    return nest(starts, ids) if members.null_count else members
