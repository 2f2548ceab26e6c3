"""How novel and how diverse lists are."""

import numpy as np

from swayrec.arrays.kernels import Array, kernel
from swayrec.learning.catalogue import Catalogue
from swayrec.ranking.scoring import Space, erase, score, spread


def variety_of(catalogue: Catalogue, served: Array) -> Array:
    """float32 [..., 2] for the lists `served` [..., k], which are padded with -1. Both run from 0 to 1.

    Novelty is the items' mean of 1 - log(1 + rows) / log(1 + the most rows of any item). Diversity is 1 less the
    mean cosine over the pairs of items. NaN where there is no item or no pair.
    """
    fame = np.log1p(np.append(catalogue.shared.items.rows, 0)[catalogue.index_codes])
    novelty = np.append(1 - fame / max(fame.max(), 1e-9), 0)
    counts = (served >= 0).sum(axis=-1)
    products = _sums_over_pairs(catalogue.unit_likeness, served.reshape(-1, served.shape[-1])).reshape(
        counts.shape
    )
    with np.errstate(invalid="ignore"):
        means = novelty[served].sum(axis=-1) / counts, 1 - products / (counts * (counts - 1) / 2)
    return np.stack(means, axis=-1).clip(0, 1).astype(np.float32)


@kernel
def _sums_over_pairs(likeness: Space, lists: Array) -> Array:
    sums, dense = np.zeros(len(lists)), np.zeros(likeness.width)
    for row, items in enumerate(lists):
        for item in items:
            if item >= 0:
                sums[row] += score(likeness, dense, item)
                spread(likeness.vectors, item, 1.0, dense)
        for item in items:
            if item >= 0:
                erase(likeness.vectors, item, dense)
    return sums
