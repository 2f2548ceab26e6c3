"""`blend` on the simulated panel beside the truth and `tensor`, and for one person at a time beside ALS.

python -m tests.benchmarks.accuracy [tv movielens lastfm]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import swayrec
from swayrec.settings.loading import load_settings
from swayrec.simulate.tv import SLOTS, TIMEZONE, Panel
from tests.simulate import truth

CONF = Path(__file__).parents[2] / "conf"


def tv(folder):
    """The simulated panel at the paper's size, split as in §5.2.1."""
    panel, cut = Panel(), pd.Timestamp("2013-02-16", tz=TIMEZONE)
    choices, group_choices = panel.logs()
    test = group_choices.filter(pc.field("time") >= cut)
    training = {"choices": choices, "group_choices": group_choices}
    training = {name: log.filter(pc.field("time") < cut) for name, log in training.items()}
    chosen = test["item_id"].to_numpy()
    is_new = ~np.isin(chosen, np.concatenate([log["item_id"].to_numpy() for log in training.values()]))
    requests = test.select(["members", "time"]).append_column("request_id", [np.arange(len(test))])

    def report(label, guesses):
        hits = guesses == chosen
        print(f"tv, {label}: recall@1 {hits.mean():.4f}, on new items {hits[is_new].mean():.4f}", flush=True)

    report("true parameters", truth.best_guess(panel, test))
    context = {
        "timezone": TIMEZONE,
        "dimensions": {"day": {"from_time": "weekend"}, "time_slot": {"slots": SLOTS}},
    }
    config = {
        "context": context,
        "preferences": {"attributes": ["channel", "genre"]},
        "model": {"path": folder},
    }
    variants = {"tensor": "preferences.model=tensor", "default": "preferences.model=blend"}
    for label, change in variants.items():
        model = swayrec.fit(
            load_settings(config, [change]),
            **training,
            items=panel.items(),
            availability=panel.availability(),
        )
        print(*model.summary.notes)
        local = model.local()
        for method in (model.settings.recommend.method, "avg"):
            report(
                f"{label}, {method}", local.recommend_batch(requests, 1, method=method)["item_id"].to_numpy()
            )


def groups_of_one(name, folder):
    """A random fifth of the rows is held out; each user's other items are excluded. Means are over users."""
    settings = load_settings(CONF / f"{name}.yaml")
    source = settings.inputs.choices
    log = pd.read_csv(source.path, sep="\t" if name == "lastfm" else ",").rename(
        columns={"rating": "weight"} | {v: k for k, v in source.columns.items()}
    )
    held = np.random.default_rng(0).random(len(log)) < 0.2
    train, test = log[~held][["user_id", "item_id", "weight"]], log[held]
    truth = test[test.user_id.isin(train.user_id)].groupby("user_id").item_id.agg(set)
    discounts = 1 / np.log2(np.arange(2, 12))

    def report(label, lists):
        hits = np.array(
            [[item in wanted for item in listed] for listed, wanted in zip(lists, truth, strict=True)]
        )
        sizes = truth.map(len).to_numpy()
        ndcg = hits[:, :10] @ discounts / np.cumsum(discounts)[np.minimum(sizes, 10) - 1]
        print(
            f"{name}, {label}: ndcg@10 {ndcg.mean():.4f}, recall@20 {(hits.sum(axis=1) / sizes).mean():.4f}",
            flush=True,
        )

    matrix = csr_matrix((np.ones(len(train), np.float32), (train.user_id, train.item_id)))
    # The second was the best of six settings on a validation split of training rows.
    for label, tuned in {
        "ALS, its defaults": {},
        "ALS, tuned": {"factors": 64, "regularization": 60, "alpha": 10},
    }.items():
        with threadpool_limits(1, "blas"):
            als = AlternatingLeastSquares(random_state=0, **tuned)
            als.fit(matrix, show_progress=False)
            report(label, als.recommend(truth.index.to_numpy(), matrix[truth.index.to_numpy()], N=20)[0])

    requests = pa.table({"request_id": truth.index, "members": [[user] for user in truth.index]})
    variants = {"default": "preferences.model=blend", "no attributes": "preferences.attributes=[]"}
    for label, change in variants.items():
        plain = [
            "preferences.model=blend",
            "preferences.feedback=choices",  # any held-out row is a hit here, a low rating too
            "context=",
            f"model.path={folder}",
            "guards.min_share_of_previous=0",
            change,
        ]
        plain += ["inputs.choices="]
        plain += ["inputs.items="] if label == "no attributes" else []
        local = swayrec.fit(load_settings(CONF / f"{name}.yaml", plain), choices=train).local()
        for method in ("sway", "popularity")[: 2 if label == "default" else 1]:
            rows = local.recommend_batch(requests, 20, method=method, exclude_chosen=True)
            report(f"{label}, {method}", rows["item_id"].cast(pa.int64()).to_numpy().reshape(-1, 20))


RUNS = {
    "tv": tv,
    "movielens": partial(groups_of_one, "movielens"),
    "lastfm": partial(groups_of_one, "lastfm"),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        with tempfile.TemporaryDirectory() as folder:
            RUNS[name](folder)
