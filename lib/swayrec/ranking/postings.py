"""The catalogue laid out for a model whose scores come mostly from links between items.

A profile has few of the *linked* features, and each has few holders, so their part of every score is quickly added
up. The rest of a score is at most the item's `reach` times a number that depends on the profile alone.
A block of items, which are neighbours in the order of popularity, shares its bounds.
"""

import threading
from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Ragged, Sparse
from swayrec.ranking.simd import BLOCK

MOST_MEMBERS = 8  # whose sums are kept apart
NO_HOLDERS = Sparse(*Ragged.empty(), np.zeros(0))


class Sections(NamedTuple):
    """A model's features: first the linked ones, then the rest. None may be negative in a profile and an item."""

    linked: int
    family: Array  # int32 [the rest]: an item's entries in one family, each over its unit, add up to about the same
    units: Array  # float64 [the rest], above 0


class Postings(NamedTuple):
    sections: Sections
    holders: Sparse  # [linked, items]
    vectors: Sparse  # [items, features]
    rest_starts: Array  # int64 [items]: where in those the rest begins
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


def postings_of(vectors: Sparse, sections: Sections, peaks: Array, item_of_code: Array) -> Postings:
    """The features of each of `vectors` ascend."""
    padded = -(-(len(vectors.starts) - 1) // BLOCK) * BLOCK
    holders, rest_starts = _holders(vectors, sections.linked)
    reach = _reach(vectors, rest_starts, sections, padded)
    scales = np.pad(peaks, (0, padded - len(peaks)), constant_values=1)
    block_reach, block_peak = (each.reshape(-1, BLOCK).max(axis=1) for each in (reach, scales))
    return Postings(sections, holders, vectors, rest_starts, reach, block_reach, block_peak, item_of_code)


@kernel
def _holders(vectors: Sparse, linked: int) -> tuple[Sparse, Array]:
    """SciPy would hold two more copies of the catalogue on the way."""
    starts, rest_starts = np.zeros(linked + 2, np.int64), vectors.starts[:-1].copy()
    for feature in vectors.features:
        if feature < linked:
            starts[feature + 2] += 1
    for feature in range(linked):
        starts[feature + 2] += starts[feature + 1]
    items, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    for item in range(len(rest_starts)):
        for at in range(vectors.starts[item], vectors.starts[item + 1]):
            if vectors.features[at] < linked:
                free = starts[vectors.features[at] + 1]
                items[free], values[free] = item, vectors.values[at]
                starts[vectors.features[at] + 1] += 1
                rest_starts[item] += 1
    return Sparse(starts[:-1], items, values), rest_starts


@kernel
def _reach(vectors: Sparse, rest_starts: Array, sections: Sections, padded: int) -> Array:
    reach, by_family = np.zeros(padded), np.zeros(sections.family.max() + 1)
    for item, first in enumerate(rest_starts):
        for at in range(first, vectors.starts[item + 1]):
            place = vectors.features[at] - sections.linked
            by_family[sections.family[place]] += max(vectors.values[at], 0.0) / sections.units[place]
            reach[item] = max(reach[item], by_family[sections.family[place]])
        for at in range(first, vectors.starts[item + 1]):
            by_family[sections.family[vectors.features[at] - sections.linked]] = 0.0
    return reach
