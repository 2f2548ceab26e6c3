"""Tables 9 and 10: items processed and time, by k and by the depth of the relevance lists."""

import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from swayrec.catalogue import Catalogue
from swayrec.cluster.parcel import Parcel
from swayrec.evaluation.held_out import SINGLE, HeldOut
from swayrec.evaluation.trial import Trial
from swayrec.fitting.depth import ENTRY_BYTES, asked_depth
from swayrec.fitting.relevance_lists import learn_relevance_lists
from swayrec.ranking.methods import METHODS
from swayrec.ranking.ranker import Route
from swayrec.ranking.sparse import Ragged, owners, starts_of
from swayrec.serving.bulk import Batch, map_requests
from swayrec.serving.recommender import Recommender
from swayrec.settings import Settings
from swayrec.settings.recommend import Recommend

SCHEMA = pa.schema(
    {
        "method": pa.string(),
        "k": pa.int64(),
        "depth": pa.int64(),  # 0 is the scan
        "depth_setting": pa.string(),
        "items": pa.int64(),
        "timed_groups": pa.int64(),
        "items_processed": pa.float64(),
        "microseconds": pa.float64(),
        "share_by_lists": pa.float64(),
        "bytes": pa.int64(),
    }
)
_MOST_ENTRIES = 20_000_000  # in the sample's lists
_MOST_MEMBERS = 3_000
_REPEATS = 3


def depth_against_speed(trial: Trial, test: HeldOut, ks: list[int]) -> pa.Table:
    """One task times a sample of the test groups, with every item of the fit available and no filter."""
    shared = trial.catalogue.shared
    settings, catalogue = shared.settings, Catalogue(shared)
    depths = {
        str(depth): _entries(depth, settings, len(catalogue))
        for depth in (0, *settings.evaluate.speed.depths)
    }
    method = METHODS[settings.recommend.method]
    name = "ctx_infl" if method.monotone is None or method.context == "none" else settings.recommend.method
    options = Recommend.model_validate({"method": name, "exclude_chosen": False})
    lists = trial.counts["users with preferences" if shared.preferences.composed else "profiles"]

    def measure(recommender: Recommender, rows: pa.Table) -> Iterator[pa.Table]:
        yield _measure(recommender, rows, options, ks, depths, lists)

    members = min(_MOST_MEMBERS, _MOST_ENTRIES // (2 * max(1, min(len(catalogue), max(depths.values())))))
    sample = _sample(test, settings.evaluate.speed.groups, members, settings.evaluate.seed)
    parcel = Parcel(trial.profiles.sparkSession, catalogue)
    return map_requests(
        sample, trial.profiles.drop("chosen", "verdicts"), parcel, trial.manifest, 1, measure, SCHEMA
    ).toArrow()


def _entries(depth: int | str, settings: Settings, items: int) -> int:
    lists = settings.relevance_lists.model_copy(update={"depth": depth})
    return asked_depth(settings.model_copy(update={"relevance_lists": lists}), items)


def _sample(test: HeldOut, groups: int, members: int, seed: int) -> Batch:
    """At most so many test choices' groups, with about so many members in all."""
    rows = test.batch.rows
    asked = [name for name in rows.columns if name in ("members", "time") or name.startswith("context_")]
    order = F.col("groups") == SINGLE, F.xxhash64(F.lit(seed), "fingerprint")
    table = rows.orderBy(*order).limit(groups).select(*asked).toArrow()
    before = starts_of(pa.compute.list_value_length(table["members"]).to_numpy())
    count = int(np.sum(before[:-1] < max(1, members)))
    table = table.slice(0, count).append_column("request_id", pa.array(np.arange(count)))
    # A last, huge group must not spread the sample over several chunks.
    return Batch(rows.sparkSession.createDataFrame(table), count, min(_MOST_MEMBERS, int(before[count])))


def _measure(
    recommender: Recommender,
    rows: pa.Table,
    options: Recommend,
    ks: list[int],
    depths: dict[str, int],
    lists: int,
) -> pa.Table:
    catalogue, profiles = recommender.catalogue, recommender.profiles
    requests = recommender.encode(rows, options)
    deepest = (
        learn_relevance_lists(catalogue, profiles, max(depths.values())) if len(profiles) else Ragged.empty()
    )
    lengths, found = np.diff(deepest.starts), []
    place = np.arange(len(deepest.values)) - deepest.starts[owners(deepest.starts)]
    for label, depth in sorted(depths.items(), key=lambda entry: entry[1]):
        cut = Ragged(starts_of(np.minimum(lengths, depth)), deepest.values[place < depth])
        timed = Recommender(
            catalogue, profiles.with_lists(cut), recommender.manifest.model_copy(update={"depth": depth})
        )
        for k in ks:
            plan = timed.plan(options.model_copy(update={"k": k, "search": "ta" if depth else "scan"}))
            answer = partial(timed.answer, requests, *plan)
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
    return pa.table(list(zip(*found, strict=True)), schema=SCHEMA)
