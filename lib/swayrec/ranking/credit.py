"""Eq. 2's numerator, one group choice and member at a time.

With b available items above the chosen one and t level with it, a choice counts (K - b) / t, within [0, 1].
"""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.arrays.sparse import Ragged, Sparse, row_ids
from swayrec.ranking.eligibility import NO_FILTERS, list_eligible, most_eligible
from swayrec.ranking.order import ROUNDING_ERROR, round_score
from swayrec.ranking.ranker import runs
from swayrec.ranking.scoring import Space, erase, score, spread
from swayrec.ranking.windows import Windows


class Judge(NamedTuple):
    """What decides whether a choice was among a member's best.

    A score is that in `space`, plus what the features in `holders` give. Those are added up for all items at once.
    """

    space: Space
    holders: Sparse  # [the first features, items], or empty
    profiles: Sparse
    top_k: int


def credit_among_all(judge: Judge, chosen: Ragged, favourites: Ragged, copies: Array) -> Array:
    """For each of the items `chosen` [profiles]; one of -1 counts 0.

    `copies` [items] has the number of items with each vector at its first item, and 0 at the others.
    `favourites` [profiles] lists the best vectors, which decides most choices at once.
    """
    rows, credits = row_ids(chosen.starts), np.zeros(len(chosen.values))
    choices = np.flatnonzero(chosen.values >= 0)
    undecided = _credit(judge, (rows, chosen.values), choices, (favourites, rows), copies, credits)
    every = Ragged.of(np.array([0, np.count_nonzero(copies)]), np.flatnonzero(copies))
    _credit(judge, (rows, chosen.values), undecided, (every, 0 * rows), copies, credits)
    return credits


def credit_among_available(
    judge: Judge, chosen: Ragged, windows: Windows, changes: Array, times: Array
) -> Array:
    """The same at `times`. What is available is listed once for each stretch between two of the `changes`."""
    rows, credits = row_ids(chosen.starts), np.zeros(len(chosen.values))
    stretch = np.searchsorted(changes, times, side="right") - 1
    choices = np.flatnonzero(windows.cover(chosen.values, times))
    stretches = np.flatnonzero(np.bincount(stretch[choices]))
    filters = NO_FILTERS._replace(windows=windows, periods=changes[stretches, None] + np.arange(2))
    items = len(judge.space.vectors.starts) - 1
    most = most_eligible(filters, len(stretches), items)
    for run in runs(np.arange(len(stretches)), most, 1 << 22):
        place = np.full(len(changes), -1)
        place[stretches[run]] = np.arange(len(run))
        offered, offer = list_eligible(filters, run, most, items, items), place[stretch]
        _credit(
            judge, (rows, chosen.values), choices[offer[choices] >= 0], (offered, offer), rows[:0], credits
        )
    return credits


@kernel
def _credit(
    judge: Judge,
    chosen_by: tuple[Array, Array],
    choices: Array,
    against: tuple[Ragged, Array],
    copies: Array,
    credits: Array,
) -> Array:
    """Write `credits` for `choices`. Returns those with no item below them, which a longer list could change.

    `chosen_by` has each choice's profile and item. `against` has lists of other items, and each choice's list.
    """
    (space, _, profiles, top_k), (rows, items), (others, list_of) = judge, chosen_by, against
    dense, undecided, row = np.zeros(space.width), np.zeros(len(choices), np.bool_), -1
    linked = np.zeros(len(space.vectors.starts) - 1)
    for at, choice in enumerate(choices):
        if rows[choice] != row:
            if row >= 0:
                erase(profiles, row, dense)
                _clear_links(judge, row, linked)
            row = rows[choice]
            spread(profiles, row, 1.0, dense)
            _follow_links(judge, row, linked)
        chosen = round_score(linked[items[choice]] + score(space, dense, items[choice]))
        above, level, below = _count_others(judge, dense, linked, others, list_of[choice], copies, chosen)
        credits[choice] = min(1.0, (top_k - above) / max(1, level)) if above < top_k else 0.0
        undecided[at] = above < top_k and below == 0
    return choices[undecided]


@inline_kernel
def _follow_links(judge: Judge, row: int, linked: Array) -> None:
    holders, profiles = judge.holders, judge.profiles
    for entry in range(profiles.starts[row], profiles.starts[row + 1]):
        feature, weight = profiles.features[entry], profiles.values[entry]
        if feature < len(holders.starts) - 1:
            for at in range(np.uint64(holders.starts[feature]), np.uint64(holders.starts[feature + 1])):
                linked[np.uint32(holders.features[at])] += weight * holders.values[at]


@inline_kernel
def _clear_links(judge: Judge, row: int, linked: Array) -> None:
    """By the same links, so that the work does not grow with the catalogue."""
    holders, profiles = judge.holders, judge.profiles
    for feature in profiles.features[profiles.starts[row] : profiles.starts[row + 1]]:
        if feature < len(holders.starts) - 1:
            for at in range(np.uint64(holders.starts[feature]), np.uint64(holders.starts[feature + 1])):
                linked[np.uint32(holders.features[at])] = 0.0


@inline_kernel
def _count_others(
    judge: Judge, dense: Array, linked: Array, others: Ragged, row: int, copies: Array, chosen: float
) -> tuple[int, int, int]:
    above, level, below, margin = 0, 0, 0, ROUNDING_ERROR * abs(chosen)
    for at in range(np.uint64(others.starts[row]), np.uint64(others.starts[row + 1])):
        other = np.uint32(others.values[at])
        value = linked[other] + score(judge.space, dense, other)
        if value < chosen - margin or round_score(value) < chosen:
            below += 1
        elif round_score(value) == chosen:
            level += copies[other] if len(copies) else 1
        else:
            above += copies[other] if len(copies) else 1
            if above >= judge.top_k:
                break
    return above, level, below
