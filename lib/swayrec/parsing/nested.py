"""The cells of a request that hold more than a list: `recent`, `member_weights`, `shown` and `rules`.

Lists, and lists of rows, are read as they are. JSON, and maps from a user, first pass through Python's objects.
"""

import ast
import contextlib
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swayrec import limits
from swayrec.arrays.arrow import distinct, flatten, nest, numbers, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import row_ids, starts_of
from swayrec.data.feedback import Scale
from swayrec.errors import InputError
from swayrec.parsing.cells import as_ids, as_labels, as_lists, for_distinct
from swayrec.parsing.column_names import Columns, mapping_for
from swayrec.parsing.times import as_times
from swayrec.parsing.user_columns import as_numbers
from swayrec.settings.inputs import Source

Problems = dict[str, Array]  # for each, which rows have it
RECENT = ("user_id", "item_id", "weight", "time")
TEXT_ROWS = pa.list_(pa.struct(dict.fromkeys(RECENT, pa.string())))
_USUAL_NAMES = {"weight": "rating", "time": "timestamp"}


def as_recent(
    cells: pa.Array, source: Source, timezone: str, scale: Scale | None, problems: Problems
) -> pa.Array:
    """A list of rows for each request, with ids as text, and perhaps a weight and a time."""
    if not (pa.types.is_list(cells.type) and pa.types.is_struct(cells.type.value_type)):
        cells = _through_python("recent", cells, recent_rows, TEXT_ROWS, problems)
    starts, rows = flatten(cells)
    names, fields = [field.name for field in rows.type], rows.flatten()
    columns = _columns_of(names)
    user, item = (texts(as_ids(fields[columns.require(name)])) for name in RECENT[:2])
    weights, times = (
        pa.nulls(len(rows), pa.string()) if (at := columns.find(name)) is None else fields[at]
        for name in RECENT[2:]
    )
    weights, is_unread = _as_weights(weights, source)
    times, wrong = as_times(times, timezone, source.time_format)
    lowest, highest = scale or (0, np.inf)
    wrong = {problem.format("a time in recent"): each for problem, each in wrong.items()} | {
        "a row of recent has no user_id or item_id": numbers(pc.or_(user.is_null(), item.is_null())),
        "a weight in recent is not a number": is_unread,
        f"a rating in recent is not from {lowest:g} to {highest:g}"
        if scale
        else "a weight in recent is negative": ((weights < lowest) | (weights > highest)),
    }
    problems |= {problem: any_of(starts, each) for problem, each in wrong.items()}
    problems[limits.too_long("recent")[0]] = np.diff(starts) > limits.LIST_CELL
    return nest(
        starts, pa.StructArray.from_arrays([user, item, pa.array(weights, from_pandas=True), times], RECENT)
    )


def _columns_of(names: list[str]) -> Columns:
    usual = {ours: theirs for ours, theirs in mapping_for(names, _USUAL_NAMES).items() if ours not in names}
    return Columns(names, usual, RECENT, ())


def recent_rows(given: Any) -> list[dict[str, str | None]]:
    """From rows, a table, or a mapping from each user to an item, their items, or their items' weights."""
    if isinstance(given, pd.DataFrame | pa.Table):
        given = given.to_dict("records") if isinstance(given, pd.DataFrame) else given.to_pylist()
    if isinstance(given, Mapping):
        given = [
            {"user_id": user, "item_id": item, "weight": weight}
            for user, items in given.items()
            for item, weight in _weighted(items)
        ]
    rows = []
    for row in given:
        if isinstance(row, Mapping):
            columns, cells = _columns_of([*map(str, row)]), [*row.values(), None]
            places = [*map(columns.require, RECENT[:2]), *map(columns.find, RECENT[2:])]
            row = [cells[-1 if at is None else at] for at in places]
        if isinstance(row, str) or not 2 <= len(row) <= len(RECENT):
            raise TypeError(row)
        rows.append({name: _text(cell) for name, cell in zip(RECENT, row, strict=False)})
    return rows


