"""How simulated viewers get together and pick a channel.

A person picks among the programmes on air in proportion to exp(channel utility + genre utility) × appeal.
A group either lets one member pick, drawn by influence, or compromises: it picks like one person whose
utilities are the members' mean, weighted by influence.
"""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, kernel

COMPROMISE_SHARE = 0.25
_JOINS = 0.26  # the chance that each further member of the household sits down with the first two
_GUEST = 0.02


class World(NamedTuple):
    """All that decides a choice in one block."""

    context: Array  # [ticks]
    genre: Array  # [ticks, channels]
    appeal: Array  # [ticks, channels]
    channel_utility: Array  # [people, contexts, channels]
    genre_utility: Array  # [people, contexts, genres]
    channel_pull: Array  # exp(channel_utility)
    genre_pull: Array  # exp(genre_utility)
    influence: Array  # [people, contexts]


@kernel
def gather(heads: Array, sizes: Array, friends: Array, people: int, uniforms: Array) -> Array:
    """Who watches: members [n, width], ascending and filled up with -1.

    heads, sizes [n] give each row's household and friends [n] a possible guest, counted among the other
    people of the block; uniforms [n, width], where width exceeds the largest household.
    """
    members = np.full(uniforms.shape, -1, np.int64)
    for row in range(len(heads)):
        head, size = heads[row], sizes[row]
        first = int(uniforms[row, 0] * size)
        second = (first + 1 + int((uniforms[row, 0] * size - first) * (size - 1))) % size
        has_guest = people > size and (size == 1 or uniforms[row, 0] * 4096 % 1 < _GUEST)
        count = 0
        if has_guest and friends[row] < head:
            members[row, 0] = friends[row]
            count = 1
        for place in range(size):
            if place in (first, second) or uniforms[row, 1 + place] < _JOINS:
                members[row, count] = head + place
                count += 1
        if has_guest and friends[row] >= head:
            members[row, count] = friends[row] + size
    return members


@inline_kernel
def _pulls(world: World, channel_pull: Array, genre_pull: Array, tick: int, running: Array) -> float:
    """Write the running sum of the pulls of the programmes on air, and return their total."""
    genre, appeal = world.genre[tick], world.appeal[tick]
    total = 0.0
    for channel in range(len(running)):
        total += channel_pull[channel] * genre_pull[genre[channel]] * appeal[channel]
        running[channel] = total
    return total


@inline_kernel
def _own_pulls(world: World, person: int, tick: int, running: Array) -> float:
    context = world.context[tick]
    return _pulls(
        world, world.channel_pull[person, context], world.genre_pull[person, context], tick, running
    )


@inline_kernel
def _says(world: World, members: Array, tick: int, says: Array) -> int:
    """Write each member's share of the group's influence, and return the group's size."""
    size, total = 0, 0.0
    while size < len(members) and members[size] >= 0:
        says[size] = world.influence[members[size], world.context[tick]]
        total += says[size]
        size += 1
    for place in range(size):
        says[place] /= total
    return size


@inline_kernel
def _compromise(utility: Array, members: Array, says: Array, context: int, pull: Array) -> None:
    for option in range(len(pull)):
        mean = 0.0
        for place in range(len(says)):
            mean += says[place] * utility[members[place], context, option]
        pull[option] = np.exp(mean)


@inline_kernel
def _joint_pulls(
    world: World, members: Array, says: Array, tick: int, genres: Array, running: Array
) -> float:
    _compromise(world.channel_utility, members, says, world.context[tick], running)
    _compromise(world.genre_utility, members, says, world.context[tick], genres)
    return _pulls(world, running, genres, tick, running)


@kernel
def choose(world: World, members: Array, ticks: Array, uniforms: Array) -> Array:
    """members [n, width] filled up with -1, ticks [n], uniforms [n, 2] -> the channel picked [n]."""
    picked = np.empty(len(ticks), np.int64)
    running, genres = np.empty(world.genre.shape[1]), np.empty(world.genre_pull.shape[2])
    says = np.empty(members.shape[1])
    for row in range(len(ticks)):
        size = _says(world, members[row], ticks[row], says)
        turn = (uniforms[row, 0] - COMPROMISE_SHARE) / (1 - COMPROMISE_SHARE)
        if size > 1 and turn < 0:
            total = _joint_pulls(world, members[row], says[:size], ticks[row], genres, running)
        else:
            place = 0
            while place < size - 1 and turn >= says[place]:
                turn -= says[place]
                place += 1
            total = _own_pulls(world, members[row, place], ticks[row], running)
        target, passed = uniforms[row, 1] * total, 0
        for channel in range(len(running) - 1):
            passed += running[channel] <= target
        picked[row] = passed
    return picked
