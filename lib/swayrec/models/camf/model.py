"""ReRex's Eq. 1 as a dot product, so that every method and both search routes serve it."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import incidence
from swayrec.data.contexts import UNIVERSAL
from swayrec.data.feedback import NEUTRAL
from swayrec.data.profiles import TOTALS, Profiles, Total
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.features import BY_EVERYONE, BY_NOTHING, BY_TASTE, Features
from swayrec.learning.fold_in import NewRows, posterior_steps
from swayrec.learning.rating_model import RatingModel
from swayrec.learning.records import Records
from swayrec.learning.training import Learned, Training
from swayrec.models.camf.settings import CamfSettings
from swayrec.models.camf.trained import RatingRows, Trained
from swayrec.models.camf.training import check_size, rating_rows, train

EFFECT_THRESHOLD = 0.2  # on a scale of 1 to 5, the least effect of a condition that an explanation names
_ITEM_SIDE = [field.name for field in fields(Trained) if field.name.startswith(("global", "item", "value"))]


def _item_side(trained: Trained, ratings: RatingRows, caution: float) -> dict[str, Array]:
    arrays = {name: np.asarray(getattr(trained, name)) for name in _ITEM_SIDE}
    error = np.nan if trained.validation_rmse is None else trained.validation_rmse
    shape = len(trained.item_baseline), ratings.user_count
    raters = np.diff(incidence(ratings.item, ratings.user, shape, bool).indptr)
    noise = ratings.rating.std(dtype=np.float64) if np.isnan(error) else error
    sides = {
        "user": (trained.user_factors, trained.user_bias),
        "item": (trained.item_factors, np.ones(shape[0])),
    }
    for name, side in sides.items():  # for `fold_in`
        vectors, counts = (
            np.column_stack(side).astype(float),
            np.bincount(getattr(ratings, name), None, len(side[1])),
        )
        arrays[f"{name}_moments"] = vectors.T * counts @ vectors / counts.sum()
    return arrays | {
        "caution": caution * noise / np.sqrt(1 + np.append(raters, 0)),  # the last is for new items
        "validation_rmse": np.array(error),
        "epochs": np.array(trained.epochs),
        "rating_range": np.ptp(ratings.rating),
    }


def _learn(catalogue: Catalogue, records: Iterable[Records]) -> tuple[Learned, Profiles]:
    shared, settings = catalogue.shared, catalogue.shared.preferences.settings
    user_ids, ratings = rating_rows(shared, records)
    trained = train(ratings, shared.vocabulary.without_own(shared.values), settings)
    totals, everyone = np.zeros((len(user_ids), len(TOTALS))), np.arange(len(user_ids))
    totals[:, Total.EVIDENCE] = np.bincount(ratings.user)
    sums = csr_array(
        np.column_stack([trained.user_factors, trained.user_bias, trained.user_effects]), dtype=float
    )
    return _item_side(trained, ratings, settings.caution), Profiles.gather(
        user_ids, everyone, 0 * everyone, totals, sums
    )


class Camf(RatingModel):
    """factors   user's terms   item's mean   one for each condition
    item's vector:   q         1              its mean *    its effects
    profile:         v         bias+effects   1             1 where the condition holds

    * Less its `caution`. A user's stored sums are v, their bias, and their own effect of each condition.
    """

    Settings = CamfSettings

    def train(self, training: Training) -> None:
        """In one task. The users' factors go to the store, never to the driver."""
        ratings = training.rows["choices"]
        sizes = (len(self.items), len(self.vocabulary), len(self.condition_features))
        check_size(ratings, 1, *sizes, self.settings)
        if ratings * (self._rank + sizes[2]) > 10_000_000:  # so many users could be too many
            check_size(ratings, training.count_users(), *sizes, self.settings)
        self.learned |= training.on_ratings(_learn)

    @property
    def _rank(self) -> int:
        return self.settings.rank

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

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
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

    def fold_in(self, rows: NewRows) -> Array:
        """Into the factors and the bias. A row with no rating is a favourite."""
        learned, terms = self.learned, self._rank + 1
        vectors = self.item_vectors(self.indexed_values[rows.codes], rows.codes).toarray()
        top = self.scale.highest if self.scale else learned["global_mean"] + learned["rating_range"] / 2
        expected = vectors[:, terms] + self.caution(rows.codes)
        expected += (rows.sums[rows.user, :terms] * vectors[:, :terms]).sum(axis=1)
        noise = np.nan_to_num(learned["validation_rmse"]) or learned["rating_range"] / 4 or 1.0
        # A model of store format 1 has no moments. There, taste and bias are each taken to be a third of the noise.
        squares = np.append(np.mean(learned["item_factors"] ** 2, axis=0), 1)
        usual = learned.get("item_moments", np.diag(squares))
        spread = np.append(np.full(self._rank, 1 / max(squares[:-1].sum(), 1e-12)), 1) * noise**2 / 3
        steps = posterior_steps(
            rows.starts,
            vectors[:, :terms] / noise,
            (np.where(np.isnan(rows.ratings), top, rows.ratings) - expected) / noise,
            learned.get("user_moments", np.diag(spread)),
            usual / noise**2,
            rows.totals[:, Total.EVIDENCE],
        )
        return np.pad(steps, ((0, 0), (0, self.sums_width - terms)))

    def levels(self, contexts: Array) -> list[Array]:
        return [np.full(len(contexts), UNIVERSAL)]

    def own_effects(self, profiles: Profiles, users: Array) -> Array:
        return profiles.sums[profiles.user_starts[users]].toarray()[:, self._rank + 1 :]

    def compose(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        stored = profiles.sums[profiles.user_starts[users]].toarray()
        conditions = self.contexts.conditions(contexts)
        holds = np.zeros((len(users), len(self.condition_features) + 1))
        np.put_along_axis(holds, conditions, 1, axis=1)  # the spare last column takes the unknown ones
        own = stored[:, self._rank] + (stored[:, self._rank + 1 :] * holds[:, :-1]).sum(axis=1)
        return csr_array(np.column_stack([stored[:, : self._rank], own, np.ones(len(users)), holds[:, :-1]]))

    def describe_features(self) -> Features:
        roles = [*[BY_TASTE] * self._rank, BY_NOTHING, *[BY_EVERYONE] * (self.width - self._rank - 1)]
        plain, threshold = super().describe_features(), EFFECT_THRESHOLD * self.learned["rating_range"] / 4
        return Features(
            plain.values, np.array(roles), plain.items, float(self.learned["global_mean"]), float(threshold)
        )

    def value_effects(self, values: Array, conditions: Array, rows: Array) -> Array:
        effects = np.pad(self.learned["value_effects"], ((0, 0), (0, 1)))  # an unknown condition adds nothing
        return self.learned["value_baseline"][values] + effects[values[:, None], conditions[rows]].sum(axis=1)

    def feature_names(self) -> pa.Table:
        factors = [("factor", str(number)) for number in range(1, self._rank + 1)]
        attribute, value = zip(
            *factors, ("bias", ""), ("item mean", ""), *self.contexts.condition_names, strict=True
        )
        return pa.table({"attribute": attribute, "value": value})
