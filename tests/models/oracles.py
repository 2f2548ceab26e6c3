"""`blend`, `camf`, `given` and `sway` as the manual describes them, slowly, from the raw rows.

What an optimiser finds is taken from the model: `blend`'s weights and powers, and `camf`'s terms. So are
`blend`'s links in order, since the manual leaves the order of simultaneous choices open.
"""

import math
from collections import Counter, defaultdict
from datetime import timedelta
from functools import cache
from statistics import mean
from zoneinfo import ZoneInfo

import numpy as np

from swayrec.models.blend.links import link_matrix
from swayrec.models.blend.mixture import ITEM_ROUTES, VIEWS
from tests.models.reference import ATTRIBUTES, Reference, context_of, values_of
from tests.models.world import START

PRIORS = {"solo": 20, "group": 10, None: 20}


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
        power, rows_power = float(self.learned.get("sway_power", 1)), float(self.learned.get("rows_power", 0))
        rows = Counter(user for row in self.world.group_choices for user in {*row["members"]})
        rows.update(row["user_id"] for row in self.solo)
        sways = {
            user: self.sway(user, self.judged_in(user, request)) ** power * rows[user] ** rows_power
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
        self.shares, self.view = cache(self._shares), cache(self._view)
        self._learn_rates()
        self._learn_links()
        self.learn_sway()

    def spread(self, item, attribute, values=None):
        """An item's values of an attribute share a weight of 1."""
        own = [value for value in (values or self.at_fit).get(item, ()) if value[0] == attribute]
        return {value: 1 / len(own) for value in own}

    def _exposed(self, item, rows):
        """Of (row, weight) pairs: those logged in any of the item's windows, and those that have no time."""
        windows = [
            (start, end) for owner, start, end in self.windows if owner == item and item in self.at_fit
        ]
        return sum(
            weight
            for row, weight in rows
            if not (self.world.availability and row["time"])
            or any(start <= row["time"].timestamp() < end for start, end in windows)
        )

    def _counts(self, weigh):
        rows, chosen = [(row, weigh(row)) for row in self.rows], Counter()
        for row, weight in rows:
            chosen[row["item_id"]] += weight
        return chosen, {item: max(chosen[item], self._exposed(item, rows)) for item in self.items}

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
        self.windows = [*{*Reference(self.world, "tensor").logged_windows}] + [
            (
                each["item_id"],
                each["start"].timestamp() if each["start"] else -math.inf,
                each["end"].timestamp() if each["end"] else math.inf,
            )
            for each in self.world.availability or ()
        ]
        chosen, exposed = self._counts(lambda row: 1)
        total = len(self.rows)
        self.base = total / sum(exposed.values())
        prior, self.ratios = self._by_attributes(dict.fromkeys(self.items, self.base), chosen, exposed)
        times = sorted(row["time"] for row in self.rows if row["time"])
        half_life = (times[-1] - times[math.ceil(len(times) / 10) - 1]) / 8
        assert (
            abs(half_life.total_seconds() * 1e6 - self.learned["trend_half_life"]) < 3600e6 / 8
        )  # by the hour
        half_life = timedelta(microseconds=float(self.learned["trend_half_life"]))
        conditions = set().union(*map(conditions_of, self.rows))
        counted = {
            each: self._counts(lambda row, each=each: each in conditions_of(row)) for each in conditions
        }
        counted["company"] = self._counts(lambda row: "user_id" not in row)
        counted["trend"] = self._counts(
            lambda row: 0.5 ** ((times[-1] - row["time"]) / half_life) if row["time"] else 0
        )
        kinds = {name: self._by_attributes(prior, *counts) for name, counts in counted.items()}
        self.value_lifts, self.boost, self.item_lifts = (
            {name: kind[1] for name, kind in kinds.items()},
            {},
            {},
        )
        for item in self.items:
            shown = {name: counts[1][item] / (exposed[item] or 1) for name, counts in counted.items()}
            expected = {name: shown[name] * kinds[name][0][item] / prior[item] for name in counted}
            timing = 1
            for dimension in ("slot", "company"):
                usual, had = (
                    sum(of[each] for each in conditions if each[0] == dimension) for of in (expected, shown)
                )
                timing *= 1 + usual - had if had <= 1 else usual / had
            self.boost[item] = (chosen[item] + 10) / (prior[item] * exposed[item] * timing + 10)
            for name, counts in counted.items():
                self.item_lifts[name, item] = (counts[0][item] + 3) / (
                    expected[name] / timing * chosen[item] + 3
                )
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
        """links[kind][source][target]. There are too few users for factors, and too few items for any to be cut."""
        self.links = {"next": defaultdict(dict)}
        for kind, rows in {"near": self.rows, "company": self.logs["group"]}.items():
            pairs = {(user, row["item_id"]) for row in rows for user in row["members"]}
            baskets = np.array([[(user, item) in pairs for item in self.items] for user in self.known], float)
            together, holders = (
                baskets.T @ (baskets * np.maximum(baskets.sum(axis=1), 1)[:, None] ** -0.6),
                baskets.sum(axis=0),
            )
            to_target = (holders / np.maximum(together.sum(axis=0), 1e-9)) ** 0.25 * (holders + 5) ** -0.3
            self.links[kind] = {
                source: dict(zip(self.items, row / (row.sum() or 1) * count / (count + 2), strict=True))
                for source, row, count in zip(
                    self.items, together * to_target * (1 - np.eye(len(holders))), holders, strict=True
                )
            }
        ids, in_order = (
            self.shared.items.ids.to_pylist(),
            link_matrix(self.learned, "next", len(self.shared.items)).todok(),
        )
        for (target, source), weight in in_order.items():
            self.links["next"][int(ids[source])][int(ids[target])] = weight

    def _of_kind(self, ratios, item, values):
        return math.prod(
            ratios[value] ** share
            for name in ATTRIBUTES
            for value, share in self.spread(item, name, values).items()
        )

    def rate(self, item, values):
        return self.base * self._of_kind(self.ratios, item, values) * self.boost.get(item, 1)

    def item_lift(self, name, item):
        return self._of_kind(self.value_lifts[name], item, self.now) * self.item_lifts.get((name, item), 1)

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

    def trust(self, user, log=None):
        rows = sum(user in row["members"] for row in (self.logs[log] if log else self.rows))
        return rows / (rows + PRIORS[log])

    def _view(self, name, user, members, conditions):
        """The weight on each item."""
        if name.startswith("common"):
            logs = ["group"] if name == "common group" else self.logs
            return {
                item: min(
                    sum(self.view(log, member, (), frozenset())[item] for log in logs) for member in members
                )
                for item in self.items
            }
        if (log := name.split()[0]) in self.logs:
            shares = self.shares(user, log, conditions if "context" in name else frozenset())
            return {item: share * self.trust(user, log) for item, share in shares.items()}
        amounts, last = Counter(), {}
        for row in sorted(
            (row for row in self.rows if user in row["members"]), key=lambda row: row["time"] or START
        ):
            amounts[row["item_id"]] += math.log1p(row.get("weight", 1))
            last |= {row["item_id"]: row["time"]} if row["time"] else {}
        ages = {
            item: sum((other > time) + (other == time) / 2 for other in last.values()) - 0.5
            for item, time in last.items()
        }
        weights = {
            item: amounts[item] * (0.5 ** (age / 15) if name == "recent" else (1 + age) ** -1.5)
            for item, age in ages.items()
        }
        return {item: weight / sum(weights.values()) * self.trust(user) for item, weight in weights.items()}

    def by_route(self, route, shares, item, values):
        if route == "item":
            return shares.get(item, 0) * self.seen.get(item, 0)
        if route in self.links:
            return self.seen.get(item, 0) * sum(
                share * self.links[route][source].get(item, 0) for source, share in shares.items()
            )
        return self.rate(item, values) * sum(
            part * self.value_lift[value] * share * self.spread(source, route).get(value, 0)
            for value, part in self.spread(item, route, values).items()
            for source, share in shares.items()
        )

    def score(self, user, request, item):
        members, conditions = frozenset(request["members"]) & self.known, conditions_of(request)
        weights, (of_many, of_none), powers = self.shared.preferences.mixture(int(len(members) > 1))
        mixed = self.rate(item, self.now) * (self.trust(user) * of_many + (1 - self.trust(user)) * of_none)
        for (view, route), weight in np.ndenumerate(weights):
            if weight:
                shares = self.view(VIEWS[view], user, members, conditions)
                mixed += weight * self.by_route([*ITEM_ROUTES, *ATTRIBUTES][route], shares, item, self.now)
        together = [
            row["item_id"] for row in self.logs["group"] if {*row["members"]} == {*request["members"]}
        ]
        factors = [
            self.rate(item, self.now) / self.base,
            self.item_lift("trend", item),
            self.item_lift("company", item),
        ]
        factors.append(math.e if item in together else 1)
        factors += [
            self.item_lift((name, dict(conditions)[name]), item) if name in dict(conditions) else 1
            for name in ("slot", "company")
        ]
        return mixed * np.prod(np.power(factors, powers))

    def lift(self, user, row):
        """How much likelier the user's solo taste makes the item than its rate does."""
        if not any(each["user_id"] == user for each in self.solo):
            return None
        shares, item = self.shares(user, "solo", whole(row)), row["item_id"]
        scores = (self.by_route(route, shares, item, self.at_fit) for route in ("item", *ATTRIBUTES))
        return mean(scores) / self.rate(item, self.at_fit)
