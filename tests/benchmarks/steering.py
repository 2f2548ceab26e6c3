"""What rules, guests and variety cost in time, on 100,000 simulated items, under each model."""

from functools import partial

import numpy as np
import pyarrow as pa

import swayrec
from tests.benchmarks.timing import Ratio, duration, note, time_each, timed
from tests.simulate.music import Library

ITEMS, REQUESTS = 100_000, 20_000
COUNTRIES = np.array([f"country {number}" for number in range(20)])
# For a third of the requests, a quarter of the items; a tenth of the items never; and a twentieth boosted.
THREE_RULES = [
    {"only": {"certificate": ["G"]}, "when": {"kids": True}},
    {"never": {"minutes": {"min": 170}}},
    {"boost": {"label": "original"}, "by": 1.3},
]
CONSTANT_RULES = [{"only": {"certificate": ["G", "PG"]}}, *THREE_RULES[1:]]
OTHERS = {
    "three rules with no `when`": {"rules": CONSTANT_RULES},
    "`match`, to a twentieth": {"rules": [{"match": "country"}]},
    "`diversity`": {"diversity": 0.3},
    "`rotation`": {"rotation": 2},
    "`take_turns`": {"take_turns": True},
}


def tables():
    library, rng = Library(items=ITEMS, tags=1000, users=20_000, seed=5), np.random.default_rng(0)
    items = {
        "certificate": rng.choice(["G", "PG", "PG-13", "R"], ITEMS),
        "minutes": rng.integers(80, 180, ITEMS),
        "label": np.where(rng.random(ITEMS) < 0.05, "original", "licensed"),
        "country": rng.choice(COUNTRIES, ITEMS),
    }
    asked = {"kids": rng.random(REQUESTS) < 1 / 3, "country": rng.choice(COUNTRIES, REQUESTS)}

    def widened(table, columns):
        return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)

    return library.plays(0), widened(library.items(), items), widened(library.requests(REQUESTS), asked)


def one_by_one(local, requests, **options):
    for row in requests.to_pylist():
        local.recommend(row["members"], **options)


def compare(name, local, requests):
    def each(requests=requests, **options):
        return min(time_each(partial(local.recommend_batch, **options), requests) for _ in range(2))

    for method in ("avg", "lm"):
        none, ruled = each(method=method), each(method=method, rules=THREE_RULES)
        yield Ratio(f"{name}, {method}, a batch: three rules", "no rules", ruled, none, 1 / 1.5)
    alone = [
        time_each(partial(one_by_one, local, **options), requests)
        for options in ({"rules": CONSTANT_RULES}, {})
    ]
    yield Ratio(f"{name}, one group: three rules", "no rules", *alone, 1 / 1.5)
    last = local.recommend_batch(requests[:4096], 20)["item_id"].to_numpy().reshape(-1, 2, 10).tolist()
    times = {"plain": each()}
    for label, options in OTHERS.items():
        times[label] = each(
            requests if "rules" in options else requests[:4096].append_column("shown", [last]), **options
        )
    rows = [
        [{"user_id": row[0], "item_id": item} for item in (5, 50, 500)]
        for row in requests["members"].to_pylist()
    ]
    times["`recent`"] = each(requests.append_column("recent", [rows]))
    times["`member_weights`"] = each(requests.append_column("member_weights", [[[2, 1, 1]] * len(requests)]))
    times["`similar`, one item"] = time_each(lambda ids: [*map(local.similar, ids)], range(0, ITEMS, 97))
    note(f"{name}: " + "; ".join(f"{label} {duration(seconds)}" for label, seconds in times.items()))


def run(folder):
    plays, items, requests = tables()
    for name in ("blend", "tags", "camf"):
        config = {
            "preferences": {"model": name, "attributes": ["tags"]},
            "model": {"path": folder / name},
            "output": {"path": folder / f"{name}-output"},
        }
        model = swayrec.fit(config, choices=plays, items=items)
        yield from compare(name, model.local(), requests)
        if name == "blend":
            job = partial(model.write_recommendations, requests)
            none, ruled = (
                min(timed(partial(job, rules=rules))[0] for _ in range(2)) for rules in ([], THREE_RULES)
            )
            yield Ratio("blend, the job: three rules", "no rules", ruled, none, 1 / 1.5)
            note(f"the job with `rotation`: {duration(timed(partial(job, batch='next', rotation=1))[0])}")
            note(f"`similar` for the whole catalogue: {duration(timed(model.similar().count)[0])}")
