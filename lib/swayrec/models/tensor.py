"""`tensor`: a user's share of weight on each combination of attribute values."""

import numpy as np
from scipy.sparse import csr_array, vstack

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, first_equal_rows, starts_of
from swayrec.learning.features import Features
from swayrec.learning.preference_model import PreferenceModel


class Tensor(PreferenceModel):
    additive, takes_many_values = True, False

    def learn_items(self, values: csr_array) -> None:
        every = vstack([self._combinations(), values], format="csr")
        combinations = every[np.unique(first_equal_rows(every))]
        self.learned = {"starts": combinations.indptr, "values": combinations.indices}

    @property
    def width(self) -> int:
        return len(self.learned["starts"]) - 1

    def _combinations(self) -> csr_array:
        combinations = (
            Ragged(self.learned["starts"], self.learned["values"]) if self.learned else Ragged.empty()
        )
        return combinations.matrix(len(self.vocabulary))

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        combination = first_equal_rows(vstack([self._combinations(), values], format="csr"))[self.width :]
        known = combination < self.width
        return Ragged(starts_of(known), combination[known]).matrix(self.width)

    def describe_features(self) -> Features:
        return self.value_features(self._combinations())
