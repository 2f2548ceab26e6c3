"""What an evaluation found, and the sentences that say it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from swayrec.evaluation.comparison import Comparison
from swayrec.evaluation.slices import ALL, ANY, LOGGED, SINGLE, SYNTHETIC

Row = dict[str, Any]
CHOICES_OF = {
    LOGGED: "held-out choices",
    SYNTHETIC: "held-out solo choices put into synthetic groups",
    SINGLE: "held-out solo choices, as groups of one",
}


@dataclass(frozen=True)
class Findings:
    comparison: Comparison
    split: str
    confidence: float
    tables: dict[str, pa.Table]
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    understood: list[str] = field(default_factory=list)  # what was made of the logs

    def rows(self, table: str, **equal: object) -> list[Row]:
        """The rows of a table with these values; none if it was not made."""
        if (found := self.tables.get(table)) is None:
            return []
        for column, value in equal.items():
            found = found.filter(pc.field(column) == value)
        return found.to_pylist()

    @cached_property
    def kinds(self) -> list[str]:
        """The kinds of group that were scored. The first gives the verdict."""
        return [kind for kind in CHOICES_OF if kind in self.tables["metrics"]["groups"].unique().to_pylist()]

    def name(self, row: Row, prefix: str = "") -> str:
        return self.comparison.name(row[f"{prefix}model"], row[f"{prefix}method"])

    def standings(self, kind: str) -> dict[str, dict[int, Row]]:
        """Each recommender's metrics by k on all the choices, best first. Equals keep the comparison's order."""
        by_name: dict[str, dict[int, Row]] = {}
        for row in self.rows("metrics", groups=kind, slice=ALL, feedback=ANY):
            by_name.setdefault(self.name(row), {})[row["k"]] = row
        return dict(
            sorted(by_name.items(), key=lambda entry: -entry[1][self.comparison.deciding_k]["recall"])
        )

    def against_leader(self, kind: str, k: int) -> dict[str, Row]:
        """The comparison at `k` of each other recommender with the one that leads at the deciding k."""
        leader, found = next(iter(self.standings(kind))), {}
        for row in self.rows("comparisons", groups=kind, k=k):
            if self.name(row) == leader:
                found[self.name(row, "other_")] = row
            elif self.name(row, "other_") == leader:
                found[self.name(row)] = row | {"lead": -row["lead"]}
        return found

    @cached_property
    def verdict(self) -> str:
        kind, k = self.kinds[0], self.comparison.deciding_k
        (leader, best), *rest = ((name, rows[k]) for name, rows in self.standings(kind).items())
        result = f"a Recall@{k} of {best['recall']:.2%} on {best['choices']:,} {CHOICES_OF[kind]}"
        if not rest:
            return f"{leader} has {result}. No other method was scored."
        against = self.against_leader(kind, k)
        level = [leader, *(name for name, _ in rest if not against[name]["significant"])]
        if len(level) > 1:
            simplest = next(name for name in self.comparison.simplest_first if name in level)
            return (
                f"No method won: {_listed(level)} tie, as far as this test can tell. The simplest of them is "
                f"{simplest}. The highest is {leader}, with {result}."
            )
        closest = against[rest[0][0]]
        return (
            f"{leader} won, with {result}: {closest['lead'] * 100:.2f} points ahead of {rest[0][0]}, a lead that is "
            f"significant (adjusted {p_text(closest['p_adjusted'])})."
        )


def _listed(names: list[str]) -> str:
    *first, last = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} others"]
    return f"{', '.join(first)} and {last}" if first else last


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
