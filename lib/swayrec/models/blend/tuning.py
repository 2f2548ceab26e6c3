"""Choose `blend`'s mixing weights and `sway`'s power on rows held out of the training sample."""

import copy
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from swayrec.arrays.arrow import distinct
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, Sparse, incidence, row_ids, starts_of
from swayrec.data.feedback import NEUTRAL
from swayrec.data.habits import Habits
from swayrec.data.profiles import Profiles, Total, distinct_pairs
from swayrec.learning.buckets import verdicts_of
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.influence import learn_influences
from swayrec.learning.member_weights import BY_SWAY, FOR_EACH, WeightPolicy, weigh_members
from swayrec.learning.preferences import learn_preferences
from swayrec.learning.records import Kind, Records
from swayrec.learning.sample import Sample, reorder
from swayrec.learning.shared_model import SharedModel
from swayrec.models.blend.links import LARGEST_BASKET, learn_links
from swayrec.models.blend.model import LINKS, Blend
from swayrec.models.blend.rates import count_exposure, learn_rates
from swayrec.ranking.direct import score_block
from swayrec.ranking.eligibility import Filters, are_eligible
from swayrec.ranking.methods.monotone import Average
from swayrec.ranking.ranker import Plan
from swayrec.ranking.scoring import Groups, Space
from swayrec.ranking.windows import EVER

SWAY_POWERS = (0, 1, 3, 6)
_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_ROWS = 0.2, 4000, 250
_MOST_MEMBERS = 16_000
_HARD_NEGATIVES, _RANDOM_NEGATIVES = 200, 100


class Negatives(NamedTuple):
    items: Ragged  # [held-out rows]: the chosen item, then its negatives
    counts: Array  # how many eligible items each stands for


def baskets_of(records: Array, users: int, items: int) -> csr_array:
    """[users, items]: 1 for a choice, and the liking for a rating."""
    if (records["liking"] == 1).all():
        return incidence(records["user"], records["item"], (users, items))
    baskets = csr_array((records["liking"].astype(float), (records["user"], records["item"])), (users, items))
    baskets.data = baskets.data.clip(-1, 1)
    return baskets


def tune(untrained: Catalogue, sample: Sample, names: list[str], habits: Habits) -> tuple[Array, float]:
    """A weight for each of the components `names`, and the power. Too few rows give equal weights and power 1."""
    rng = np.random.default_rng(untrained.shared.preferences.settings.seed)
    training, held = _split(untrained, sample.records, rng)
    equal = np.full(len(names), 1 / len(names))
    if not len(held):
        return equal, 1
    catalogue = _fit(untrained, sample, training, names, equal)
    model = catalogue.shared.preferences
    assert isinstance(model, Blend)
    profiles = _profiles(catalogue, sample, training, held)
    users = profiles.users.find(sample.user_ids)[held["user"]]
    if not (users >= 0).any():
        return equal, 1
    held, users = held[users >= 0], users[users >= 0]
    firsts = np.unique(held["row"], return_index=True)[1]
    rows, starts = held[firsts], np.append(firsts, len(held))

    universal = profiles.totals[profiles.context == 0].sum(axis=0)
    mean_sway = (
        universal[Total.SWAY_CREDIT] / universal[Total.SWAY_CHOICES] if universal[Total.SWAY_CHOICES] else 1.0
    )
    contexts = np.ascontiguousarray(rows["context"])
    asked = profiles.counts, starts, users, (contexts, model.contexts.complete(contexts))
    weighings = {
        power: weigh_members(
            *asked, WeightPolicy(BY_SWAY, FOR_EACH, True, True, 0.0, 1.0, mean_sway, float(power))
        )
        for power in (SWAY_POWERS if universal[Total.SWAY_CHOICES] and rows["in_group"][0] else (0,))
    }
    *pairs, pair = distinct_pairs(profiles.user[weighings[0].rows], contexts[row_ids(weighings[0].starts)])
    groups = Groups(
        weighings[0].starts, pair, weighings[0].weights, Sparse.of(model.compose(profiles, *pairs))
    )
    del profiles, asked  # a worker's memory peaks from here on
    negatives = _negatives(catalogue, groups, rows, _excluded(catalogue, held, rows, training, habits), rng)
    held_values = (catalogue.values, catalogue.index_codes)
    del catalogue
    spaces = [
        Space(Sparse.of(vectors), model.width, 0, np.zeros(0, np.int32))
        for vectors in model.components(*held_values, names)
    ]
    # The last score, the same for all items, takes up what no component explains. It is not served.
    scores = np.full((len(names) + 1, len(negatives.counts)), model.learned["base_rate"])
    trials, point = [], np.append(np.zeros(len(names) + 1), 1)
    for power, weighed in weighings.items():
        weighted = groups._replace(weights=weighed.weights)
        for at, space in enumerate(spaces):
            scores[at] = score_block(
                space, weighted, np.arange(len(rows)), negatives.items, True, None
            ).scores
        point, loss = _likeliest(scores, negatives, point)
        trials.append((round(loss, 3), power, np.exp(point[:-2])))
    _, power, mix = min(trials, key=lambda trial: trial[:2])
    return mix / mix.sum(), power


