"""Tags: the cosine between an item's idf-weighted attribute values and the sum of those that a user chose."""

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import row_shares, unit_rows
from swayrec.learning.features import Features
from swayrec.learning.preference_model import PreferenceModel


class Tags(PreferenceModel):
    additive = True

    def learn_items(self, values: csr_array) -> None:
        holders = np.bincount(values.indices, minlength=values.shape[1])
        idf = 1 + np.log(values.shape[0] / np.maximum(holders, 1))
        known = self.learned.get("idf", idf[:0])  # the stored sums were made with these
        self.learned = {"idf": np.concatenate([known, idf[len(known) :]])}

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        if not self.preferences.cosine:
            return values
        return unit_rows(
            csr_array((self.learned["idf"][values.indices], values.indices, values.indptr), values.shape)
        )

    def normalise(self, sums: csr_array) -> csr_array:
        return unit_rows(sums) if self.preferences.cosine else row_shares(sums)

    def describe_features(self) -> Features:
        return self.value_features()
