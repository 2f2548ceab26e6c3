"""Each method against grouprec's, on the same simulated scores for 20,000 items, one group a call."""

from functools import partial

import numpy as np

from swayrec.plugins import METHODS
from tests.benchmarks.timing import Ratio, timed
from tests.ranking.test_methods import PEERS, UNCAPPED, block_of, weights_for

ITEMS, K, TARGET = 20_000, 20, 5.0
GROUP_SIZES = [2, 3, 4, 5, 8] * 2
ROUNDS = 7


def _timed(calls):
    return timed(lambda: [call() for call in calls])


def run(folder):
    """Seconds a group, in the best round."""
    random = np.random.default_rng(0)
    matrices = [random.random((members, ITEMS)) for members in GROUP_SIZES]
    matrices = [scores / scores.max(axis=1, keepdims=True) for scores in matrices]  # one misery threshold
    for name, peer_for in PEERS.items():
        ours, theirs = [], []
        for scores in matrices:
            weights = weights_for(name, len(scores), random)
            block, peer = block_of([(scores, weights, np.arange(ITEMS))]), peer_for(weights)
            ours.append(partial(METHODS.load(name)().rank, block, K, UNCAPPED))
            theirs.append(partial(peer.aggregate, scores, K))
        our_best = their_best = np.inf
        for _ in range(ROUNDS):
            (our_time, our_lists), (their_time, their_lists) = _timed(ours), _timed(theirs)
            our_best, their_best = min(our_best, our_time), min(their_best, their_time)
            np.testing.assert_array_equal([lists.items[0] for lists in our_lists], their_lists, name)
        what, groups = f"{name}, {ITEMS:,} items", len(matrices)
        yield Ratio(what, f"grouprec {peer.name}", our_best / groups, their_best / groups, TARGET)
