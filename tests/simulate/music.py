"""A simulated music library with the shape of the contextual-influence paper's Last.fm data."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from swayrec.arrays.kernels import Array
from swayrec.errors import SettingsError
from swayrec.simulate import columns
from swayrec.simulate.rng import RandomStream

BLOCK_USERS = 20_000
_SCENES = 200  # clusters of items that share tags and listeners
_SCENES_A_USER = 3
_DRAWS_A_USER = 48.3  # about 48 once repeats are merged
_DRAWS_AN_ITEM = 7.9  # about 6 tags once repeats are merged


@dataclass(frozen=True)
class _Catalogue:
    scene: Array  # [items]
    by_scene: Array  # [items] item ids, scene after scene, the most popular of each first
    scene_size: Array  # [scenes]


@lru_cache(maxsize=2)
def _catalogue(items: int, seed: int) -> _Catalogue:
    scene = RandomStream(seed, "scenes").pick(1 / (np.arange(_SCENES) + 3.0), items)
    return _Catalogue(scene, np.argsort(scene, kind="stable"), np.bincount(scene, minlength=_SCENES))


class Library:
    """Tagged items, and listeners who each favour a few scenes. Blocks of listeners are independent."""

    def __init__(self, items: int = 361_533, tags: int = 300, users: int = 1_019_318, seed: int = 0) -> None:
        if min(items, tags, users) < 1:
            raise SettingsError("Library: items, tags and users must each be at least 1.")
        self.item_count, self.tags, self.users, self.seed = items, tags, users, seed

    @property
    def blocks(self) -> int:
        return -(-self.users // BLOCK_USERS)

    def items(self) -> pa.Table:
        """item_id, tags"""
        rng = RandomStream(self.seed, "tags")
        fame = (np.arange(self.tags) + 2.0) ** -1.1
        draws = 1 + (_DRAWS_AN_ITEM * rng.skewed(1.09, self.item_count)).astype(np.int64)
        item = np.repeat(np.arange(self.item_count), draws)
        scene = _catalogue(self.item_count, self.seed).scene
        tag = rng.pick_by_row(fame * rng.skewed(1.5, _SCENES, self.tags), scene[item])
        item, tag = np.divmod(np.unique(item * self.tags + tag), self.tags)
        names = columns.labels([f"tag{number:03}" for number in range(self.tags)], tag)
        return pa.table(
            {"item_id": np.arange(self.item_count), "tags": columns.lists(np.bincount(item), names)}
        )

    def plays(self, block: int) -> pa.Table:
        """user_id, item_id, weight (a play count): one row for each pair, by user."""
        if not 0 <= block < self.blocks:
            raise SettingsError(f"Library has no block {block}. Use 0 to {self.blocks - 1}.")
        rng = RandomStream(self.seed, "plays", block)
        users = np.arange(block * BLOCK_USERS, min(self.users, (block + 1) * BLOCK_USERS))
        user = np.repeat(users, rng.counts(1 + _DRAWS_A_USER * rng.skewed(0.7, len(users))))
        pairs, repeats = np.unique(user * self.item_count + self._listen(rng, user), return_counts=True)
        user, item = np.divmod(pairs, self.item_count)
        weight = repeats * np.ceil(2 * rng.skewed(1.2, len(pairs)))
        return pa.table({"user_id": user, "item_id": item, "weight": weight})

    def requests(self, n: int, size: int = 3, seed: int = 0) -> pa.Table:
        """request_id, members: groups of different users, drawn uniformly."""
        members = self._members(RandomStream(self.seed, "requests", seed), n, size)
        return pa.table({"request_id": np.arange(n), "members": columns.padded_lists(members)})

    def group_choices(self, n: int, size: int = 3, seed: int = 0) -> pa.Table:
        """members, item_id: one member picks by their own taste, and some people do so more than others."""
        rng = RandomStream(self.seed, "group choices", seed)
        members = self._members(rng, n, size)
        influence = RandomStream(self.seed, "influence").skewed(1.0, self.users)
        picker = members[np.arange(n), rng.pick_by_row(influence[members], np.arange(n))]
        return pa.table({"members": columns.padded_lists(members), "item_id": self._listen(rng, picker)})

    def _members(self, rng: RandomStream, n: int, size: int) -> Array:
        if not 1 <= size <= self.users:
            raise SettingsError(f"Library: a group of {size} cannot be drawn from {self.users} users.")
        members = np.empty((n, size), np.int64)
        for place in range(size):  # Floyd's sampling without replacement
            last = self.users - size + place
            drawn = rng.below(last + 1, n)
            members[:, place] = np.where((members[:, :place] == drawn[:, None]).any(axis=1), last, drawn)
        return np.sort(members, axis=1)

    def _listen(self, rng: RandomStream, user: Array) -> Array:
        """An item for each user: from one of their scenes, or now and then from any, by a power law."""
        catalogue, count = _catalogue(self.item_count, self.seed), len(user)
        sizes = catalogue.scene_size
        favourites = RandomStream(self.seed, "favourites").pick(
            sizes, (user.max(initial=0) + 1) * _SCENES_A_USER
        )
        own = favourites[user * _SCENES_A_USER + rng.pick(0.5 ** np.arange(_SCENES_A_USER), count)]
        scene = np.where(rng.uniform(count) < 0.2, rng.pick(sizes, count), own)
        head = 10  # about this many items of a scene are equally popular
        rank = (head * (1 + sizes[scene] / head) ** rng.uniform(count) - head).astype(np.int64)
        return catalogue.by_scene[(np.cumsum(sizes) - sizes)[scene] + np.minimum(rank, sizes[scene] - 1)]
