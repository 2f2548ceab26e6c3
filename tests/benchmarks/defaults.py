"""What a user gets with default settings: on ratings, and with a guide that starts today.

python -m tests.benchmarks.defaults [ratings flukes guide]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import swayrec
from swayrec.simulate.tv import Panel
from tests.benchmarks.logs import TV_CONTEXT
from tests.conftest import SHARED_DATA

FILMS = SHARED_DATA / "movielens-small"
LOVED, HATED = 4.5, 2


def film_ratings():
    return pd.read_csv(FILMS / "ratings.csv").rename(columns={"userId": "user_id", "movieId": "item_id"})


def fit_films(folder, ratings, **preferences):
    config = {
        "inputs": {"items": {"path": FILMS / "movies.csv", "columns": {"item_id": "movieId"}}},
        "preferences": {"attributes": ["genres"], **preferences},
        "model": {"path": tempfile.mkdtemp(dir=folder)},
    }
    return swayrec.fit(config, choices=ratings)


def random_groups(users, count=400):
    rng = np.random.default_rng(0)
    return [rng.choice(users, rng.integers(2, 5), replace=False).tolist() for _ in range(count)]


def film_slots(local, groups, **options):
    """A row for each slot of the groups' top 10 and each member."""
    lists = local.recommend_batch({"request_id": range(len(groups)), "members": groups}, 10, **options)
    lists = lists.to_pandas().astype({"item_id": int})
    return lists.assign(user_id=[groups[request] for request in lists.request_id]).explode("user_id")


def loved_and_hated(folder):
    """A random fifth of the ratings is held out. Counts those that the top 10 hold, by what they were."""
    ratings = film_ratings()
    held = np.random.default_rng(0).random(len(ratings)) < 0.2
    users, found = ratings.user_id.unique(), {}
    asked = {"alone": [[user] for user in users], "in groups": random_groups(users)}
    for label, training in {
        "blind": ratings[~held].drop(columns="rating"),
        "default": ratings[~held],
    }.items():
        local = fit_films(folder, training).local()
        for who, method in [
            ("alone", "sway"),
            *(("in groups", m) for m in ("sway", "lm", "avg_without_misery")),
        ]:
            hits = film_slots(local, asked[who], method=method).merge(
                ratings[held], on=["user_id", "item_id"]
            )
            found[label, who, method] = counts = (hits.rating >= LOVED).sum(), (hits.rating <= HATED).sum()
            print("movielens, {}, {}, {}: loved {}, hated {}".format(label, who, method, *counts), flush=True)
    return found


def flukes(folder):
    ratings = film_ratings()
    groups, raters = random_groups(ratings.user_id.unique()), ratings.item_id.value_counts()
    for label, settings in {"blend": {}, "camf": {}, "camf, caution 0": {"camf": {"caution": 0}}}.items():
        slots = film_slots(fit_films(folder, ratings, model=label.split(",")[0], **settings).local(), groups)
        seen = len(slots.merge(ratings, on=["user_id", "item_id"]))
        rare = (slots.drop_duplicates(["request_id", "rank"]).item_id.map(raters).fillna(0) <= 3).mean()
        print(f"movielens, {label}: {seen} films that a member rated, {rare:.1%} with 3 ratings or fewer")


def guide_from_today(folder, panel=None, model="blend"):
    """The demo's simulated panel. Its last fifth is the test, and the short guide starts where that does."""
    panel = panel or Panel(300, 42, 24)
    (solo, together), guide = panel.logs(), panel.availability()
    today = together["time"].sort()[len(together) * 4 // 5]
    test = together.filter(pc.field("time") >= today)
    requests = test.select(["members", "time"]).append_column("request_id", pa.array(range(len(test))))
    past = {"choices": solo, "group_choices": together}
    past = {name: log.filter(pc.field("time") < today) for name, log in past.items()}
    recalls = {}
    for label, windows in {"whole": guide, "from today": guide.filter(pc.field("end") > today)}.items():
        config = {
            "context": TV_CONTEXT,
            "min_weight": 180,
            "preferences": {"model": model, "attributes": ["channel", "genre"]},
            "model": {"path": tempfile.mkdtemp(dir=folder)},
        }
        local = swayrec.fit(config, **past, items=panel.items(), availability=windows).local()
        recalls[label] = pc.mean(
            pc.equal(local.recommend_batch(requests, 1)["item_id"], test["item_id"])
        ).as_py()
        print(f"tv, {model}, guide {label}: recall@1 {recalls[label]:.4f}", flush=True)
    return recalls


def guides(folder):
    for model in ("blend", "tensor"):
        guide_from_today(folder, model=model)


RUNS = {"ratings": loved_and_hated, "flukes": flukes, "guide": guides}

if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        with tempfile.TemporaryDirectory() as folder:
            RUNS[name](Path(folder))
