"""The findings as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from swayrec.evaluation.findings import CHOICES_OF, Findings, Row, p_text
from swayrec.evaluation.slices import ALL, ANY, FEEDBACK
from swayrec.progress import size

MOST_SLICES, MOST_CONDITIONS = 100, 30  # the Delta tables have them all


def render(findings: Findings) -> str:
    loader = PackageLoader("swayrec.evaluation", "page")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(percent=_percent, fixed=_fixed, count="{:,}".format, p=p_text, size=size)
    return environment.get_template("report.html").render(
        findings=findings,
        ks=findings.comparison.ks,
        k=findings.comparison.deciding_k,
        choices_of=CHOICES_OF,
        feedback_kinds=FEEDBACK,
        slice_grid=lambda k, feedback=ANY: slice_grid(findings, k, feedback),
        speed=_grouped(findings.rows("speed"), "depth_setting"),
        most_conditions=MOST_CONDITIONS,
    )


def slice_grid(findings: Findings, k: int, feedback: str) -> list[tuple[str, list[Row]]]:
    """Each slice's label, and the recommenders' metrics in it in the order of the standings."""
    kind = findings.kinds[0]
    order = [*findings.standings(kind)]
    by_slice = _grouped(findings.rows("metrics", groups=kind, k=k, feedback=feedback), "slice", "value")
    for rows in by_slice.values():
        rows.sort(key=lambda row: order.index(findings.name(row)))
    return [(ALL if key[0] == ALL else ": ".join(key), rows) for key, rows in by_slice.items()][:MOST_SLICES]


def _fixed(value: float | None, digits: int = 3) -> str:
    return "" if value is None else f"{value:,.{digits}f}"


def _percent(share: float, digits: int = 1) -> str:
    return _fixed(share * 100, digits)


def _grouped(rows: Iterable[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return groups
