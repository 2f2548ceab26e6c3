"""The paper's Table 10 on the simulated Last.fm shape: 2,000 users, and lists of up to every item."""

import shutil
from functools import partial

import swayrec
from swayrec.serving.recommender import Recommender
from tests.benchmarks.logs import music_settings
from tests.benchmarks.timing import duration, timed
from tests.benchmarks.watching import spy_on, worker_memory
from tests.simulate.music import Library

DEPTHS, KS, GROUPS = ("100%", "20%", "1%", 0), (3, 20, 100, 500, 5000), 100


def run(folder):
    library, lists = Library(users=2000), {}
    requests = library.requests(GROUPS)
    for depth in DEPTHS:
        config = music_settings(folder, library, depth)
        with worker_memory() as peak:
            seconds, model = timed(partial(swayrec.fit, config))
        stored = swayrec.status(config).versions[0].bytes
        local = model.local(requests["members"].combine_chunks().flatten().to_pylist())
        local.recommend_batch(requests, search="scan")  # builds the index that serves where the lists run out
        cells = []
        for k in KS:
            local.recommend_batch(requests[:2], k, search="ta")
            with spy_on(Recommender, "answer") as answers:
                spent, rows = timed(partial(local.recommend_batch, requests, k, search="ta"))
            assert lists.setdefault(k, rows["item_id"]) == rows["item_id"]
            cells.append(
                f"k = {k:,}: {answers[0].ranked.processed.mean():,.0f} items, {duration(spent / GROUPS)}"
            )
        yield f"depth {depth}: fit {seconds:.0f} s, {stored / 1e6:.0f} MB, {peak}. " + "; ".join(cells)
        shutil.rmtree(folder / "model")
