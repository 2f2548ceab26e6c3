"""How often each item is chosen while it is available, shrunk toward items with its attribute values."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.data.contexts import Contexts
from swayrec.learning.catalogue import Catalogue
from swayrec.ranking.windows import EVER

PRIOR_ROWS = 10.0
_APPROVAL_POWER = 3
_MOST_CELLS = 8_000_000


def exposure_cells(contexts: Contexts, items: int) -> int:
    """One for each context, or one for all where that would take too much memory."""
    cells = math.prod(map(int, contexts.sizes))
    return cells if cells * items <= _MOST_CELLS else 1


def count_exposure(catalogue: Catalogue, rows: Array | Mapping[str, Array], counts: Array) -> Array:
    """[2, contexts, items]: the rows that chose each item, and the rows logged while it was available.

    `rows` has the fields item, context and time, and row r counts `counts[r]`. Results for several logs add up.
    """
    contexts, items = catalogue.shared.contexts, len(catalogue.shared.items)
    windows = catalogue.unfiltered.windows
    cells = exposure_cells(contexts, items) if windows.restricted else 1
    cell = contexts.complete(rows["context"]) if cells > 1 else np.zeros(len(counts), np.int64)
    found = np.zeros((2, cells, items))
    found[0] = np.bincount(cell * items + rows["item"], counts, cells * items).reshape(cells, items)
    timed = (rows["time"] > -EVER) & windows.restricted
    found[1] = np.bincount(cell[~timed], counts[~timed], cells)[:, None]
    for code in np.unique(cell[timed]):
        here = np.flatnonzero(timed & (cell == code))
        here = here[np.argsort(rows["time"][here])]
        before, times = np.append(0, np.cumsum(counts[here])), rows["time"][here]
        during = (
            before[np.searchsorted(times, windows.closes)] - before[np.searchsorted(times, windows.opens)]
        )
        found[1, code] += np.bincount(catalogue.index_codes[windows.items], during, items)
    return found


def learn_rates(exposure: Array, shares: list[csr_array], values: int, restricted: bool) -> dict[str, Array]:
    """From `count_exposure`, and each attribute's `shares` [items, values]."""
    by_context = exposure[0], np.maximum(*exposure)  # a choice shows that its item could be had
    chosen, exposed = (counts.sum(axis=0) for counts in by_context)
    total = chosen.sum() or 1.0  # every rating may be a dislike
    base_rate = total / max(exposed.sum(), total)
    prior, log_ratio = _fit_attributes(np.full(len(chosen), base_rate), chosen, exposed, shares, values)
    # An item gets no credit for being on at the hours when its kind is popular.
    expected = sum(
        e * _fit_attributes(prior, n, e, shares, values)[0] for n, e in zip(*by_context, strict=True)
    )
    boost = (chosen + PRIOR_ROWS) / (expected + PRIOR_ROWS)
    return {
        "base_rate": np.array(base_rate),
        "log_ratio": log_ratio,
        "boost": boost,
        "seen": total / (exposed + PRIOR_ROWS / (prior * boost)) if restricted else np.ones(len(chosen)),
        "lift": total / (sum((held.T @ chosen for held in shares), np.zeros(values)) + PRIOR_ROWS),
    }


def learn_dislikes(likes: Array, dislikes: Array) -> dict[str, Array]:
    """What everyone's low ratings do to an item, from the sums of its likings above and below 0.

    `approval` scales its scores: a power of its shrunk share of likes over the usual share. `disfavour` is
    taken off them: its dislikes beyond its likes, as a share of all ratings.
    """
    if not dislikes.any():
        return {}
    total = likes.sum() + dislikes.sum()
    usual = max(likes.sum(), 1) / max(total, 1)
    approval = (likes + PRIOR_ROWS * usual) / (likes + dislikes + PRIOR_ROWS) / usual
    return {"approval": approval**_APPROVAL_POWER, "disfavour": np.maximum(dislikes - likes, 0) / total}


def _fit_attributes(
    rates: Array, chosen: Array, exposed: Array, shares: list[csr_array], values: int
) -> tuple[Array, Array]:
    """Scale `rates`, one attribute after another, so that each value expects the rows that it has."""
    log_ratio = np.zeros(values)
    for held in shares:
        step = np.log((held.T @ chosen + PRIOR_ROWS) / (held.T @ (rates * exposed) + PRIOR_ROWS))
        rates, log_ratio = rates * np.exp(held @ step), log_ratio + step
    return rates, log_ratio
