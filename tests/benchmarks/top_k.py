"""Group top-k on the driver, at the paper's Last.fm shape (simulated), against exact peers on one thread."""

from functools import partial

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

import swayrec
from swayrec.arrays.arrow import flatten
from swayrec.simulate.ratings import Ratings
from tests.benchmarks.peers import PEERS
from tests.benchmarks.timing import Ratio, best_of, duration, note
from tests.simulate.music import Library

USERS, PEER_GROUPS, SINGLES = 2000, 256, 100
LIBRARY = Library(users=USERS, seed=1)


AS_THE_PEERS = {"exclude_chosen": False}


def fit_library(folder, depth=200, library=LIBRARY, **preferences):
    config = {
        "preferences": {"model": "tags", "attributes": ["tags"], **preferences},
        "relevance_lists": {"depth": depth},
        "model": {"path": folder},
        "recommend": AS_THE_PEERS,
    }
    return swayrec.fit(config, choices=library.plays(0), items=library.items())


def peer_inputs(local, requests):
    """The items' vectors, and the mean of each group's profiles."""
    recommender = local._recommender
    users = recommender.profiles.users.find(flatten(requests["members"])[1])
    profiles = recommender.catalogue.shared.preferences.compose(
        recommender.profiles, users, 0 * users.astype(int)
    )
    queries = profiles.toarray().reshape(requests.num_rows, -1, profiles.shape[1]).mean(axis=1)
    return recommender.catalogue.ranker.vectors, queries.astype(np.float32)


def fastest(what, ours, our_scores, target, calls):
    """`calls` has each peer's function that gives the scores [groups, k]."""
    times = {}
    for name, call in calls.items():
        seconds, scores = best_of(2, call)
        np.testing.assert_allclose(
            scores, our_scores[: len(scores)], atol=1e-5 * our_scores.max(), err_msg=name
        )
        times[name] = seconds / len(scores)
    note(f"{what}: " + ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items()))
    peer = min(times, key=times.get)
    return Ratio(what, peer, ours, times[peer], target)


def compare(label, local, targets, single_target=None, names=tuple(PEERS)):
    requests = LIBRARY.requests(4096)
    items, queries = peer_inputs(local, requests[:PEER_GROUPS])
    peers = {name: PEERS[name](items) for name in names}
    for k, target in targets.items():
        asked = requests[: 512 if k > 1000 else None]
        seconds, rows = best_of(4, partial(local.recommend_batch, asked, k))
        calls = {name: lambda peer=peer, k=k: peer(queries, k)[1] for name, peer in peers.items()}
        scores = rows["score"].to_numpy().reshape(-1, k)
        yield fastest(f"recommend_batch, {label}, k = {k:,}", seconds / asked.num_rows, scores, target, calls)
    if single_target:
        groups = requests["members"][:SINGLES].to_pylist()
        seconds, lists = best_of(4, lambda: [local.recommend(members, 20) for members in groups])
        calls = {
            name: lambda peer=peer: np.vstack([peer(query[None], 20)[1] for query in queries[:SINGLES]])
            for name, peer in peers.items()
        }
        scores = pa.concat_tables(lists)["score"].to_numpy().reshape(-1, 20)
        yield fastest(
            f"recommend, one group, {label}, k = 20", seconds / SINGLES, scores, single_target, calls
        )


def routes(label, local, **options):
    """`auto` may take at most 20% longer than the better route."""
    requests = LIBRARY.requests(256 if options else 2048, seed=1)
    groups = requests["members"][:64].to_pylist()
    for interface, call in {
        "batch": lambda search: local.recommend_batch(requests, 20, search=search, **options),
        "one group": lambda search: pa.concat_tables(
            local.recommend(group, 20, search=search, **options) for group in groups
        ),
    }.items():
        found = {search: best_of(3, partial(call, search)) for search in ("ta", "scan", "auto")}
        assert found["ta"][1] == found["scan"][1] == found["auto"][1]
        count, better = (
            found["auto"][1].num_rows / 20,
            min(("ta", "scan"), key=lambda search: found[search][0]),
        )
        yield Ratio(
            f"auto, {label}, {interface}",
            f"search: {better}",
            found["auto"][0] / count,
            found[better][0] / count,
            1 / 1.2,
        )


def fit_factors(folder):
    ratings = Ratings(users=4 * USERS, items=LIBRARY.item_count, per_user=400, rank=32)
    config = {
        "preferences": {"model": "camf", "camf": {"max_epochs": 8}},
        "model": {"path": folder},
        "recommend": AS_THE_PEERS,
    }
    return swayrec.fit(
        config, choices=ratings.log().select(["user_id", "item_id", "weight"]), items=ratings.items()
    )


def ten_times_the_items(folder, tags):
    larger = fit_library(folder, 0, Library(items=10 * LIBRARY.item_count, users=USERS, seed=1)).local()
    requests = LIBRARY.requests(2048)
    with threadpool_limits(1):
        many, few = (
            best_of(3, partial(local.recommend_batch, requests, 20))[0] / 2048 for local in (larger, tags)
        )
    return Ratio("recommend_batch, 3.6M items", "361,533 items", many, few, 1 / 12)


def run(folder):
    tags = fit_library(folder / "tags", 2000).local()
    counts = fit_library(folder / "counts", 2000, cosine=False).local()
    factors = fit_factors(folder / "camf").local()
    with threadpool_limits(1):
        yield from compare("tags", tags, {3: 30, 20: 30, 500: 10, 5000: 2}, single_target=20)
        yield from compare("camf rank 32", factors, {20: 2}, names=("implicit", "faiss flat", "NumPy"))
        yield from routes("tags", tags)
        yield from routes("cosine: false", counts)
        yield from routes("camf", factors)
        yield from routes("tags, ms", tags, method="ms")
        yield from routes("tags, lm", tags, method="lm")
    yield ten_times_the_items(folder / "larger", tags)
