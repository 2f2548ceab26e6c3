"""A simulated programme guide, on a grid of half hours ("ticks") that starts with the log."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from swayrec.arrays.kernels import Array
from swayrec.simulate.rng import RandomStream

TIMEZONE = "Europe/Rome"
SLOTS = {
    "graveyard": "02:00",
    "early_morning": "07:00",
    "morning": "09:00",
    "daytime": "12:00",
    "early_fringe": "15:00",
    "prime_access": "18:00",
    "prime_time": "20:30",
    "late_fringe": "22:30",
}
DAYS = ("weekday", "weekend")
CONTEXTS = len(DAYS) * len(SLOTS)  # numbered day * len(SLOTS) + slot
GENRES = (
    *("news", "film", "drama", "comedy", "crime", "soap", "sport", "quiz"),
    *("talk", "reality", "documentary", "cooking", "cartoon", "music"),
)
START = int(pd.Timestamp("2012-12-03", tz=TIMEZONE).timestamp())
TICK = 1800
TICKS_A_DAY = 48

_PREMIERES_A_DAY = 1.84  # on each channel; each is then repeated for a few days
_FIXTURE_SHARE = 0.3  # of a timetable's cells, which show the same programme every week


@dataclass(frozen=True)
class Guide:
    on_air: Array  # [ticks, channels] item
    context: Array  # [ticks]
    channel: Array  # [items]
    genre: Array  # [items]
    genre_on_air: Array  # [ticks, channels]
    appeal_on_air: Array  # [ticks, channels] a pull on everybody that channel and genre do not explain
    last_tick: Array  # [ticks, channels] of the airing under way


@lru_cache(maxsize=2)
def guide(days: int, channels: int, seed: int) -> Guide:
    """The guide for the days of the log and one more."""
    context = _contexts((days + 1) * TICKS_A_DAY)
    schedules = [_schedule(RandomStream(seed, "schedule", channel), context) for channel in range(channels)]
    counts = np.array([schedule.max() + 1 for schedule in schedules])
    on_air = np.column_stack(schedules) + np.cumsum(counts) - counts
    channel = np.repeat(np.arange(channels), counts)

    rng = RandomStream(seed, "programmes")
    genre_rank = 1.0 + np.argsort(rng.uniform(channels, len(GENRES)))
    genre = rng.pick_by_row(genre_rank**-2.0, channel)
    appeal = rng.skewed(0.6, len(channel))

    ticks = np.arange(len(context), dtype=np.int32)[:, None]
    ends = np.where(np.diff(on_air, axis=0, append=-1) != 0, ticks, ticks[-1])
    last_tick = np.minimum.accumulate(ends[::-1], axis=0)[::-1].copy()
    return Guide(on_air, context, channel, genre, genre[on_air].astype(np.uint8), appeal[on_air], last_tick)


def _contexts(ticks: int) -> Array:
    local = pd.to_datetime(START + TICK * np.arange(ticks), unit="s", utc=True).tz_convert(TIMEZONE)
    starts = [60 * int(start[:2]) + int(start[3:]) for start in SLOTS.values()]
    slot = (np.searchsorted(starts, local.hour * 60 + local.minute, side="right") - 1) % len(SLOTS)
    return np.asarray(local.dayofweek >= 5) * len(SLOTS) + slot


def _schedule(rng: RandomStream, context: Array) -> Array:
    """One channel's programme at each tick, numbered from 0."""
    ticks = len(context)
    day, tick_of_day = np.divmod(np.arange(ticks), TICKS_A_DAY)
    lengths = 1 + rng.below(5, len(DAYS), TICKS_A_DAY)
    timetables = np.array([np.repeat(np.arange(TICKS_A_DAY), row)[:TICKS_A_DAY] for row in lengths])
    weekend = context // len(SLOTS)
    cell = weekend * TICKS_A_DAY + timetables[weekend, tick_of_day]
    is_fixture = rng.uniform(len(DAYS) * TICKS_A_DAY) < _FIXTURE_SHARE

    airing = np.cumsum((np.diff(cell, prepend=-1) != 0) | (np.diff(day, prepend=-1) != 0)) - 1
    newest = (np.searchsorted(airing, airing) * _PREMIERES_A_DAY / TICKS_A_DAY).astype(np.int64)
    recent = len(is_fixture) + newest + rng.below(5, ticks)[airing]
    return np.unique(np.where(is_fixture[cell], cell, recent), return_inverse=True)[1]
