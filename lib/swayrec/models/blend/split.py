"""Which rows are withheld from the model that the weights are tuned on. Any task can tell, from the row alone."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from swayrec.arrays.kernels import Array
from swayrec.learning.training import Hours, Rows
from swayrec.ranking.windows import EVER

FEWEST_ROWS = 250
_LATER_SHARE, _UNTIMED_SHARES = 0.2, np.array([0.1, 0.2])  # of solo rows, and of group rows


class Split(NamedTuple):
    cut: int  # rows from this time on are withheld; EVER if the times allow no cut
    draws: bool  # whether some rows are withheld at random instead, by their members and item
    seed: int

    @staticmethod
    def of(hours: Hours, rows: int, seed: int) -> "Split":
        """The last fifth of the group rows if there are enough, else of all rows."""
        believed = hours.last_times <= hours.latest
        counts = (hours.group_rows if hours.group_rows.sum() >= FEWEST_ROWS else hours.rows)[believed]
        later = 1 - np.cumsum(counts) / max(1, counts.sum())
        if not len(later) or not 0.03 < later[hour := np.argmin(abs(later - _LATER_SHARE))] < 0.5:
            return Split(EVER, True, seed)
        return Split(int(hours.last_times[hour]) + 1, bool(hours.rows.sum() < rows), seed)

    def is_timed(self, rows: Rows) -> Array:
        return (rows["time"] > -EVER) & (self.cut < EVER)

    def withholds(self, rows: Rows) -> Array:
        if not self.draws:
            return rows["time"] >= self.cut
        keys = (rows["group_key"].astype(np.int64) << 32) + rows["item"] + (self.seed % 2**31 << 26)
        drawn = pd.util.hash_array(keys) / 2.0**64 < _UNTIMED_SHARES[rows["in_group"].astype(np.int8)]
        return np.where(self.is_timed(rows), rows["time"] >= self.cut, drawn)
