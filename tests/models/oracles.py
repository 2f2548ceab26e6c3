"""`blend`, `camf`, `given` and `sway` as the manual describes them, slowly, from the raw rows.

What an optimiser finds is taken from the model: `blend`'s mixing weights and power, and `camf`'s terms.
"""

import math
from collections import Counter, defaultdict
from functools import cache
from statistics import mean
from zoneinfo import ZoneInfo

import numpy as np

from tests.models.reference import ATTRIBUTES, Reference, context_of, values_of


def conditions_of(row):
    """The conditions that a row has, which may be fewer than a whole context's."""
    clock = row.get("time") and f"{row['time'].astimezone(ZoneInfo('Europe/Rome')):%H:%M}"
    found = {
        "slot": clock and ("day" if "07:00" <= clock < "20:30" else "night"),
        "company": row.get("company"),
    }
    return frozenset((name, value) for name, value in found.items() if value)


def whole(row):
    return conditions_of(row) if context_of(row) else frozenset()


class Sway:
    """A subclass gives `known` users, `score`, and the `lift` of a group's choice or None if it says nothing."""

    def __init__(self, world, recommender):
        self.world, self.shared = world, recommender.catalogue.shared
        self.learned = self.shared.preferences.learned
        self.at_fit = {item["item_id"]: values_of(item) for item in world.items}
        held = set().union(*self.at_fit.values())
        self.now = {item["item_id"]: values_of(item) & held for item in world.items_now}
        self.solo = [row for row in world.choices if row["weight"] >= 2]
        self.credits = defaultdict(list)

    def learn_sway(self):
        for row in self.world.group_choices:
            is_judged = row["item_id"] in self.at_fit and (row["time"] or not self.world.availability)
            for user in {*row["members"]} & self.known if is_judged else ():
                if (lift := self.lift(user, row)) is not None:
                    for context in {None, self.judged_in(user, row)}:
                        self.credits[user, context].append((lift + 0.05) / (lift + 1.05))
        self.everyone = mean(
            credit for (_, context), credits in self.credits.items() if context is None for credit in credits
        )

    def judged_in(self, user, row):
        return context_of(row)

    def sway(self, user, context):
        prior = self.sway(user, None) if context else self.everyone
        credits = self.credits.get((user, context), [])
        return (sum(credits) + 5 * prior) / (len(credits) + 5)

    def weights(self, request):
        power = float(self.learned.get("sway_power", 1))
        sways = {
            user: self.sway(user, self.judged_in(user, request)) ** power
            for user in {*request["members"]} & self.known
        }
        return {user: sway / sum(sways.values()) for user, sway in sways.items()}

    def lift(self, user, row):
        """The item's score over the mean item's."""
        asked = row if self.judged_in(user, row) else {}
        scores = {item: self.score(user, asked, item, self.at_fit) for item in self.at_fit}
        return max(scores[row["item_id"]], 0) / mean(scores.values()) if mean(scores.values()) > 0 else None


def given_scores(world):
    """Universal ones, and for even users others for a night with the family."""
    pairs = sorted({(row["user_id"], row["item_id"]) for row in world.choices})
    rows = [
        {"user_id": u, "item_id": i, "slot": None, "company": None, "score": (u * i) % 7 - 2.1}
        for u, i in pairs
    ]
    night = {"slot": "night", "company": "family"}
    return rows + [row | night | {"score": 3.0 - row["score"]} for row in rows if row["user_id"] % 2 == 0]


class GivenOracle(Sway):
    def __init__(self, world, recommender):
        super().__init__(world, recommender)
        self.scores = defaultdict(dict)
        for row in given_scores(world):
            self.scores[row["user_id"], row["slot"] and (row["slot"], row["company"])][row["item_id"]] = row[
                "score"
            ]
        self.known = {user for user, _ in self.scores}
        self.learn_sway()

    def judged_in(self, user, row):
        return context_of(row) if (user, context_of(row)) in self.scores else None

    def score(self, user, request, item, values=None):
        return self.scores[user, self.judged_in(user, request)].get(item, 0)