def _split(catalogue: Catalogue, records: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Hold out group rows if there are enough, else solo rows: the latest under `availability`, else any.

    The training records are moved to the front of `records`, and are not a copy.
    """
    present = np.bincount(records["row"])
    size, item, time, in_group, liking = (
        records[name][starts_of(present)[:-1]] for name in ("size", "item", "time", "in_group", "liking")
    )
    usable = (present == size) & (catalogue.item_of_code[item] >= 0)
    usable &= liking > NEUTRAL
    usable[records["row"][_is_a_crawlers(records, len(catalogue.shared.items))]] = False
    by_time = catalogue.availability is not None and bool((time > -EVER).any())
    usable &= (time > -EVER) | (not by_time)
    target = usable & (in_group == (np.sum(usable & in_group) >= _FEWEST_ROWS))
    if target.sum() < _FEWEST_ROWS:
        return records, records[:0]
    order = time if by_time else rng.random(len(time))
    unseen = order > np.quantile(order[target], 1 - _HELD_OUT_SHARE)
    unseen &= target | by_time
    held = rng.permutation(np.flatnonzero(unseen & target))[:_MOST_HELD_OUT]
    held = records[np.isin(records["row"], held[np.cumsum(size[held]) <= _MOST_MEMBERS])]
    unseen = unseen[records["row"]]
    reorder(records, np.argsort(unseen, kind="stable"))
    return records[: len(records) - unseen.sum()], held


def _is_a_crawlers(records: Array, items: int) -> Array:
    """Such a user would set everyone's weights, and each of their rows takes long to score."""
    is_busy = np.bincount(records["user"])[records["user"]] > LARGEST_BASKET
    busy = records[is_busy]
    baskets = incidence(busy["user"], busy["item"], (records["user"].max(initial=0) + 1, items), bool)
    return np.diff(baskets.indptr)[records["user"]] > LARGEST_BASKET


def _fit(untrained: Catalogue, sample: Sample, training: Array, names: list[str], mix: Array) -> Catalogue:
    shared, windows = untrained.shared, untrained.unfiltered.windows
    model = copy.copy(shared.preferences)
    assert isinstance(model, Blend)
    likes = np.maximum(training["liking"], 0).astype(np.float64) / training["size"]
    exposure = count_exposure(untrained, training, likes)
    model.learned = model.learned | learn_rates(
        exposure, model.shares_of_values(shared.values), len(shared.vocabulary), windows.restricted
    )
    model.learned |= learn_links(
        baskets_of(training, len(sample.user_ids), len(shared.items)), links_in(names)
    )
    model.learned |= {"components": np.array(names), "mix": mix}
    return Catalogue(SharedModel(shared.settings, model), None, untrained.availability)


def links_in(names: list[str]) -> set[str]:
    return {name.partition(" ")[2] for name in names} & {*LINKS}


def _profiles(catalogue: Catalogue, sample: Sample, training: Array, held: Array) -> Profiles:
    """Those that the `held` records need, as the fit job makes them, a run of users at a time."""
    shared, parts = catalogue.shared, [Profiles.nobody(catalogue.shared.preferences.width)]

    def records(kind: Kind, rows: Array) -> Records:
        weights = shared.preferences.row_weights(rows["weight"].astype(float), rows["time"])
        fields = {name: rows[name] for name in ("item", "context", "time")} | {
            "verdict": verdicts_of(weights)
        }
        return Records.of(kind, *distinct(sample.user_ids.take(rows["user"])), **fields, weight=weights)

    levels = [*shared.preferences.levels(held["context"]), shared.contexts.complete(held["context"])]
    held_ids = sample.user_ids.take(held["user"])
    runs = 1 + len(training) // 250_000
    run_of = np.where(np.isin(training["user"], held["user"]), training["user"] % runs, -1)
    for run in range(runs):
        rows = training[run_of == run]
        solo, together = rows[~rows["in_group"]], rows[rows["in_group"]]
        logs = {Kind.SOLO: solo} | ({Kind.SHARED_TASTE: together} if "shared_taste" in shared.taste else {})
        tastes = (learn_preferences(shared, records(kind, log)) for kind, log in logs.items() if len(log))
        learned = Profiles.total([parts[0], *tastes])
        if len(together):
            influences = learn_influences(catalogue, learned, records(Kind.GROUP, together), with_eq2=False)
            learned = Profiles.total([learned, influences])
        users = learned.users.find(held_ids)
        kept = np.setdiff1d([learned.find(users, level) for level in levels], -1)
        parts.append(learned.take(kept))
    return Profiles.total(parts)


def _negatives(
    catalogue: Catalogue, groups: Groups, rows: Array, excluded: csr_array, rng: np.random.Generator
) -> Negatives:
    """The items that equal weights rank highest, and a uniform draw that stands for all the others."""
    chosen, count = catalogue.item_of_code[rows["item"]], len(rows)
    filters = _filters(catalogue, rows, excluded)
    lists = catalogue.ranker.rank(groups, filters, Plan(_HARD_NEGATIVES, Average())).lists
    drawn = rng.integers(len(catalogue), size=(count, _RANDOM_NEGATIVES), dtype=np.int32)
    is_hard = np.arange(lists.items.shape[1]) < lists.lengths[:, None]
    keys = np.arange(count)[:, None] * len(catalogue)
    is_new = ~np.isin(keys + drawn, (keys + lists.items)[is_hard]) & are_eligible(filters, drawn)
    items = np.column_stack([chosen, lists.items, drawn])
    counts = np.column_stack([np.ones(count), is_hard, is_new * len(catalogue) / _RANDOM_NEGATIVES])
    return Negatives(Ragged.of(starts_of((counts > 0).sum(axis=1)), items[counts > 0]), counts[counts > 0])


def _excluded(catalogue: Catalogue, held: Array, rows: Array, training: Array, habits: Habits) -> csr_array:
    """[rows, items]: the chosen item, and those that are no negatives since a list would leave them out."""
    chosen = catalogue.item_of_code[rows["item"]]
    excluded = incidence(np.arange(len(rows)), chosen, (len(rows), len(catalogue)))

    def met_by(key: str, records: Array) -> csr_array:
        keys, index = np.unique(records[key], return_inverse=True)
        earlier = training[np.isin(training[key], keys)]
        items = catalogue.item_of_code[earlier["item"]]
        met = incidence(
            np.searchsorted(keys, earlier[key])[items >= 0], items[items >= 0], (len(keys), len(catalogue))
        )
        return incidence(np.searchsorted(rows["row"], records["row"]), index, (len(rows), len(keys))) @ met

    exclusion = habits.exclusion.for_groups if rows["in_group"][0] else habits.exclusion.for_one
    met = met_by("user", held) if exclusion is True else met_by("group_key", rows)
    # A log of counts lists each item once, though people return: its held-out rows cannot be their own items.
    if exclusion or (excluded * met).nnz < 0.01 * len(rows):
        excluded += met
    excluded.sort_indices()
    return excluded


def _filters(catalogue: Catalogue, rows: Array, excluded: csr_array) -> Filters:
    timed = rows["time"] > -EVER
    periods = np.column_stack([np.where(timed, rows["time"], -EVER), np.where(timed, rows["time"] + 1, EVER)])
    return catalogue.unfiltered._replace(
        periods=periods, excluded=Ragged.of(excluded.indptr, excluded.indices)
    )


def _above_0(scores: Array, softness: float) -> tuple[Array, Array | float]:
    """Scores that dislikes can make negative, bent smoothly to stay above 0; and the slope of that."""
    if not softness:
        return scores, 1.0
    root = np.hypot(scores, softness)
    bent = np.where(scores > 0, root + scores, softness**2 / (root + abs(scores))) / 2
    return bent, bent / root


def _likeliest(scores: Array, negatives: Negatives, start: Array) -> tuple[Array, float]:
    """The log weights, then the sharpness, most likely under P(item) ∝ (weights · scores) ** sharpness."""
    chosen, row = negatives.items.starts[:-1], row_ids(negatives.items.starts)

    softness = scores[-1, 0] if scores.min() < 0 else 0

    def loss(point: Array) -> tuple[float, Array]:
        mix, sharpness = np.exp(point[:-1]), point[-1]
        mixed, slope = _above_0(mix @ scores, softness)
        gap = np.log(mixed / mixed[chosen][row])
        odds = negatives.counts * np.exp(sharpness * gap)
        totals = np.add.reduceat(odds, chosen)
        pull = odds / totals[row]
        pull[chosen] -= 1
        return np.log(totals).mean(), np.append(
            sharpness * mix * (scores @ (pull * slope / mixed)), pull @ gap
        ) / len(chosen)

    bounds = [(-8, 8)] * len(scores) + [(0.5, 4)]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60})
    return best.x, best.fun
