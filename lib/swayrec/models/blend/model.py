"""A mixture of estimates of the chance that a user picks an item while it is available. See docs/guides/blend.md."""

from collections.abc import Callable
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Sparse, added_rows, compressed, lengths_of, row_ids, scale_rows, starts_of
from swayrec.data.contexts import NOWHERE, UNIVERSAL
from swayrec.data.profiles import Profiles, distinct_pairs
from swayrec.data.vocabulary import OWN
from swayrec.learning.features import BY_EVERYONE, BY_ITEM, BY_VALUE, Features
from swayrec.learning.preference_model import PreferenceModel
from swayrec.learning.training import Training
from swayrec.models.blend import format_1, nightly
from swayrec.models.blend.links import link_matrix
from swayrec.models.blend.mixture import (
    ALONE,
    COMMON,
    FACTORS,
    IN_GROUP,
    ITEM,
    ITEM_ROUTES,
    LINKS,
    REPEAT,
    SOLO_IN_CONTEXT,
    VIEWS,
    Mixture,
)
from swayrec.models.blend.profiles import GENERAL, LOGS, History, common_profiles, member_profiles
from swayrec.models.blend.rates import BY_GROUPS, FIRST_CONDITION, LATELY, condition_rows
from swayrec.models.blend.settings import BlendSettings
from swayrec.ranking.postings import Sections
from swayrec.ranking.scales import NO_ITEM_SCALES, ItemScales

_FOR_DISLIKES = 0.2  # the weight of "popularity for dislikes", beside mixing weights that sum to 1
_IN_UNIT = 0.6  # the power of a value's lift
_DAY = 86_400e6
_ITEMS_AT_ONCE = 1 << 14  # SciPy takes thrice a matrix's memory to put it together


