"""What made each score: the largest of its parts, and the members' items that gave most."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel
from swayrec.arrays.sparse import Ragged
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.features import BY_EVERYONE, BY_ITEM, BY_NOTHING, BY_TASTE, BY_VALUE
from swayrec.ranking.scoring import Groups, Space, erase, mix, spread, unmix
from swayrec.serving.explanations.templates import KINDS

FEWEST_FOR_POPULAR = 3  # people
_LEAST_FOR_A_VALUE = 0.3  # of what all values gave, for one to be named where an item could be


class Sources(NamedTuple):
    """Row r has `starts[r]:starts[r + 1]`, largest first."""

    starts: Array  # int64 [rows + 1]
    items: Array  # codes in the item index
    members: Array  # the one in `Groups` through whom it gave most
    contributions: Array


def parts_of_scores(catalogue: Catalogue, groups: Groups, listed: Ragged, most: int) -> tuple[Array, Sources]:
    """Each row's mean score split by the features' roles, [rows, roles], and its `most` largest sources."""
    _, roles, item_of, *_ = catalogue.shared.features
    items, most = (len(catalogue.shared.items), most) if (roles == BY_ITEM).any() else (0, 0)
    return _split(catalogue.ranker.space, groups, listed, roles, item_of, items, most)


def reasons(
    catalogue: Catalogue,
    items: Array,
    parts: Array,
    sources: Sources,
    best_value: Array,
    has_members: Array,
    people: Array,
) -> Array:
    """The key of each row's sentence. `best_value` is what the first of its `top_values` added, or 0.

    `people` is the item's popularity.
    """
    model, scores, parts = catalogue.shared.preferences, parts.sum(axis=1), parts[:, :BY_NOTHING].copy()
    parts[:, BY_EVERYONE] -= catalogue.shared.features.usual_score
    parts[np.diff(sources.starts) == 0, BY_ITEM] = 0
    # Of a hundred tags that each add a little, the first is as likely as not somebody's private note.
    is_thin = (best_value < parts[:, BY_VALUE] * _LEAST_FOR_A_VALUE) & (parts[:, BY_ITEM] > 0)
    parts[(best_value <= 0) | is_thin, BY_VALUE] = 0
    role = np.where(has_members & (parts.max(axis=1) > 0), parts.argmax(axis=1), BY_NOTHING)
    codes = catalogue.index_codes[items]
    is_new = np.append(catalogue.shared.items.rows, 0)[codes] == 0
    is_predicted = has_members & (catalogue.caution is not None)
    is_rated = is_predicted & (role == BY_EVERYONE)
    margins = 0 if catalogue.caution is None else catalogue.caution[items]
    floor = -np.inf if model.misery_floor is None else model.misery_floor
    cases = {
        "disliked": has_members & (scores + margins < floor),
        "repeat": (role == BY_ITEM) & (np.append(sources.items, -1)[sources.starts[:-1]] == codes),
        "item": role == BY_ITEM,
        "taste": role == BY_VALUE,
        "member": role == BY_TASTE,
        "rated_value": is_rated & (best_value > (parts[:, BY_EVERYONE] + margins) / 2),
        "rated": is_rated,
        "filler": is_predicted,
        "new": is_new & (people > 0) & (~has_members | (role == BY_EVERYONE)),
        "popularity": ~is_new & (people >= FEWEST_FOR_POPULAR),
    }
    return np.select(list(cases.values()), [KINDS.index(kind) for kind in cases], KINDS.index("rare"))


@kernel
def _split(
    space: Space, groups: Groups, listed: Ragged, roles: Array, item_of: Array, items: int, most: int
) -> tuple[Array, Sources]:
    """A feature that stands for an item is credited to it, whichever log it is of."""
    rows, vectors = len(listed.values), space.vectors
    parts, starts = np.zeros((rows, BY_NOTHING + 1)), np.zeros(rows + 1, np.int64)
    features, amounts = np.empty(rows * most, np.int64), np.empty(rows * most)
    members, largest = np.empty(rows * most, np.int64), np.full(rows * most, -np.inf)
    dense, by_item = np.zeros(space.width), np.zeros(items)
    strongest, met = np.empty(items, np.int64), np.empty(space.width, np.int64)
    for request in range(len(listed.starts) - 1):
        mix(groups, request, dense)
        for row in range(listed.starts[request], listed.starts[request + 1]):
            count, item = 0, listed.values[row]
            for at in range(np.uint64(vectors.starts[item]), np.uint64(vectors.starts[item + 1])):
                feature = np.uint32(vectors.features[at])
                amount = dense[feature] * vectors.values[at]
                if amount != 0:
                    parts[row, roles[feature]] += amount
                    if roles[feature] == BY_ITEM:
                        source = item_of[feature]
                        if amount > by_item[source]:
                            strongest[source] = feature
                        by_item[source] += amount
                        met[count] = source
                        count += 1
            end = starts[row]
            for source in met[:count]:
                if by_item[source] > 0:
                    end = _insert(
                        features, amounts, starts[row], end, most, strongest[source], by_item[source]
                    )
                by_item[source] = 0.0
            starts[row + 1] = end
        unmix(groups, request, dense)
        first, end = starts[listed.starts[request]], starts[listed.starts[request + 1]]
        for member in range(groups.starts[request], groups.starts[request + 1] if end > first else 0):
            spread(groups.profiles, groups.rows[member], groups.weights[member], dense)
            for place in range(first, end):
                if dense[features[place]] > largest[place]:
                    members[place], largest[place] = member, dense[features[place]]
            erase(groups.profiles, groups.rows[member], dense)
    end = starts[-1]
    return parts, Sources(starts, item_of[features[:end]], members[:end], amounts[:end])


@inline_kernel
def _insert(
    features: Array, amounts: Array, first: int, end: int, most: int, feature: int, amount: float
) -> int:
    """Keep the `most` largest in `first:end`, in order. Returns the new end."""
    at = end
    while at > first and amounts[at - 1] < amount:
        if at < first + most:
            features[at], amounts[at] = features[at - 1], amounts[at - 1]
        at -= 1
    if at < first + most:
        features[at], amounts[at] = feature, amount
    return min(end + 1, first + most)
