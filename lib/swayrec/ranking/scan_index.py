"""The catalogue laid out for the scan.

Features that many items hold are *common*: items that agree on them form one vector, which is scored once.
The others are *rare*, and a profile reaches their few holders through an inverted index.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Sparse, chains, first_equal_rows
from swayrec.ranking.lanes import fixed_point_values
from swayrec.ranking.prefilter import Prefilter, factor_scales
from swayrec.ranking.shortlists import DistinctVectors

MANY_VECTORS = 8192  # from here on, fixed point and the prefilter pay
_MOST_COMMON_FEATURES = 2048


class Layout(NamedTuple):
    slot_of: Array  # int32 [width]; -1 for a rare feature
    feature_of: Array  # int32 [slots]
    distinct: DistinctVectors
    first_item: Array  # int32 [vectors]
    next_item: Array  # int32 [items]: the next item with the same vector, or -1
    vector_of: Array  # int32 [items]
    holders: Sparse  # [width, items], rare features only
    nonnegative: bool
    largest_norm: float  # of a vector
    rounding: float  # float32's relative error over the longest vector


class ScanIndex:
    def __init__(self, vectors: csr_array) -> None:
        items, width = vectors.shape
        held_by = np.bincount(vectors.indices, minlength=width)
        common = np.argsort(-held_by, kind="stable")[:_MOST_COMMON_FEATURES]
        common = common[held_by[common] >= max(2, items // 4096)]
        slot_of = np.full(width, -1, np.int32)
        slot_of[common] = np.arange(len(common))

        on_common = vectors[:, common]
        holders = _holders(vectors, slot_of < 0, vectors.indptr - on_common.indptr)
        first = first_equal_rows(on_common)
        heads = np.flatnonzero(first == np.arange(items))
        rows, order = on_common[heads], np.arange(len(heads))
        del on_common
        nonnegative = bool(rows.data.min(initial=1) > 1e-12)  # far enough from 0 that no product underflows
        self.has_shortcuts = nonnegative and len(heads) >= MANY_VECTORS
        if self.has_shortcuts:
            slot_scales, scales = factor_scales(rows)
            order = np.argsort(-scales, kind="stable")
        order = order[np.argsort(np.diff(rows.indptr)[order], kind="stable")]
        self._scales = (slot_scales, scales[order]) if self.has_shortcuts else ()
        heads, rows = heads[order], rows[order]
        vector_of_head = np.zeros(items, np.int32)
        vector_of_head[heads] = np.arange(len(heads))

        self.largest_value = float(rows.data.max(initial=0))
        self.layout = Layout(
            slot_of,
            common.astype(np.int32),
            DistinctVectors(
                rows.indptr.astype(np.int64), rows.indices.astype(np.uint16), rows.data.astype(np.float32)
            ),
            heads.astype(np.int32),
            chains(first),
            vector_of_head[first],
            holders,
            nonnegative,
            float(np.sqrt(rows.power(2).sum(axis=1).max(initial=0))),
            float((np.diff(rows.indptr).max(initial=0) + 4) * 2.0**-23),
        )

    @cached_property
    def fixed_values(self) -> Array:
        return fixed_point_values(self.layout.distinct)

    @cached_property
    def prefilter(self) -> Prefilter | None:
        return Prefilter.of(self.layout.distinct, *self._scales) if self.has_shortcuts else None


def _holders(vectors: csr_array, is_rare: Array, starts: Array) -> Sparse:
    """`starts` is that of the items' rare entries."""
    kept = is_rare[vectors.indices]
    return Sparse.of(csr_array((vectors.data[kept], vectors.indices[kept], starts), vectors.shape).T.tocsr())
