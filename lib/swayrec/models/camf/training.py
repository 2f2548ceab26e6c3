"""Train `camf` in one process: Eq. 1 of the ReRex paper, and our extensions."""

import copy
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from swayrec.arrays.arrow import distinct, numbers
from swayrec.arrays.kernels import Array
from swayrec.errors import InputError
from swayrec.learning.records import Records
from swayrec.learning.shared_model import SharedModel
from swayrec.models.camf.factors import warm_up
from swayrec.models.camf.learner import Learner
from swayrec.models.camf.settings import CamfSettings
from swayrec.models.camf.trained import RatingRows, Trained, average

MAX_RATINGS = 30_000_000
MAX_PARAMETERS = 64_000_000

_FEWEST_HELD_OUT, _MOST_HELD_OUT = 10, 100_000
_MOST_RUNS, _WORK_FOR_RUNS = 8, 100_000  # the work is counted in ratings, users, items and values
_CLOSING_EPOCHS = 2
_EPOCHS_UNWATCHED = 10  # when there are too few ratings to hold some out
_LEAST_GAIN = 3e-4  # of the validation error, for an epoch to count as progress


def check_size(
    ratings: int, users: int, items: int, values: int, conditions: int, settings: CamfSettings
) -> None:
    """Refuse what one task cannot hold. It takes counts, so it can run before the ratings are gathered."""
    if not 0 < ratings <= MAX_RATINGS:
        raise InputError(
            f"inputs.choices: camf trains on 1 to {MAX_RATINGS:,} ratings, and there are {ratings:,}. "
            "Give it a number in that range, or choose another preferences.model."
        )
    parameters = (users + items) * settings.rank + (users + items + values) * (1 + conditions)
    if parameters > MAX_PARAMETERS:
        raise InputError(
            f"preferences: camf would need {parameters:,} parameters for {users:,} users, {items:,} items, "
            f"{values:,} attribute values and {conditions:,} conditions at rank {settings.rank}; "
            f"the limit is {MAX_PARAMETERS:,}. Lower the rank, or use fewer conditions or attribute values."
        )


def train(ratings: RatingRows, item_values: csr_array, settings: CamfSettings) -> Trained:
    """item_values is [items, attribute values]. The result does not depend on the order of the rows.

    On a small log the random start and the held-out rows matter, so several runs are averaged.
    """
    items, values = item_values.shape
    sizes = len(ratings.rating), ratings.user_count, items, values
    check_size(*sizes, ratings.condition_count, settings)
    _check_rows(ratings, items)
    runs = min(_MOST_RUNS, max(1, _WORK_FOR_RUNS // sum(sizes)))
    seeds = range(settings.seed * _MOST_RUNS, settings.seed * _MOST_RUNS + runs)
    return average([_run(ratings, item_values, settings.model_copy(update={"seed": seed})) for seed in seeds])


def _run(ratings: RatingRows, item_values: csr_array, settings: CamfSettings) -> Trained:
    """Fit until a held-out share stops improving, then go on briefly with that share included."""
    ratings, held_out = _arrange(ratings, settings)
    learner = Learner(ratings, item_values, settings)
    if _FEWEST_HELD_OUT <= held_out.sum() < len(held_out):
        learner, rmse, epochs = _stop_early(learner, ratings, held_out, settings)
        closing = _CLOSING_EPOCHS
    else:
        rmse, epochs = None, min(_EPOCHS_UNWATCHED, settings.max_epochs)
        closing = epochs
    prepared = learner.prepare(ratings)
    for _ in range(closing):
        learner.epoch(ratings, *prepared)
    return learner.trained(rmse, epochs)


def _stop_early(
    learner: Learner, ratings: RatingRows, held_out: Array, settings: CamfSettings
) -> tuple[Learner, float, int]:
    """The learner at its best epoch, its validation RMSE and that epoch."""
    training, validation = ratings.take(~held_out), ratings.take(held_out)
    prepared = learner.prepare(training)
    best, best_rmse, best_epoch, last_gain = learner, np.inf, 0, 0
    for epoch in range(1, settings.max_epochs + 1):
        learner.epoch(training, *prepared)
        rmse = float(np.sqrt(np.mean(np.square(learner.errors(validation), dtype=np.float64))))
        learner.expect_error(rmse)
        if rmse < best_rmse * (1 - _LEAST_GAIN):
            last_gain = epoch
        if rmse < best_rmse:
            best, best_rmse, best_epoch = copy.deepcopy(learner), rmse, epoch
        if epoch - max(last_gain, warm_up(len(training.rating))) >= settings.patience:
            break
    return best, best_rmse, best_epoch


def _check_rows(ratings: RatingRows, items: int) -> None:
    if not np.isfinite(ratings.rating).all():
        raise InputError(
            "inputs.choices: a rating (the weight column) is not a finite number. Drop such rows."
        )
    # The kernels do not check their indexes.
    for name, codes, lowest, count in (
        ("user", ratings.user, 0, ratings.user_count),
        ("item", ratings.item, 0, items),
        ("condition", ratings.conditions, -1, ratings.condition_count),
    ):
        if len(codes) != len(ratings.rating) or ((codes < lowest) | (codes >= count)).any():
            raise ValueError(f"camf needs {name} codes from {lowest} to {count - 1}, for every rating.")


def _arrange(ratings: RatingRows, settings: CamfSettings) -> tuple[RatingRows, Array]:
    """Sort by user, then by a hash of the row, which also decides whether the row is held out."""
    hashes = np.full(len(ratings.rating), settings.seed + 1, np.uint64)
    rating_bits = ratings.rating.astype(np.float32).view(np.uint32)
    for column in (ratings.user, ratings.item, rating_bits, *ratings.conditions.T):
        for _ in range(2):
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        hashes += column.astype(np.uint32)
    hashes *= np.uint64(0xBF58476D1CE4E5B9)
    hashes >>= np.uint64(32)
    held_out = hashes < min(settings.validation, _MOST_HELD_OUT / len(hashes)) * 2**32
    hashes |= ratings.user.astype(np.uint64) << np.uint64(32)
    order = np.argsort(hashes)
    return ratings.take(order), held_out[order]


def rating_rows(shared: SharedModel, records: Iterable[Records]) -> tuple[pa.Array, RatingRows]:
    """The users' ids and their ratings. Users are numbered by id, whatever order the rows came in."""
    ids, columns, users = [], [], 0
    for part in records:
        item, rating = part.rows["item"].astype(np.int32), part.rows["weight"].astype(np.float32)
        conditions = shared.contexts.conditions(part.rows["context"]).astype(np.int32)
        columns.append((users + part.user, item, rating, conditions))
        ids.append(part.user_ids)
        users += len(part.user_ids)
    user_ids, user = distinct(pa.concat_arrays(ids))
    order = numbers(pc.sort_indices(user_ids))
    local_user, item, rating, conditions = map(np.concatenate, zip(*columns, strict=True))
    user = np.argsort(order).astype(np.int32)[user][local_user]
    return user_ids.take(order), RatingRows(
        user, item, rating, conditions, len(user_ids), len(shared.contexts.condition_names)
    )
