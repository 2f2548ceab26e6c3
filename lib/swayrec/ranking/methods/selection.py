"""From a method's numbers to lists: the best items in order, within the caps.

A method writes positions among a request's eligible items into its row of the lists, then calls `finish`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel
from swayrec.ranking.block import Block, Caps, Lists, admit, has_room, release
from swayrec.ranking.order import ROUNDING_ERROR, drain, push, round_score, wanted


class Scratch(NamedTuple):
    """Working arrays that a block's requests use in turn."""

    keys: Array  # float64 [most eligible items]; what the items rank by, not yet rounded
    seconds: Array  # float64 [most eligible items]; what breaks ties, 0 unless the method fills it
    served: Array  # bool [most eligible items]; all False between requests
    taken: Array  # int32 [capped values]; all 0 between requests
    heap: Array  # float64 [most eligible items, 3]
    best: Array  # int32 [most eligible items]; the heap's positions once drained
    best_keys: Array  # float64 [most eligible items]


def fill_lists(method: Callable[..., None], block: Block, k: int, caps: Caps, *parameters: float) -> Lists:
    """Run a method's kernel on lists as wide as the longest can be."""
    requests = len(block.item_starts) - 1
    most = int((block.item_starts[1:] - block.item_starts[:-1]).max(initial=0))
    shape = (requests, min(k, most))
    lists = Lists(np.zeros(shape, np.int32), np.zeros(shape), np.zeros(requests, np.int32))
    scratch = Scratch(
        keys=np.empty(most),
        seconds=np.zeros(most),
        served=np.zeros(most, np.bool_),
        taken=np.zeros(len(caps.most), np.int32),
        heap=np.empty((most, 3)),
        best=np.empty(most, np.int32),
        best_keys=np.empty(most),
    )
    if lists.items.size:
        method(block, caps, lists, scratch, *parameters)
    return lists


@inline_kernel
def _is_open(caps: Caps, scratch: Scratch, items: Array, position: int) -> bool:
    return not scratch.served[position] and has_room(caps, scratch.taken, items[position])


@inline_kernel
def _shortlist(keys: Array, depth: int, items: Array, caps: Caps, scratch: Scratch) -> int:
    """Put the `depth` best open items by `keys` [eligible] in `scratch.best`, and return how many."""
    heap, size, floor = scratch.heap[:depth], 0, -np.inf
    for position in range(len(keys)):
        if keys[position] < floor:
            continue
        key, second = round_score(keys[position]), round_score(scratch.seconds[position])
        if wanted(heap, size, key, second, position) and _is_open(caps, scratch, items, position):
            size = push(heap, size, key, second, position)
            if size == depth:
                floor = heap[0, 0] - abs(heap[0, 0]) * ROUNDING_ERROR
    drain(heap, size, scratch.best, scratch.best_keys)
    return size


@inline_kernel
def own_best(scores: Array, depth: int, items: Array, caps: Caps, scratch: Scratch) -> int:
    """A member's own shortlist by `scores` [eligible], before anything is served; caps play no part in it."""
    return _shortlist(scores, depth, items, Caps(caps.starts[:0], caps.values, caps.most), scratch)


@inline_kernel
def _serve(request: int, position: int, score: float, lists: Lists, scratch: Scratch) -> None:
    rank = lists.lengths[request]
    lists.items[request, rank], lists.scores[request, rank] = position, score
    lists.lengths[request] += 1
    scratch.served[position] = True


@inline_kernel
def serve_best(request: int, items: Array, caps: Caps, lists: Lists, scratch: Scratch) -> None:
    """Fill the rest of a list by `scratch.keys`, from ever deeper shortlists while caps turn items away.

    An item without room never regains it, so each shortlist takes up the order where the last one ended.
    """
    length = min(lists.items.shape[1], len(items))
    depth = length - lists.lengths[request]
    while lists.lengths[request] < length:
        found = _shortlist(scratch.keys[: len(items)], depth, items, caps, scratch)
        for at in range(found):
            if lists.lengths[request] < length and admit(caps, scratch.taken, items[scratch.best[at]]):
                _serve(request, scratch.best[at], scratch.best_keys[at], lists, scratch)
        if found < depth:
            break
        depth = min(4 * depth, len(items))


@inline_kernel
def serve_next(
    request: int, gains: Array, reached: float, items: Array, caps: Caps, lists: Lists, scratch: Scratch
) -> int:
    """One greedy step: serve the open item of highest gain and return its position, or -1 if none is left.

    `gains` [eligible] are differences, whose noise is that of the objective `reached` so far, so it is
    their sum that is rounded and compared.
    """
    best, best_objective, floor = -1, -np.inf, -np.inf
    for position in range(len(gains)):
        if gains[position] > floor and _is_open(caps, scratch, items, position):
            floor, objective = gains[position], round_score(reached + gains[position])
            if objective > best_objective:
                best, best_objective = position, objective
    if best >= 0:
        admit(caps, scratch.taken, items[best])
        _serve(request, best, round_score(gains[best]), lists, scratch)
    return best


@inline_kernel
def finish(request: int, items: Array, caps: Caps, lists: Lists, scratch: Scratch) -> None:
    """Turn a list's positions into items, and clear the scratch for the next request."""
    for rank in range(lists.lengths[request]):
        scratch.served[lists.items[request, rank]] = False
        item = lists.items[request, rank] = items[lists.items[request, rank]]
        release(caps, scratch.taken, item)
