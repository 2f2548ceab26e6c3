"""The contract's arithmetic, slowly and from the raw rows: the oracle for whole jobs."""

import math
from collections import Counter, defaultdict
from functools import cache
from statistics import mean, median
from zoneinfo import ZoneInfo

import numpy as np

from tests.ranking.method_oracles import oracle

ATTRIBUTES = ("channel", "genres")


def context_of(row):
    if row.get("time") is None or row.get("company") is None:
        return None
    local = row["time"].astimezone(ZoneInfo("Europe/Rome"))
    return "day" if "07:00" <= f"{local:%H:%M}" < "20:30" else "night", row["company"]


def values_of(item):
    return {("channel", item["channel"]), *(("genres", genre) for genre in item["genres"])} - {
        ("channel", None)
    }


class Reference:
    def __init__(self, world, model, top_k=1, smoothing=0, cosine=True):
        self.world, self.model, self.top_k, self.smoothing, self.cosine = (
            world,
            model,
            top_k,
            smoothing,
            cosine,
        )
        self.at_fit = {item["item_id"]: values_of(item) or {("own", item["item_id"])} for item in world.items}
        self.holders = Counter(value for values in self.at_fit.values() for value in values)
        self.now = {
            item["item_id"]: values_of(item) & self.holders.keys()
            or {("own", item["item_id"])} & self.holders.keys()
            for item in world.items_now
        }
        solo = [row for row in world.choices if row["weight"] >= 2]
        self.popularity = Counter(row["item_id"] for row in solo + world.group_choices)
        self.solo_rows, self.chosen, self.history = Counter(), defaultdict(set), defaultdict(list)
        self.people = self._people(solo)
        self.logged_windows = self._logged_windows(solo + world.group_choices) if world.availability else []
        for row in world.choices:
            self.chosen[row["user_id"]].add(row["item_id"])
        for row in solo:
            self.solo_rows[row["user_id"]] += 1
            for context in {None, context_of(row)} if row["item_id"] in self.at_fit else ():
                self.history[row["user_id"], context].append(
                    (frozenset(self.at_fit[row["item_id"]]), row["weight"])
                )
        self.history = dict(self.history)
        self.score = cache(self._score)
        self.credits = self._credits()

    def _people(self, solo):
        pairs = {(row["user_id"], row["item_id"]) for row in solo}
        pairs |= {(user, row["item_id"]) for row in self.world.group_choices for user in row["members"]}
        people = Counter(item for _, item in pairs)
        sizes = {item: math.asinh(count) for item, count in people.items()}

        def usual(value):
            alike = [size for item, size in sizes.items() if value in self.at_fit.get(item, ())]
            return mean([*alike, *[mean(sizes.values())] * 2])

        return {
            item: people[item]
            or math.sinh(mean([usual(value) for value in values if value[0] != "own"] or [0]))
            for item, values in self.now.items()
        }

    def _logged_windows(self, rows):
        """Around each choice that is off the guide at a time when the guide lists under half of its usual number."""
        guide = [
            (
                each["start"].timestamp() if each["start"] else -math.inf,
                each["end"].timestamp() if each["end"] else math.inf,
            )
            for each in self.world.availability
        ]

        guide = [(start, end) for start, end in guide if end - start <= 86_400]

        def listed(time):
            return sum(start <= time < end for start, end in guide)

        usual, length = (
            median(listed(start) for start, _ in guide),
            median(end - start for start, end in guide),
        )
        covered = [edge for window in guide for edge in window if listed(edge) >= usual / 2]
        thin = [edge for window in guide for edge in window if listed(edge) < usual / 2]
        windows = []
        for row in rows:
            time = row["time"] and row["time"].timestamp()
            if time and listed(time) < usual / 2 and not self.available(row["item_id"], row["time"]):
                last_covered = max((edge for edge in covered if edge < time), default=-math.inf)
                since = (
                    min((edge for edge in thin if edge > last_covered), default=-math.inf)
                    if last_covered > -math.inf
                    else -math.inf
                )
                until = min((edge for edge in covered if edge > time), default=math.inf)
                windows.append(
                    (
                        row["item_id"],
                        max(since, time // length * length),
                        min(until, (time // length + 1) * length),
                    )
                )
        return windows

    def _vector(self, values):
        vector = {
            value: 1 + math.log(len(self.at_fit) / self.holders[value]) if self.cosine else 1
            for value in values
        }
        return Counter(
            {value: x / (math.hypot(*vector.values()) if self.cosine else 1) for value, x in vector.items()}
        )

    def _score(self, user, context, values):
        history = self.history[user, context]
        if self.model == "tensor":
            return sum(weight for held, weight in history if held == values) / sum(
                weight for _, weight in history
            )
        if self.model == "naive_bayes":
            return math.prod(
                self._share(history, values, kinds) for kinds in ({"channel", "own"}, {"genres"})
            )
        profile = Counter()
        for held, weight in history:
            profile.update({value: weight * x for value, x in self._vector(held).items()})
        length = math.hypot(*profile.values()) if self.cosine else sum(profile.values())
        return sum(profile[value] * x for value, x in self._vector(values).items()) / length

    def _share(self, history, values, kinds):
        weights = Counter()
        for held, weight in history:
            own = [value for value in held if value[0] in kinds]
            weights.update({value: weight / len(own) for value in own})
        known = sum(value[0] in kinds for value in self.holders)
        return (mean([weights[value] for value in values if value[0] in kinds] or [0]) + 1) / (
            weights.total() + known
        )

    def available(self, item, time, until=None):
        return self.world.availability is None or any(
            window["item_id"] == item
            and (window["start"] is None or window["start"] <= time or (until and window["start"] < until))
            and (window["end"] is None or time < window["end"])
            for window in self.world.availability
        )

    def _credits(self):
        credits = defaultdict(list)
        for row in self.world.group_choices:
            for user in row["members"]:
                self.chosen[user].add(row["item_id"])
            if row["time"] is None and self.world.availability is not None:
                continue
            logged = {
                item for item, start, end in self.logged_windows if start <= row["time"].timestamp() < end
            }
            offered = [item for item in self.at_fit if item in logged or self.available(item, row["time"])]
            for key in {
                (user, context) for user in row["members"] for context in (None, context_of(row))
            } & self.history.keys():
                scores = {item: round(self.score(*key, frozenset(self.at_fit[item])), 12) for item in offered}
                if (own := scores.get(row["item_id"])) is None:
                    credits[key].append(0)
                else:
                    above, level = (
                        sum(score > own for score in scores.values()),
                        [*scores.values()].count(own),
                    )
                    credits[key].append(min(1, max(0, (self.top_k - above) / level)))
        return dict(credits)

    def influence(self, user, context):
        prior = mean(mean(credits) for (_, where), credits in self.credits.items() if where is None)
        credits = self.credits.get((user, context))
        return (sum(credits) + self.smoothing * prior) / (len(credits) + self.smoothing) if credits else prior

    def recommend(self, request, method, k, exclude_chosen=False):
        """[(item, score, basis)]"""
        named, asked = dict.fromkeys(request["members"]), context_of(request)
        barred = {*(request["exclude"] or ())} | {
            item for user in named for item in self.chosen[user] if exclude_chosen
        }
        items = [
            item
            for item in sorted(self.now, key=lambda item: (-self.popularity[item], str(item)))
            if self.available(item, request["time"], request["until"])
            and item not in barred
            and (request["candidates"] is None or item in request["candidates"])
        ]
        members = [user for user in named if (user, None) in self.history and method != "popularity"]
        if not members or not items:
            scores = self.popularity if method == "popularity" else self.people
            items.sort(key=lambda item: -round(scores[item], 9))
            return [(item, scores[item], "popularity") for item in items[:k]]
        feedback = [
            asked is not None
            and (user, asked) in self.history
            and (len(members) == 1 or (user, asked) in self.credits)
            for user in members
        ]
        contexts = [
            asked if has and (all(feedback) or method == "ctx_infl_mix") else None for has in feedback
        ]
        basis = "context" if all(contexts) else "mixed" if any(contexts) else "universal"
        scored = list(zip(members, contexts, strict=True))
        weights = np.ones(len(members))
        if method == "exp":
            weights = np.array([self.solo_rows[user] for user in members])
        elif "infl" in method:
            weights = np.array(
                [self.influence(user, None if method == "infl" else context) for user, context in scored]
            )
        weights = weights / weights.sum() if weights.sum() else np.full(len(members), 1 / len(members))
        scores = [[self.score(*member, frozenset(self.now[item])) for item in items] for member in scored]
        return [
            (items[at], score, basis) for at, score in zip(*oracle(method, scores, weights, k), strict=True)
        ]
