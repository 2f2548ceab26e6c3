"""For `camf`: rating errors by k-fold, and ReRex's Table 1. As at fit, one task holds the ratings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import Batches, map_tables
from swayrec.cluster.parcel import Parcel
from swayrec.columns import from_bytes, to_bytes
from swayrec.compiled import Array
from swayrec.evaluation.conditions import condition_effects
from swayrec.fitting.camf import rating_cells, rating_rows
from swayrec.fitting.survey import Survey
from swayrec.preferences.camf_training import RatingRows, check_size, train
from swayrec.settings.camf import Camf
from swayrec.shared_model import SharedModel
from swayrec.store.model_store import PARTS, cut, join

PREDICTORS = ("camf", "camf without context", "item mean")


def rating_tables(shared: SharedModel, log: Survey) -> dict[str, pa.Table]:
    """`rating_errors` and `conditions`, from the whole log of ratings."""
    asked, camf = shared.settings.evaluate, shared.settings.preferences.camf
    check_size(
        log.count, 1, len(shared.book), len(shared.vocabulary), len(shared.contexts.condition_names), camf
    )
    parcel = Parcel(log.rows.sparkSession, Catalogue(shared))

    def measure(cells: Batches) -> Iterator[pa.Table]:
        shared = parcel.open().shared
        ratings = rating_rows(shared, cells)[1]
        yield cut("conditions", to_bytes(condition_effects(shared, ratings)))
        fold = folds_of(ratings, asked.folds, asked.seed) if asked.folds else np.zeros(1)
        if np.ptp(fold):
            values = shared.vocabulary.without_own(shared.values)
            yield cut("rating_errors", to_bytes(rating_errors(ratings, values, camf, fold)))

    parts = join(map_tables(rating_cells(parcel, log), measure, PARTS))
    return {name: from_bytes(data) for name, data in parts.items()}


def folds_of(ratings: RatingRows, folds: int, seed: int) -> Array:
    """By a hash of the row, so that its place in the log plays no part and copies of it share a fold."""
    hashes = np.full(len(ratings.rating), seed, np.uint64)
    for column in (ratings.user, ratings.item, ratings.rating.view(np.uint32), *ratings.conditions.T):
        hashes = pd.util.hash_array(hashes + column.astype(np.uint64))
    return (hashes % np.uint64(folds)).astype(np.int8)


def rating_errors(ratings: RatingRows, item_values: csr_array, settings: Camf, fold: Array) -> pa.Table:
    """Each rating is predicted from the other folds, within the range of their ratings."""
    sums = []  # [folds, predictors, (rows, absolute error, squared error)]
    for held_out in (fold == each for each in np.unique(fold)):
        training, test = _part(ratings, ~held_out), _part(ratings, held_out)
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


def _part(ratings: RatingRows, kept: Array) -> RatingRows:
    return replace(
        ratings, **{name: getattr(ratings, name)[kept] for name in ("user", "item", "rating", "conditions")}
    )


def _item_means(ratings: RatingRows, items: int) -> Array:
    """An item that nobody rated gets the mean of all ratings."""
    counts, totals = (
        np.bincount(ratings.item, minlength=items),
        np.bincount(ratings.item, ratings.rating, items),
    )
    return np.where(counts > 0, totals / np.maximum(counts, 1), ratings.rating.mean(dtype=float))
