"""What `update` does to `blend`: rates and profiles take the new rows, while links and weights wait for a refit."""

import time
from typing import TYPE_CHECKING

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.training import Rows, Training
from swayrec.models.blend.rates import ALL_ROWS, LATELY, count_rows, counts_shape, learn_dislikes, learn_rates

if TYPE_CHECKING:
    from swayrec.models.blend.model import Blend

MOST_GROWTH = 0.1
# Of all scores' worth: the links' part of it, times the share of new rows that have none.
_MOST_UNLINKED = 0.02
_BELIEVED_TREND_HALF_LIVES = 3  # about as far past the old rows as a full fit believes a time
_MOST_HALF_LIVES = 100  # past this, new rows' weights would outgrow the floats
_DAY = 86_400e6


def refit_reason(model: "Blend", new_rows: Array, latest: int | None) -> str | None:
    learned, rows = model.learned, model.items.rows
    trained = _widened(learned["trained_rows"], len(rows))
    if (growth := rows.sum() / trained.sum() - 1) > MOST_GROWTH:
        return f"the logs have grown by {growth:.0%} since the links and weights were learned"
    unlinked = new_rows[trained == 0].sum() / max(1, new_rows.sum())
    if unlinked * learned["links_part"] > _MOST_UNLINKED:
        return f"{unlinked:.0%} of the new rows are of items that are too new to have links"
    half_life, until = model.settings.half_life_days, _latest_of(model, np.array([latest or 0]))
    if half_life and until - learned["origin"] > _MOST_HALF_LIVES * half_life * _DAY:
        return f"over {_MOST_HALF_LIVES} half-lives have passed since the last full fit"
    return None


def add_rows(model: "Blend", training: Training) -> str:
    learned, items, hours = model.learned, len(model.items), training.hours()
    # The new rows alone may be too few, or too uneven, to tell which of them are misdated.
    reach = max(hours.latest, learned["latest"] + _BELIEVED_TREND_HALF_LIVES * learned["trend_half_life"])
    latest = _latest_of(model, hours.last_times[hours.last_times <= reach])

    def count(catalogue: Catalogue, rows: Rows) -> Array:
        return count_rows(catalogue, rows, np.maximum(rows["liking"], 0), latest)

    counts = _widened(learned["counts"].astype(float), items)
    counts[:, LATELY] *= 0.5 ** ((latest - learned["latest"]) / learned["trend_half_life"])
    counts += training.sum_over_rows(count, counts_shape(training.catalogue))
    dislikes = _widened(learned.get("dislikes", np.zeros(0)), items) + training.dislikes
    model.learned = learned | {"latest": np.array(latest)} | learn_dislikes(counts[0, ALL_ROWS], dislikes)
    model.learned |= learn_rates(
        counts, learned["counted_values"], model.indexed_shares, len(model.vocabulary)
    )
    left = (1 + MOST_GROWTH) * learned["trained_rows"].sum() - model.items.rows.sum()
    return f"Links and weights are those of the last full fit. The next is due within {int(left) + 1:,} more rows."


def _latest_of(model: "Blend", times: Array) -> int:
    """A night of nothing but misdated rows does not move a past log into the future."""
    before, now = int(model.learned["latest"]), int(time.time() * 1e6 + _DAY)
    return int(times[(times <= now) | (before > now)].max(initial=before))


def _widened(counts: Array, items: int) -> Array:
    return np.pad(counts, [(0, 0)] * (counts.ndim - 1) + [(0, items - counts.shape[-1])])
