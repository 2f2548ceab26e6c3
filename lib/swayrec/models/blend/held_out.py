"""The withheld choices that a mixture is tuned on, and their members' profiles as they were before them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from swayrec.arrays.arrow import distinct, numbers
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, incidence, starts_of
from swayrec.data.feedback import NEUTRAL
from swayrec.data.profiles import Profiles
from swayrec.learning.buckets import verdicts_of
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.influence import learn_influences
from swayrec.learning.preferences import learn_preferences
from swayrec.learning.records import Kind, Records
from swayrec.learning.sample import Sample
from swayrec.learning.training import HOUR
from swayrec.models.blend.baskets import LARGEST_BASKET
from swayrec.models.blend.split import Split
from swayrec.ranking.windows import EVER

_FEWEST_CHOICES, _MOST_CHOICES, _MOST_MEMBERS = 50, 3000, 12_000
_HORIZON = 10  # a person's last rows, which are foreseen from all their earlier ones
_SAME_VISIT = 3 * HOUR
_ACTIVE_HALF_LIVES = 2  # of the trend


class HeldOut(NamedTuple):
    rows: Array  # a record of each choice
    counts: Array  # how many rows of the log each stands for
    starts: Array  # into `users`
    users: Array  # among the profiles'
    profiles: Profiles
    met: csr_array  # [choices, items]: by any member, before
    met_together: csr_array  # and by those very members together
    active_share: float  # of the sample's users with times: those who have chosen lately


def find_copies(records: Array) -> Array:
    """The solo records that only repeat a group's choice in a member's own log."""
    is_copy = np.zeros(len(records), bool)
    pairs = _pairs(records, "user")
    at = np.flatnonzero(np.isin(pairs, pairs[records["in_group"]]))
    rows = pd.DataFrame(
        {"pair": pairs[at], "at": at} | {name: records[name][at] for name in ("time", "in_group", "row")}
    )
    solo, together, timed = (
        rows[~rows.in_group],
        rows[rows.in_group],
        rows[rows.time > -EVER].sort_values("time"),
    )
    sides = timed[~timed.in_group], timed.loc[timed.in_group, ["pair", "time"]].assign(found=1)
    near = pd.merge_asof(*sides, on="time", by="pair", tolerance=_SAME_VISIT, direction="nearest")
    is_copy[near["at"][near.found == 1]] = True
    # Without times, a copy cannot be told from an earlier visit. Where most group rows have one, it is a copy.
    solo = solo[(solo.time <= -EVER) | solo.pair.isin(together.pair[together.time <= -EVER])]
    if together.pair.isin(solo.pair).groupby(together.row).any().mean() > 0.5:
        is_copy[solo["at"][solo.groupby("pair").cumcount() < solo.pair.map(together.pair.value_counts())]] = (
            True
        )
    return is_copy


def copies_of_withheld(records: Array, is_withheld: Array, is_copy: Array) -> Array:
    """One for each withheld group record. With no time, or on the early side of the cut, it is not withheld itself."""
    pairs = _pairs(records, "user")
    withheld = pd.Series(pairs[is_withheld & records["in_group"]]).value_counts()
    copies = np.flatnonzero(is_copy & np.isin(pairs, withheld.index))
    copies = copies[np.argsort(records["time"][copies], kind="stable")]
    found, copied = np.zeros(len(records), bool), pd.Series(pairs[copies])
    found[copies] = copied.groupby(copied).cumcount(ascending=False) < copied.map(withheld)
    return found


def hold_out(
    catalogue: Catalogue, sample: Sample, split: Split, is_copy: Array, in_group: bool
) -> HeldOut | None:
    """Group choices, or solo ones. None if there are too few to tune on."""
    records, rng = sample.records, np.random.default_rng(split.seed)
    if in_group and not records["in_group"].any():
        return None
    is_hidden, counts = _hidden(catalogue, records, split, is_copy, in_group)
    is_usable = is_hidden & (records["in_group"] == in_group) & ~is_copy & (records["liking"] > NEUTRAL)
    is_usable &= catalogue.item_of_code[records["item"]] >= 0
    is_usable &= np.bincount(records["row"])[records["row"]] == records["size"]
    is_usable &= ~np.isin(
        records["row"], records["row"][_is_a_crawlers(records, len(catalogue.shared.items))]
    )
    is_usable &= ~_made_its_own_window(catalogue, records)
    has_taste = ~is_hidden & (~records["in_group"] | ("shared_taste" in catalogue.shared.taste))
    is_usable &= np.isin(records["user"], records["user"][has_taste])
    rows, firsts, sizes = np.unique(records["row"][is_usable], return_index=True, return_counts=True)
    firsts, sizes = np.flatnonzero(is_usable)[firsts[sizes > in_group]], sizes[sizes > in_group]
    if len(firsts) < _FEWEST_CHOICES:
        return None
    # Each user's or group's next choices are the likeliest to be drawn.
    place = pd.Series(records["time"][firsts]).groupby(records["group_key"][firsts]).rank(method="first")
    drawn = np.argsort(place.to_numpy() * rng.random(len(firsts)))[:_MOST_CHOICES]
    drawn = np.sort(drawn[np.cumsum(sizes[drawn]) <= _MOST_MEMBERS])
    rows, starts = records[firsts[drawn]], starts_of(sizes[drawn])
    held = records[is_usable & np.isin(records["row"], rows["row"])]
    earlier = records[~is_hidden & np.isin(records["user"], held["user"])]
    profiles = _profiles(catalogue, sample, earlier, held)
    met, together = (
        _met(catalogue, earlier, "user", held["user"]),
        _met(catalogue, earlier, "group_key", rows["group_key"]),
    )
    met = Ragged(starts, np.arange(len(held))).matrix(len(held)) @ met
    users = profiles.users.find(sample.user_ids.take(held["user"]))
    return HeldOut(
        rows, counts[firsts[drawn]], starts, users, profiles, met, together, _active_share(catalogue, records)
    )


def _active_share(catalogue: Catalogue, records: Array) -> float:
    learned, users, times = catalogue.shared.preferences.learned, records["user"], records["time"]
    lately = times >= learned["latest"] - _ACTIVE_HALF_LIVES * learned["trend_half_life"]
    return len(np.unique(users[lately])) / max(1, len(np.unique(users[times > -EVER])))


def _pairs(records: Array, key: str) -> Array:
    return (records[key].astype(np.int64) << 32) + records["item"]


def _hidden(
    catalogue: Catalogue, records: Array, split: Split, is_copy: Array, in_group: bool
) -> tuple[Array, Array]:
    """The records that profiles may not learn from, and the number of rows that each stands for."""
    is_withheld, is_timed = split.withholds(records), split.is_timed(records)
    is_hidden, counts = is_withheld & is_timed, np.ones(len(records))
    if not in_group and catalogue.availability is None:
        later = pd.Series(records["time"][is_hidden]).groupby(records["user"][is_hidden])
        is_hidden[is_hidden] = later.rank(method="min", ascending=False).to_numpy() <= _HORIZON
    # Of a choice that is drawn and that repeats, one row is hidden. The others still say that people return.
    at = np.flatnonzero(is_withheld & ~is_timed & (records["in_group"] == in_group))
    rows = pd.Series(records["row"][at]).groupby(_pairs(records[at], "group_key"))
    is_hidden[at], counts[at] = records["row"][at] == rows.transform("min"), rows.transform("nunique")
    return is_hidden | copies_of_withheld(records, is_hidden, is_copy), counts


def _is_a_crawlers(records: Array, items: int) -> Array:
    """Such a user would set everyone's weights, and each of their rows takes long to score."""
    is_busy = np.bincount(records["user"])[records["user"]] > LARGEST_BASKET
    busy = records[is_busy]
    baskets = incidence(busy["user"], busy["item"], (records["user"].max(initial=0) + 1, items), bool)
    return np.diff(baskets.indptr)[records["user"]] > LARGEST_BASKET


