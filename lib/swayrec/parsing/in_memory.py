"""Requests that are given on the driver. Where a job would set a bad row aside, these are refused."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import Codes, Column, combine_chunks, texts
from swayrec.errors import InputError, located, suggest
from swayrec.parsing import nested, requests
from swayrec.parsing.cells import as_ids, look_up, spellings
from swayrec.parsing.column_names import Columns, dimensions_in, fold_name, matches
from swayrec.parsing.tables import as_table, plain, with_fields


def parse_table(
    given: Any, parser: requests.RequestParser, groups_among: Callable[[pa.Array], pa.Table] | None
) -> pa.Table:
    """`given` is anything that `as_table` takes. `groups_among` gives the group_id and members of some ids."""
    with located("requests"):
        try:
            table = as_table(given, requests.nested_columns(parser.source))
        except (TypeError, ValueError) as error:
            raise InputError(f"not a table, nor a dict of columns of one length: {error}") from None
        table = with_fields(table, parser.source.columns.values())
        names, mapping = table.column_names, requests.mapping_in_a_call(table.column_names, parser.source)
        columns = Columns(names, mapping, requests.REQUEST_COLUMNS, dimensions_in(names, parser.context))
        positions = requests.request_columns(columns, parser.context, groups_among is not None)
        found = {f"column_{at}": columns.find(name) for at, name in enumerate(parser.columns)}
        positions |= {name: at for name, at in found.items() if at is not None}
        if unread := parser.unread(positions, parser.rules):
            raise columns.missing(unread, why=", which a rule reads")
        cells = {name: table[at] for name, at in positions.items()}
        if groups_among and "group_id" in cells:
            groups = groups_among(spellings((ids := as_ids(combine_chunks(cells["group_id"]))).drop_null()))
            row = look_up(ids, Codes(texts(groups["group_id"])))
            cells[requests.GROUP_MEMBERS] = groups["members"].take(pa.array(row, mask=row < 0))
        parsed = _parse(cells, parser)
        if len((ids := parsed["request_id"]).unique()) < len(ids):
            counts = pc.value_counts(ids)
            repeated = counts.field(0).filter(pc.greater(counts.field(1), 1))
            raise InputError(requests.REPEATED.format(pc.min(repeated).as_py()))
        return parsed


def parse_one(
    arguments: Mapping[str, Any], context: Mapping[str, Any], parser: requests.RequestParser
) -> pa.Table:
    """From the `arguments` of one call, by the names of the columns, and a value for some dimensions and
    columns that rules read.
    """
    with located("requests"):
        given = {"request_id": 0} | {name: value for name, value in arguments.items() if value is not None}
        given = _with_context(given, context, parser)
        if isinstance(members := given.get("members"), Mapping):
            given |= {"members": [*members], "member_weights": [*members.values()]}
        cells = {name: _CELLS.get(name, _cell)(name, value) for name, value in given.items()}
        return _parse({"members": pa.nulls(1)} | cells, parser)


def _with_context(
    arguments: dict[str, Any], context: Mapping[str, Any], parser: requests.RequestParser
) -> dict[str, Any]:
    ours = _our_names(parser)
    for name, value in context.items():
        if not matches(name, [*ours.values()]):
            hint = suggest(name, ours.values()) if ours else "The model has none, and no rule reads it."
            raise InputError(f"there is no dimension {name!r}. {hint}")
        arguments = arguments | {
            key: value for key, each in ours.items() if fold_name(each) == fold_name(name)
        }
    if unread := parser.unread(arguments, [rule for rule in parser.rules if not rule.when]):
        raise InputError(f"a rule matches on `{unread}`. Give it, as  context={{{unread!r}: ...}}")
    return arguments


def _our_names(parser: requests.RequestParser) -> dict[str, str]:
    """The user's name for each of the parser's numbered columns."""
    names = {f"context_{at}": name for at, name in enumerate(parser.context.dimensions)}
    return names | {f"column_{at}": name for at, name in enumerate(parser.columns)}


def parse_ids(given: Any) -> pa.Array:
    """As text, from one id or several. Text is one id, whatever it holds."""
    values = [given] if isinstance(given, str | bytes) or not isinstance(given, Iterable) else given
    ids = as_ids(values := _cell("users", values).flatten())
    if ids.null_count:
        raise InputError(f"{values.filter(ids.is_null())[0].as_py()!r} is not an id.")
    return texts(ids)


def _cell(name: str, value: Any) -> pa.Array:
    """A column of one row."""
    if isinstance(value, Mapping):
        raise InputError(f"{name}: got a dict, whose values would be lost. Pass a list of ids.")
    if isinstance(value, pa.Array | pa.ChunkedArray):
        value = value.to_pylist()
    elif isinstance(value, np.generic | np.ndarray):
        value = (value.astype("M8[us]") if value.dtype.kind == "M" else value).tolist()
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        value = [each.item() if isinstance(each, np.generic) else each for each in value]
    try:
        return plain(pa.array([value], from_pandas=True))
    except (pa.ArrowException, OverflowError):  # several types, or one that Arrow lacks, such as a UUID
        if not isinstance(value, list):
            return pa.array([str(value)])
        return pa.array([[None if pd.isna(each) is True else str(each) for each in value]])


def _recent_cell(name: str, value: Any) -> pa.Array:
    try:
        return pa.array([nested.recent_rows(value)], nested.TEXT_ROWS)
    except TypeError:
        raise InputError(
            f"{name}: give each user's items, as {{'guest': ['Heat', 'Up']}} or {{'guest': {{'Heat': 5}}}}, "
            "or rows of user_id, item_id, weight and time."
        ) from None


def _shown_cell(name: str, value: Any) -> pa.Array:
    lists = [*value] if pd.api.types.is_list_like(value) else [value]
    lists = lists if all(map(pd.api.types.is_list_like, lists)) else [lists]
    ids = [texts(as_ids(_cell(name, each).flatten())).to_pylist() for each in lists]
    return pa.array([ids], pa.list_(pa.list_(pa.string())))


_CELLS = {"recent": _recent_cell, "shown": _shown_cell}


def _parse(cells: Mapping[str, Column], parser: requests.RequestParser) -> pa.Table:
    parsed, problems = parser.parse(cells)
    if problems:
        each = requests.first_problems(problems, len(parsed))
        row = pc.index(each.is_valid(), True).as_py()
        names = _our_names(parser)
        example = {names.get(name, name): column[row].as_py() for name, column in cells.items()}
        remedy = requests.remedies().get(each[row].as_py(), "")
        raise InputError(f"{each[row]}, in {str(example)[:300]}\n{remedy}".rstrip())
    return parsed
