"""Items processed and time, by k and by the depth of the relevance lists."""

import timeit
from functools import partial

import numpy as np
import pyarrow as pa

from swayrec.arrays.sparse import Ragged
from swayrec.learning.depth import ENTRY_BYTES
from swayrec.learning.relevance_lists import learn_relevance_lists
from swayrec.ranking.ranker import Route
from swayrec.serving.recommender import Recommender
from swayrec.settings.recommend import Recommend

SPEED_SCHEMA = pa.schema(
    {
        "method": pa.string(),
        "k": pa.int64(),
        "depth": pa.int64(),
        "depth_setting": pa.string(),
    }  # depth 0 scans
    | dict.fromkeys(["items", "timed_groups"], pa.int64())
    | dict.fromkeys(["items_processed", "microseconds", "share_by_lists"], pa.float64())
    | {"bytes": pa.int64()}
)
_REPEATS = 3


def time_depths(
    recommender: Recommender,
    rows: pa.Table,
    options: Recommend,
    ks: list[int],
    depths: dict[str, int],
    lists: int,
) -> pa.Table:
    catalogue, profiles = recommender.catalogue, recommender.profiles
    requests = recommender.receive(rows, recommender.prepare(options))[1]
    deepest = (
        learn_relevance_lists(catalogue, profiles, max(depths.values())) if len(profiles) else Ragged.empty()
    )
    lengths, found = np.diff(deepest.starts), []
    for label, depth in sorted(depths.items(), key=lambda entry: entry[1]):
        cut = deepest.heads(depth)
        timed = Recommender(
            catalogue, profiles.with_lists(cut), recommender.manifest.model_copy(update={"depth": depth})
        )
        for k in ks:
            strategy = timed.prepare(options.model_copy(update={"k": k, "search": "ta" if depth else "scan"}))
            answer = partial(timed.answer, requests, strategy)
            ranked = answer().ranked  # this one also compiles and warms up
            seconds = min(timeit.repeat(answer, number=1, repeat=_REPEATS))
            stored = lists * ENTRY_BYTES * len(cut.values) // max(1, int(np.count_nonzero(lengths)))
            figures = (
                ranked.processed.mean(),
                seconds * 1e6 / len(rows),
                np.mean(ranked.routes == Route.TA),
                stored,
            )
            found.append((options.method, k, depth, label, len(catalogue), len(rows), *figures))
    return pa.table(list(zip(*found, strict=True)), schema=SPEED_SCHEMA)
