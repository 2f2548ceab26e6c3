"""The few weights that `blend` tunes: one set for a person alone, and one for groups."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.models.blend.settings import BlendSettings

# A view is a way to weigh the items that somebody chose. The last two are a whole group's.
VIEWS = ("solo", "group", "solo in context", "group in context", "recent", "latest", "common", "common group")
SOLO, GROUP, SOLO_IN_CONTEXT, GROUP_IN_CONTEXT, RECENT, LATEST, COMMON, COMMON_GROUP = range(len(VIEWS))
# A route leads from those items to the one that is scored. Each attribute is one more.
LINKS = ("near", "next", "company")
ITEM_ROUTES = ("item", *LINKS)
ITEM, NEAR, NEXT, COMPANY = range(len(ITEM_ROUTES))
# The factors that multiply a score. Each dimension is one more.
FACTORS = ("rate", "trend", "company", "repeat")
RATE, TREND, IN_COMPANY, REPEAT = range(len(FACTORS))
ALONE, IN_GROUP = range(2)

_VIEW_WEIGHTS = np.array([1, 1, 1, 1, 0.5, 0.25, 1, 1])
_POPULARITY = np.array([0.15, 0.02])


class Mixture(NamedTuple):
    weights: Array  # [views, routes]
    popularity: Array  # its weight for a member with many rows, and for one with none
    powers: Array  # [factors]

    @property
    def terms(self) -> Array:
        """All the weights in a row."""
        return np.append(self.weights, self.popularity)

    def with_terms(self, terms: Array) -> "Mixture":
        return Mixture(terms[:-2].reshape(self.weights.shape), terms[-2:], self.powers)

    def only(self, view: int) -> "Mixture":
        """The view, with a weight of 1 on each route that it has here."""
        weights = (self.weights > 0) * (np.arange(len(VIEWS)) == view)[:, None] * 1.0
        return Mixture(weights, 0 * self.popularity, self.powers)

    def alone(self) -> "Mixture":
        """Without what only a group has."""
        weights, powers = self.weights.copy(), self.powers.copy()
        weights[COMMON:] = powers[[IN_COMPANY, REPEAT]] = 0
        return Mixture(weights, self.popularity, powers)


class Evidence(NamedTuple):
    """What the logs give a model to go by."""

    solo: bool
    group: bool
    times: bool
    attributes: int
    dimensions: int


def allowed_factors(settings: BlendSettings, dimensions: int) -> Array:
    return ~np.isin([*FACTORS, *["item_context"] * dimensions], settings.without)


def first_mixture(evidence: Evidence, settings: BlendSettings) -> Mixture:
    """Where tuning starts, and what serves when there are too few rows to tune on. What is 0 here stays 0."""
    (solo, group, times, attributes, dimensions), without = evidence, settings.without
    own, recency = group and settings.group_taste, times and "recency" not in without
    common = own and "common" not in without
    has_view = np.array(
        [solo, own, solo and dimensions, own and dimensions, recency, recency, common, common], bool
    )
    has_route = np.ones((len(VIEWS), len(ITEM_ROUTES) + attributes), bool)
    has_route[:, NEXT] = np.isin(range(len(VIEWS)), [RECENT, LATEST]) & ("order" not in without)
    has_route[:, COMPANY] = np.isin(range(len(VIEWS)), [GROUP, COMMON]) & ("company" not in without)
    has_route[:, NEAR : COMPANY + 1] &= settings.links
    has_route[COMMON:, len(ITEM_ROUTES) :] = False
    powers = np.array([0, 0.5 * times, 0.5 * group, 0, *[1] * dimensions]) * allowed_factors(
        settings, dimensions
    )
    mixture = Mixture(has_route * (has_view * _VIEW_WEIGHTS)[:, None], _POPULARITY, powers)
    return mixture.with_terms(mixture.terms / mixture.terms.sum())


def to_arrays(alone: Mixture, in_group: Mixture) -> dict[str, Array]:
    return {name: np.stack(sides) for name, *sides in zip(Mixture._fields, alone, in_group, strict=True)}
