"""The default model's lists beside those of implicit's ALS, on one thread, for random groups of 3."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from implicit.als import AlternatingLeastSquares
from implicit.cpu.topk import topk
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import swayrec
from tests.benchmarks.protocols import TASKS
from tests.benchmarks.timing import Ratio, best_of, duration, note, time_each
from tests.simulate.music import Library

K, GROUPS, SINGLES = 20, 16_384, 300
BATCH_SIZES = (16, 64, 256, 1024)
FEWER_MUSIC_USERS = 100_000


class Als:
    """It leaves nothing out and returns arrays, both of which favour it."""

    def __init__(self, log):
        (users, self.ids), items = pd.factorize(log.user_id), pd.factorize(log.item_id)[0]
        model = AlternatingLeastSquares(64, 10, 10, iterations=3, random_state=0)
        model.fit(csr_matrix((np.ones(len(log), np.float32), (users, items))), show_progress=False)
        self.users, self.items = model.user_factors, model.item_factors

    def lists(self, groups):
        return topk(self.items, self.users[groups].mean(axis=1), K, num_threads=1)

    def seconds_in_batches(self, groups):
        def in_batches(size):
            return [self.lists(groups[first : first + size]) for first in range(0, 1024, size)]

        return min(best_of(2, partial(in_batches, size))[0] for size in BATCH_SIZES) / 1024


def compare(name, local, log, target):
    with threadpool_limits(1, "blas"):
        als = Als(log)
    groups = np.random.default_rng(0).integers(len(als.ids), size=(GROUPS, 3))
    members = als.ids.to_numpy()[groups]
    requests = pa.table({"request_id": np.arange(GROUPS), "members": members.tolist()})
    when = {"time": log.time.max().to_pydatetime()} if "time" in log else {}
    requests = requests.append_column("time", pa.repeat(when["time"], GROUPS)) if when else requests
    with threadpool_limits(1):
        ours = best_of(3, partial(local.recommend_batch, requests, K))[0] / GROUPS
        yield Ratio(
            f"blend, {name}, in batches", "implicit's ALS", ours, als.seconds_in_batches(groups), target
        )
        lists = members[:SINGLES].tolist()
        one = best_of(3, lambda: [local.recommend(each, K, **when) for each in lists])[0]
        theirs = best_of(3, lambda: [als.lists(groups[at : at + 1]) for at in range(SINGLES)])[0]
        yield Ratio(f"blend, {name}, one request", "implicit's ALS", one / SINGLES, theirs / SINGLES, 2)
        for method in ("lm", "ms", "dis", "fai", "gfar", "ep_fuzz_da", "avg_without_misery", "borda"):
            seconds = time_each(partial(local.recommend_batch, k=K, method=method), requests)
            yield Ratio(f"blend, {name}, {method}", "its weighted mean", seconds, ours, 1 / 5)
        explained = time_each(partial(local.recommend_batch, k=K, explain=True), requests)
        note(f"{len(als.items):,} items; with explanations {duration(explained)}")


def run(folder):
    for name in ("lightgcn-gowalla", "kualalumpur"):
        task = TASKS[name]()
        yield from compare(name, task.fit(folder / name).local(), task.inputs["choices"], 3)
    library = Library(users=FEWER_MUSIC_USERS)
    plays = pa.concat_tables(map(library.plays, range(library.blocks)))
    config = {"preferences": {"attributes": ["tags"]}, "model": {"path": folder / "music"}}
    local = swayrec.fit(config, choices=plays, items=library.items()).local()
    yield from compare("simulated music", local, plays.to_pandas(), 10)
