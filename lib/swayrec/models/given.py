"""Scores from another recommender, as they are. Each item is a feature of its own."""

from scipy.sparse import csr_array, eye_array

from swayrec.arrays.kernels import Array
from swayrec.learning.features import Features
from swayrec.learning.preference_model import PreferenceModel


class Given(PreferenceModel):
    learns_from = ("scores",)
    misery_floor = None

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        return values

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        return {"score": values}

    def normalise(self, sums: csr_array) -> csr_array:
        return sums

    def describe_features(self) -> Features:
        return super().describe_features()._replace(values=eye_array(len(self.vocabulary), format="csr"))
