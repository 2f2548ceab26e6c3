"""Tensor preferences, Eq. 2 and Eq. 3 in plain NumPy, from a panel's public tables alone."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from swayrec.simulate.tv import SLOTS, TIMEZONE
from tests.simulate import truth

UNIVERSAL = 16
CUT = np.datetime64("2013-02-15T23:00")


def contexts(table):
    local = pd.DatetimeIndex(table["time"].to_pandas()).tz_convert(TIMEZONE)
    starts = [int(start[:2]) * 60 + int(start[3:]) for start in SLOTS.values()]
    slot = (np.searchsorted(starts, local.hour * 60 + local.minute, side="right") - 1) % 8
    return (local.dayofweek >= 5) * 8 + slot


def on_air(panel, times):
    """[n, channels] items"""
    windows = panel.availability().to_pandas().merge(panel.items().to_pandas()).sort_values("start")
    return np.column_stack(
        [
            rows.item_id.to_numpy()[np.searchsorted(rows.start.values, times, side="right") - 1]
            for _, rows in windows.groupby("channel")
        ]
    )


def run(panel, block=0):
    solo, together = panel.viewings(block)
    solo = solo.filter(solo["time"].to_numpy() < CUT)
    kind = panel.items().to_pandas().groupby(["channel", "genre"]).ngroup().to_numpy()
    first = block * 500
    taste = np.zeros((500, 17, kind.max() + 1), np.float32)
    for context in (contexts(solo), UNIVERSAL):
        where = solo["user_id"].to_numpy() - first, context, kind[solo["item_id"].to_numpy()]
        np.add.at(taste, where, solo["weight"].to_numpy())
    has_taste = taste.any(axis=2)
    taste /= np.maximum(taste.sum(axis=2, keepdims=True), 1)

    times, chosen = together["time"].to_numpy(), together["item_id"].to_numpy()
    items, context = on_air(panel, times), contexts(together)
    row = pc.list_parent_indices(together["members"]).to_numpy()
    user = pc.list_flatten(together["members"]).to_numpy() - first
    past = times[row] < CUT
    credit, rows = np.zeros((2, 500, 17))
    for level in (context[row][past], np.full(past.sum(), UNIVERSAL)):
        scores = taste[user[past, None], level[:, None], kind[items[row[past]]]]
        own = taste[user[past], level, kind[chosen[row[past]]]][:, None]
        np.add.at(credit, (user[past], level), ~(scores > own).any(axis=1) / (scores == own).sum(axis=1))
        np.add.at(rows, (user[past], level), 1)
    influence = credit / np.maximum(rows, 1)

    lacking = np.bincount(row, ~(has_taste & (rows > 0))[user, context[row]]) > 0
    row, user, test = row[~past], user[~past], times >= CUT
    level = np.where(lacking, UNIVERSAL, context)[row]
    scores = taste[user[:, None], level[:, None], kind[items[row]]]

    def recall(weights):
        totals = np.add.reduceat(scores * weights[:, None], np.flatnonzero(np.diff(row, prepend=-1)))
        return np.mean(items[test][np.arange(test.sum()), totals.argmax(axis=1)] == chosen[test])

    return SimpleNamespace(
        avg=recall(np.ones(len(row))),
        infl=recall(influence[user, UNIVERSAL]),
        ctx_infl=recall(influence[user, level]),
        best=np.mean(truth.best_guess(panel, together.filter(test)) == chosen[test]),
        lacking=lacking[test].mean(),
        influence=influence[:, :UNIVERSAL],
        rows=rows[:, :UNIVERSAL] * has_taste[:, :UNIVERSAL],
    )
