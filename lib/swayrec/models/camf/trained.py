"""What `camf` learns from, and what it learns: plain arrays."""

from dataclasses import dataclass, fields, replace

import numba
import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array, kernel

_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class RatingRows:
    user: Array  # [n] int32, below user_count
    item: Array  # [n] int32, a row of item_values
    rating: Array  # [n] float32
    conditions: Array  # [n, dimensions] int16 or int32, below condition_count; -1 is unknown
    user_count: int
    condition_count: int  # over all dimensions; a condition belongs to one dimension

    def take(self, rows: Array) -> "RatingRows":
        user, item, rating = (
            self.user[rows],
            self.item[rows],
            self.rating[rows].astype(np.float32, copy=False),
        )
        return replace(self, user=user, item=item, rating=rating, conditions=self.conditions[rows])


@dataclass(frozen=True)
class Trained:
    """With `baseline, effects = item_terms(...)`, the predicted rating is

    user_factors[u] · item_factors[i] + user_bias[u] + baseline[i] + Σ_c (effects[i, c] + user_effects[u, c])

    over the known conditions c. Arrays are float32; the terms that the settings switch off are 0.
    """

    global_mean: float
    user_factors: Array  # [users, rank]
    user_bias: Array  # [users]
    user_effects: Array  # [users, conditions], including what a condition does to every rating
    item_factors: Array  # [items, rank]
    item_baseline: Array  # [items], on top of the global mean and the item's values
    item_effects: Array  # [items, conditions], on top of the item's values
    value_baseline: Array  # [values]
    value_effects: Array  # [values, conditions]
    validation_rmse: float | None  # None when there were too few ratings to hold some out
    epochs: int

    def item_terms(self, item_values: csr_array, items: Array | None = None) -> tuple[Array, Array]:
        """The whole baseline [n], global mean included, and the whole effects [n, conditions] of any items.

        item_values is [n, values]. items [n] are their codes in training, -1 for a new one; by default
        the rows are the items of training, in order.
        """
        items = np.arange(item_values.shape[0]) if items is None else items
        baseline = (self.global_mean + item_values @ self.value_baseline).astype(np.float32)
        effects = (item_values @ self.value_effects).astype(np.float32)
        known = items >= 0
        baseline[known] += self.item_baseline[items[known]]
        effects[known] += self.item_effects[items[known]]
        return baseline, effects

    def predict(self, user: Array, item: Array, conditions: Array, item_values: csr_array) -> Array:
        """Ratings [n], not clipped to a scale, for user [n], item [n] and conditions [n, dimensions].

        item_values has the items of training first, then any new ones. A user of -1 is unknown.
        """
        codes = np.arange(item_values.shape[0])
        baseline, effects = self.item_terms(item_values, np.where(codes < len(self.item_baseline), codes, -1))
        predicted = np.empty(len(user), np.float32)
        for start in range(0, len(user), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            predicted[rows] = self._predict(user[rows], item[rows], conditions[rows], baseline, effects)
        return predicted

    def _predict(self, user: Array, item: Array, conditions: Array, baseline: Array, effects: Array) -> Array:
        predicted = baseline[item]
        seen = np.flatnonzero((user >= 0) & (item < len(self.item_baseline)))
        predicted[seen] += row_dots(user[seen], item[seen], self.user_factors, self.item_factors)
        predicted += np.where(user >= 0, self.user_bias[user], 0)
        for condition in conditions.T:
            rows = np.flatnonzero(condition >= 0)
            personal = np.where(user[rows] >= 0, self.user_effects[user[rows], condition[rows]], 0)
            predicted[rows] += effects[item[rows], condition[rows]] + personal
        return predicted


def average(models: list[Trained]) -> Trained:
    """The mean of the models' predictions, with the factors cut back to one model's rank."""
    if len(models) == 1:
        return models[0]
    means = {
        name: np.mean([getattr(model, name) for model in models], axis=0)
        for name in (field.name for field in fields(Trained))
        if name.endswith(("bias", "baseline", "effects"))
    }
    users = np.hstack([model.user_factors for model in models]) / len(models)
    items = np.hstack([model.item_factors for model in models])
    rank = models[0].user_factors.shape[1]
    basis, triangle = np.linalg.qr(users)
    items = items @ triangle.T
    axes = np.linalg.eigh(items.T @ items)[1][:, ::-1][:, :rank]
    axes = np.pad(axes, ((0, 0), (0, rank - axes.shape[1])))  # there may be fewer users than factors
    errors = [model.validation_rmse for model in models if model.validation_rmse is not None]
    return Trained(
        global_mean=float(np.mean([model.global_mean for model in models])),
        user_factors=basis @ axes,
        item_factors=items @ axes,
        validation_rmse=float(np.mean(errors)) if errors else None,
        epochs=round(np.mean([model.epochs for model in models])),
        **means,
    )


@numba.njit(fastmath={"reassoc"})
def _add_in_any_order(total: np.float32, term: np.float32) -> np.float32:
    """Lets the compiler turn a running sum into SIMD lanes."""
    return total + term


@kernel
def row_dots(left_rows: Array, right_rows: Array, left: Array, right: Array) -> Array:
    """left[left_rows[r]] · right[right_rows[r]] for each r; left and right are float32 [any, rank]."""
    dots = np.empty(len(left_rows), np.float32)
    for row in range(len(dots)):
        x, y, total = left_rows[row], right_rows[row], np.float32(0)
        for k in range(left.shape[1]):
            total = _add_in_any_order(total, left[x, k] * right[y, k])
        dots[row] = total
    return dots
