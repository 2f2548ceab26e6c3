"""A simulated TV panel with the shape of the one in §5.2.1 of the contextual-influence paper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.kernels import Array
from swayrec.errors import SettingsError
from swayrec.simulate import choosing, columns, households
from swayrec.simulate.guide import CONTEXTS, GENRES, SLOTS, START, TICK, TICKS_A_DAY, TIMEZONE, Guide, guide
from swayrec.simulate.rng import RandomStream

__all__ = ["SLOTS", "TIMEZONE", "Panel"]

BLOCK_USERS = 500
_SHORTEST_VIEWING = 180


@dataclass(frozen=True)
class Panel:
    """Households that watch TV alone and together.

    A block is a run of whole households with 500 people in all. It depends on no other block, so Spark
    tasks can each make their own. `influence` scales how unequal the members' say is; 0 makes it equal.
    """

    users: int = 7921
    days: int = 89
    channels: int = 119
    influence: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.users < 2 or self.days < 1 or self.channels < 1:
            raise SettingsError(f"{self}: a panel needs at least 2 users, 1 day and 1 channel.")

    @property
    def blocks(self) -> int:
        return -(-self.users // BLOCK_USERS)

    def items(self) -> pa.Table:
        """item_id, channel, genre, title"""
        channel = columns.labels([f"ch{n + 1:03}" for n in range(self.channels)], self._guide.channel)
        genre = columns.labels(GENRES, self._guide.genre)
        item_id = pa.array(np.arange(len(genre)))
        title = pc.binary_join_element_wise(pc.utf8_capitalize(genre), item_id.cast(pa.string()), " ")
        return pa.table({"item_id": item_id, "channel": channel, "genre": genre, "title": title})

    def availability(self) -> pa.Table:
        """item_id, start, end: every channel without a gap, until a day after the log ends."""
        tick, channel = np.nonzero(np.diff(self._guide.on_air, axis=0, prepend=-1))
        start, end = columns.times(START + TICK * tick), columns.times(self._end_of_airing(tick, channel))
        return pa.table({"item_id": self._guide.on_air[tick, channel], "start": start, "end": end})

    def users_table(self) -> pa.Table:
        """user_id, household (its first member's id), gender (null for children), age_band"""
        return pa.concat_tables(
            pa.table(
                {
                    "user_id": first + np.arange(len(people.household)),
                    "household": first + people.heads[people.household],
                    "gender": columns.labels(households.GENDERS, people.gender),
                    "age_band": columns.labels(households.AGE_BANDS, people.age_band),
                }
            )
            for first, people in self._everybody()
        )

    def groups(self) -> pa.Table:
        """group_id, members: the households, those of one person too."""
        users = self.users_table().group_by("household", use_threads=False).aggregate([("user_id", "list")])
        return users.rename_columns(["group_id", "members"]).sort_by("group_id")

    def viewings(self, block: int) -> tuple[pa.Table, pa.Table]:
        """One block's choices (user_id, item_id, time, weight) and group choices (members, ...), by time."""
        people, world = self._people(block), self._world(block)
        rng = RandomStream(self.seed, "viewings", block)
        solo_habits, group_habits = households.habits(people, self.seed, block)
        count, sizes, first = len(people.household), people.sizes, block * BLOCK_USERS

        person, ticks = self._occasions(rng, solo_habits)
        order, solo = self._watch(rng, world, person[:, None].copy(), ticks)
        choices = pa.table({"user_id": first + person[order], **solo})

        home, ticks = self._occasions(rng, group_habits * (count > 1))
        friends = rng.below(count - sizes[home], len(home))
        uniforms = rng.uniform(len(home), households.LARGEST_HOUSEHOLD + 1)
        members = choosing.gather(people.heads[home], sizes[home], friends, count, uniforms)
        order, together = self._watch(rng, world, members, ticks)
        members = np.where(members < 0, -1, first + members)[order]
        return choices, pa.table({"members": columns.padded_lists(members), **together})

    def logs(self) -> tuple[pa.Table, pa.Table]:
        """The choices and the group choices of all blocks."""
        choices, group_choices = zip(*map(self.viewings, range(self.blocks)), strict=True)
        return pa.concat_tables(choices), pa.concat_tables(group_choices)

    @property
    def _guide(self) -> Guide:
        return guide(self.days, self.channels, self.seed)

    def _size(self, block: int) -> int:
        if not 0 <= block < self.blocks:
            raise SettingsError(f"{self} has no block {block}. Use 0 to {self.blocks - 1}.")
        return min(BLOCK_USERS, self.users - block * BLOCK_USERS)

    def _people(self, block: int) -> households.People:
        return households.people(self._size(block), self.seed, block)

    def _everybody(self) -> Iterator[tuple[int, households.People]]:
        return ((block * BLOCK_USERS, self._people(block)) for block in range(self.blocks))

    def _influences(self, block: int) -> Array:
        return households.influences(self._size(block), self.influence, self.seed, block)

    def _world(self, block: int) -> choosing.World:
        channels, genres = households.tastes(self._people(block), self.channels, self.seed, block)
        on_air = self._guide.context, self._guide.genre_on_air, self._guide.appeal_on_air
        return choosing.World(
            *on_air, channels, genres, np.exp(channels), np.exp(genres), self._influences(block)
        )

    def _end_of_airing(self, ticks: Array, channels: Array) -> Array:
        return START + TICK * (self._guide.last_tick[ticks, channels].astype(np.int64) + 1)

    def _occasions(self, rng: RandomStream, daily: Array) -> tuple[Array, Array]:
        """Expected rows a day [viewers, contexts] -> each row's viewer and tick."""
        logged = self._guide.context[: self.days * TICKS_A_DAY]
        spans = np.bincount(logged, minlength=CONTEXTS)
        counts = rng.counts(daily * self.days * (spans > 0))
        viewer = np.repeat(np.arange(len(daily)), counts.sum(axis=1))
        context = np.repeat(np.tile(np.arange(CONTEXTS), len(daily)), counts.ravel())
        place = (np.cumsum(spans) - spans)[context] + rng.below(spans[context], len(context))
        return viewer, np.argsort(logged, kind="stable")[place]

    def _watch(
        self, rng: RandomStream, world: choosing.World, members: Array, ticks: Array
    ) -> tuple[Array, dict[str, Array | pa.Array]]:
        """The order that sorts the rows by time, and their item_id, time and weight in that order."""
        count = len(ticks)
        channels = choosing.choose(world, members, ticks, rng.uniform(count, 2))
        keys = np.sort((TICK * ticks + rng.below(TICK, count)) << 32 | np.arange(count))
        order, seconds = keys & 0xFFFFFFFF, keys >> 32
        ticks, channels = seconds // TICK, channels[order]
        left = self._end_of_airing(ticks, channels) - START - seconds
        weight = np.maximum(_SHORTEST_VIEWING, np.floor(left * np.minimum(1, 1.3 * rng.uniform(count))))
        item_id = self._guide.on_air[ticks, channels]
        return order, {"item_id": item_id, "time": columns.times(START + seconds), "weight": weight}
