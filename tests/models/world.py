"""A small random set of inputs that has every awkward case of the contract."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pyarrow as pa

CONTEXT = {
    "timezone": "Europe/Rome",
    "dimensions": {"slot": {"slots": {"day": "07:00", "night": "20:30"}}, "company": {}},
}
START = datetime(2024, 3, 29, tzinfo=UTC)  # the clocks go forward two days later
LONER, ONLY_IN_GROUPS, STRANGER = 20, 21, 99
OUTSIDE, NEW = 900, 800


@dataclass
class World:
    items: list
    items_now: list
    availability: list | None
    choices: list
    group_choices: list
    requests: list

    def frames(self, *names):
        return {name: pa.Table.from_pylist(getattr(self, name)) for name in names if getattr(self, name)}

    def at_fit(self):
        return self.now() | self.frames("items", "choices", "group_choices")

    def now(self):
        frames = {"items": pa.Table.from_pylist([each | details(each["item_id"]) for each in self.items_now])}
        if self.availability:
            windows = [each | {"country": licence(at)} for at, each in enumerate(self.availability)]
            frames["availability"] = pa.Table.from_pylist(windows)
        return frames


def details(item):
    """Columns that no model learns from."""
    countries = ["it|fr", "IT", "de", None, "fr|de|it"]
    return {"minutes": None if item % 7 == 0 else 60 + item % 11 * 10.5, "country": countries[item % 5]}


def licence(window):
    return [["it"], ["fr", "de"], [], ["de", "it"]][window % 4]


def random_world(seed, with_availability):
    rng = random.Random(seed)

    def item(number):
        genres = rng.sample(["news", "film", "sport", "NA", "quiz"], rng.choice([0, 1, 1, 2, 3]))
        return {"item_id": number, "channel": rng.choice(["one", "two", "three", None]), "genres": genres}

    def moment():
        return START + timedelta(minutes=30 * rng.randrange(200))

    def situation():
        return {"time": moment(), "company": rng.choice(["family", "family", "friends", None])}

    def logged_item():
        return rng.choice([OUTSIDE, *range(35), *range(8), *range(8)])

    items = [item(number) for number in range(40)]
    changed = [{**item(number), "channel": "one"} for number in (3, 4)]
    added = [
        item(NEW),
        {**item(NEW + 1), "channel": "unheard of"},
        {"item_id": NEW + 2, "channel": None, "genres": []},
        item(OUTSIDE),
    ]
    items_now = [*items[:2], *changed, *items[5:], *added]
    windows = [
        {"item_id": each["item_id"], "start": start, "end": start + timedelta(hours=rng.choice([1, 12, 60]))}
        for each in [*items[:-1], *added]
        for start in (moment(), moment(), moment())
    ]
    windows[0]["start"] = windows[4]["end"] = None
    choices = [
        {"user_id": user, "item_id": logged_item(), "weight": rng.choice([0, 1, 2, 2, 3, 6]), **situation()}
        for user in [*range(12), LONER]
        for _ in range(rng.choice([4, 12, 60]))
    ]
    group_choices = [
        {
            "members": rng.sample([*range(12), ONLY_IN_GROUPS], rng.randint(2, 4)),
            "item_id": logged_item(),
            **situation(),
        }
        for _ in range(rng.choice([30, 300]))
    ]
    group_choices[1]["time"] = None
    everything = [each["item_id"] for each in items + added]
    requests = []
    for number in range(150):
        asked = situation()
        requests.append(
            {
                "request_id": number,
                "members": rng.choices(
                    [*range(12), LONER, ONLY_IN_GROUPS, STRANGER], k=rng.choice([1, 2, 2, 3, 5])
                ),
                "until": rng.choice([None, asked["time"] + timedelta(hours=3)]),
                "candidates": rng.choice([None, None, rng.sample(everything, rng.choice([0, 3, 20]))]),
                "exclude": rng.choice([None, rng.sample(everything, 10)]),
                **asked,
            }
        )
    return World(items, items_now, windows if with_availability else None, choices, group_choices, requests)
