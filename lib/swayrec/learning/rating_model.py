"""A preference model whose score is a predicted rating, with a term for each condition of the context."""

from abc import abstractmethod

from swayrec.arrays.kernels import Array
from swayrec.data.profiles import Profiles
from swayrec.learning.preference_model import PreferenceModel


class RatingModel(PreferenceModel):
    """Its lists have `predicted_rating`, and it alone can take `per_item` dimensions."""

    composed = predicts_ratings = True

    @abstractmethod
    def caution(self, codes: Array) -> Array:
        """[items]: the margin for its uncertainty that is taken off each item's predicted rating."""

    @property
    @abstractmethod
    def condition_features(self) -> Array:
        """For each condition, the feature that holds its effect on an item."""

    @abstractmethod
    def own_effects(self, profiles: Profiles, users: Array) -> Array:
        """[users, conditions]: what each condition adds to all of a user's scores, beside those features."""

    @abstractmethod
    def value_effects(self, values: Array, conditions: Array, rows: Array) -> Array:
        """What `values[v]` adds to a score under `conditions[rows[v]]`."""
