"""What the simulators planted, for tests to compare with."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.kernels import Array, kernel
from swayrec.errors import InputError
from swayrec.simulate import columns
from swayrec.simulate.choosing import COMPROMISE_SHARE, World, _joint_pulls, _own_pulls, _says
from swayrec.simulate.guide import CONTEXTS, DAYS, SLOTS, START, TICK
from swayrec.simulate.ratings import _CONDITIONS, CATEGORIES
from swayrec.simulate.tv import BLOCK_USERS


def true_influences(panel) -> pa.Table:
    """user_id, day, time_slot, influence. Only the ratios between a group's members matter."""
    user, context = np.divmod(np.arange(panel.users * CONTEXTS), CONTEXTS)
    return pa.table(
        {
            "user_id": user,
            "day": columns.labels(DAYS, context // len(SLOTS)),
            "time_slot": columns.labels(list(SLOTS), context % len(SLOTS)),
            "influence": np.concatenate([panel._influences(b) for b in range(panel.blocks)]).ravel(),
        }
    )


def best_guess(panel, group_choices: pa.Table) -> Array:
    """For each row's members and time, the item that a ranker knowing every parameter puts first."""
    best = np.empty(len(group_choices), np.int64)
    for rows, on_air, chances in _chances(panel, group_choices):
        best[rows] = on_air[np.arange(len(rows)), chances.argmax(axis=1)]
    return best


def true_probabilities(panel, group_choices: pa.Table) -> Array:
    """For each row, the probability that its members choose its item_id at its time."""
    chosen, found = group_choices["item_id"].to_numpy(), np.empty(len(group_choices))
    for rows, on_air, chances in _chances(panel, group_choices):
        found[rows] = chances.sum(axis=1, where=on_air == chosen[rows, None])
    return found


def _chances(panel, table: pa.Table) -> Iterator[tuple[Array, Array, Array]]:
    """Block by block: row numbers [n], the items on air [n, channels] and their probabilities."""
    sizes = pc.list_value_length(table["members"]).to_numpy()
    members = np.full((len(table), sizes.max(initial=1)), -1)
    members[np.arange(members.shape[1]) < sizes[:, None]] = pc.list_flatten(table["members"]).to_numpy()
    ticks = (table["time"].to_numpy().astype("datetime64[s]").astype(np.int64) - START) // TICK
    blocks = members[:, 0] // BLOCK_USERS
    strangers = (members >= 0) & ((members // BLOCK_USERS != blocks[:, None]) | (members >= panel.users))
    if strangers.any() or (ticks < 0).any() or (ticks >= len(panel._guide.context)).any():
        raise InputError(f"{panel}: give rows whose members are of one block, at times within the guide.")
    for block in np.unique(blocks).tolist():
        rows = np.flatnonzero(blocks == block)
        local = members[rows] - block * BLOCK_USERS
        chances = chances_of(panel._world(block), local, ticks[rows])
        yield rows, panel._guide.on_air[ticks[rows]], chances


@kernel
def chances_of(world: World, members: Array, ticks: Array) -> Array:
    """The probability [n, channels] with which `choose` picks each channel."""
    found = np.empty((len(ticks), world.genre.shape[1]))
    running, genres = np.empty(world.genre.shape[1]), np.empty(world.genre_pull.shape[2])
    says = np.empty(members.shape[1])
    for row in range(len(ticks)):
        size = _says(world, members[row], ticks[row], says)
        total = _joint_pulls(world, members[row], says[:size], ticks[row], genres, running)
        for channel in range(len(running)):
            found[row, channel] = running[channel] * (COMPROMISE_SHARE / total)
        for place in range(size):
            share = (1 - COMPROMISE_SHARE) * says[place]
            share /= _own_pulls(world, members[row, place], ticks[row], running)
            for channel in range(len(running)):
                found[row, channel] += running[channel] * share
        for channel in range(len(running) - 1, 0, -1):
            found[row, channel] -= found[row, channel - 1]
    return found


def true_category_effects(ratings) -> pa.Table:
    """category, dimension, condition, effect: the planted ones, before ratings are clipped."""
    category, described = _describe(ratings._by_category())
    return pa.table({"category": columns.labels(CATEGORIES, category), **described})


def true_item_effects(ratings) -> pa.Table:
    """item_id, dimension, condition, effect: the planted ones, on top of the category's."""
    item, described = _describe(ratings._by_item())
    return pa.table({"item_id": item, **described})


def _describe(effects: Array) -> tuple[Array, dict[str, Array | pa.Array]]:
    owner, condition = np.nonzero(effects)
    dimensions, values = zip(*_CONDITIONS, strict=True)
    return owner, {
        "dimension": columns.labels(dimensions, condition),
        "condition": columns.labels(values, condition),
        "effect": effects[owner, condition],
    }