def _weighted(items: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(items, Mapping):
        return items.items()
    return ((item, None) for item in (items if pd.api.types.is_list_like(items) else [items]))


def _text(cell: Any) -> str | None:
    if pd.api.types.is_list_like(cell):
        raise TypeError(cell)
    return None if pd.isna(cell) else str(int(cell) if isinstance(cell, bool | np.bool_) else cell)


def as_member_weights(
    cells: pa.Array, members: pa.Array, are_listed: Array, source: Source, problems: Problems
) -> pa.Array:
    """One for each of `members`. Those of a request whose members `are_listed` in it may go by their order."""
    starts, ids = flatten(members)
    is_text = pa.types.is_string(cells.type)
    if is_text or pa.types.is_map(cells.type) or pa.types.is_struct(cells.type):
        is_named = (
            numbers(pc.match_substring_regex(cells, r"^\s*\{"), False)
            if is_text
            else np.ones(len(cells), bool)
        )
        by_id = pc.if_else(is_named, cells, None) if is_text else cells
        weights = _by_id(by_id, starts, ids, source, problems)
        cells = pc.if_else(is_named, None, cells) if is_text else pa.nulls(len(cells), pa.string())
    else:
        weights = np.ones(len(ids))
    given, values = flatten(as_lists(cells, source.list_separator))
    sizes = np.diff(given)
    problems["member_weights must name the members of a group_id"] = (sizes > 0) & ~are_listed
    problems["member_weights does not have one value for each member"] = (sizes > 0) & (
        sizes != np.diff(starts)
    )
    fits = sizes == np.diff(starts)
    weights[fits[row_ids(starts)]] = _as_weights(values, source)[0][fits[row_ids(given)]]
    is_wrong = ~((weights >= 0) & (weights <= 1e12))
    problems["one of member_weights is not a number from 0 to 10^12"] = any_of(starts, is_wrong)
    problems["member_weights are all 0"] = ~any_of(starts, weights != 0) & (np.diff(starts) > 0)
    return nest(starts, pa.array(np.where(is_wrong, 1, weights)))


def _by_id(cells: pa.Array, starts: Array, ids: pa.Array, source: Source, problems: Problems) -> Array:
    """A member who is not named has a weight of 1."""

    def rows(given: Any) -> list[dict[str, str | None]]:
        return [{"user_id": _text(user), "weight": _text(weight)} for user, weight in dict(given).items()]

    named_starts, named = flatten(_through_python("member_weights", cells, rows, TEXT_ROWS, problems))
    at = find_members(starts, ids, row_ids(named_starts), as_labels(named.field("user_id")))
    problems["member_weights names somebody who is not a member"] = any_of(named_starts, at < 0)
    weights = np.ones(len(ids))
    weights[at[at >= 0]] = _as_weights(named.field("weight"), source)[0][at >= 0]
    return weights


def find_members(starts: Array, members: pa.Array, requests: Array, ids: pa.Array) -> Array:
    """The first place of each of `ids` among the `members` of the request beside it, or -1."""
    names, name = distinct(pc.utf8_trim_whitespace(pa.concat_arrays([texts(members), texts(ids)])))
    keys = np.append(row_ids(starts), requests) * (len(names) + 1) + name
    return numbers(pc.index_in(pa.array(keys[len(members) :]), pa.array(keys[: len(members)])), -1)


def as_shown(cells: pa.Array, source: Source, problems: Problems) -> pa.Array:
    """Lists of lists of ids as text, the latest first. A plain list of ids is one list. Null stays null."""
    if pa.types.is_string(cells.type):

        def lists(given: Any) -> list[list[str | None]]:
            return [[*map(_text, each)] for each in given]

        is_nested = pc.match_substring_regex(cells, r"^\s*\[\s*\[")
        nested = pc.if_else(is_nested, cells, None)
        return pc.coalesce(
            as_shown(
                _through_python("shown", nested, lists, pa.list_(pa.list_(pa.string())), problems),
                source,
                problems,
            ),
            as_shown(as_lists(cells, source.list_separator), source, problems),
        )
    cells = as_lists(cells, source.list_separator)
    if not pa.types.is_list(cells.type.value_type):
        cells = nest(np.arange(len(cells) + 1), cells, cells.is_null())
    starts, each_list = flatten(cells)
    list_starts, ids = flatten(each_list)
    return nest(starts, nest(list_starts, texts(as_ids(ids))), cells.is_null())


def as_rule_texts(cells: pa.Array) -> pa.Array:
    """As JSON, which `own_rules` reads."""
    if pa.types.is_nested(cells.type):
        return pa.array([json.dumps(each) if each else None for each in _objects(cells)], pa.string())
    return as_labels(cells)


def _as_weights(cells: pa.Array, source: Source) -> tuple[Array, Array]:
    """NaN for an empty cell; and which cells are not finite numbers."""
    if pa.types.is_string(cells.type):
        labels, index = distinct(as_labels(cells))
        read, is_wrong = as_numbers(labels, source)
        weights = np.append(read, np.nan)[index]
        return weights, np.append(is_wrong, False)[index] | np.isinf(weights)
    try:
        weights = numbers(cells.cast(pa.float64(), safe=False), np.nan)
    except pa.ArrowException:
        raise InputError(f"a weight is a number, not {cells.type}.") from None
    return weights, np.isinf(weights)


def _through_python(
    name: str, cells: pa.Array, read: Callable[[Any], Any], kind: pa.DataType, problems: Problems
) -> pa.Array:
    def attempt(cell: Any) -> Any:
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, InputError):
            return None if cell is None else read(_from_text(cell) if isinstance(cell, str) else cell)
        return None

    if pa.types.is_nested(cells.type):
        found = pa.array([*map(attempt, _objects(cells))], kind)
    else:
        found = for_distinct(cells := as_labels(cells), attempt, kind)
    problems[f"{name} cannot be read"] = numbers(pc.and_(found.is_null(), cells.is_valid()))
    return found


def _from_text(text: str) -> Any:
    """As JSON, or as pandas writes Python's objects."""
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text.strip())


def _objects(cells: pa.Array) -> list[Any]:
    """Maps as dicts. A struct has every key that any row has, so those with no value are left out."""

    def tidy(value: Any) -> Any:
        if isinstance(value, list) and not (value and isinstance(value[0], tuple)):
            return [*map(tidy, value)]
        if isinstance(value, list | dict):
            is_map = isinstance(value, list)
            return {key: tidy(each) for key, each in dict(value).items() if each is not None or is_map}
        return value

    return [*map(tidy, cells.to_pylist())]


def any_of(starts: Array, flags: Array) -> Array:
    """Whether each row has an entry that is flagged."""
    return np.diff(starts_of(flags)[starts]) > 0
