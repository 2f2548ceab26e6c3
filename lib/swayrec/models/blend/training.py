"""What `blend` learns before the users' profiles: rates and links from all rows, and its weights from a sample."""

import copy
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swayrec.arrays.kernels import Array
from swayrec.data.habits import Exclusion
from swayrec.data.items import ItemIndex
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.in_memory import LogsInMemory
from swayrec.learning.sample import Sample
from swayrec.learning.shared_model import SharedModel
from swayrec.learning.training import HOUR, Hours, Learned, Logs, Rows, Training
from swayrec.models.blend.held_out import copies_of_withheld, find_copies, hold_out
from swayrec.models.blend.links import learn_links
from swayrec.models.blend.mixture import (
    COMMON,
    FACTORS,
    IN_COMPANY,
    ITEM_ROUTES,
    LINKS,
    NEAR,
    VIEWS,
    Evidence,
    Mixture,
    first_mixture,
    to_arrays,
)
from swayrec.models.blend.model import Blend
from swayrec.models.blend.profiles import PRIOR_ROWS
from swayrec.models.blend.rates import count_rows, counted_values, counts_shape, learn_dislikes, learn_rates
from swayrec.models.blend.split import FEWEST_ROWS, Split
from swayrec.models.blend.tuning import Tuned, tune

_TREND_HALF_LIVES = 8  # in the time that the last nine tenths of the rows span
_LEAST_SHOWN = 0.03
_MOST_RIVALS = 50_000


class Facts(NamedTuple):
    """What the driver knows of the logs."""

    solo_rows: int
    group_rows: int
    records: int
    exclusion: Exclusion


def train(model: Blend, training: Training) -> None:
    rows, most = training.rows, model.settings.sample_rows
    facts = Facts(
        rows.get("choices", 0), rows.get("group_choices", 0), training.records, training.habits.exclusion
    )
    if facts.records > most:
        learned = learn(training, facts)
    else:
        learned = training.on_sample(lambda *whole: learn(LogsInMemory(*whole), facts), most)
    model.learned = learned | learn_dislikes(training.likes, training.dislikes)


def learn(logs: Logs, facts: Facts) -> Learned:
    model, hours = _model_of(logs.catalogue), logs.hours()
    settings, rows, latest = model.settings, facts.solo_rows + facts.group_rows, hours.latest
    given = {name: model.learned[name] for name in {"scale"} & {*model.learned}} | {
        "latest": np.array(latest),
        "origin": np.array(latest),
        "trend_half_life": np.array(_trend_half_life(hours)),
        "counted_values": counted_values(model.contexts, len(model.items)),
        "prior_rows": PRIOR_ROWS,
        "trained_rows": model.items.rows,
    }
    model.learned, split = given, Split.of(hours, rows, settings.seed)
    sizes = len(model.preferences.attributes), len(model.contexts.names)
    first = first_mixture(
        Evidence(facts.solo_rows > 0, facts.group_rows > 0, len(hours.rows) > 1, *sizes), settings
    )

    def count(catalogue: Catalogue, rows: Rows) -> Array:
        likes = np.maximum(rows["liking"], 0).astype(float)
        kept = count_rows(catalogue, rows, likes * ~split.withholds(rows), min(split.cut, latest))
        return np.stack([count_rows(catalogue, rows, likes, latest), kept])

    counts, kept_counts = logs.sum_over_rows(count, (2, *counts_shape(logs.catalogue)), split.draws)
    can_tune = rows >= FEWEST_ROWS
    links, kept_links = learn_links(
        logs, _links_in(first), split if can_tune else None, facts.records, "factors" not in settings.without
    )
    tuned = _summary(model, first, None, None)
    if can_tune:
        model.learned = (
            given | kept_links | {"counts": kept_counts.astype(np.float32)}
        )  # sent with the catalogue
        del kept_links, kept_counts
        tuned = logs.on_sample(partial(_tune, split, first, facts.exclusion), settings.sample_rows)
    used = _links_in(Mixture(tuned["weights"].sum(axis=0), first.popularity, first.powers))
    links = {name: part for name, part in links.items() if name.partition("_")[0] in used}
    rates = learn_rates(counts, given["counted_values"], model.indexed_shares, len(model.vocabulary))
    return given | rates | links | tuned


def _model_of(catalogue: Catalogue) -> Blend:
    assert isinstance(catalogue.shared.preferences, Blend)
    return catalogue.shared.preferences