def _made_its_own_window(catalogue: Catalogue, records: Array) -> Array:
    """Where the guide is silent, rivals are what others chose. A choice that nobody shared would flatter rare items."""
    windows = catalogue.availability
    if windows is None or "choices" not in windows.column_names:
        return np.zeros(len(records), bool)
    lone = Catalogue(
        catalogue.shared, None, windows.filter(numbers(windows["choices"]) == 1)
    ).unfiltered.windows
    return lone.cover(catalogue.item_of_code[records["item"]], records["time"])


def _met(catalogue: Catalogue, earlier: Array, key: str, keys: Array) -> csr_array:
    """[keys, items]"""
    keys, index = np.unique(keys, return_inverse=True)
    earlier = earlier[np.isin(earlier[key], keys) & (catalogue.item_of_code[earlier["item"]] >= 0)]
    cells = np.searchsorted(keys, earlier[key]), catalogue.item_of_code[earlier["item"]]
    return incidence(*cells, (len(keys), len(catalogue)))[index]


def _profiles(catalogue: Catalogue, sample: Sample, earlier: Array, held: Array) -> Profiles:
    """Those that the `held` records need, as the fit job makes them, a run of users at a time."""
    shared, parts = catalogue.shared, [Profiles.nobody(catalogue.shared.preferences.sums_width)]

    def records(kind: Kind, rows: Array) -> Records:
        weights = shared.preferences.row_weights(rows["weight"].astype(float), rows["time"])
        fields = {name: rows[name] for name in ("item", "context", "time")} | {
            "verdict": verdicts_of(weights)
        }
        return Records.of(kind, *distinct(sample.user_ids.take(rows["user"])), **fields, weight=weights)

    levels = [*shared.preferences.levels(held["context"]), shared.contexts.complete(held["context"])]
    held_ids, runs = sample.user_ids.take(held["user"]), 1 + len(earlier) // 250_000
    for run in range(runs):
        rows = earlier[earlier["user"] % runs == run]
        solo, together = rows[~rows["in_group"]], rows[rows["in_group"]]
        logs = {Kind.SOLO: solo} | ({Kind.SHARED_TASTE: together} if "shared_taste" in shared.taste else {})
        tastes = (learn_preferences(shared, records(kind, log)) for kind, log in logs.items() if len(log))
        learned = Profiles.total([parts[0], *tastes])
        if len(together) and held["in_group"][0]:
            influences = learn_influences(catalogue, learned, records(Kind.GROUP, together), with_eq2=False)
            learned = Profiles.total([learned, influences])
        users = learned.users.find(held_ids)
        parts.append(learned.take(np.setdiff1d([learned.find(users, level) for level in levels], -1)))
    return Profiles.total(parts)
