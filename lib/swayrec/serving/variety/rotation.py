"""Hold back what a group was shown lately, unless too little else is left."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import diags_array

from swayrec.arrays.sparse import Ragged
from swayrec.ranking.block import Caps, Lists
from swayrec.ranking.eligibility import Filters
from swayrec.ranking.ranker import copy_lists, empty_lists


def topped_up(
    fresh: Lists,
    held_back: Ragged,
    filters: Filters,
    rank: Callable[[Filters, int], Lists],
    k: int,
    caps: Caps,
    items: int,
) -> Lists:
    """A list that is short goes on with the best of the items that were held back. `rank` heeds no caps."""
    is_short = fresh.lengths < k
    if not (most := int(np.diff(held_back.starts)[is_short].max(initial=0))):
        return fresh
    offered = diags_array(is_short * 1.0) @ held_back.matrix(items)
    if len(filters.has_candidates):
        offered = diags_array(~filters.has_candidates * 1.0) @ offered + offered * filters.candidates.matrix(
            items
        )
    offered.eliminate_zeros()
    offered.sort_indices()
    candidates = Ragged.of(offered.indptr, offered.indices)
    only_those = filters._replace(has_candidates=np.ones(len(is_short), bool), candidates=candidates)
    again = rank(only_those, most if len(caps.starts) else k)
    order = np.argsort(~np.hstack([fresh.is_used, again.is_used]), axis=1, kind="stable")
    both = [np.take_along_axis(np.hstack(pair), order, 1) for pair in zip(fresh[:2], again[:2], strict=True)]
    lists = empty_lists(len(is_short), min(k, order.shape[1]))
    copy_lists(Lists(both[0], both[1], fresh.lengths + again.lengths), np.arange(len(is_short)), lists, caps)
    return lists
