"""From a team's rules and a batch of requests, to the items that each request may be given and boosts."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import combine_chunks, distinct, distinct_integers, nest, texts
from swayrec.arrays.bits import count_bits, to_bits
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, starts_of
from swayrec.data.contexts import spell
from swayrec.errors import SettingsError, located
from swayrec.learning.catalogue import Catalogue
from swayrec.parsing.column_names import matches
from swayrec.parsing.requests import ID_COLUMNS, rule_columns
from swayrec.parsing.user_columns import UserColumns, Values, as_label_lists
from swayrec.progress import examples
from swayrec.ranking.rules import NO_RULES, Rules
from swayrec.settings.inputs import Source
from swayrec.settings.rules import Range, Rule, Wanted, own_rules

_MOST_BITS = 1 << 29  # in the sets of one batch, and in those that are kept for the next
_BETWEEN_VALUES = "\x1f"


class _Kind(NamedTuple):
    """What holds for requests that the same rules apply to."""

    items: Array  # bits
    windows: Array  # bits
    boosts: list[Rule]


class RuleBook:
    """`rules` are those of the settings. A request may bring more in its column `rules`."""

    def __init__(self, catalogue: Catalogue, rules: Sequence[Rule]) -> None:
        self._catalogue, self._rules = catalogue, rules
        self._varying = [rule for rule in rules if rule.request_columns]
        self._columns = rule_columns(rules, catalogue.shared.settings.context)
        self._windows: UserColumns | None = None
        self._closes, matched = NO_RULES.window_closes, [rule.match for rule in rules if rule.match]
        if matched and (windows := catalogue.window_columns) and any(map(windows[0].has, matched)):
            self._windows, self._closes = windows
        self._most_kinds = max(1, _MOST_BITS // (len(catalogue) + len(self._closes)))
        self._kind = functools.lru_cache(self._most_kinds)(self._kind_of)

    @property
    def is_constant(self) -> bool:
        return not self._varying

    @functools.cached_property
    def for_anyone(self) -> Rules:
        """For one request, the rules that read nothing of it."""
        if len(self._rules) == len(self._varying):
            return NO_RULES
        return self._assemble([self._kind((None,) * (len(self._varying) + 1))], np.zeros(1, np.int32))

    def review(self, rules: Sequence[Rule]) -> list[str]:
        """A sentence on each rule that matches nothing, and on each value that no item has.

        Raises:
            SettingsError: A rule names a column that the items lack.
        """
        found, dimensions = [], self._catalogue.shared.settings.context.dimensions
        per_item = [name for name, dimension in dimensions.items() if dimension.per_item]
        for rule in rules:
            with located(f"The rule {rule}", SettingsError):
                if any(matches(name, per_item) for name in rule.request_columns):
                    raise SettingsError("a `per_item` dimension has no one value for a request.")
                if rule.match and not self._matched(rule.match).values(rule.match).held.nnz:
                    found.append(f"The rule {rule} matches nothing, since `{rule.match}` is empty.")
                elif rule.condition and not self._meeting(rule).any():
                    found.append(f"The rule {rule} matches no item.")
                else:
                    for name, wanted in rule.condition.items():
                        if absent := self._catalogue.item_columns.values(name).absent(wanted):
                            found.append(
                                f"The rule {rule} names {examples(absent)}, which no item has as its {name}."
                            )
        return found

    def pieces(self, table: pa.Table) -> Iterator[pa.Table]:
        """The requests, cut where their kinds would take too much memory at once."""
        step = self._most_kinds
        if len(table) <= step or self._kinds(self._keys(table), len(table)).max() < step:
            yield table
        else:
            yield from (table.slice(first, step) for first in range(0, len(table), step))

    def for_requests(self, table: pa.Table) -> tuple[Rules, dict[str, int]]:
        """For parsed requests. With how many of them each rule that has a `when` applies to."""
        keys = self._keys(table)
        if not len(table) or not (self._rules or keys[-1].null_count < len(table)):
            return NO_RULES, {}
        kind_of = self._kinds(keys, len(table))
        firsts = np.unique(kind_of, return_index=True)[1]
        kinds = [*map(self._kind, zip(*(key.take(firsts).to_pylist() for key in keys), strict=True))]
        counts = {
            applied_to(rule): len(key) - key.null_count
            for rule, key in zip(self._varying, keys, strict=False)
            if rule.when
        }
        return self._assemble(kinds, kind_of), counts

    def _keys(self, table: pa.Table) -> list[pa.Array]:
        """For each rule that varies: null where it does not apply, else any values to match. Last, their own rules."""
        keys = []
        for rule in self._varying:
            applies = np.ones(len(table), bool)
            for name, wanted in rule.when.items():
                is_id = bool(matches(name, ID_COLUMNS))
                values = Values(f"requests: `{name}`", self._cells(table, name), Source(), are_ids=is_id)
                applies &= values.holding(self._as_spelled(name, wanted))
            key = pc.binary_join(self._cells(table, rule.match), _BETWEEN_VALUES) if rule.match else ""
            keys.append(pc.if_else(applies, key, pa.scalar(None, pa.string())))
        own = (
            combine_chunks(table["rules"])
            if "rules" in table.column_names
            else pa.nulls(len(table), pa.string())
        )
        return [*keys, own]

    @staticmethod
    def _kinds(keys: list[pa.Array], requests: int) -> Array:
        kinds = np.zeros(requests, np.int32)
        for key in keys:
            if key.null_count < requests:
                kinds = distinct_integers(kinds.astype(np.int64) * (requests + 1) + distinct(key)[1] + 1)[1]
        return np.array(kinds, np.int32)

    def _cells(self, table: pa.Table, name: str) -> pa.Array:
        """The requests' values of a column or a dimension, as lists of text."""
        contexts, nothing = self._catalogue.shared.contexts, pa.nulls(len(table), pa.string())
        if found := matches(name, contexts.names):
            cells = contexts.echo(table, contexts.encode(table)).get(contexts.names[found[0]], nothing)
        else:
            found = matches(name, ID_COLUMNS)
            ours = ID_COLUMNS[found[0]] if found else f"column_{self._columns.index(name)}"
            cells = combine_chunks(table[ours]) if ours in table.column_names else nothing
        if not pa.types.is_list(cells.type):
            cells = nest(np.arange(len(cells) + 1), texts(cells))
        return as_label_lists(cells, Source())

    def _as_spelled(self, name: str, wanted: Wanted) -> Wanted:
        """A dimension's value may be given by its code."""
        contexts = self._catalogue.shared.contexts
        if isinstance(wanted, Range) or not (found := matches(name, contexts.names)):
            return wanted
        return tuple(spell(contexts.dimensions[found[0]], value) or value for value in wanted)

    def _matched(self, name: str) -> UserColumns:
        return self._windows if self._windows and self._windows.has(name) else self._catalogue.item_columns

    def _meeting(self, rule: Rule) -> Array:
        sets = (self._catalogue.item_columns.bits(*each) for each in rule.condition.items())
        return functools.reduce(np.bitwise_and, sets)

    @functools.cached_property
    def _everything(self) -> tuple[Array, Array]:
        return to_bits(np.ones(len(self._catalogue), bool)), to_bits(np.ones(len(self._closes), bool))

    def _kind_of(self, keys: tuple[str | None, ...]) -> _Kind:
        *of_varying, own = keys
        kind, varying = _Kind(self._everything[0].copy(), self._everything[1].copy(), []), iter(of_varying)
        for rule in [*self._rules, *(own_rules(own) if own else ())]:
            if (key := next(varying) if rule.request_columns else "") is None:
                continue
            if rule.match:
                columns = self._matched(rule.match)
                allowed = kind.windows if columns is self._windows else kind.items
                sets = [columns.bits(rule.match, (value,)) for value in key.split(_BETWEEN_VALUES) if value]
                allowed &= np.bitwise_or.reduce([np.zeros_like(allowed), *sets])
            elif rule.boost:
                kind.boosts.append(rule)
            else:
                kind.items[:] &= self._meeting(rule) if rule.only else ~self._meeting(rule)
        return kind

    def _assemble(self, kinds: list[_Kind], kind_of: Array) -> Rules:
        allowed, windows = (
            np.array([kind.items for kind in kinds]),
            np.array([kind.windows for kind in kinds]),
        )
        boosts = {id(rule): rule for kind in kinds for rule in kind.boosts}
        row_of = {key: row for row, key in enumerate(boosts)}
        rows = [[row_of[id(rule)] for rule in kind.boosts] for kind in kinds]
        factors = np.array([rule.by for rule in boosts.values()], float)
        return Rules(
            kind_of,
            allowed,
            count_bits(allowed),
            windows,
            self._closes,
            Ragged.of(
                starts_of(np.array([*map(len, rows)])), np.array([row for each in rows for row in each])
            ),
            np.array([*map(self._meeting, boosts.values())], np.uint64).reshape(
                len(boosts), allowed.shape[1]
            ),
            factors,
            np.array([math.prod(max(rule.by or 1, 1) for rule in kind.boosts) for kind in kinds], float),
        )


def applied_to(rule: Rule) -> str:
    """The name of a count in a job's summary."""
    return f"requests under {rule}"


def item_columns_of(rules: Sequence[Rule]) -> set[str]:
    """Those of items or windows that the rules read."""
    return {name for rule in rules for name in [*rule.condition, *filter(None, [rule.match])]}
