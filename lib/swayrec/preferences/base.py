"""What a preference model is: a vector for each item, and a profile for each user and context."""

from typing import ClassVar

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, eye_array

from swayrec.compiled import Array
from swayrec.contexts import UNIVERSAL, Contexts
from swayrec.feedback import Scale
from swayrec.items.book import ItemBook
from swayrec.items.vocabulary import Vocabulary
from swayrec.profiles import Profiles
from swayrec.settings.model import Preferences

NOWHERE = -1  # a context that nothing is stored under
# What a part of a score is owed to: an item that a member chose, their taste for an attribute value, their taste
# in a way that has no name, what everyone makes of the item, or nothing that tells one item from another.
BY_ITEM, BY_VALUE, BY_TASTE, BY_EVERYONE, BY_NOTHING = range(5)


class PreferenceModel:
    """By default a feature is an attribute value, and a user's sums are the weighted sum of their items.

    `learned` is the model's state apart from users. It is stored as plain arrays.
    """

    additive: ClassVar[bool] = True  # new rows can be added to the stored sums
    composed: ClassVar[bool] = False  # has a profile for any context, put together when it is asked for

    def __init__(
        self, settings: Preferences, vocabulary: Vocabulary, contexts: Contexts, learned: dict[str, Array]
    ) -> None:
        self.settings, self.vocabulary, self.contexts, self.learned = settings, vocabulary, contexts, learned

    def learn_items(self, values: csr_array) -> None:
        """Extend `learned` to the catalogue's `values` [items, vocabulary], keeping what it holds."""

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    @property
    def scale(self) -> Scale | None:
        """Of the ratings that it learned from, if it did. A row's weight is then its liking, from -1 to 1."""
        return Scale(*self.learned["scale"].tolist()) if "scale" in self.learned else None

    @property
    def misery_floor(self) -> float | None:
        """The score under which a user is expected to dislike an item."""
        return 0.0 if self.scale else None

    def caution(self, codes: Array) -> Array | None:
        """Where a score is a predicted rating less a margin for its uncertainty, each item's margin."""
        return None

    @property
    def sums_width(self) -> int:
        return self.width

    @property
    def factor_of(self) -> Array:
        """Each feature's factor, where a score is a product of dot products."""
        return np.zeros(0, np.int32)

    @property
    def fine_features(self) -> Array:
        """Which features make vectors long while they add little to a score, or empty. See `Outline`."""
        return np.zeros(0, bool)

    @property
    def condition_features(self) -> Array:
        """For each condition, the feature that holds its effect on an item; empty if the model has none."""
        return np.zeros(0, np.int64)

    def own_effects(self, profiles: Profiles, users: Array) -> Array:
        """[users, conditions]: what each condition adds to all of a user's scores, beside `condition_features`."""
        return np.zeros((len(users), 0))

    @property
    def tuned(self) -> dict[str, float]:
        """What fit chose, to be printed."""
        return {}

    @property
    def sway_power(self) -> float:
        return 1.0

    def vectors(self, values: csr_array, codes: Array) -> csr_array:
        """[items, width], from their `values` and their `codes` in the item book (-1 when new)."""
        return values

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        """For each kind of row that the model sums, what a weight of 1 on each item adds: [book, sums_width]."""
        return {"solo": self.vectors(values, np.arange(values.shape[0]))}

    def row_weights(self, weights: Array, times: Array) -> Array:
        return weights

    def levels(self, contexts: Array) -> list[Array]:
        """The stored contexts that rows in `contexts` add to, and that requests in them may need."""
        complete = self.contexts.complete(contexts)
        return [np.full(len(contexts), UNIVERSAL), np.where(complete == UNIVERSAL, NOWHERE, complete)]

    def normalise(self, sums: csr_array) -> csr_array:
        """[rows, width]: profiles from stored sums."""
        return sums

    def compose(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        """[users, width]: each user's profile in the context beside it."""
        return self.normalise(profiles.sums[profiles.find(users, contexts)])

    def lift_vectors(self, values: csr_array, codes: Array, vectors: csr_array) -> csr_array:
        """`sway` judges a choice by its lift: the score on these vectors over the profile's baseline."""
        return vectors

    def lift_baselines(self, profiles: csr_array, mean: Array) -> Array:
        """The score of the `mean` item. A profile whose baseline is not above 0 says nothing of influence."""
        if not len(factors := self.factor_of):
            return profiles @ mean
        return np.prod(
            [profiles @ (mean * (factors == factor)) for factor in range(factors.max() + 1)], axis=0
        )

    def feature_values(self) -> csr_array:
        """[width, vocabulary]: the attribute values that each feature stands for."""
        return eye_array(self.width, len(self.vocabulary), format="csr")

    @property
    def feature_roles(self) -> Array | None:
        """What each feature's part of a score is owed to. By default: the item or the values that it stands for."""
        return None

    @property
    def feature_items(self) -> Array | None:
        """For each feature whose role is BY_ITEM, the item's code in the book. Goes with `feature_roles`."""
        return None

    @property
    def usual_score(self) -> float:
        """The part of a score BY_EVERYONE that says nothing for the item."""
        return 0.0

    @property
    def effect_threshold(self) -> float:
        """By default, how much of a score must be owed to a condition before an explanation names it."""
        return 0.5

    def value_effects(self, values: Array, conditions: Array, rows: Array) -> Array | None:
        """What `values[v]` adds to a score under `conditions[rows[v]]`, where features do not tell."""
        return None

    def name_other_features(self, names: pa.Table, book: ItemBook) -> pa.Table:
        """Fill in `names` [width] (attribute, value) for the features that stand for no attribute value."""
        return names
