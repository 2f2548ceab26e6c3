"""The vectors worth an exact score, with a bound on all the others."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel
from swayrec.ranking.rules import Rules, boost_of, boosted, highest_boost, is_allowed


class DistinctVectors(NamedTuple):
    """Distinct sparse rows over a few thousand slots, shortest first so that the loops are predictable."""

    starts: Array  # int64 [vectors + 1]
    slots: Array  # uint16
    values: Array  # float32


class Gate(NamedTuple):
    """What the rules make of the vectors, for the request in each lane."""

    rules: Rules
    requests: Array  # int64 [lanes in use]
    first_item: Array  # int32 [vectors]
    next_item: Array  # int32 [items]


class Shortlists(NamedTuple):
    """Every vector that is not among `vectors[lane, :counts[lane]]` scored at most `bounds[lane]`.

    Under rules that is with its best boost, and says nothing of a vector with no allowed item.
    """

    vectors: Array  # int32 [lanes, 2 × wanted + 16]
    scores: Array  # float32, likewise
    counts: Array  # int64 [lanes]
    bounds: Array  # float32 [lanes]


@inline_kernel
def _best_boost(gate: Gate, request: int, vector: int) -> float:
    """Among the vector's allowed items; 0 if it has none."""
    best, highest, item = 0.0, highest_boost(gate.rules, request), gate.first_item[vector]
    while item >= 0:
        if is_allowed(gate.rules, request, item):
            best = max(best, boost_of(gate.rules, request, item))
        item = gate.next_item[item] if best < highest else -1
    return best


@inline_kernel
def unboosted_bound(found: Shortlists, gate: Gate, lane: int) -> float:
    """A vector that scores no more than this cannot pass the lane's bound, whatever its boost."""
    return boosted(found.bounds[lane], 1 / highest_boost(gate.rules, gate.requests[lane]))


@inline_kernel
def offer(found: Shortlists, gate: Gate, lane: int, vector: int, value: float, wanted: int) -> None:
    if len(gate.rules.kind_of):
        boost = _best_boost(gate, gate.requests[lane], vector)
        value = boosted(value, boost)
        if boost == 0 or value <= found.bounds[lane]:
            return
    count = found.counts[lane]
    found.scores[lane, count], found.vectors[lane, count] = value, vector
    found.counts[lane] = count + 1
    if count + 1 == 2 * wanted + 16:
        keep_best(found, lane, wanted)


@inline_kernel
def keep_best(found: Shortlists, lane: int, wanted: int) -> None:
    """Cut a lane to its `wanted` best, and raise its bound to the best of the rest."""
    if found.counts[lane] > wanted:
        found.bounds[lane] = select(found.scores[lane], found.vectors[lane], found.counts[lane], wanted)
        found.counts[lane] = wanted


@inline_kernel
def select(scores: Array, labels: Array, count: int, wanted: int) -> float:
    """Quickselect: move the `wanted` < `count` highest to the front, and return the next highest."""
    low, high = 0, count
    while True:
        pivot = scores[(low + high) >> 1]
        above = _move_to_front(scores, labels, low, high, pivot, False)
        if wanted < above:
            high = above
            continue
        low = _move_to_front(scores, labels, above, high, pivot, True)
        if wanted < low:
            return pivot


@inline_kernel
def _move_to_front(scores: Array, labels: Array, low: int, high: int, pivot: float, equal: bool) -> int:
    """A partition without branches, which would be mispredicted half of the time."""
    front = np.uint64(low)
    for at in range(np.uint64(low), np.uint64(high)):
        value, label = scores[at], labels[at]
        scores[at], labels[at] = scores[front], labels[front]
        scores[front], labels[front] = value, label
        front += np.uint64(value >= pivot if equal else value > pivot)
    return int(np.int64(front))


@inline_kernel
def roughly_sorted(found: Shortlists, lane: int, starts: Array, ordered: Array) -> None:
    """Put a lane's vectors in `ordered`, nearly best first, by a counting sort. `starts` is [4 × count + 2]."""
    count, scores = found.counts[lane], found.scores[lane]
    low, high = np.inf, -np.inf
    for at in range(count):
        low, high = min(low, scores[at]), max(high, scores[at])
    per_score = 4 * count / (high - low) if high > low else 0.0
    for bucket in range(4 * count + 2):
        starts[bucket] = 0
    for at in range(count):
        starts[int((high - scores[at]) * per_score) + 1] += 1
    for bucket in range(4 * count):
        starts[bucket + 1] += starts[bucket]
    for at in range(count):
        bucket = int((high - scores[at]) * per_score)
        ordered[starts[bucket]] = found.vectors[lane, at]
        starts[bucket] += 1
