"""§3.3.1's tensor: a user's share of weight on each combination of attribute values."""

import numpy as np
from scipy.sparse import csr_array, vstack

from swayrec.compiled import Array
from swayrec.preferences.base import PreferenceModel
from swayrec.ranking.sparse import Ragged, first_equal_rows, row_shares, starts_of


class Tensor(PreferenceModel):
    def learn_items(self, values: csr_array) -> None:
        every = vstack([self.feature_values(), values], format="csr")
        combinations = every[np.unique(first_equal_rows(every))]
        self.learned = {"starts": combinations.indptr, "values": combinations.indices}

    @property
    def width(self) -> int:
        return len(self.learned["starts"]) - 1

    def feature_values(self) -> csr_array:
        combinations = (
            Ragged(self.learned["starts"], self.learned["values"]) if self.learned else Ragged.empty()
        )
        return combinations.matrix(len(self.vocabulary))

    def vectors(self, values: csr_array, codes: Array) -> csr_array:
        combination = first_equal_rows(vstack([self.feature_values(), values], format="csr"))[self.width :]
        known = combination < self.width
        return Ragged(starts_of(known), combination[known]).matrix(self.width)

    def normalise(self, sums: csr_array) -> csr_array:
        return row_shares(sums)
