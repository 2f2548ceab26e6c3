"""Logs that one task holds whole. Small ones are trained on there, which spares several Spark jobs."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from swayrec.arrays.kernels import Array
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.learning.sample import Sample
from swayrec.learning.training import HOUR, Hours, Keyed, Learned, Logs, Rows, Step


class LogsInMemory(Logs):
    def __init__(self, catalogue: Catalogue, sample: Sample) -> None:
        self.catalogue, self._sample = catalogue, sample
        self._rows = sample.records[np.diff(sample.records["row"], prepend=-1) != 0]

    def sum_over_rows(
        self, count: Callable[[Catalogue, Rows], Array], shape: tuple[int, ...], with_keys: bool = False
    ) -> Array:
        return count(self.catalogue, self._rows)

    def on_sample(self, learn: Callable[[Catalogue, Sample], Learned], most: int = 4_000_000) -> Learned:
        return learn(self.catalogue, self._sample)

    def by_user(
        self,
        label: Callable[[Rows], Array],
        with_keys: bool,
        blocks: int,
        first: Callable[[Catalogue, Iterable[Records]], Keyed],
        *steps: tuple[Step, int],
    ) -> dict[int, Learned]:
        user_ids, every = self._sample
        fields = {"item": every["item"], "weight": every["liking"], "time": every["time"]}
        records = Records.of(Kind.SOLO, user_ids, every["user"], **fields, context=0, verdict=label(every))
        results = first(self.catalogue, [records])
        for step, _ in steps:
            by_key = defaultdict(list)
            for key, arrays in results:
                by_key[key].append(arrays)
            results = [each for key in [*by_key] for each in step(self.catalogue, key, by_key.pop(key))]
        return dict(results)

    def hours(self) -> Hours:
        timed = self._rows[self._rows["time"] != NO_TIME]
        hours = pd.DataFrame({name: timed[name] for name in ("time", "in_group")}).groupby(
            timed["time"] // HOUR
        )
        return Hours(
            *(each.to_numpy() for each in (hours["time"].max(), hours.size(), hours["in_group"].sum()))
        )
