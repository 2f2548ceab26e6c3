"""`camf` against Spark ML's ALS of the same rank, on 20M simulated ratings, from Parquet to a trained model."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.recommendation import ALS

import swayrec
from swayrec.simulate.ratings import Ratings
from swayrec.spark.session import spark_session
from tests.benchmarks.timing import Ratio, note, timed

RATINGS = Ratings(users=138_000, items=27_000, per_user=146)  # MovieLens 20M's shape; no context effects
RANK, HELD_OUT = 32, 100_000
REGULARISATIONS = (
    0.05,
    0.1,
    0.15,
)  # ALS gets the best of these, its default 10 iterations, and centred ratings
EPOCHS = 10  # camf's default goes on until it stops improving


def als_error(model, held, mean):
    users, items = (dict(frame.collect()) for frame in (model.userFactors, model.itemFactors))
    pairs = zip(held["user_id"].to_pylist(), held["item_id"].to_pylist(), strict=True)
    return rmse(
        [mean + (np.dot(users[u], items[i]) if u in users and i in items else 0) for u, i in pairs], held
    )


def camf_error(model, held):
    rows = np.arange(len(held) + 1, dtype=np.int32)
    lists = {
        name: pa.ListArray.from_arrays(rows, held[column].combine_chunks())
        for name, column in [("members", "user_id"), ("candidates", "item_id")]
    }
    predicted = model.local().recommend_batch({"request_id": rows[:-1], **lists}, 1, exclude_chosen=False)
    known = np.array(predicted["basis"]) != "popularity"
    return rmse(
        np.where(known, predicted["predicted_rating"], np.mean(predicted["predicted_rating"].filter(known))),
        held,
    )


def rmse(predicted, held):
    return float(np.sqrt(np.mean((np.array(predicted) - held["weight"].to_numpy()) ** 2)))


def best_regularisation(als, ratings):
    """By validation on a twentieth of the users, which also warms ALS up."""
    training, validation = ratings.where("user_id % 20 = 0").randomSplit([0.95, 0.05], 0)

    def error(value):
        predicted = als.setRegParam(value).fit(training).transform(validation).dropna()
        return predicted.selectExpr("avg(pow(prediction - rating, 2))").first()[0]

    return min(REGULARISATIONS, key=error)


def run(folder):
    spark, log = spark_session(), RATINGS.log().select(["user_id", "item_id", "weight"])
    log = log.take(np.random.default_rng(0).permutation(len(log)))
    held, mean, path = log[:HELD_OUT], float(np.mean(log["weight"][HELD_OUT:])), folder / "ratings.parquet"
    pq.write_table(log[HELD_OUT:], path)
    config = {
        "inputs": {"choices": {"path": path}},
        "preferences": {"model": "camf", "camf": {"rank": RANK, "max_epochs": EPOCHS}},
        "relevance_lists": {"depth": 0},  # ALS makes none either
        "model": {"path": folder / "model"},
    }
    swayrec.fit(config | {"model": {"path": folder / "warm"}}, choices=held)
    ours, model = timed(lambda: swayrec.fit(config))
    als = ALS(rank=RANK, userCol="user_id", itemCol="item_id", numUserBlocks=4, numItemBlocks=4, seed=0)
    ratings = spark.read.parquet(str(path)).selectExpr("user_id", "item_id", f"weight - {mean} AS rating")
    als.setRegParam(best_regularisation(als, ratings))
    theirs, factors = timed(lambda: als.fit(ratings))
    our_error, their_error = camf_error(model, held), als_error(factors, held, mean)
    note(
        f"RMSE on {HELD_OUT:,} held-out ratings: camf {our_error:.4f}, ALS {their_error:.4f} at {als.getRegParam()}"
    )
    note(f"our steps: {model._published.manifest.seconds}")
    assert our_error <= their_error
    yield Ratio(f"camf, {len(log) / 1e6:.0f}M ratings, to ALS's error", "Spark ML ALS", ours, theirs, 2)
