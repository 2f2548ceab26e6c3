"""The full Last.fm shape (simulated) through fit, then the recommend job from Delta to Delta."""

from unittest import mock

import numpy as np
import pyarrow.parquet as pq

import swayrec
from swayrec.spark.recommend import job
from swayrec.spark.session import spark_session
from tests.benchmarks import peers
from tests.benchmarks.logs import music_settings
from tests.benchmarks.timing import Ratio, note, timed
from tests.benchmarks.watching import bytes_read, worker_memory
from tests.simulate.music import Library

REQUESTS, PEER_SLICES = 1_000_000, (2_000, 40_000)


def with_the_peer():
    """Replace the scan, and nothing else in the job, by the fastest peer."""
    answer, make_peer = job.output_rows, peers.numpy_top_k

    def peers_answer(recommender, table, strategy, constants):
        options = strategy.options
        from scipy.sparse import csr_array

        from swayrec.ranking import ranker

        def peers_scan(space, index, groups, filters, requests, lists, scales):
            if not hasattr(index, "peer"):
                index.peer = make_peer(recommender.catalogue.ranker.vectors)
            starts, features, values = groups.profiles
            profiles = csr_array((values, features, starts), (len(starts) - 1, space.width))
            means = csr_array(
                (groups.weights, groups.rows, groups.starts), (len(groups.starts) - 1, profiles.shape[0])
            )
            queries = (means[requests] @ profiles).toarray().astype(np.float32)
            lists.items[requests], lists.scores[requests] = index.peer(queries, options.k)
            lists.lengths[requests] = options.k

        with mock.patch.object(ranker, "scan", peers_scan):
            return answer(recommender, table, strategy, constants)

    return mock.patch.object(job, "output_rows", peers_answer)


def list_bytes(file):
    metadata = pq.read_metadata(file)
    column = metadata.schema.names.index("relevance_list")
    return sum(
        metadata.row_group(at).column(column).total_compressed_size for at in range(metadata.num_row_groups)
    )


def run(folder):
    from pyspark import cloudpickle

    cloudpickle.register_pickle_by_value(peers)
    spark, library = spark_session(), Library()
    config = music_settings(folder, library, 200)
    with worker_memory() as peak:
        seconds, model = timed(lambda: swayrec.fit(config))
    stored = swayrec.status(config).versions[0].bytes
    note(
        f"fit, {model.summary.counts['choices']:,} rows, depth 200: {seconds:.0f} s, {stored / 1e9:.2f} GB, {peak}"
    )
    lists = sum(map(list_bytes, (folder / "model" / "profiles").rglob("*.parquet")))
    note(f"relevance lists: {lists / library.users / 200:.2f} bytes an entry on disk")
    requests = library.requests(REQUESTS)

    def recommend(count, batch="default", **options):
        path = str(folder / f"requests-{count}")
        spark.createDataFrame(requests[:count]).write.format("delta").mode("ignore").save(path)
        inputs = config["inputs"] | {"requests": {"path": path}}
        return timed(
            lambda: swayrec.recommend(
                config | {"inputs": inputs, "recommend": config["recommend"] | options}, batch
            )
        )[0]

    def scores(batch):
        rows = spark.read.format("delta").load(str(config["output"]["path"]))
        rows = rows.where(f"batch = '{batch}' AND request_id < 2000").orderBy("request_id", "rank")
        return rows.toArrow()["score"].to_numpy()

    model.local(users=[])
    with bytes_read() as read:
        model.local(users=requests["members"][:5].combine_chunks().flatten().to_pylist())
    with bytes_read() as catalogue_alone:
        model.local(users=[])
    note(f"15 members: {(read.total - catalogue_alone.total) / 1e6:.1f} MB read of {stored / 1e6:.0f} MB")

    small = recommend(PEER_SLICES[0])
    tenth = recommend(REQUESTS // 10)
    with worker_memory() as peak:
        ours = recommend(REQUESTS)
    note(f"recommend: {PEER_SLICES[0]:,} requests {small:.1f} s, 1M requests {ours:.0f} s, {peak}")
    explained = recommend(REQUESTS, "explained", explain=True)
    with with_the_peer():
        few, many = (recommend(count, "peer") for count in PEER_SLICES)
    np.testing.assert_allclose(scores("peer"), scores("default"), atol=1e-5)
    # Only the time that the peer adds to our job on its slice is scaled up.
    added = (many - recommend(PEER_SLICES[1], "slice")) * REQUESTS / PEER_SLICES[1]
    note(f"with the peer: {PEER_SLICES[0]:,} requests {few:.1f} s, {PEER_SLICES[1]:,} requests {many:.1f} s")
    yield Ratio("recommend job, 1M requests", "NumPy, from 40,000", ours, ours + added, 10)
    yield Ratio("recommend job, 1M requests", "100,000 requests", ours, tenth, 1 / 12)
    yield Ratio("recommend job, 1M requests, explained", "not explained", explained, ours, 1 / 1.5)
