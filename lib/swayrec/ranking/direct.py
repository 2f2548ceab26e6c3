"""The base route: score every eligible item for every member. Any method can stand on it."""

import numpy as np

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Ragged, Sparse, starts_of
from swayrec.ranking.block import Block
from swayrec.ranking.scales import NO_SCALES, Scales, scale_block
from swayrec.ranking.scoring import Groups, Space, alone, mix, score, score_in_lanes, unmix
from swayrec.ranking.simd import EXACT_LANES, aligned_zeros

_MOST_LANE_CELLS = 1 << 24


def score_block(
    space: Space,
    groups: Groups,
    requests: Array,
    eligible: Ragged,
    mixed: bool,
    shifts: Sparse | None,
    scales: Scales = NO_SCALES,
    ascending: bool = False,
) -> Block:
    """With `mixed`, each group stands as one member with the mixed profile.

    `shifts` [all members, items] is added to the members' scores. Long lists are quicker if they are `ascending`.
    """
    scored, rows = groups, requests
    member_starts, weights = np.arange(len(requests) + 1), np.ones(len(requests))
    if not mixed:
        member_starts, members, weights, _ = groups.take(requests)
        scored, rows = alone(groups.profiles, members), np.arange(len(members))
    score_starts = starts_of(np.diff(member_starts) * np.diff(eligible.starts))
    if ascending and _lanes_pay(space, len(rows), score_starts[-1]):
        every = np.empty((len(rows), _items(space)))  # NumPy asks for huge pages, and numba does not
        _score_every_item(space, scored, rows, every)
        scores = _keep_eligible(every, member_starts, eligible)
    else:
        scores = _score_eligible(space, scored, rows, member_starts, eligible, score_starts[-1])
    block = Block(member_starts, weights, eligible.starts, eligible.values, score_starts, scores)
    if shifts is not None:
        _shift(block, groups, requests, mixed, shifts)
    if len(scales.rows):
        scale_block(block, requests, scales)
    return block


def _items(space: Space) -> int:
    return len(space.vectors.starts) - 1


def _lanes_pay(space: Space, rows: int, cells: int) -> bool:
    """Several rows want most of the items, and the table of their profiles is small beside that work."""
    table = space.width * EXACT_LANES
    return cells > max(rows / 2, 2) * _items(space) and table <= min(_MOST_LANE_CELLS, 16 * cells)


@kernel
def _score_eligible(
    space: Space, groups: Groups, rows: Array, row_starts: Array, eligible: Ragged, cells: int
) -> Array:
    """Request r scores the mixed profiles of the groups `rows[row_starts[r]:row_starts[r + 1]]`."""
    scores, dense, cell = np.empty(cells), np.zeros(space.width), 0
    for request in range(len(row_starts) - 1):
        items = eligible.values[eligible.starts[request] : eligible.starts[request + 1]]
        for row in rows[row_starts[request] : row_starts[request + 1]]:
            mix(groups, row, dense)
            for item in items:
                scores[cell] = score(space, dense, item)
                cell += 1
            unmix(groups, row, dense)
    return scores


@kernel
def _score_every_item(space: Space, groups: Groups, rows: Array, scores: Array) -> None:
    """Fill `scores` [rows, items]. One pass over the catalogue serves several rows."""
    table = aligned_zeros(space.width * EXACT_LANES, scores[0])
    totals = aligned_zeros((1 + space.factors) * EXACT_LANES, table)
    for first in range(0, len(rows), EXACT_LANES):
        lanes = min(EXACT_LANES, len(rows) - first)
        for lane in range(lanes):
            mix(groups, rows[first + lane], table[lane::EXACT_LANES])
        for item in range(scores.shape[1]):
            score_in_lanes(space, table, item, totals)
            for lane in range(lanes):
                scores[np.uint64(first + lane), item] = totals[lane]
        for lane in range(lanes):
            unmix(groups, rows[first + lane], table[lane::EXACT_LANES])


@kernel
def _keep_eligible(every: Array, row_starts: Array, eligible: Ragged) -> Array:
    """In place, which is safe because the items ascend."""
    kept, cell = every.reshape(every.size), 0
    if len(eligible.values) == (len(row_starts) - 1) * every.shape[1]:
        return kept
    for request in range(len(row_starts) - 1):
        items = eligible.values[eligible.starts[request] : eligible.starts[request + 1]]
        for row in range(row_starts[request], row_starts[request + 1]):
            for item in items:
                kept[cell] = every[row, item]
                cell += 1
    return kept[:cell]


@kernel
def _shift(block: Block, groups: Groups, requests: Array, mixed: bool, shifts: Sparse) -> None:
    for position, request in enumerate(requests):
        items = block.items[block.item_starts[position] : block.item_starts[position + 1]]
        order = np.argsort(items)
        ascending = items[order]
        for place, member in enumerate(range(groups.starts[request], groups.starts[request + 1])):
            first = block.score_starts[position] + (0 if mixed else place * len(items))
            for at in range(shifts.starts[member], shifts.starts[member + 1]):
                column = np.searchsorted(ascending, shifts.features[at])
                if column < len(items) and ascending[column] == shifts.features[at]:
                    block.scores[first + order[column]] += shifts.values[at] * (
                        groups.weights[member] if mixed else 1.0
                    )


def score_pairs(space: Space, profiles: Sparse, items: Ragged) -> Array:
    """The score of each of `items` [profiles] for its row's profile."""
    rows = np.arange(len(items.starts) - 1)
    return _score_eligible(
        space, alone(profiles, rows), rows, np.arange(len(rows) + 1), items, len(items.values)
    )
