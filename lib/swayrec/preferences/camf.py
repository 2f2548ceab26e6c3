"""ReRex's Eq. 1 as a dot product, so that every method and both search routes serve it."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from swayrec.compiled import Array
from swayrec.contexts import UNIVERSAL
from swayrec.feedback import NEUTRAL
from swayrec.items.book import ItemBook
from swayrec.preferences.base import BY_EVERYONE, BY_NOTHING, BY_TASTE, PreferenceModel
from swayrec.preferences.camf_trained import RatingRows, Trained
from swayrec.profiles import Profiles
from swayrec.ranking.sparse import incidence
from swayrec.settings.camf import EFFECT_THRESHOLD

_ITEM_SIDE = (
    "global_mean",
    "item_factors",
    "item_baseline",
    "item_effects",
    "value_baseline",
    "value_effects",
)


def item_side(trained: Trained, ratings: RatingRows, caution: float) -> dict[str, Array]:
    arrays = {name: np.asarray(getattr(trained, name)) for name in _ITEM_SIDE}
    error = np.nan if trained.validation_rmse is None else trained.validation_rmse
    shape = len(trained.item_baseline), ratings.user_count
    raters = np.diff(incidence(ratings.item, ratings.user, shape, bool).indptr)
    noise = ratings.rating.std(dtype=np.float64) if np.isnan(error) else error
    return arrays | {
        "caution": caution * noise / np.sqrt(1 + np.append(raters, 0)),  # the last is for new items
        "validation_rmse": np.array(error),
        "epochs": np.array(trained.epochs),
        "rating_range": np.ptp(ratings.rating),
    }


def user_side(trained: Trained) -> Array:
    return np.column_stack([trained.user_factors, trained.user_bias, trained.user_effects]).astype(np.float64)


class Camf(PreferenceModel):
    """factors   user's terms   item's mean   one for each condition
    item's vector:   q         1              its mean *    its effects
    profile:         v         bias+effects   1             1 where the condition holds

    * Less its `caution`. A user's stored sums are v, their bias, and their own effect of each condition.
    """

    additive = False
    composed = True

    @property
    def _rank(self) -> int:
        return self.settings.camf.rank

    @property
    def width(self) -> int:
        return self._rank + 2 + len(self.contexts.condition_names)

    @property
    def sums_width(self) -> int:
        return self.width - 1

    @property
    def condition_features(self) -> Array:
        return np.arange(self._rank + 2, self.width)

    @property
    def tuned(self) -> dict[str, float]:
        found = {
            "validation RMSE": float(self.learned["validation_rmse"]),
            "epochs": float(self.learned["epochs"]),
        }
        return {name: value for name, value in found.items() if not np.isnan(value)}

    def vectors(self, values: csr_array, codes: Array) -> csr_array:
        none = np.zeros(0)
        terms: dict[str, Any] = {name: self.learned[name] for name in _ITEM_SIDE}
        trained = Trained(
            **terms, user_factors=none, user_bias=none, user_effects=none, validation_rmse=None, epochs=0
        )
        means, effects = trained.item_terms(self.vocabulary.without_own(values), codes)
        means = means - self.caution(codes)
        factors = trained.item_factors[codes] * (codes >= 0)[:, None]
        return csr_array(np.column_stack([factors, np.ones(len(codes)), means, effects]))

    def caution(self, codes: Array) -> Array:
        """The standard error of the item's mean rating, times the setting. A model of store format 1 has none."""
        return self.learned["caution"][codes] if "caution" in self.learned else np.zeros(len(codes))

    @property
    def misery_floor(self) -> float | None:
        return self.scale.rating_at(-NEUTRAL) if self.scale else None

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        return {}

    def levels(self, contexts: Array) -> list[Array]:
        return [np.full(len(contexts), UNIVERSAL)]

    def own_effects(self, profiles: Profiles, users: Array) -> Array:
        return profiles.sums[profiles.user_starts[users]].toarray()[:, self._rank + 1 :]

    def compose(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        stored, conditions = (
            profiles.sums[profiles.user_starts[users]].toarray(),
            self.contexts.conditions(contexts),
        )
        holds = np.zeros((len(users), len(self.condition_features) + 1))
        np.put_along_axis(holds, conditions, 1, axis=1)  # the spare last column takes the unknown ones
        own = stored[:, self._rank] + (stored[:, self._rank + 1 :] * holds[:, :-1]).sum(axis=1)
        return csr_array(np.column_stack([stored[:, : self._rank], own, np.ones(len(users)), holds[:, :-1]]))

    def feature_values(self) -> csr_array:
        return csr_array((self.width, len(self.vocabulary)))

    @property
    def feature_roles(self) -> Array:
        return np.array(
            [*[BY_TASTE] * self._rank, BY_NOTHING, *[BY_EVERYONE] * (self.width - self._rank - 1)]
        )

    @property
    def usual_score(self) -> float:
        return float(self.learned["global_mean"])

    @property
    def effect_threshold(self) -> float:
        return EFFECT_THRESHOLD * float(self.learned["rating_range"]) / 4

    def value_effects(self, values: Array, conditions: Array, rows: Array) -> Array:
        effects = np.pad(self.learned["value_effects"], ((0, 0), (0, 1)))  # an unknown condition adds nothing
        return self.learned["value_baseline"][values] + effects[values[:, None], conditions[rows]].sum(axis=1)

    def name_other_features(self, names: pa.Table, book: ItemBook) -> pa.Table:
        factors = [("factor", str(number)) for number in range(1, self._rank + 1)]
        attribute, value = zip(
            *factors, ("bias", ""), ("item mean", ""), *self.contexts.condition_names, strict=True
        )
        return pa.table({"attribute": attribute, "value": value})
