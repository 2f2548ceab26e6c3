"""The catalogue laid out for a model whose scores come mostly from links between items.

A profile has few of the *linked* features, and each has few holders, so their part of every score is quickly added
up. The rest of a score is at most the item's `reach` times a number that depends on the profile alone.
A block of items, which are neighbours in the order of popularity, shares its bounds.
"""

import threading
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Sparse, row_ids
from swayrec.ranking.simd import BLOCK

MOST_MEMBERS = 8  # whose sums are kept apart


class Sections(NamedTuple):
    """A model's features: first the linked ones, then the rest. None may be negative in a profile and an item."""

    linked: int
    family: Array  # int32 [the rest]: an item's entries in one family, each over its unit, add up to about the same
    units: Array  # float64 [the rest], above 0


class Postings(NamedTuple):
    sections: Sections
    holders: Sparse  # [linked, items]
    rest: Sparse  # [items, the rest]
    reach: Array  # float64 [blocks × BLOCK]: the most that an item's entries in one family come to, in their units
    block_reach: Array  # float64 [blocks]
    block_peak: Array  # float64 [blocks]: the highest scale
    item_of_code: Array  # int32: the inverse of `Filters.chosen_code`, or empty


class Sums(NamedTuple):
    """Room for one request. It is all 0 between requests."""

    of_items: Array  # float64 [members, blocks × BLOCK]
    of_blocks: Array  # float64 [members, blocks]: no item's sum is higher
    linked: Array  # float64 [linked]: a profile
    is_linked: Array  # bits [linked]: where that is not 0
    has_linked: Array  # bits: where those words are not 0
    rest: Array  # float64 [members, the rest]


class LinkIndex(threading.local):
    """Each thread gets its own `sums`. To make them anew would take longer than a request."""

    def __init__(self, postings: Postings) -> None:
        self.postings, (linked, family, _) = postings, postings.sections
        self.sums = Sums(
            np.zeros((MOST_MEMBERS, len(postings.reach))),
            np.zeros((MOST_MEMBERS, len(postings.block_reach))),
            np.zeros(linked),
            np.zeros(linked // 64 + 1, np.uint64),
            np.zeros(linked // 64**2 + 1, np.uint64),
            np.zeros((MOST_MEMBERS, len(family))),
        )


def postings_of(vectors: csr_array, sections: Sections, peaks: Array, item_of_code: Array) -> Postings:
    (items, _), (linked, family, units) = vectors.shape, sections
    rest, padded = vectors[:, linked:], -(-items // BLOCK) * BLOCK
    reach, shares, rows = np.zeros(padded), rest.data.clip(0) / units[rest.indices], row_ids(rest.indptr)
    for each in range(family.max() + 1):
        reach = np.maximum(reach, np.bincount(rows, shares * (family[rest.indices] == each), padded))
    scales = np.pad(peaks, (0, padded - len(peaks)), constant_values=1)
    by_block = (each.reshape(-1, BLOCK).max(axis=1) for each in (reach, scales))
    by_feature = vectors.tocsc()
    holders = Sparse.of(by_feature.T)._replace(starts=by_feature.indptr[: linked + 1].astype(np.int64))
    return Postings(sections, holders, Sparse.of(rest), reach, next(by_block), next(by_block), item_of_code)
