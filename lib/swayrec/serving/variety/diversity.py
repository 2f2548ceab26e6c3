"""Trade score for unlike items, by maximal marginal relevance (Carbonell and Goldstein 1998)."""

import numpy as np

from swayrec.arrays.kernels import kernel
from swayrec.ranking.block import Lists
from swayrec.ranking.order import round_score
from swayrec.ranking.ranker import empty_lists
from swayrec.ranking.scoring import Space, erase, score, spread


def diversified(pool: Lists, likeness: Space, diversity: float, k: int) -> Lists:
    """`likeness` [items] has unit vectors. Items keep their scores, so those need not descend."""
    lists = empty_lists(len(pool.lengths), min(k, pool.items.shape[1]))
    _pick(pool, likeness, diversity, lists)
    return lists


@kernel
def _pick(pool: Lists, likeness: Space, diversity: float, lists: Lists) -> None:
    """Next comes the item with the highest (1 - d) × score - d × its likeness to the nearest one listed.

    Scores run from 0 for the pool's last item to 1 for its first.
    """
    (worth, nearest), dense = np.empty((2, pool.items.shape[1])), np.zeros(likeness.width)
    for request, count in enumerate(pool.lengths):
        items, scores = pool.items[request], pool.scores[request]
        for at in range(count):
            span = scores[0] - scores[count - 1]
            worth[at], nearest[at] = (scores[at] - scores[count - 1]) / span if span > 0 else 0.0, 0.0
        best, lists.lengths[request] = 0, min(count, lists.items.shape[1])
        for rank in range(lists.lengths[request]):
            listed = lists.items[request, rank] = items[best]
            lists.scores[request, rank], worth[best], most = scores[best], np.nan, -np.inf
            spread(likeness.vectors, listed, 1.0, dense)
            for at in range(count if rank + 1 < lists.lengths[request] else 0):
                if not np.isnan(worth[at]):
                    nearest[at] = max(nearest[at], score(likeness, dense, items[at]))
                    gain = round_score(2 + (1 - diversity) * worth[at] - diversity * nearest[at])
                    if gain > most:
                        best, most = at, gain
            erase(likeness.vectors, listed, dense)
