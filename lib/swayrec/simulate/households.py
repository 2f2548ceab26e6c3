"""One block of the TV panel: who its people are, what they like, when they watch, who gets their way."""

from dataclasses import dataclass

import numpy as np

from swayrec.arrays.kernels import Array
from swayrec.simulate.guide import CONTEXTS, DAYS, GENRES, SLOTS
from swayrec.simulate.rng import RandomStream

AGE_BANDS = ("0-14", "15-30", "31-50", "51+")
GENDERS = ("female", "male")
LARGEST_HOUSEHOLD = 5

_SIZE_SHARES = np.array([0.22, 0.36, 0.21, 0.16, 0.05])
_SOLO_BY_SLOT = np.array([0.2, 0.5, 0.7, 1.6, 1.3, 2.0, 2.0, 1.4])
_TOGETHER_BY_SLOT = np.array([0.05, 0.2, 0.35, 1.6, 0.9, 2.2, 2.8, 1.2])
_SOLO_ROWS_A_DAY = 5.3  # for each person
_GROUP_ROWS_A_DAY = np.array([0, 0.2, 6.0, 6.6, 7.2, 7.8])  # by the household's size
_NEVER_ALONE = 0.04  # the share of a person's contexts in which they only watch in company


@dataclass(frozen=True)
class People:
    """Numbered from 0 within the block; a household's members are neighbours."""

    household: Array  # [people]
    gender: Array  # [people], -1 for children, as in the paper's data
    age_band: Array  # [people]

    @property
    def sizes(self) -> Array:
        return np.bincount(self.household)

    @property
    def heads(self) -> Array:
        """Each household's first member."""
        return np.cumsum(self.sizes) - self.sizes


def people(count: int, seed: int, block: int) -> People:
    rng = RandomStream(seed, "people", block)
    household = np.repeat(np.arange(count), 1 + rng.pick(_SIZE_SHARES, count))[:count]
    place = np.arange(count) - np.searchsorted(household, household)
    is_family = np.bincount(household) > 2
    # Rows: adults without children, parents, their children.
    age_shares = np.array([[0, 0.1, 0.25, 0.65], [0, 0.05, 0.6, 0.35], [0.55, 0.4, 0.05, 0]])
    adults_age = rng.pick_by_row(age_shares, is_family.astype(np.int64))[household]
    age_band = np.where(place < 2, adults_age, rng.pick(age_shares[2], count))
    couples_gender = (rng.below(2, count)[household] + place) % 2
    gender = np.where(rng.uniform(count) < np.where(place < 2, 0.85, 0), couples_gender, rng.below(2, count))
    return People(household, np.where(age_band == 0, -1, gender), age_band)


def tastes(block_people: People, channels: int, seed: int, block: int) -> tuple[Array, Array]:
    """Utilities of channels [people, contexts, channels] and of genres [people, contexts, genres]."""
    shared, own = RandomStream(seed, "shared taste"), RandomStream(seed, "taste", block)
    count = len(block_people.household)

    def utilities(options: int, fame: Array, household: float, age: float, person: float) -> Array:
        steady = (
            fame
            + household * own.normal(count, options)[block_people.household]
            + age * shared.normal(len(AGE_BANDS), options)[block_people.age_band]
            + 0.3 * shared.normal(len(GENDERS) + 1, options)[block_people.gender]
            + person * own.normal(count, options)
        )
        varying = _by_context(own, count, options, 0.5 * person) + _by_context(shared, 1, options, 0.4)
        return steady[:, None] + varying

    channel_fame = -2.5 * np.log(np.arange(channels) + 2.0)
    liking = utilities(channels, channel_fame, household=1.3, age=0.6, person=1.8)
    # Everybody's channels follow the same power law, in their own order. Were some people keener on their
    # favourites than others, they would steer their groups even with equal influence.
    by_rank = -1.9 * np.log(np.arange(channels) + 1.0)
    np.put_along_axis(liking, np.argsort(-liking), by_rank[None, None], axis=2)
    return liking, utilities(len(GENRES), np.zeros(len(GENRES)), household=0.3, age=0.4, person=0.5)


def influences(count: int, strength: float, seed: int, block: int) -> Array:
    """[people, contexts]. A member's say is their influence over the sum of their group's."""
    rng = RandomStream(seed, "influence", block)
    return np.exp(strength * (1.3 * rng.normal(count, 1) + _by_context(rng, count, 1, 1.2)[:, :, 0]))


def habits(block_people: People, seed: int, block: int) -> tuple[Array, Array]:
    """Expected rows a day by context: each person's alone, and each household's together."""
    rng = RandomStream(seed, "habits", block)
    household, sizes = block_people.household, block_people.sizes
    count = len(household)
    hours_at_home = _by_context(rng, len(sizes), 1, 0.6)[:, :, 0]
    appetite = rng.skewed(0.6, len(sizes), 1)

    def shares(by_slot: Array, weekend: float, leaning: Array) -> Array:
        weights = np.outer([1, weekend], by_slot).ravel() * np.exp(leaning)
        return weights / weights.sum(axis=1, keepdims=True)

    alone = shares(_SOLO_BY_SLOT, 0.45, hours_at_home[household] + _by_context(rng, count, 1, 0.25)[:, :, 0])
    alone *= rng.uniform(count, CONTEXTS) >= _NEVER_ALONE
    alone *= _SOLO_ROWS_A_DAY * appetite[household] * rng.skewed(0.3, count, 1)
    together = shares(_TOGETHER_BY_SLOT, 0.55, hours_at_home) * appetite * rng.skewed(0.4, len(sizes), 1)
    return alone, together * _GROUP_ROWS_A_DAY[sizes, None]


def _by_context(rng: RandomStream, count: int, options: int, spread: float) -> Array:
    """[count, contexts, options]: an effect of the slot, a smaller one of the day, and a little of both."""
    effects = rng.normal(count, len(DAYS), len(SLOTS), options)
    effects *= 0.35 * spread
    effects += spread * rng.normal(count, 1, len(SLOTS), options)
    effects += 0.5 * spread * rng.normal(count, len(DAYS), 1, options)
    return effects.reshape(count, CONTEXTS, options)
