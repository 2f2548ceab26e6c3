"""Where a model keeps what a set of people has chosen together.

It is one more row of each member's profile, under a context that stands for the set. So it is fetched and added
to as their other rows are, and forgetting any member finds it.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import distinct, unpack
from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import lengths_of
from swayrec.data.contexts import CONTEXT_CODES


def group_contexts(starts: Array, members: pa.Array) -> Array:
    """int64 [groups]. Group g has the distinct `members[starts[g]:starts[g + 1]]`, in any order."""
    return contexts_of_hashes(starts, member_hashes(members))


def member_hashes(members: pa.Array) -> Array:
    ids, member = distinct(members)
    id_starts, text = unpack(pc.utf8_trim_whitespace(ids), np.uint8)
    return _hash_each(id_starts, np.array(text))[member]


def contexts_of_hashes(starts: Array, hashes: Array) -> Array:
    running = np.zeros(len(hashes) + 1, np.uint64)
    np.add.accumulate(hashes, out=running[1:])
    return (lengths_of(running[starts]) % np.uint64(CONTEXT_CODES)).astype(np.int64) + CONTEXT_CODES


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
