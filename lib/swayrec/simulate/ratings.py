"""Simulated ratings from 1 to 5 under context conditions, with effects that can be planted."""

import numpy as np
import pyarrow as pa

from swayrec.arrays.kernels import Array
from swayrec.errors import SettingsError
from swayrec.simulate import columns
from swayrec.simulate.rng import RandomStream

BLOCK_USERS = 5_000
CATEGORIES = ("museum", "castle", "church", "stage", "lake", "hike", "spa", "market", "theatre", "nightlife")
DIMENSIONS = {
    "weather": ("sunny", "cloudy", "rainy", "snowing"),
    "companion": ("alone", "partner", "family", "friends"),
    "day": ("weekday", "weekend"),
}
_CONDITIONS = [(dimension, value) for dimension, values in DIMENSIONS.items() for value in values]


class Ratings:
    """A rating is 3.3 + user, item and category biases + a low-rank term + effects + noise, rounded.

    `category_effects` (category, condition) pairs and `item_effects` (item, condition) pairs get an effect
    of ± `effect`. Each dimension of a row is unknown, and has no effect, with probability `unknown`. There
    are about users × per_user rows, in independent blocks of users; a user may rate an item again.
    """

    def __init__(
        self,
        users: int = 2_000,
        items: int = 200,
        per_user: int = 50,
        rank: int = 8,
        category_effects: int = 0,
        item_effects: int = 0,
        effect: float = 0.8,
        noise: float = 0.6,
        unknown: float = 0.3,
        seed: int = 0,
    ) -> None:
        if min(users, items, per_user, rank) < 1:
            raise SettingsError("Ratings: users, items, per_user and rank must each be at least 1.")
        self.users, self.item_count, self.per_user, self.rank = users, items, per_user, rank
        self.category_effects, self.item_effects, self.effect = category_effects, item_effects, effect
        self.noise, self.unknown, self.seed = noise, unknown, seed

    @property
    def blocks(self) -> int:
        return -(-self.users // BLOCK_USERS)

    def items(self) -> pa.Table:
        """item_id, category"""
        category = columns.labels(CATEGORIES, self._categories())
        return pa.table({"item_id": np.arange(self.item_count), "category": category})

    def ratings(self, block: int) -> pa.Table:
        """user_id, item_id, weight (the rating) and a column for each dimension, null where unknown."""
        if not 0 <= block < self.blocks:
            raise SettingsError(f"Ratings has no block {block}. Use 0 to {self.blocks - 1}.")
        shared, rng = RandomStream(self.seed, "rated items"), RandomStream(self.seed, "ratings", block)
        users, category = min(BLOCK_USERS, self.users - block * BLOCK_USERS), self._categories()
        user = np.repeat(np.arange(users), rng.counts(1 + (self.per_user - 1) * rng.skewed(0.6, users)))
        item = rng.pick(shared.skewed(1.0, self.item_count), len(user))

        item_bias = 0.3 * shared.normal(self.item_count) + 0.25 * shared.normal(len(CATEGORIES))[category]
        factors = rng.normal(users, self.rank)[user], shared.normal(self.item_count, self.rank)[item]
        rating = 3.3 + item_bias[item] + 0.35 * rng.normal(users)[user] + self.noise * rng.normal(len(user))
        rating += 0.5 / self.rank**0.5 * np.einsum("nr,nr->n", *factors)

        effects = self._by_category()[category] + self._by_item()
        context = {}
        for dimension, values in DIMENSIONS.items():
            value, known = rng.below(len(values), len(user)), rng.uniform(len(user)) >= self.unknown
            rating += known * effects[item, _CONDITIONS.index((dimension, values[0])) + value]
            context[dimension] = columns.labels(values, np.where(known, value, -1))
        weight = np.clip(np.rint(rating), 1, 5)
        return pa.table({"user_id": block * BLOCK_USERS + user, "item_id": item, "weight": weight, **context})

    def log(self) -> pa.Table:
        """The ratings of all blocks."""
        return pa.concat_tables(map(self.ratings, range(self.blocks)))

    def _categories(self) -> Array:
        return RandomStream(self.seed, "categories").permutation(self.item_count) % len(CATEGORIES)

    def _by_category(self) -> Array:
        return self._plant("category effects", len(CATEGORIES), self.category_effects)

    def _by_item(self) -> Array:
        return self._plant("item effects", self.item_count, self.item_effects)

    def _plant(self, name: str, rows: int, count: int) -> Array:
        """[rows, conditions] with `count` effects, of alternating sign."""
        effects = np.zeros(rows * len(_CONDITIONS))
        places = RandomStream(self.seed, name).permutation(len(effects))[:count]
        effects[places] = self.effect * (-1) ** np.arange(len(places))
        return effects.reshape(rows, -1)