class CamfOracle(Sway):
    def __init__(self, world, recommender):
        super().__init__(world, recommender)
        profiles, vocabulary = recommender.profiles, self.shared.vocabulary
        self.known = {row["user_id"] for row in self.solo}
        self.users = {
            user: profiles.sums[[profiles.user_starts[profiles.users.of[str(user)]]]].toarray()[0]
            for user in self.known
        }
        names = zip(
            vocabulary.attribute_names(list(ATTRIBUTES)).to_pylist(),
            vocabulary.values.to_pylist(),
            strict=True,
        )
        self.value_code = {name: code for code, name in enumerate(names)}
        self.raters = Counter(item for _, item in {(row["user_id"], row["item_id"]) for row in self.solo})
        self.learn_sway()

    def score(self, user, request, item, values=None):
        terms, (factors, (bias, *own_effects)) = self.learned, np.split(self.users[user], [32])
        conditions = [self.shared.contexts.condition_names.index(each) for each in conditions_of(request)]
        rating = terms["global_mean"] + bias + sum(own_effects[each] for each in conditions)
        for value in map(self.value_code.get, (values or self.now)[item]):
            rating += terms["value_baseline"][value] + terms["value_effects"][value, conditions].sum()
        if (code := self.shared.items.codes.of.get(str(item))) is not None:
            rating += factors @ terms["item_factors"][code] + terms["item_baseline"][code]
            rating += terms["item_effects"][code, conditions].sum()
        return float(rating - 2 * terms["validation_rmse"] / math.sqrt(1 + self.raters[item]))


