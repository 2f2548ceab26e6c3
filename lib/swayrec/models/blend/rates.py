"""How often each item is chosen while it is available: in all, lately, by groups, and under each condition.

An item with few rows is shrunk toward the items with its attribute values.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import starts_of
from swayrec.data.contexts import Contexts
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.training import Learned, Rows
from swayrec.ranking.windows import EVER

# Counts have a row for each of these, then one for each counted condition.
ALL_ROWS, LATELY, BY_GROUPS, FIRST_CONDITION = range(4)
PRIOR_ROWS = 10.0
_LIFT_PRIOR_ROWS = 3.0
_APPROVAL_POWER = 3
_MOST_CELLS = 4_000_000


def counted_values(contexts: Contexts, items: int) -> Array:
    """[dimensions]: how many values of each are counted. None, for the largest, where memory would not allow it."""
    sizes = (contexts.sizes - 1) * np.array(
        [not dimension.per_item for dimension in contexts.dimensions], int
    )
    order = np.argsort(sizes, kind="stable")
    sizes[order[np.cumsum(sizes[order]) * items > _MOST_CELLS]] = 0
    return sizes


def condition_rows(digits: Array, counted: Array) -> Array:
    """For `digits` [any, dimensions], each condition's place among those `counted`, or -1."""
    return np.where((digits > 0) & (digits <= counted), starts_of(counted)[:-1] + digits - 1, -1)


def counts_shape(catalogue: Catalogue) -> tuple[int, int, int]:
    """The rows that chose each item and, under `availability`, the rows logged while it was available."""
    conditions = FIRST_CONDITION + int(catalogue.shared.preferences.learned["counted_values"].sum())
    return 1 + (catalogue.availability is not None), conditions, len(catalogue.shared.items)


def count_rows(catalogue: Catalogue, rows: Rows, weights: Array, latest: int) -> Array:
    """Row r counts `weights[r]`, and less of that for LATELY, the longer before `latest` it is. Results add up."""
    counts, windows = np.zeros(counts_shape(catalogue)), catalogue.unfiltered.windows
    order = np.argsort(rows["time"]) if windows.restricted else slice(None)
    items, times = rows["item"][order], rows["time"][order]
    if windows.restricted:
        owners, opens, closes = windows.apart()
        untimed, (opened, closed) = np.sum(times <= -EVER), np.searchsorted(times, [opens, closes])
    for condition, each in enumerate(_weights_by_condition(catalogue, rows, weights, latest)):
        counts[0, condition] = np.bincount(items, each[order], counts.shape[2])
        if windows.restricted:
            before = np.append(0, np.cumsum(each[order]))
            during = np.bincount(
                catalogue.index_codes[owners], before[closed] - before[opened], counts.shape[2]
            )
            counts[1, condition] = before[untimed] + during
    return counts


def _weights_by_condition(catalogue: Catalogue, rows: Rows, weights: Array, latest: int) -> Iterator[Array]:
    learned, times = catalogue.shared.preferences.learned, rows["time"]
    ages = np.clip((latest - times.astype(float)) / learned["trend_half_life"], 0, 100)
    yield from (weights, weights * np.exp2(-ages) * (times > -EVER), weights * rows["in_group"])
    contexts = catalogue.shared.contexts
    for stride, size, counted in zip(
        contexts.strides, contexts.sizes, learned["counted_values"], strict=True
    ):
        digits = rows["context"] // stride % size
        yield from (weights * (digits == digit) for digit in range(1, 1 + counted))


def learn_rates(counts: Array, counted: Array, shares: list[csr_array], values: int) -> Learned:
    """From `count_rows`, and each attribute's `shares` [items, values]."""
    counts = counts.astype(np.float32)  # as stored; and sums in any order now agree
    chosen = counts[0].astype(float)
    # A choice shows that its item could be had.
    exposed = np.maximum(chosen, counts[1] if len(counts) > 1 else chosen.sum(axis=1, keepdims=True))
    rows, shown = chosen[ALL_ROWS], exposed[ALL_ROWS]
    total = rows.sum() or 1.0  # every rating may be a dislike
    base_rate = total / max(shown.sum(), total)
    prior, log_ratio = _fit_attributes(np.full(len(rows), base_rate), rows, shown, shares, values)
    fits = [_fit_attributes(prior, *each, shares, values) for each in zip(chosen, exposed, strict=True)]
    # The share of an item's rows that each condition would have, were the item like others of its kind.
    expected = np.array([rates for rates, _ in fits]) / prior * exposed / np.maximum(shown, 1e-9)
    # An item gets no credit for being on at the hours when its kind is popular.
    timing = np.ones(len(rows))
    for first, end in pairwise(FIRST_CONDITION + starts_of(counted)):
        # The shares pass 1 for an item that was chosen off air.
        shares_shown = exposed[first:end].sum(axis=0) / np.maximum(shown, 1e-9)
        timing *= (expected[first:end].sum(axis=0) + np.maximum(1 - shares_shown, 0)) / np.maximum(
            shares_shown, 1
        )
    boost = (rows + PRIOR_ROWS) / (prior * shown * timing + PRIOR_ROWS)
    lifts = (chosen + _LIFT_PRIOR_ROWS) / (expected / timing * rows + _LIFT_PRIOR_ROWS)
    return {
        "counts": counts,
        "base_rate": np.array(base_rate),
        "log_ratio": log_ratio,
        "boost": boost,
        "seen": total / (shown + PRIOR_ROWS / (prior * boost)) if len(counts) > 1 else np.ones(len(rows)),
        "lift": total / (sum((held.T @ rows for held in shares), np.zeros(values)) + PRIOR_ROWS),
        "item_lifts": np.log(lifts).astype(np.float32),
        "value_lifts": np.array([ratios for _, ratios in fits], np.float32),
    }


def learn_dislikes(likes: Array, dislikes: Array) -> Learned:
    """What everyone's low ratings do to an item, from the sums of its likings above and below 0.

    `approval` scales its scores: a power of its shrunk share of likes over the usual share. `disfavour` is
    taken off them: its dislikes beyond its likes, as a share of all ratings.
    """
    if not dislikes.any():
        return {}
    total = likes.sum() + dislikes.sum()
    usual = max(likes.sum(), 1) / max(total, 1)
    approval = (likes + PRIOR_ROWS * usual) / (likes + dislikes + PRIOR_ROWS) / usual
    disfavour = np.maximum(dislikes - likes, 0) / total
    return {"dislikes": dislikes, "approval": approval**_APPROVAL_POWER, "disfavour": disfavour}


def _fit_attributes(
    rates: Array, chosen: Array, exposed: Array, shares: list[csr_array], values: int
) -> tuple[Array, Array]:
    """Scale `rates`, one attribute after another, so that each value expects the rows that it has."""
    log_ratio = np.zeros(values)
    for held in shares:
        step = np.log((held.T @ chosen + PRIOR_ROWS) / (held.T @ (rates * exposed) + PRIOR_ROWS))
        rates, log_ratio = rates * np.exp(held @ step), log_ratio + step
    return rates, log_ratio
