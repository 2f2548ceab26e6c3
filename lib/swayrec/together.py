"""Where a model keeps what a set of people has chosen together.

It is one more row of one member's profile, under a context that stands for the set. So it is fetched, added to
and forgotten as their other rows are.
"""

import numpy as np
import pyarrow as pa

from swayrec.columns import distinct, unpack
from swayrec.compiled import Array, kernel
from swayrec.contexts import CONTEXT_CODES


def group_rows(starts: Array, members: pa.Array) -> tuple[Array, Array, Array]:
    """Group g has the distinct `members[starts[g]:starts[g + 1]]`, in any order.

    Returns the groups of two or more, the position in `members` of the one who keeps each row, and its context.
    """
    ids, member = distinct(members)
    id_starts, text = unpack(ids, np.uint8)
    groups = np.flatnonzero(np.diff(starts) > 1)
    keepers, keys = _keepers_and_keys(starts, groups, _hash_each(id_starts, np.array(text))[member])
    return groups, keepers, (keys % np.uint64(CONTEXT_CODES)).astype(np.int64) + CONTEXT_CODES


@kernel
def _hash_each(starts: Array, text: Array) -> Array:
    """Stored models depend on these very numbers."""
    hashes = np.empty(len(starts) - 1, np.uint64)
    for row in range(len(hashes)):
        state = np.uint64(1)
        for at in range(starts[row], starts[row + 1] + 2):  # two more rounds spread the last byte
            state += np.uint64(text[at] if at < starts[row + 1] else 0)
            state *= np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(31)
        hashes[row] = state
    return hashes


@kernel
def _keepers_and_keys(starts: Array, groups: Array, hashes: Array) -> tuple[Array, Array]:
    keepers, keys = np.empty(len(groups), np.int64), np.empty(len(groups), np.uint64)
    for at, group in enumerate(groups):
        own = hashes[starts[group] : starts[group + 1]]
        keepers[at], keys[at] = starts[group] + own.argmin(), own.sum()
    return keepers, keys