class BlendOracle(Sway):
    def __init__(self, world, recommender):
        super().__init__(world, recommender)
        self.logs = {
            "solo": [row | {"members": [row["user_id"]]} for row in self.solo],
            "group": world.group_choices,
        }
        self.rows = self.logs["solo"] + self.logs["group"]
        self.known = {user for row in self.rows for user in row["members"]}
        self.items = sorted({*self.at_fit, *(row["item_id"] for row in world.choices + world.group_choices)})
        self.mix = dict(zip(self.learned["components"].tolist(), self.learned["mix"], strict=True))
        self.shares = cache(self._shares)
        self._learn_rates()
        self._learn_links()
        self.learn_sway()

    def spread(self, item, attribute, values=None):
        """An item's values of an attribute share a weight of 1."""
        own = [value for value in (values or self.at_fit).get(item, ()) if value[0] == attribute]
        return {value: 1 / len(own) for value in own}

    def _exposed(self, item, rows):
        """The rows that were logged in each of the item's windows, and those that have no time."""
        if not self.world.availability:
            return len(rows)
        times = [row["time"].timestamp() for row in rows if row["time"]]
        inside = sum(
            start <= time < end for owner, start, end in self.windows if owner == item for time in times
        )
        return len(rows) - len(times) + inside * (item in self.at_fit)

    def _by_attributes(self, rates, chosen, exposed):
        """Scale the rates, an attribute at a time, so that each value expects the rows that it has."""
        ratios = {}
        for attribute in ATTRIBUTES:
            has, expects = Counter(), Counter()
            for item in self.items:
                for value, share in self.spread(item, attribute).items():
                    has[value] += share * chosen[item]
                    expects[value] += share * rates[item] * exposed[item]
            ratios |= {value: (has[value] + 10) / (expects[value] + 10) for value in has}
            rates = {
                item: rate
                * math.prod(ratios[value] ** share for value, share in self.spread(item, attribute).items())
                for item, rate in rates.items()
            }
        return rates, ratios

    def _learn_rates(self):
        cells = defaultdict(list)
        for row in self.rows:
            cells[context_of(row) if self.world.availability else None].append(row)
        self.windows = [*{*Reference(self.world, "tensor").logged_windows}] + [
            (
                each["item_id"],
                each["start"].timestamp() if each["start"] else -math.inf,
                each["end"].timestamp() if each["end"] else math.inf,
            )
            for each in self.world.availability or ()
        ]
        by_cell = []
        for rows in cells.values():
            chosen = Counter(row["item_id"] for row in rows)
            by_cell.append(
                (chosen, {item: max(chosen[item], self._exposed(item, rows)) for item in self.items})
            )
        chosen, exposed = (
            {item: sum(cell[side][item] for cell in by_cell) for item in self.items} for side in (0, 1)
        )
        total = len(self.rows)
        self.base = total / sum(exposed.values())
        prior, self.ratios = self._by_attributes(dict.fromkeys(self.items, self.base), chosen, exposed)
        in_cells = [(self._by_attributes(prior, *cell)[0], cell[1]) for cell in by_cell]
        self.boost = {
            item: (chosen[item] + 10) / (sum(rates[item] * shown[item] for rates, shown in in_cells) + 10)
            for item in self.items
        }
        self.seen = {
            item: total / (exposed[item] + 10 / (prior[item] * self.boost[item]))
            if self.world.availability
            else 1
            for item in self.items
        }
        self.value_lift = {
            value: total
            / (10 + sum(self.spread(item, value[0]).get(value, 0) * chosen[item] for item in self.items))
            for value in self.ratios
        }

    def _learn_links(self):
        """links[kind][source][target], each source's summing to 1."""
        items = sorted({row["item_id"] for row in self.rows})
        pairs = {(user, row["item_id"]) for row in self.rows for user in row["members"]}
        baskets = np.array([[(user, item) in pairs for item in items] for user in self.known], float)
        together = baskets.T @ (baskets / np.sqrt(baskets.sum(axis=1, keepdims=True)))
        own = together.diagonal()
        cosines = together / np.sqrt(np.outer(own, own))
        leading = np.linalg.svd(cosines)[0][:, : len(items) // 4]
        strengths = {
            "near": together / np.sqrt(baskets.sum(axis=0)),
            "ridge": np.linalg.solve(cosines + 10 * np.eye(len(items)), cosines) * own**0.25,
            "factors": leading @ leading.T * own**0.25,
        }
        self.links = {}
        for kind, matrix in strengths.items():
            matrix = np.maximum(matrix, 0) * (1 - np.eye(len(items)))
            self.links[kind] = {
                source: dict(zip(items, row / row.sum(), strict=True))
                for source, row in zip(items, matrix, strict=True)
            }

    def rate(self, item, values):
        parts = [
            self.ratios[value] ** share
            for name in ATTRIBUTES
            for value, share in self.spread(item, name, values).items()
        ]
        return self.base * math.prod(parts) * self.boost.get(item, 1)

    def _shares(self, user, log, conditions):
        """The user's share on each item. With m rows, a level keeps m / (m + 10) and takes the rest from above."""
        rows = [row for row in self.logs[log] if user in row["members"] and conditions <= conditions_of(row)]
        weights = Counter()
        for row in rows:
            weights[row["item_id"]] += math.log1p(row.get("weight", 1))
        own = {item: weights[item] / (weights.total() or 1) for item in self.items}
        if not conditions:
            return own
        above = [self.shares(user, log, conditions - {each}) for each in conditions]
        kept = len(rows) / (len(rows) + 10)
        return {
            item: kept * own[item] + (1 - kept) * mean(level[item] for level in above) for item in self.items
        }

    def component(self, name, user, conditions, item, values):
        log, _, route = name.partition(" ")
        if name == "popularity":
            return self.rate(item, values)
        shares = self.shares(user, log, conditions)
        if route == "item":
            return shares.get(item, 0) * self.seen.get(item, 0)
        if route in self.links:
            return self.seen.get(item, 0) * sum(
                shares[source] * row.get(item, 0) for source, row in self.links[route].items()
            )
        attribute = route.removeprefix("attribute ")
        return self.rate(item, values) * sum(
            part * self.value_lift[value] * share * self.spread(source, attribute).get(value, 0)
            for value, part in self.spread(item, attribute, values).items()
            for source, share in shares.items()
        )

    def score(self, user, request, item):
        return sum(
            weight * self.component(name, user, conditions_of(request), item, self.now)
            for name, weight in self.mix.items()
        )

    def lift(self, user, row):
        """How much likelier the user's solo taste makes the item than its rate does."""
        if not any(each["user_id"] == user for each in self.solo):
            return None
        names = ["solo item", *(f"solo attribute {name}" for name in ATTRIBUTES)]
        return mean(
            self.component(name, user, whole(row), row["item_id"], self.at_fit) for name in names
        ) / self.rate(row["item_id"], self.at_fit)
