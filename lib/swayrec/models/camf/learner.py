"""One epoch of `camf` after another, on ratings scaled to mean 0 and variance 1."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from swayrec.arrays.kernels import Array
from swayrec.models.camf.effects import Effects, Priors
from swayrec.models.camf.factors import Factors
from swayrec.models.camf.settings import CamfSettings
from swayrec.models.camf.trained import RatingRows, Trained

_LEAST_NOISE = 1e-3


class Learner:
    """Holds parameters only, so that a copy is a cheap snapshot."""

    def __init__(self, ratings: RatingRows, item_values: csr_array, settings: CamfSettings) -> None:
        self._settings, self._condition_count = settings, ratings.condition_count
        self._mean = float(ratings.rating.mean(dtype=np.float64))
        self._scale = float(ratings.rating.std(dtype=np.float64)) or 1.0
        self._unseen_error = 1.0
        self._values = csc_array(
            item_values if settings.attribute_effects else item_values.shape, dtype=np.float32
        )

        sizes = ratings.user_count, item_values.shape[0], item_values.shape[1]
        self._factors = Factors(*sizes[:2], settings.rank, len(ratings.rating), settings.seed)
        self._priors = Priors(), Priors()
        self._baselines = Effects(*sizes, 1, self._priors[0])
        self._dimensions: dict[int, tuple[Array, Effects]] = {}
        for dimension, column in enumerate(ratings.conditions.T if settings.context else ()):
            if len(conditions := np.flatnonzero(np.bincount(column[column >= 0]))):
                self._dimensions[dimension] = conditions, Effects(*sizes, len(conditions), self._priors[1])

    def expect_error(self, rmse: float) -> None:
        """Tell the error on unseen ratings."""
        self._unseen_error = max((rmse / self._scale) ** 2, _LEAST_NOISE)

    def prepare(self, rows: RatingRows) -> tuple[Array, list[Array]]:
        """What `epoch` needs for these rows: their residuals, and each dimension's columns in its tables."""
        if not self._settings.shrink_item_means:
            items = len(self._baselines.by_item)
            sums = np.bincount(rows.item, (rows.rating - self._mean) / self._scale, items)
            self._baselines.by_item[:, 0] = sums / np.maximum(np.bincount(rows.item, minlength=items), 1)
        self._factors.forget_unrated(rows.item)
        columns = []
        for dimension, (conditions, _) in self._dimensions.items():
            lookup = np.full(self._condition_count + 1, -1, np.min_scalar_type(-len(conditions)))
            lookup[conditions] = np.arange(len(conditions))
            columns.append(lookup[rows.conditions[:, dimension]])
        return self.errors(rows) / self._scale, columns

    def epoch(self, rows: RatingRows, residual: Array, columns: list[Array]) -> None:
        always, personal = np.zeros(len(residual), np.int8), self._settings.user_effects
        noise, unseen = max(float(np.square(residual).mean()), _LEAST_NOISE), self._unseen_error
        if self._settings.shrink_item_means:
            self._baselines.improve_items(
                rows.item, always, residual, noise, unseen, self._values, common=True
            )
        self._baselines.improve_users(rows.user, always, residual, noise)
        for (_, effects), column in zip(self._dimensions.values(), columns, strict=True):
            effects.improve_items(rows.item, column, residual, noise, unseen, self._values, common=personal)
            if personal:
                effects.improve_users(rows.user, column, residual, noise)
        # The factors can overfit, which shrinks the residuals: the true noise lies between the two errors.
        self._factors.improve(rows.user, rows.item, residual, (noise * unseen) ** 0.5)
        for priors in self._priors:
            priors.refit()

    def errors(self, rows: RatingRows) -> Array:
        return rows.rating - self.trained().predict(rows.user, rows.item, rows.conditions, self._values)

    def trained(self, validation_rmse: float | None = None, epochs: int = 0) -> Trained:
        baselines, scale = self._baselines, self._scale
        by_user, by_item, by_value = (
            np.zeros((len(table), self._condition_count), np.float32)
            for table in (baselines.by_user, baselines.by_item, baselines.by_value)
        )
        for conditions, effects in self._dimensions.values():
            by_user[:, conditions] = scale * (effects.by_user + effects.common)
            by_item[:, conditions] = scale * effects.by_item
            by_value[:, conditions] = scale * effects.by_value
        return Trained(
            global_mean=self._mean + scale * baselines.common.item(),
            user_factors=self._factors.users,
            user_bias=scale * baselines.by_user[:, 0],
            user_effects=by_user,
            item_factors=scale * self._factors.items,
            item_baseline=scale * baselines.by_item[:, 0],
            item_effects=by_item,
            value_baseline=scale * baselines.by_value[:, 0],
            value_effects=by_value,
            validation_rmse=validation_rmse,
            epochs=epochs,
        )
