"""Another recommender's model, as it is: its factors, or a table of scores in which each item is a feature."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged
from swayrec.data.contexts import UNIVERSAL
from swayrec.data.profiles import Total
from swayrec.learning.features import Features
from swayrec.learning.fold_in import NewRows
from swayrec.learning.preference_model import PreferenceModel

_FEWEST_ROWS_BEHIND = 20  # a user's factors are taken to rest on at least so many


class Given(PreferenceModel):
    learns_from = ("scores",)
    misery_floor = None

    def take_factors(self, codes: Array, factors: Array, user_length: float) -> None:
        """Those of the items with these `codes`, and the mean length of the users'."""
        every = np.zeros((len(self.items) + 1, factors.shape[1]), factors.dtype)  # the last is for new items
        every[codes] = factors
        moments = factors.T.astype(float) @ factors / len(factors)
        ridge = (0.01 * np.trace(moments) / len(moments) or 1) * np.eye(len(moments))
        self.learned = self.learned | {
            "item_factors": every,
            "whitening": np.linalg.inv(moments + ridge),
            "user_length": np.array(user_length),
        }

    @property
    def has_factors(self) -> bool:
        return "item_factors" in self.learned

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array | Array:
        return self.learned["item_factors"][codes] if self.has_factors else values

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        return {} if self.has_factors else {"score": values}

    def normalise(self, sums: csr_array) -> csr_array:
        return sums

    def levels(self, contexts: Array) -> list[Array]:
        return [np.full(len(contexts), UNIVERSAL)] if self.has_factors else super().levels(contexts)

    def fold_in(self, rows: NewRows) -> Array | None:
        """The direction is that of least squares, as ALS would find it. Its loss is unknown, so the length is usual."""
        if not self.has_factors:
            return None
        likings = Ragged(rows.starts, np.arange(len(rows.user))).matrix(len(rows.user)) * rows.likings
        pulls = likings @ self.learned["item_factors"][rows.codes].astype(float)
        steps, counts = np.einsum("uf,fg->ug", pulls, self.learned["whitening"]), np.diff(rows.starts)
        is_known = rows.totals[:, Total.EVIDENCE] > 0
        behind = is_known * np.maximum(rows.totals[:, Total.SOLO_ROWS], _FEWEST_ROWS_BEHIND)
        lengths = self.learned["user_length"] * counts / (counts + behind)
        return steps * (lengths / np.maximum(np.linalg.norm(steps, axis=1), 1e-300))[:, None]

    def describe_features(self) -> Features:
        features = super().describe_features()
        return (
            features
            if self.has_factors
            else features._replace(values=eye_array(len(self.vocabulary), format="csr"))
        )
