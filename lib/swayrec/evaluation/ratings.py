"""For `camf`: rating errors by k-fold, and ReRex's Table 1. As at fit, one task holds the ratings."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.models.camf.settings import CamfSettings
from swayrec.models.camf.trained import RatingRows
from swayrec.models.camf.training import train

PREDICTORS = ("camf", "camf without context", "item mean")


def folds_of(ratings: RatingRows, folds: int, seed: int) -> Array:
    """By a hash of the row, so that its place in the log plays no part and copies of it share a fold."""
    hashes = np.full(len(ratings.rating), seed, np.uint64)
    for column in (ratings.user, ratings.item, ratings.rating.view(np.uint32), *ratings.conditions.T):
        hashes = pd.util.hash_array(hashes + column.astype(np.uint64))
    return (hashes % np.uint64(folds)).astype(np.int8)


def rating_errors(
    ratings: RatingRows, item_values: csr_array, settings: CamfSettings, fold: Array
) -> pa.Table:
    """Each rating is predicted from the other folds, within the range of their ratings."""
    sums = []  # [folds, predictors, (rows, absolute error, squared error)]
    for held_out in (fold == each for each in np.unique(fold)):
        training, test = ratings.take(~held_out), ratings.take(held_out)
        predictions = [
            train(training, item_values, variant).predict(test.user, test.item, test.conditions, item_values)
            for variant in (settings, settings.model_copy(update={"context": False}))
        ]
        predictions.append(_item_means(training, item_values.shape[0])[test.item])
        errors = np.clip(predictions, training.rating.min(), training.rating.max()) - test.rating.astype(
            float
        )
        sums.append(
            np.column_stack([np.full(len(errors), errors.shape[1]), abs(errors).sum(1), (errors**2).sum(1)])
        )
    rows, absolute, squared = np.transpose(sums)
    by_fold = np.sqrt(squared / rows)
    return pa.table(
        {
            "predictor": PREDICTORS,
            "folds": pa.repeat(len(sums), len(PREDICTORS)),
            "ratings": rows.sum(axis=1).astype(np.int64),
            "mae": absolute.sum(axis=1) / rows.sum(axis=1),
            "rmse": np.sqrt(squared.sum(axis=1) / rows.sum(axis=1)),
            "lowest_fold_rmse": by_fold.min(axis=1),
            "highest_fold_rmse": by_fold.max(axis=1),
        }
    )


def _item_means(ratings: RatingRows, items: int) -> Array:
    """An item that nobody rated gets the mean of all ratings."""
    counts = np.bincount(ratings.item, minlength=items)
    totals = np.bincount(ratings.item, ratings.rating, items)
    return np.where(counts > 0, totals / np.maximum(counts, 1), ratings.rating.mean(dtype=float))