def _trend_half_life(hours: Hours) -> float:
    if not len(hours.rows):
        return float(HOUR)
    early = hours.last_times[np.searchsorted(np.cumsum(hours.rows), 0.1 * hours.rows.sum())]
    return max(float(HOUR), (hours.latest - early) / _TREND_HALF_LIVES)


def _links_in(mixture: Mixture) -> list[str]:
    return [kind for kind in LINKS if mixture.weights[:, ITEM_ROUTES.index(kind)].any()]


def _tune(
    split: Split, first: Mixture, exclusion: Exclusion, untrained: Catalogue, sample: Sample
) -> Learned:
    """The model in `untrained` has the links and the counts of the rows that are not withheld."""
    shared, records, before = untrained.shared, sample.records, _model_of(untrained)
    is_copy, is_withheld = find_copies(records), split.withholds(records)
    copies = records[copies_of_withheld(records, is_withheld, is_copy) & ~is_withheld]
    latest = min(split.cut, int(before.learned["latest"]))
    counts = before.learned["counts"] - count_rows(
        untrained, copies, np.maximum(copies["liking"], 0).astype(float), latest
    )
    rates = learn_rates(
        counts.clip(0), before.learned["counted_values"], before.indexed_shares, len(shared.vocabulary)
    )
    plain = first._replace(powers=0 * first.powers)
    model = copy.copy(before)  # with what it has cached about the items' attributes
    model.learned = before.learned | rates | to_arrays(plain, plain)
    items, tuned = _items_to_tune_on(shared.items, records["item"][is_withheld]), []
    catalogue = Catalogue(SharedModel(shared.settings, model), items, untrained.availability)
    for in_group, start in enumerate((first.alone(), first)):
        held = hold_out(catalogue, sample, split, is_copy, bool(in_group))
        tuned.append(held and tune(catalogue, held, start, exclusion, split.seed))
    return _summary(model, first, *tuned)


def _items_to_tune_on(index: ItemIndex, withheld: Array) -> pa.Table | None:
    """Of a large catalogue, the commonest and the withheld ones. The rest would fill memory, and rival few."""
    if index.described.sum() <= _MOST_RIVALS:
        return None
    is_kept = np.zeros(len(index), bool)
    is_kept[np.argsort(-index.rows * index.described, kind="stable")[:_MOST_RIVALS]] = is_kept[withheld] = (
        True
    )
    return index.table.filter(is_kept & index.described)


def _summary(model: Blend, first: Mixture, alone: Tuned | None, in_group: Tuned | None) -> Learned:
    """What is stored of the tuning. A side with too few rows to tune on borrows the other's mixture."""
    main = in_group or alone or Tuned(first, first.terms, (1.0, 0.0))
    for_groups, powers = main.mixture, main.member_powers
    if alone and not in_group:
        weights, factors = for_groups.weights.copy(), for_groups.powers.copy()
        weights[COMMON:], factors[IN_COMPANY] = first.weights[COMMON:], first.powers[IN_COMPANY]
        for_groups, powers = Mixture(weights, for_groups.popularity, factors), (1.0, 0.0)
    routes = [*ITEM_ROUTES, *(f"attribute {name}" for name in model.preferences.attributes)]
    parts = first.with_terms(main.parts)
    shown = {f"{VIEWS[view]} {routes[route]}": part for (view, route), part in np.ndenumerate(parts.weights)}
    shown = dict(sorted((shown | {"popularity": parts.popularity.sum()}).items(), key=lambda each: -each[1]))
    shown |= {
        f"{name} power": power
        for name, power in zip([*FACTORS, *model.contexts.names], main.mixture.powers, strict=True)
    }
    shown = {name: value for name, value in shown.items() if abs(value) >= _LEAST_SHOWN} | {
        "sway power": powers[0]
    }
    shown |= {"rows power": powers[1]} if powers[1] else {}
    links_part = max(
        first.with_terms(each.parts).weights[:, NEAR : NEAR + len(LINKS)].sum()
        for each in (main, alone or main)
    )
    return to_arrays((alone or main).mixture.alone(), for_groups) | {
        "sway_power": np.array(powers[0]),
        "rows_power": np.array(powers[1]),
        "links_part": np.array(links_part),
        "tuned_names": np.array([*shown]),
        "tuned": np.array([*shown.values()]),
    }
