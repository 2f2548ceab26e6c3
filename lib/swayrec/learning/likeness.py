"""How alike items are: by their attribute values, and by the tastes that they appeal to."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import scale_rows, unit_rows
from swayrec.data.vocabulary import OWN
from swayrec.learning.shared_model import SharedModel

_TASTE_PART = 0.7  # where there are attributes too
_PRIOR_ROWS = 5  # with so many rows, what the logs say of an item counts half


def likeness_vectors(shared: SharedModel, values: csr_array, codes: Array) -> csr_array:
    """[items, any]. An item that little is known of has a short one, so it is nobody's nearest by chance."""
    holders = np.bincount(shared.values.indices, minlength=len(shared.vocabulary))
    rarity = np.log((1 + len(shared.items)) / np.maximum(holders, 1)) * (shared.vocabulary.attribute != OWN)
    by_value = _unit(values @ diags_array(rarity))
    by_taste = _unit(shared.preferences.appeal_vectors(values, codes))
    part = _TASTE_PART if by_value.nnz and by_taste.nnz else float(by_taste.nnz > 0)
    rows = np.append(shared.items.rows, 0)[codes]
    trust = np.where(rows > 0, rows / (rows + _PRIOR_ROWS), 1)
    vectors = hstack(
        [by_value * np.sqrt(1 - part), scale_rows(by_taste, 1 / trust) * np.sqrt(part)], format="csr"
    )
    vectors.eliminate_zeros()
    return vectors


def _unit(matrix: csr_array) -> csr_array:
    matrix = csr_array(matrix, dtype=float)
    matrix.eliminate_zeros()
    return unit_rows(matrix)
