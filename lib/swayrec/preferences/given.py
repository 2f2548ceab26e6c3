"""Scores from another recommender, as they are. Each item is a feature of its own."""

import numpy as np
from scipy.sparse import csr_array

from swayrec.compiled import Array
from swayrec.preferences.base import BY_TASTE, PreferenceModel


class Given(PreferenceModel):
    additive = False

    @property
    def misery_floor(self) -> None:
        return None

    @property
    def feature_roles(self) -> Array:
        return np.full(self.width, BY_TASTE)

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        return {"score": values}
