"""`naive_bayes`: the product, over attributes, of the user's smoothed share for the item's value."""

import numpy as np
from scipy.sparse import csr_array, hstack

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, row_ids
from swayrec.data.vocabulary import OWN
from swayrec.learning.features import Features
from swayrec.learning.preference_model import PreferenceModel


class NaiveBayes(PreferenceModel):
    """Features: one for each attribute, which every item holds and which carries the smoothing; then values.

    An item's own value counts as a value of the first attribute.
    """

    additive = True

    @property
    def _attributes(self) -> int:
        return max(1, len(self.preferences.attributes))

    @property
    def width(self) -> int:
        return self._attributes + len(self.vocabulary)

    @property
    def factor_of(self) -> Array:
        """With one attribute the score is a plain dot product, which has quicker routes."""
        return self._attribute_of if self._attributes > 1 else super().factor_of

    @property
    def _attribute_of(self) -> Array:
        attribute = self.vocabulary.attribute
        return np.concatenate([np.arange(self._attributes), np.where(attribute == OWN, 0, attribute)])

    def _by_attribute(self, matrix: csr_array, values: Array) -> tuple[Array, Array]:
        """Sum `values` over each row's entries of each attribute. Returns the sums, and each entry's cell."""
        cell = row_ids(matrix.indptr) * self._attributes + self._attribute_of[matrix.indices]
        return np.bincount(cell, values, matrix.shape[0] * self._attributes), cell

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        vectors = hstack([csr_array(np.ones((values.shape[0], self._attributes))), values], format="csr")
        is_value = vectors.indices >= self._attributes
        counts, cell = self._by_attribute(vectors, is_value)
        vectors.data[is_value] /= counts[cell[is_value]]
        return vectors

    def row_weights(self, weights: Array, times: Array) -> Array:
        """A share cannot be negative, so a dislike adds next to nothing. That keeps its user's smoothing."""
        return np.maximum(weights, 1e-12)

    def normalise(self, sums: csr_array) -> csr_array:
        is_value, smoothing = sums.indices >= self._attributes, self.preferences.smoothing
        weights, cell = self._by_attribute(sums, sums.data * is_value)
        values = np.maximum(1, np.bincount(self._attribute_of) - 1)[cell % self._attributes]
        shares = np.where(is_value, sums.data, smoothing) / (weights[cell] + smoothing * values)
        return csr_array((shares, sums.indices, sums.indptr), shape=sums.shape)

    def describe_features(self) -> Features:
        count = len(self.vocabulary)
        starts = np.concatenate([np.zeros(self._attributes, int), np.arange(count + 1)])
        return self.value_features(Ragged(starts, np.arange(count)).matrix(count))
