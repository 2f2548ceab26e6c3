"""From sums to the tables of metrics and of comparisons."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from swayrec.arrays.bits import count_bits
from swayrec.evaluation.comparison import Comparison
from swayrec.evaluation.slices import ANY, FEEDBACK, VALUES
from swayrec.evaluation.statistics import holm, interval, mcnemar, mcnemar_by_group
from swayrec.evaluation.sums import GROUPS, METRICS, WHOLE, Cell, Sums


def metrics_table(
    by_kind: Mapping[str, Sums],
    comparison: Comparison,
    items: list[int],
    confidence: float,
    disliked: Mapping[str, Sums] | None = None,
) -> pa.Table:
    """A row for each kind of group, slice, recommender and k. `items` has each model's number of items.

    `disliked` has the sums over the test dislikes, for the kinds that have any.
    """
    which, k = np.divmod(np.arange(len(comparison.recommenders) * len(comparison.ks)), len(comparison.ks))
    who = _names(comparison, which) | {"k": np.array(comparison.ks)[k]}
    parts = []
    for kind, sums in sorted(by_kind.items()):
        covered = [count_bits(bits) / count for bits, count in zip(sums.shown, items, strict=True)]
        for cell in sorted(sums.moments, key=_reading_order):
            moments = sums.moments[cell]
            constants = dict(zip(("groups", "slice", "value", "feedback"), (kind, *cell), strict=True))
            sizes = {"choices": sums.rows_in(cell), "distinct_groups": int(moments[GROUPS].flat[0])}
            columns = {name: pa.repeat(value, len(k)) for name, value in (constants | sizes).items()} | who
            bounds = dict(zip(("", "_low", "_high"), interval(moments, confidence), strict=True))
            for at, metric in enumerate(METRICS):
                for suffix, values in bounds.items():
                    columns[metric + suffix] = pa.array(values[..., at].ravel(), from_pandas=True)
            columns["coverage"] = pa.array(
                np.concatenate(covered).ravel(), mask=np.full(len(k), cell != WHOLE)
            )
            columns["disliked"] = pa.nulls(len(k), pa.float64())
            if disliked and kind in disliked and cell in disliked[kind].moments:
                shares = interval(disliked[kind].moments[cell], confidence)[0]
                columns["disliked"] = pa.array(shares[..., METRICS.index("recall")].ravel())
            parts.append(pa.table(columns))
    return pa.concat_tables(parts).combine_chunks()


def comparisons_table(by_kind: Mapping[str, Sums], comparison: Comparison, confidence: float) -> pa.Table:
    """A row for each kind of group, k and pair of recommenders, with the better of the two first.

    The winner is known only afterwards, so p-values are adjusted for every pair at that k.
    """
    one, other = np.triu_indices(len(comparison.recommenders), 1)
    parts = []
    for kind, sums in sorted(by_kind.items()):
        for k, both, products in zip(comparison.ks, sums.both_hit, sums.group_products, strict=True):
            hits, squares = both.diagonal(), products.diagonal()
            ahead, behind = np.where(hits[one] >= hits[other], [one, other], [other, one])
            wins, losses = hits[ahead] - both[one, other], hits[behind] - both[one, other]
            statistic, p_value = mcnemar(wins, losses)
            by_group = mcnemar_by_group(
                wins - losses, squares[one] + squares[other] - 2 * products[one, other]
            )
            adjusted = _adjusted(np.maximum(p_value, by_group), both, one, other)
            columns = {
                "groups": pa.repeat(kind, len(one)),
                "k": pa.repeat(k, len(one)),
                **_names(comparison, ahead),
                **_names(comparison, behind, "other_"),
                "lead": (wins - losses) / sums.rows_in(WHOLE),
                "wins": wins.astype(np.int64),
                "losses": losses.astype(np.int64),
                "mcnemar": statistic,
                "p_value": p_value,
                "p_by_group": by_group,
                "p_adjusted": adjusted,
                "significant": adjusted < 1 - confidence,
            }
            parts.append(pa.table(columns))
    return pa.concat_tables(parts).combine_chunks()


def _adjusted(p_values: np.ndarray, both_hit: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Recommenders that hit exactly the same rows give the same tests, and so count as one."""
    hits = both_hit.diagonal()
    twin = ((both_hit == hits) & (both_hit == hits[:, None])).argmax(axis=1)
    distinct = (twin[one] == one) & (twin[other] == other)
    adjusted = np.ones(both_hit.shape)
    adjusted[one[distinct], other[distinct]] = holm(p_values[distinct])
    return np.minimum(adjusted, adjusted.T)[twin[one], twin[other]]


def _names(comparison: Comparison, which: np.ndarray, prefix: str = "") -> dict[str, pa.Array]:
    models, methods = zip(*comparison.recommenders, strict=True)
    return {f"{prefix}model": pa.array(models).take(which), f"{prefix}method": pa.array(methods).take(which)}


def _reading_order(cell: Cell) -> tuple[int, int, str, int, str]:
    name, value, feedback = cell
    place = ([*VALUES].index(name), VALUES[name].index(value)) if name in VALUES else (len(VALUES), 0)
    return [ANY, *FEEDBACK].index(feedback), place[0], name, place[1], value
