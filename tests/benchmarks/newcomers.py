"""Users and items that the fit never saw, on real logs.

python -m tests.benchmarks.newcomers [guests embeddings]
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import swayrec
from tests.benchmarks.defaults import FILMS, film_ratings
from tests.benchmarks.protocols import TASKS, Task, for_each_user
from tests.conftest import SHARED_DATA


def fit(task, model="blend", **inputs):
    with tempfile.TemporaryDirectory() as folder:
        config = {"preferences": {"model": model, "attributes": task.attributes}, "model": {"path": folder}}
        return swayrec.fit(config, **task.inputs | inputs).local()


def score(task, local, **columns):
    requests = task.requests.drop(columns="wanted").assign(request_id=range(len(task.requests)), **columns)
    return task.score(local.recommend_batch(requests, task.k, exclude_chosen=True).to_pandas())


def lastfm_plays():
    plays = pd.read_csv(SHARED_DATA / "lastfm-2k" / "user_artists.dat", sep="\t")
    return plays.set_axis(["user_id", "item_id", "weight"], axis=1)


def a_fifth_held_out(log, items=None, attributes=()):
    """With ratings, the test is the held-out likes."""
    held = np.random.default_rng(0).random(len(log)) < 0.2
    test = log[held & log.user_id.isin(log.user_id[~held]) & (log.rating >= 4 if "rating" in log else True)]
    return Task({"choices": log[~held], "items": items}, for_each_user(test), "Recall", 20, [*attributes])


def guest_recalls(task, model="blend"):
    """For a tenth of the users: fitted; left out, and given through `recent`; and left out."""
    log, is_guest = task.inputs["choices"], task.requests.members.str[0] % 10 == 0
    task.requests = task.requests[is_guest].reset_index(drop=True)
    rows = (
        log[log.user_id % 10 == 0].groupby("user_id")[log.columns].apply(lambda rows: rows.to_dict("records"))
    )
    without = fit(task, model, choices=log[log.user_id % 10 > 0])
    recent = rows[task.requests.members.str[0]].tolist()
    seen = [[row["item_id"] for row in each] for each in recent]
    return (
        score(task, fit(task, model)),
        score(task, without, recent=recent),
        score(task, without, exclude=seen),
    )


def films():
    return a_fifth_held_out(
        film_ratings(), pd.read_csv(FILMS / "movies.csv").rename(columns={"movieId": "item_id"}), ["genres"]
    )


def guests():
    for name, task, model in [
        ("movielens", films(), "blend"),
        ("lastfm", a_fifth_held_out(lastfm_plays()), "blend"),
        ("amazon-beauty", TASKS["amazon-beauty"](), "blend"),
        ("movielens", films(), "camf"),
    ]:
        task.measure, task.k = "Recall", 20
        fitted, given, unknown = guest_recalls(task, model)
        print(
            f"{name}, {model}: Recall@20 fitted {fitted:.4f}, recent {given:.4f} ({given / fitted:.1%}),",
            f"as strangers {unknown:.4f}",
            flush=True,
        )


def embedded(labels):
    """64 numbers for each item: the leading factors of its labels' tf-idf. `labels` has item_id and label."""
    item, ids = pd.factorize(labels.item_id, sort=True)
    counts = csr_array((np.ones(len(labels)), (item, pd.factorize(labels.label)[0]))).log1p()
    weighted = csr_array(counts * np.log(len(ids) / (counts > 0).sum(axis=0)))
    left, strengths, _ = svds(
        weighted / np.sqrt((weighted * weighted).sum(axis=1))[:, None], 64, random_state=0
    )
    return pd.DataFrame({"item_id": ids, "vector": [*(left * strengths)]})


def embeddings():
    """Every fifth item is held out with all its rows. Each user's held-out items are ranked among those."""
    tags = pd.read_csv(SHARED_DATA / "lastfm-2k" / "user_taggedartists.dat", sep="\t")
    tags = tags.rename(columns={"artistID": "item_id", "tagID": "label"})
    bought, goods = (
        pd.read_csv(SHARED_DATA / "amazon-beauty" / name) for name in ("choices.csv.gz", "items.csv")
    )
    codes = goods.assign(label=goods.attributes.astype(str).str.split("|")).explode("label")
    for name, log, labels in (
        ("lastfm", lastfm_plays(), tags),
        ("amazon-beauty", bought.drop(columns="position"), codes),
    ):
        items = embedded(labels[labels.item_id.isin(log.item_id)])
        log, new = log[log.item_id.isin(items.item_id)], items[items.item_id % 5 == 0]
        train, test = log[log.item_id % 5 > 0], log[log.item_id % 5 == 0]
        requests = for_each_user(test[test.user_id.isin(train.user_id)])[:2000]
        task = Task(
            {"choices": train, "items": items},
            requests.assign(candidates=[new.item_id.to_numpy()] * len(requests)),
            "Recall",
            20,
        )
        found = {"no attribute": score(task, fit(task))}
        task.attributes = ["vector"]
        found |= {model: score(task, fit(task, model)) for model in ("blend", "tags")}
        unit = pd.DataFrame([each / (np.linalg.norm(each) or 1) for each in items.vector], items.item_id)
        means = unit.loc[train.item_id].groupby(train.user_id.to_numpy()).mean().loc[requests.members.str[0]]
        best = np.argsort(-means.to_numpy() @ unit.loc[new.item_id].to_numpy().T, axis=1)[:, :20]
        lists = {
            "request_id": np.repeat(range(len(best)), 20),
            "item_id": new.item_id.to_numpy()[best].ravel(),
        }
        found["cosine to the user's mean"] = task.score(pd.DataFrame(lists))
        print(
            f"{name}, Recall@20 among {len(new):,} new items:",
            ", ".join(f"{label} {each:.4f}" for label, each in found.items()),
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["guests", "embeddings"]:
        {"guests": guests, "embeddings": embeddings}[name]()
