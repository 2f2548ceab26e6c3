"""The findings as a short text."""

import textwrap

from swayrec.evaluation.findings import CHOICES_OF, Findings, p_text
from swayrec.progress import Summary

_WIDTH = 110


def as_text(findings: Findings) -> str:
    parts = [textwrap.fill(findings.verdict, _WIDTH)]
    parts += [_standings(findings, kind) for kind in findings.kinds]
    if errors := findings.rows("rating_errors"):
        rows = [[row["predictor"], f"{row['mae']:.3f}", f"{row['rmse']:.3f}"] for row in errors]
        parts.append(_aligned([[f"ratings, {errors[0]['folds']}-fold", "MAE", "RMSE"], *rows]))
    parts.append(str(Summary(f"Tested on {findings.split}.", dict(findings.counts), findings.understood)))
    return "\n\n".join(parts)


def _standings(findings: Findings, kind: str) -> str:
    ks, k = findings.comparison.ks, findings.comparison.deciding_k
    against = findings.against_leader(kind, k)
    at_k = [
        f"{findings.confidence * 100:g}% at {k}",
        "NDCG",
        "MRR",
        "coverage",
        "novelty",
        "diversity",
        "worst-off",
    ]
    has_dislikes = any(by_k[k]["disliked"] is not None for by_k in findings.standings(kind).values())
    at_k += ["disliked"] * has_dislikes + ["vs first"]
    rows = [["method", *(f"Recall@{each}" for each in ks), *at_k]]
    alike: dict[str, list[str]] = {}
    for name, by_k in findings.standings(kind).items():
        row = by_k[k]
        figures = [
            *(f"{by_k[each]['recall']:.2%}" for each in ks),
            f"{row['recall_low'] * 100:.1f} to {row['recall_high'] * 100:.1f}",
            f"{row['ndcg']:.3f}",
            f"{row['mrr']:.3f}",
            f"{row['coverage']:.1%}",
            *(
                "" if row[name] is None else f"{row[name]:.3f}"
                for name in ("novelty", "diversity", "worst_off")
            ),
            *([f"{row['disliked']:.2%}"] if has_dislikes else []),
        ]
        if twin := next((listed[0] for listed in rows if listed[1:-1] == figures), None):
            alike.setdefault(twin, []).append(name)
        else:
            rows.append([name, *figures, p_text(against[name]["p_adjusted"]) if name in against else ""])
    heading = [f"On {CHOICES_OF[kind]}:"] if len(findings.kinds) > 1 else []
    notes = (f"  The same figures as {twin}: {', '.join(names)}." for twin, names in alike.items())
    return "\n".join(
        [*heading, _aligned(rows), *(textwrap.fill(note, _WIDTH, subsequent_indent="    ") for note in notes)]
    )


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(f"  {'  '.join(cells)}".rstrip() for cells in lines)
