"""The default model's jobs beside Spark ML's implicit ALS of rank 64, on 20M rows of simulated music logs."""

from pyspark.ml.recommendation import ALS

import swayrec
from swayrec.spark.session import spark_session
from tests.benchmarks.logs import default_music_settings
from tests.benchmarks.timing import Ratio, note, timed
from tests.benchmarks.watching import worker_memory
from tests.simulate.music import Library

LIBRARY, REQUESTS, K = Library(users=420_000), 1_000_000, 20
PEER_USERS = (8_192, 24_576)  # the peer's time is scaled up from the difference


def watched(label, job):
    with worker_memory() as peak:
        seconds = timed(job)[0]
    note(f"{label}: {seconds:.0f} s, {peak}")
    return seconds


def run(folder):
    spark, config = spark_session(), default_music_settings(folder, LIBRARY)
    swayrec.fit(default_music_settings(folder / "warm", Library(1000, users=1000)))
    fitting = watched("fit", lambda: swayrec.fit(config))

    spark.createDataFrame(LIBRARY.requests(REQUESTS)).write.format("delta").save(str(folder / "requests"))
    config["inputs"]["requests"] = {"path": folder / "requests"}
    listing = watched("recommend", lambda: swayrec.recommend(config))
    config["recommend"]["explain"] = True
    explained = watched("recommend, explained", lambda: swayrec.recommend(config, "explained"))
    yield Ratio("recommend, blend, 1M requests, explained", "not explained", explained, listing, 1 / 1.4)

    plays = spark.read.parquet(str(config["inputs"]["choices"]["path"])).withColumnRenamed("weight", "rating")
    als = ALS(rank=64, implicitPrefs=True, userCol="user_id", itemCol="item_id", seed=0).setNumBlocks(4)
    theirs, factors = timed(lambda: als.fit(plays))
    yield Ratio("fit, blend, 20M rows", "Spark ML's ALS", fitting, theirs, 2)

    def for_users(count):
        lists = factors.recommendForUserSubset(spark.range(count).toDF("user_id"), K)
        return timed(lambda: lists.write.format("delta").save(str(folder / f"als-{count}")))[0]

    few, many = map(for_users, PEER_USERS)
    scaled = few + (many - few) * (REQUESTS - PEER_USERS[0]) / (PEER_USERS[1] - PEER_USERS[0])
    yield Ratio("recommend, blend, 1M requests", "recommendForUserSubset", listing, scaled, 10)