class Blend(PreferenceModel):
    """The items' vectors hold what is learned of items, and the profiles hold the mixing weights.

    profiles.py lists the features. What multiplies the mixture is in `item_scales`.
    """

    Settings = BlendSettings
    learns_from = ("choices", "log", "group_choices")
    default_method = "sway"
    composed = incremental = True

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        if "components" in self.learned:
            self.learned = format_1.migrated(
                self.learned, self.preferences.attributes, len(self.contexts.names)
            )

    # Learning

    def train(self, training: Training) -> None:
        # It imports SciPy's optimisers, which serving does not need.
        from swayrec.models.blend.training import train

        train(self, training)

    def refit_reason(self, new_rows: Array, latest: int | None) -> str | None:
        return nightly.refit_reason(self, new_rows, latest)

    def add_rows(self, training: Training) -> str:
        return nightly.add_rows(self, training)

    @property
    def tuned(self) -> dict[str, float]:
        return dict(zip(self.learned["tuned_names"].tolist(), self.learned["tuned"].tolist(), strict=True))

    def mixture(self, side: int) -> Mixture:
        return Mixture(*(self.learned[name][side] for name in Mixture._fields))

    @property
    def sums_width(self) -> int:
        return len(LOGS) * len(self.items)

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        every = eye_array(self.sums_width, format="csr")
        return {"solo": every[::2]} | ({"shared_taste": every[1::2]} if self.settings.group_taste else {})

    def row_weights(self, weights: Array, times: Array) -> Array:
        """Ages count from the last full fit, so that the sums of later nights add to its own."""
        weights = np.copysign(np.log1p(abs(weights)), weights)
        if half_life := self.settings.half_life_days:
            times = np.where(
                times > -(2**62), np.minimum(times, self.learned["latest"]), self.learned["origin"]
            )
            weights *= 0.5 ** np.minimum((self.learned["origin"] - times) / _DAY / half_life, 200)
        return weights

    @property
    def latest_until(self) -> int:
        return int(self.learned["latest"])

    def read_profiles(self, stored: pa.Table) -> Profiles:
        if "format_1" not in self.learned:
            return super().read_profiles(stored)
        sizes = len(self.items), len(self.vocabulary)
        return format_1.with_todays_sums(
            Profiles.from_arrow(stored, format_1.stored_width(*sizes), sizes[0]), *sizes
        )

    # Items

    @property
    def _item_features(self) -> int:
        return len(ITEM_ROUTES) * len(self.items)

    @property
    def width(self) -> int:
        return self._item_features + len(self.vocabulary) + len(GENERAL)

    @property
    def sections(self) -> Sections:
        """Each attribute is a family, and so is each general feature. In all, an entry is about its item's rate.

        A rare value has a high lift. With all of that in its unit, one play would loosen a member's every bound.
        """
        attributes, attribute = len(self.preferences.attributes), self.vocabulary.attribute
        lift = np.where(self.learned["lift"] > 0, self.learned["lift"], 1)
        usual = np.divide(
            *(np.bincount(attribute - OWN, lift**-power)[attribute - OWN] for power in (_IN_UNIT, 1))
        )
        units = np.append(lift**_IN_UNIT * usual, [1, _FOR_DISLIKES, 1e-300])
        family = np.append(attribute.clip(0, attributes), attributes + np.arange(len(GENERAL)))
        return Sections(self._item_features, family.astype(np.int32), units)

    def shares_of_values(self, values: csr_array) -> list[csr_array]:
        """For each attribute, [items, vocabulary]: an item's values of it, sharing a weight of 1."""
        held = (
            values @ diags_array((self.vocabulary.attribute == at) * 1.0)
            for at in range(len(self.preferences.attributes))
        )
        return [scale_rows(matrix, matrix.sum(axis=1)) for matrix in held]

    @cached_property
    def indexed_shares(self) -> list[csr_array]:
        return self.shares_of_values(self.indexed_values)

    def _held(self, values: csr_array) -> csr_array:
        return sum(self.shares_of_values(values), csr_array(values.shape))

    def _rates(self, held: csr_array, codes: Array) -> Array:
        """The chance that anyone picks each item while it is available. A new item has that of its kind."""
        learned = self.learned
        return (
            learned["base_rate"] * np.exp(held @ learned["log_ratio"]) * np.append(learned["boost"], 1)[codes]
        )

    def _vectors(self, held: csr_array, codes: Array, with_links: bool, general: Array) -> csr_array:
        items, learned, known = len(self.items), self.learned, codes >= 0
        seen = np.where(known, learned["seen"][codes], 0)
        own = compressed(seen[known], codes[known].astype(np.int32), starts_of(known), (len(codes), items))
        links = (link_matrix(learned if with_links else {}, kind, items)[codes.clip(0)] for kind in LINKS)
        linked = (csr_array(diags_array(seen) @ each) for each in links)
        by_value = csr_array(diags_array(self._rates(held, codes)) @ held @ diags_array(learned["lift"]))
        return hstack([own, *linked, by_value, csr_array(general)], format="csr")

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        """With the factors that hold for a person alone in any context."""
        runs = (
            slice(first, first + _ITEMS_AT_ONCE) for first in range(0, max(1, len(codes)), _ITEMS_AT_ONCE)
        )
        return vstack([self._some_vectors(values[run], codes[run]) for run in runs], format="csr")

    def _some_vectors(self, values: csr_array, codes: Array) -> csr_array:
        held, learned = self._held(values), self.learned
        rates = self._rates(held, codes)
        approval, disfavour = np.ones(len(codes)), np.zeros(len(codes))
        if "approval" in learned:
            approval = np.where(codes >= 0, learned["approval"][codes], 1)
            disfavour = np.where(codes >= 0, learned["disfavour"][codes], 0)
        general = [rates, rates * _FOR_DISLIKES * ("approval" in learned), -disfavour / approval]
        vectors = self._vectors(held, codes, True, np.column_stack(general))
        if (powers := self.mixture(ALONE).powers[:REPEAT]).any():
            approval *= np.exp((powers[:, None] * self.log_factors(values, codes)[:REPEAT]).sum(axis=0))
        vectors.data *= np.repeat(approval, np.diff(vectors.indptr))
        return vectors

    def appeal_vectors(self, values: csr_array, codes: Array) -> csr_array:
        """Where an item's links lead, itself included. Links lean to popular items, which says little here."""
        items, known = len(self.items), codes >= 0
        links = csr_array(link_matrix(self.learned, "near", items).T)[codes.clip(0)].astype(float)
        links = scale_rows(links, np.where(known, 1, np.inf)) @ diags_array((self.items.rows + 1.0) ** -0.5)
        own = np.where(known, links.max(axis=1).toarray().ravel(), 0)
        return links + csr_array((own, codes.clip(0), np.arange(len(codes) + 1)), links.shape)

    def log_factors(self, values: csr_array, codes: Array) -> Array:
        """[the first three FACTORS and then the counted conditions, items]: the logarithm of each, before its power."""
        held, learned = self._held(values), self.learned
        lifts = np.where(codes >= 0, learned["item_lifts"][:, codes], 0) + (held @ learned["value_lifts"].T).T
        rate = np.log(self._rates(held, codes) / learned["base_rate"])
        return np.vstack([rate, lifts[LATELY], lifts[BY_GROUPS], lifts[FIRST_CONDITION:]])

    def item_scales(self, values: csr_array, codes: Array) -> ItemScales:
        """Rows: for a person alone, then for a group, one for any context and one for each counted condition."""
        alone, in_group = self.learned["powers"]
        if np.array_equal(alone, in_group) and not alone[REPEAT:].any():
            return NO_ITEM_SCALES
        logs, counted = self.log_factors(values, codes), self.learned["counted_values"]
        tables, peaks = [], np.ones(len(codes))
        for powers in (alone, in_group):
            general = ((powers - alone)[:REPEAT, None] * logs[:REPEAT]).sum(axis=0)
            by_condition = np.repeat(powers[len(FACTORS) :], counted)[:, None] * logs[REPEAT:]
            tables.append(table := np.exp(np.vstack([general, by_condition])).astype(np.float32))
            highest = [rows.max(axis=0, initial=1) for rows in np.split(table[1:], np.cumsum(counted)[:-1])]
            peaks = np.maximum(peaks, np.prod([table[0], *highest], axis=0, dtype=float))
        return ItemScales(np.vstack(tables), peaks)

    @cached_property
    def _scale_rows_in(self) -> Callable[[Array], Array]:
        counted = self.learned["counted_values"]

        def for_each_side(contexts: Array) -> Array:
            firsts = np.broadcast_to([[0], [1 + counted.sum()]], (len(contexts), 2, 1))
            conditions = condition_rows(self.contexts.digits(contexts), counted)[:, None]
            rows = np.where(conditions >= 0, firsts + 1 + conditions, 0)
            return np.concatenate([firsts, rows], axis=2).astype(np.int32)

        return self.contexts.tabulated(for_each_side)

    def scale_rows(self, contexts: Array, is_group: Array) -> Array:
        return self._scale_rows_in(contexts)[np.arange(len(contexts)), is_group.view(np.int8)]

    @property
    def repeat_penalty(self) -> float:
        return float(np.exp(self.learned["powers"][IN_GROUP, REPEAT]))

    # Profiles

    def levels(self, contexts: Array) -> list[Array]:
        """Universal, each single condition, and with several dimensions the complete context."""
        singles = list((self.contexts.digits(contexts) * self.contexts.strides).T)
        specific = [*singles, self.contexts.complete(contexts)] if len(singles) > 1 else singles
        return [
            np.full(len(contexts), UNIVERSAL),
            *(np.where(level == UNIVERSAL, NOWHERE, level) for level in specific),
        ]

    @cached_property
    def _levels_of(self) -> Callable[[Array], Array]:
        return self.contexts.tabulated(lambda contexts: np.column_stack(self.levels(contexts)))

    @cached_property
    def _values(self) -> tuple[Sparse, Array]:
        held = reduce(add, self.indexed_shares or [csr_array((len(self.items), len(self.vocabulary)))])
        return Sparse.of(held), np.array(self.vocabulary.attribute, np.int64)

    def _history(self, profiles: Profiles, prior_rows: Array) -> History:
        latest = profiles.latest_items, profiles.latest.data
        return History(profiles.totals, profiles.sum_rows, *latest, prior_rows, *self._values)

    def _mix(
        self, history: History, profiles: Profiles, users: Array, contexts: Array, mixture: Mixture
    ) -> Sparse:
        levels = self._levels_of(contexts)
        rows = profiles.find(users.repeat(levels.shape[1]), levels.ravel()).reshape(levels.shape)
        return member_profiles(history, rows, levels != NOWHERE, mixture.weights, mixture.popularity)

    def compose(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        history = self._history(profiles, self.learned["prior_rows"])
        return self._mix(history, profiles, users, contexts, self.mixture(ALONE)).matrix(self.width)

    def compose_groups(
        self, profiles: Profiles, starts: Array, users: Array, contexts: Array
    ) -> tuple[Sparse, Array]:
        sizes = lengths_of(starts)
        if sizes.max(initial=0) < 2:
            return self.mix_groups(profiles, starts, users, contexts, self.mixture(ALONE))
        if sizes.min() > 1:
            return self.mix_groups(profiles, starts, users, contexts, self.mixture(IN_GROUP))
        every, parts = np.empty(len(users), np.int64), list[csr_array]()
        for wanted in (sizes > 1, sizes < 2):
            members = wanted.repeat(sizes)
            vectors, rows = self.compose_groups(
                profiles, starts_of(sizes[wanted]), users[members], contexts[wanted]
            )
            every[members] = rows + sum(part.shape[0] for part in parts)
            parts.append(vectors.matrix(self.width))
        return Sparse.of(vstack(parts, format="csr")), every

    def mix_groups(
        self, profiles: Profiles, starts: Array, users: Array, contexts: Array, mixture: Mixture
    ) -> tuple[Sparse, Array]:
        """As `compose_groups`, by one mixture. What the members have in common is part of each one's profile."""
        history, request = self._history(profiles, self.learned["prior_rows"]), row_ids(starts)
        *pairs, rows = distinct_pairs(users, contexts[request])
        vectors = self._mix(history, profiles, pairs[0], pairs[1], mixture)
        if not np.count_nonzero(mixture.weights[COMMON:]):
            return vectors, rows
        common = common_profiles(history, starts, profiles.user_starts[users], mixture.weights)
        return added_rows(vectors, rows, common, request, self.width), np.arange(len(rows))

    def _shares(self, profiles: Profiles, users: Array, contexts: Array, log: int) -> csr_array:
        """Each user's plain shares of items and values in one log, however few rows are behind them."""
        weights = np.zeros((len(VIEWS), len(ITEM_ROUTES) + len(self.preferences.attributes)))
        weights[SOLO_IN_CONTEXT + log, ITEM] = weights[SOLO_IN_CONTEXT + log, len(ITEM_ROUTES) :] = 1
        mixture = Mixture(weights, np.zeros(2), np.zeros(0))
        return self._mix(self._history(profiles, np.zeros(3)), profiles, users, contexts, mixture).matrix(
            self.width
        )

    # Sway goes by solo taste, and no links: both of the others were learned from the very choice being judged.

    def lift_profiles(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        return self._shares(profiles, users, contexts, LOGS.index("solo"))

    def lift_vectors(self, values: csr_array, codes: Array) -> csr_array:
        held = self._held(values)
        vectors = self._vectors(held, codes, False, np.zeros((len(codes), len(GENERAL))))
        return scale_rows(vectors, (1 + len(self.preferences.attributes)) * self._rates(held, codes))

    def lift_baselines(self, profiles: csr_array, mean: Callable[[], Array]) -> Array:
        solo_items = np.bincount(
            row_ids(profiles.indptr), profiles.indices < len(self.items), profiles.shape[0]
        )
        return np.where(solo_items > 0, 1.0, 0.0)

    # Explanations and views

    def describe_features(self) -> Features:
        values = csr_array(diags_array((self.vocabulary.attribute != OWN) * 1.0))
        values.eliminate_zeros()
        sizes = self._item_features, len(self.vocabulary), len(GENERAL)
        held = vstack([csr_array(sizes[:2]), values, csr_array((len(GENERAL), sizes[1]))], format="csr")
        items = np.append(np.tile(np.arange(len(self.items)), len(ITEM_ROUTES)), np.full(sum(sizes[1:]), -1))
        roles = np.repeat([BY_ITEM, BY_VALUE, BY_EVERYONE], sizes)
        return Features(held, roles, items, effect_threshold=0.25)  # contexts are shrunk, so little is noise

    @property
    def _named_features(self) -> Array:
        return np.append(np.arange(len(self.items)), self._item_features + np.arange(len(self.vocabulary)))

    def preferences_of(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        shares = (self._shares(profiles, users, contexts, log) for log in range(len(LOGS)))
        return hstack([each[:, self._named_features] for each in shares], format="csr")

    def feature_names(self) -> pa.Table:
        items = pa.table({"attribute": pa.repeat("item_id", len(self.items)), "value": self.items.ids})
        named = pa.concat_tables(
            [items, super().feature_names().slice(self._item_features, len(self.vocabulary))]
        )
        return pa.concat_tables(named.append_column("log", pa.repeat(log, len(named))) for log in LOGS)
