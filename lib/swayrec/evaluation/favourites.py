"""The baseline `favourites`: each member's share of their recent choices, alone and in groups."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, starts_of
from swayrec.data.contexts import UNIVERSAL
from swayrec.learning.preference_model import PreferenceModel
from swayrec.learning.records import NO_TIME
from swayrec.learning.training import Training

_HALF_LIVES = 8  # in the time that the logs span
_GROUP_WEIGHT = 5.0


class Favourites(PreferenceModel):
    def train(self, training: Training) -> None:
        hours = training.hours()
        first = (
            hours.last_times[np.searchsorted(np.cumsum(hours.rows), hours.rows.sum() / 100)]
            if len(hours.rows)
            else 0
        )
        self.learned = self.learned | {"times": np.array([hours.latest, max(1, hours.latest - first)])}

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        return Ragged(starts_of(codes >= 0), codes[codes >= 0]).matrix(len(self.items))

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        own = eye_array(len(self.items), format="csr")
        return {"solo": own, "shared_taste": _GROUP_WEIGHT * own}

    def row_weights(self, weights: Array, times: Array) -> Array:
        latest, span = self.learned["times"]
        ages = np.where(times == NO_TIME, 0, (latest - times.astype(float)) / span).clip(0, 2)
        return (weights if self.scale else np.log2(1 + weights)) * 0.5 ** (_HALF_LIVES * ages)

    def levels(self, contexts: Array) -> list[Array]:
        return [np.full(len(contexts), UNIVERSAL)]
