"""`camf`'s own tables. As at fit, one task holds the ratings."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import from_bytes, to_bytes
from swayrec.evaluation.conditions import condition_effects
from swayrec.evaluation.ratings import folds_of, rating_errors
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Records
from swayrec.learning.shared_model import SharedModel
from swayrec.models.camf.training import check_size, rating_rows
from swayrec.spark.fit.log_stats import LogStats
from swayrec.spark.fit.training import map_ratings
from swayrec.spark.store.model_store import cut, join


def rating_tables(shared: SharedModel, log: LogStats) -> dict[str, pa.Table]:
    """`rating_errors` and `conditions`, from the whole log of ratings."""
    asked, camf = shared.settings.evaluate, shared.preferences.settings
    check_size(
        log.count, 1, len(shared.items), len(shared.vocabulary), len(shared.contexts.condition_names), camf
    )

    def measure(catalogue: Catalogue, records: Iterable[Records]) -> Iterator[pa.Table]:
        shared, ratings = catalogue.shared, rating_rows(catalogue.shared, records)[1]
        yield cut("conditions", to_bytes(condition_effects(shared, ratings)))
        fold = folds_of(ratings, asked.folds, asked.seed) if asked.folds else np.zeros(1)
        if np.ptp(fold):
            values = shared.vocabulary.without_own(shared.values)
            yield cut("rating_errors", to_bytes(rating_errors(ratings, values, camf, fold)))

    parts = join(map_ratings(Catalogue(shared), log, measure))
    return {name: from_bytes(data) for name, data in parts.items()}
