"""A mixture of estimates of the chance that a user picks an item while it is available. See docs/guides/blend.md."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Sparse, row_ids, scale_rows, starts_of
from swayrec.data.contexts import NOWHERE, UNIVERSAL
from swayrec.data.profiles import Profiles, Total
from swayrec.data.vocabulary import OWN
from swayrec.learning.features import BY_EVERYONE, BY_ITEM, BY_VALUE, Features
from swayrec.learning.preference_model import PreferenceModel
from swayrec.learning.training import Training
from swayrec.models.blend.settings import BlendSettings

LOGS = ("solo", "group")
LINKS = ("near", "ridge", "factors")
CONTEXT_PRIOR_ROWS = 10.0
_FOR_DISLIKES = 0.2  # the weight of "popularity for dislikes", beside mixing weights that sum to 1
_AVERSION = 4.0  # how much more a disliked attribute value counts
_DAY = 86_400e6


class Blend(PreferenceModel):
    """Features: for each log, the indexed items and then the attribute values; then a constant.

    With ratings there is one more: the share of the user's ratings that are dislikes. Those say what to avoid and
    not what to offer, so popularity takes their place.

    A profile holds the user's shares of each, and the mixing weights lie in the items' vectors.
    """

    Settings = BlendSettings
    learns_from = ("choices", "log", "group_choices")
    default_method = "sway"
    composed = True

    def train(self, training: Training) -> None:
        from swayrec.models.blend.training import (
            train,  # imports SciPy's optimisers, which serving does not need
        )

        train(self, training)

    @property
    def _items(self) -> int:
        return len(self.learned["boost"])

    @property
    def _log_width(self) -> int:
        return self._items + len(self.vocabulary)

    @property
    def width(self) -> int:
        return len(LOGS) * self._log_width + len(self._general)

    @property
    def _general(self) -> tuple[str, ...]:
        """The components that stand for no item or value, with a feature each."""
        return ("popularity", "popularity for dislikes") if self.scale else ("popularity",)

    @property
    def fine_features(self) -> Array:
        if self.scale:  # a dislike is a negative entry
            return super().fine_features
        return np.append(np.tile(np.arange(self._log_width) < self._items, len(LOGS)), False)

    def shares_of_values(self, values: csr_array) -> list[csr_array]:
        """For each attribute, [items, vocabulary]: an item's values of it, sharing a weight of 1."""
        held = (
            values @ diags_array((self.vocabulary.attribute == at) * 1.0)
            for at in range(len(self.preferences.attributes))
        )
        return [scale_rows(matrix, matrix.sum(axis=1)) for matrix in held]

    def rates(self, shares: list[csr_array], codes: Array) -> Array:
        """The chance that anyone picks each item while it is available. A new item has that of its kind."""
        log_ratio = sum((matrix @ self.learned["log_ratio"] for matrix in shares), np.zeros(len(codes)))
        return self.learned["base_rate"] * np.exp(log_ratio) * np.append(self.learned["boost"], 1)[codes]

    def _in_log(self, log: str, items: csr_array | None = None, values: csr_array | None = None) -> csr_array:
        """Move columns that stand for the indexed items, or for values, to their features in one log."""
        matrix = values if items is None else items
        assert matrix is not None
        first = LOGS.index(log) * self._log_width + (self._items if items is None else 0)
        return csr_array((matrix.data, matrix.indices + first, matrix.indptr), (matrix.shape[0], self.width))

    def _on_general(self, name: str, values: Array) -> csr_array:
        """A row for each value, which holds it on that one feature."""
        features = np.full(len(values), len(LOGS) * self._log_width + self._general.index(name))
        return csr_array((values, features, np.arange(len(values) + 1)), (len(values), self.width))

    def components(self, values: csr_array, codes: Array, wanted: list[str]) -> list[csr_array]:
        """The items' vectors for each of the `wanted` components alone, named as in `component_names`."""
        shares, learned, known = self.shares_of_values(values), self.learned, codes >= 0
        rates = self.rates(shares, codes)
        seen = csr_array(
            (learned["seen"][codes[known]], codes[known], starts_of(known)), (len(codes), self._items)
        )

        def component(name: str) -> csr_array:
            log, _, route = name.partition(" ")
            if name in self._general:
                return self._on_general(name, rates)
            if route == "item":
                return self._in_log(log, seen)
            if route in LINKS:
                parts = (learned[f"{route}_{part}"] for part in ("weights", "sources", "starts"))
                return self._in_log(log, seen @ csr_array(tuple(parts), (self._items, self._items)))
            held = shares[self.preferences.attributes.index(route.removeprefix("attribute "))]
            return self._in_log(
                log, values=csr_array(diags_array(rates) @ held @ diags_array(learned["lift"]))
            )

        return [component(name) for name in wanted]

    def component_names(self, logs: list[str]) -> list[str]:
        links = LINKS if self.settings.links else ()
        routes = ["item", *links, *(f"attribute {name}" for name in self.preferences.attributes)]
        return [*(f"{log} {route}" for log in logs for route in routes), "popularity"]

    @property
    def tuned(self) -> dict[str, float]:
        mix = dict(zip(self.learned["components"].tolist(), self.learned["mix"].tolist(), strict=True))
        return mix | {"sway power": float(self.learned["sway_power"])}

    def item_vectors(self, values: csr_array, codes: Array) -> csr_array:
        total = csr_array((len(codes), self.width))
        for name, weight in zip(self.learned["components"].tolist(), self.learned["mix"], strict=True):
            total += weight * self.components(values, codes, [name])[0]
        if "disfavour" in self.learned:
            total += _FOR_DISLIKES * self.components(values, codes, [self._general[-1]])[0]
            total = csr_array(diags_array(np.append(self.learned["approval"], 1)[codes]) @ total)
            total -= self._on_general("popularity", np.append(self.learned["disfavour"], 0)[codes])
        return total

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        shares = sum(self.shares_of_values(values), csr_array(values.shape))
        chosen = hstack([eye_array(self._items, format="csr"), shares], format="csr")
        taste = {"solo": self._in_log("solo", chosen)}
        return taste | {"shared_taste": self._in_log("group", chosen)} if self.settings.group_taste else taste

    def row_weights(self, weights: Array, times: Array) -> Array:
        weights = np.copysign(np.log1p(abs(weights)), weights)
        if half_life := self.settings.half_life_days:
            ages = np.where(times > -(2**62), (self.learned["latest"] - times.astype(float)) / _DAY, 0)
            weights *= 0.5 ** np.clip(ages / half_life, 0, 200)
        return weights

    def levels(self, contexts: Array) -> list[Array]:
        """Universal, each single condition, and with several dimensions the complete context."""
        singles = list((self.contexts.digits(contexts) * self.contexts.strides).T)
        specific = [*singles, self.contexts.complete(contexts)] if len(singles) > 1 else singles
        return [
            np.full(len(contexts), UNIVERSAL),
            *(np.where(level == UNIVERSAL, NOWHERE, level) for level in specific),
        ]

    def compose(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        """Each level is shrunk toward the more general by its rows: complete → single conditions → universal."""
        levels = np.column_stack(self.levels(contexts))
        rows = profiles.find(np.repeat(users, levels.shape[1]), levels.ravel()).reshape(levels.shape)
        solo, both = (
            np.where(rows >= 0, profiles.totals[rows, total], 0)
            for total in (Total.SOLO_ROWS, Total.EVIDENCE)
        )
        parts = np.stack([solo, both - solo], axis=2)
        parts /= parts + CONTEXT_PRIOR_ROWS
        singles = slice(1, 1 + len(self.contexts.names))
        parts[:, singles] /= np.maximum(1, (levels[:, singles] != NOWHERE).sum(axis=1))[:, None, None]
        if len(self.contexts.names) > 1:
            parts[:, singles] *= 1 - parts[:, -1:]
        parts[:, 0] = 1 - parts[:, 1:].sum(axis=1)
        starts, features, shares = _mix_levels(profiles.sum_rows, rows, parts, self._items, self._log_width)
        composed = csr_array((shares, features, starts), (len(users), self.width))
        return self._heeding_dislikes(composed) if self.scale else composed

    def _heeding_dislikes(self, composed: csr_array) -> csr_array:
        """A value that a user dislikes on balance counts for more, as far as they like other things."""
        roles, user = self._features.roles[composed.indices], row_ids(composed.indptr)
        disliked = np.bincount(user, np.maximum(-composed.data, 0) * (roles == BY_ITEM), composed.shape[0])
        averse = (roles == BY_VALUE) & (composed.data < 0)
        composed.data[averse] *= 1 + _AVERSION * np.maximum(1 - disliked[user[averse]], 0)
        return composed + self._on_general(self._general[-1], disliked)

    def lift_vectors(self, values: csr_array, codes: Array, vectors: csr_array) -> csr_array:
        """Solo taste only, and no links: both of the others were learned from the very choice being judged."""
        names = [name for name in self.component_names(["solo"])[:-1] if name.partition(" ")[2] not in LINKS]
        total = sum(self.components(values, codes, names), csr_array(vectors.shape))
        return scale_rows(total, len(names) * self.rates(self.shares_of_values(values), codes))

    def lift_baselines(self, profiles: csr_array, mean: Array) -> Array:
        has_solo_taste = np.bincount(
            row_ids(profiles.indptr), profiles.indices < self._items, profiles.shape[0]
        )
        return np.where(has_solo_taste > 0, 1.0, 0.0)

    @cached_property
    def _features(self) -> Features:
        values = csr_array(diags_array((self.vocabulary.attribute != OWN) * 1.0))
        values.eliminate_zeros()
        blank, constant = (
            csr_array((rows, len(self.vocabulary))) for rows in (self._items, len(self._general))
        )
        one_log = np.append(np.arange(self._items), np.full(len(self.vocabulary), -1))
        items = np.append(np.tile(one_log, len(LOGS)), [-1] * len(self._general))
        roles = np.where(items >= 0, BY_ITEM, BY_VALUE)
        roles[-len(self._general) :] = BY_EVERYONE
        held = vstack([blank, values, blank, values, constant], format="csr")
        return Features(held, roles, items, effect_threshold=0.25)  # contexts are shrunk, so little is noise

    def describe_features(self) -> Features:
        return self._features

    def feature_names(self) -> pa.Table:
        names = super().feature_names()
        items = pa.table({"attribute": pa.repeat("item_id", self._items), "value": self.items.ids})
        one_log = pa.concat_tables([items, names.slice(self._items, len(self.vocabulary))])
        named = pa.concat_tables(
            [one_log, one_log, pa.table({"attribute": self._general, "value": [""] * len(self._general)})]
        )
        logs = pa.array([*LOGS, None]).take(np.minimum(np.arange(self.width) // self._log_width, len(LOGS)))
        return named.append_column("log", logs)


@kernel
def _mix_levels(sums: Sparse, rows: Array, parts: Array, items: int, log_width: int) -> Sparse:
    """Profile p is Σ parts[p, level, log] × the shares of stored row rows[p, level] in that log, and a constant."""
    most = len(rows)
    for row in rows.ravel():
        most += sums.starts[row + 1] - sums.starts[row] if row >= 0 else 0
    starts, features, shares = np.zeros(len(rows) + 1, np.int64), np.empty(most, np.int32), np.empty(most)
    dense, scales, end = np.zeros(2 * log_width), np.empty(2), 0
    for profile in range(len(rows)):
        for level, row in enumerate(rows[profile]):
            first, last = (sums.starts[row], sums.starts[row + 1]) if row >= 0 else (0, 0)
            solo, group = 1e-300, 1e-300
            for at in range(first, last):
                feature = sums.features[at]
                solo += abs(sums.values[at]) if feature < items else 0.0
                group += abs(sums.values[at]) if log_width <= feature < log_width + items else 0.0
            scales[0], scales[1] = parts[profile, level, 0] / solo, parts[profile, level, 1] / group
            for at in range(first, last):
                feature = sums.features[at]
                share = sums.values[at] * scales[np.int64(feature >= log_width)]
                features[end] = feature
                end += dense[feature] == 0 and share != 0
                dense[feature] += share
        for at in range(starts[profile], end):
            shares[at], dense[features[at]] = dense[features[at]], 0.0
        features[end], shares[end] = 2 * log_width, 1.0
        end += 1
        starts[profile + 1] = end
    return Sparse(starts, features[:end], shares[:end])
