"""What each member and each attribute value gave to a score."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Ragged, first_at_least, row_ids, starts_of
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.rating_model import RatingModel
from swayrec.ranking.direct import score_block
from swayrec.ranking.scoring import Groups, Space, mix, unmix
from swayrec.serving.recommender import Answer, Recommender


class Contributions(NamedTuple):
    """Row r of the lists has the entries `starts[r]:starts[r + 1]`, one for each member who counts."""

    starts: Array  # int64 [rows + 1]
    members: Array  # positions in `Groups`
    amounts: Array  # weight × score
    leaders: Array  # [rows]: the member who gave most, or -1


def member_contributions(recommender: Recommender, answer: Answer, listed: Ragged) -> Contributions:
    groups, requests = answer.groups, np.arange(len(listed.starts) - 1)
    shifts = recommender.shifts(answer.requests, answer.weighed)
    block = score_block(
        recommender.catalogue.ranker.space, groups, requests, listed, False, shifts, answer.scales
    )
    starts = starts_of(np.diff(groups.starts)[row_ids(listed.starts)])
    return Contributions(starts, *_by_row(groups.starts, groups.weights, listed.starts, block.scores))


def deciding_members(
    groups: Groups, listed: Ragged, parts: Contributions, sign: int
) -> tuple[Groups, Ragged, Array]:
    """Each row as a request of its own, by the member with its highest sign × score. Last, who those are."""
    starts, has_members = parts.starts, np.diff(parts.starts) > 0
    deciders = parts.members[np.lexsort((-sign * parts.amounts, row_ids(starts)))[starts[:-1][has_members]]]
    alone = Groups(starts_of(has_members), groups.rows[deciders], np.ones(len(deciders)), groups.profiles)
    return alone, Ragged(np.arange(len(starts)), listed.values), deciders


@kernel
def _by_row(
    member_starts: Array, weights: Array, item_starts: Array, scores: Array
) -> tuple[Array, Array, Array]:
    members, contributions = np.empty(len(scores), np.int64), np.empty(len(scores))
    leaders, cell = np.full(item_starts[-1], -1), 0
    for request in range(len(item_starts) - 1):
        first, items = cell, item_starts[request + 1] - item_starts[request]
        for column in range(items):
            most = -np.inf
            for place, member in enumerate(range(member_starts[request], member_starts[request + 1])):
                members[cell] = member
                contributions[cell] = weights[member] * scores[first + place * items + column]
                if contributions[cell] > most:
                    most, leaders[item_starts[request] + column] = contributions[cell], member
                cell += 1
    return members, contributions, leaders


def top_values(
    catalogue: Catalogue, groups: Groups, listed: Ragged, contexts: Array, most: int
) -> tuple[Array, Array, Array]:
    """For each row: the start of its values, and those of the item's values that added most, with how much.

    `contexts` has one for each row.
    """
    shared = catalogue.shared
    held = catalogue.attribute_values.take(listed.values)
    request = row_ids(listed.starts)[row_ids(held.starts)]
    if isinstance(model := shared.preferences, RatingModel):
        shares = model.value_effects(held.values, shared.contexts.conditions(contexts), row_ids(held.starts))
    else:
        space, values = catalogue.ranker.space, len(shared.vocabulary)
        shares = _value_shares(space, groups, listed, shared.feature_values, held, values)
    return _largest(held, shares * (np.diff(groups.starts) > 0)[request], most)


@kernel
def _value_shares(
    space: Space, groups: Groups, listed: Ragged, of_feature: Ragged, held: Ragged, values: int
) -> Array:
    """One for each entry of `held` [rows]. A feature that stands for several values credits them equally."""
    dense, credited, shares = np.zeros(space.width), np.zeros(values), np.zeros(len(held.values))
    vectors, unvalued = space.vectors, first_at_least(of_feature.starts, 0, len(of_feature.starts), 1) - 1
    for request in range(len(listed.starts) - 1):
        mix(groups, request, dense)
        for row in range(listed.starts[request], listed.starts[request + 1]):
            for at in range(held.starts[row], held.starts[row + 1]):
                credited[held.values[at]] = 0.0
            start, stop = vectors.starts[listed.values[row]], vectors.starts[listed.values[row] + 1]
            for at in range(first_at_least(vectors.features, start, stop, unvalued), stop):
                first = of_feature.starts[vectors.features[at]]
                end = of_feature.starts[vectors.features[at] + 1]
                for place in range(first, end):
                    credited[of_feature.values[place]] += (
                        dense[vectors.features[at]] * vectors.values[at] / (end - first)
                    )
            for at in range(held.starts[row], held.starts[row + 1]):
                shares[at] = credited[held.values[at]]
        unmix(groups, request, dense)
    return shares


@kernel
def _largest(held: Ragged, shares: Array, most: int) -> tuple[Array, Array, Array]:
    starts, end = np.zeros(len(held.starts), np.int64), 0
    values, largest = np.empty(len(shares), np.int64), np.empty(len(shares))
    for row in range(len(held.starts) - 1):
        for _ in range(most):
            best, share = -1, 0.0
            for at in range(held.starts[row], held.starts[row + 1]):
                if shares[at] > share:
                    best, share = at, shares[at]
            if best < 0:
                break
            values[end], largest[end], shares[best] = held.values[best], share, 0.0
            end += 1
        starts[row + 1] = end
    return starts, values[:end], largest[:end]
