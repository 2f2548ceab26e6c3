"""The client's side of test_connect.py, under the rules of serverless compute."""

import base64
import json
import random
import re
import runpy
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.session import SparkSession as ConnectSession

import swayrec
from swayrec import cli
from swayrec.spark import broadcast
from tests.conftest import SET_BY_DELTA
from tests.deployment.processes import ROOT
from tests.spark.station import GROUPS, USERS, lists, open_station, preferences

FORBIDDEN = {
    DataFrame: ["cache", "persist", "unpersist", "checkpoint", "localCheckpoint", "createGlobalTempView"],
    Catalog: ["cacheTable", "uncacheTable", "clearCache", "refreshTable", "refreshByPath"],
    RuntimeConf: ["set", "unset"],
}
EVALUATE = {
    "split": {"at": "2024-03-05"},
    "methods": ["avg"],
    "k": [1, 4],
    "speed": {"groups": 0},
    "baselines": [],
}


def recall_of_everything(metrics):
    """Four programmes are on air at a time."""
    return min(row.recall for row in metrics.where("k = 4 AND slice = 'all' AND feedback = 'any'").collect())


@pytest.fixture
def spark(monkeypatch):
    """Connect itself has no RDDs, sparkContext or JVM. `pytest.fail` gets past any `except Exception`."""
    spark = SparkSession.builder.getOrCreate()
    assert isinstance(spark, ConnectSession)

    def sql(session, statement, *arguments, real=ConnectSession.sql, **options):
        if re.match(r"\s*(SET|RESET|USE|(UN)?CACHE|CLEAR|REFRESH)\b", statement, re.IGNORECASE):
            pytest.fail(statement)
        return real(session, statement, *arguments, **options)

    monkeypatch.setattr(ConnectSession, "sql", sql)
    for owner, names in FORBIDDEN.items():
        for name in names:
            monkeypatch.setattr(owner, name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))
    notes_of_deltas_own = dict.fromkeys(SET_BY_DELTA)
    before = spark.conf.getAll | notes_of_deltas_own
    yield spark
    assert spark.conf.getAll | notes_of_deltas_own == before


def test_the_jobs_by_path(spark, tmp_path, monkeypatch):
    station = open_station(tmp_path)
    config = station.config_file(tmp_path)
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "client.4.0")  # where even exit status 0 fails a task

    def job(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, config, *arguments])
        runpy.run_path(str(ROOT / "jobs" / f"{name}.py"), run_name="__main__")

    job("fit")
    station.deliver(1)
    job("update")
    job("forget", "bob")
    job("recommend")
    model = swayrec.load(config)
    assert model.summary.counts["new choices"] == 64
    assert preferences(model) == station.tensor(without=["bob"])
    written = lists(spark.read.format("delta").load(str(tmp_path / "output")).collect())
    assert len(written) == 9
    assert written == lists(model.local().recommend_batch(pq.read_table(tmp_path / "requests")).to_pylist())
    job("evaluate", "--set", f"evaluate={json.dumps(EVALUATE | {'models': ['blend'], 'baselines': ['als']})}")
    metrics = spark.read.format("delta").load(str(tmp_path / "model_evaluation" / "metrics"))
    assert recall_of_everything(metrics) == 1
    assert {row.model for row in metrics.collect()} == {"tensor", "blend", "als"}
    cli.task(["status", config])
    with pytest.raises(swayrec.SettingsError):
        job("recommend", "--set", "recommend.k=0")


def test_the_python_api_by_catalog_table(spark, tmp_path):
    station = open_station(tmp_path, delta=True, model={"schema": "recs"}, output={"table": "recs.lists"})
    spark.sql("CREATE SCHEMA tv")
    for name in ("choices", "group_choices"):
        spark.sql(f"CREATE TABLE tv.{name} USING delta LOCATION '{tmp_path / name}'")
        station.config["inputs"][name] = {"table": f"tv.{name}"}
    config = station.config

    swayrec.fit(config, items=spark.read.parquet(str(tmp_path / "items")))
    first = station.tensor()
    station.deliver(1)
    model = swayrec.update(config)
    assert model.summary.counts["new choices"] == 64
    assert preferences(model) == station.tensor()
    assert {row.user_id for row in model.influences.collect()} == {*USERS}
    assert model.relevance_lists.columns[-3:] == ["rank", "item_id", "score"]

    swayrec.recommend(config | {"recommend": {"day": "2024-03-05", "method": "avg"}}, "it's ${daily}")
    swayrec.recommend(config)
    swayrec.recommend(
        config | {"recommend": {"k": 1, "rotation": 1, "rules": [{"never": {"channel": "one"}}]}}, "next"
    )
    written = spark.table("recs.lists").collect()
    assert [item[:3] == "one" for item, _ in lists(written, "next").values()] == [False] * len(GROUPS)
    assert len(lists(written, "it's ${daily}")) == len(GROUPS) * 2 * 4
    assert lists(written) == lists(model.recommend(spark.read.parquet(str(tmp_path / "requests"))).collect())
    alone = model.local(GROUPS["home"]).recommend(
        GROUPS["home"], time="2024-03-05T21:00", context={"mood": "calm"}
    )
    assert alone["item_id"].to_pylist() == [lists(written)["home", rank][0] for rank in (1, 2, 3)]

    swayrec.evaluate(config | {"evaluate": EVALUATE})
    assert recall_of_everything(spark.table("recs.evaluation_metrics")) == 1

    assert preferences(swayrec.rollback(config, 1)) == first
    swayrec.forget(config | {"model": {"schema": "recs", "keep_versions": 1, "min_age_days": 0}}, ["ann"])
    status = swayrec.status(config)
    # Version 2 stays until the next update has taken the guide's past from it.
    assert ([kept.version for kept in status.versions], status.published, status.forgotten_users) == (
        [1, 2],
        1,
        1,
    )


def test_a_catalogue_too_large_for_one_closure(spark, tmp_path, monkeypatch):
    rng = random.Random(0)
    ids = [base64.b32encode(rng.randbytes(600)).decode() for _ in range(50_000)]  # 30 MB, however packed
    pq.write_table(
        pa.table({"item_id": ids, "genre": [f"{at % 5000}" for at in range(len(ids))]}), tmp_path / "i.pq"
    )
    config = {
        "inputs": {"items": {"path": tmp_path / "i.pq"}},
        "preferences": {"model": "tensor", "attributes": ["genre"]},
        "model": {"path": tmp_path / "model"},
    }
    model = swayrec.fit(config, choices=pa.table({"user_id": ["ann"], "item_id": [ids[7]]}))

    def best():
        found = model.recommend(pa.table({"request_id": [1], "members": [["ann"]]}), k=10, method="avg")
        return {row.item_id for row in found.collect()}

    assert best() == {*ids[7::5000]}

    (tmp_path / "volume").mkdir()
    monkeypatch.setenv("SWAYREC_STAGING", str(tmp_path / "volume"))
    monkeypatch.setattr(ConnectSession, "addArtifacts", lambda *_, **__: pytest.fail("uploaded"))
    staged = broadcast.Broadcast(spark, ids)  # not what a worker has unpacked already
    [file] = (tmp_path / "volume").glob("*/*")
    assert (file.parent.stat().st_mode & 0o77, file.stat().st_mode & 0o77) == (0o11, 0o44)  # for other users
    assert spark.range(0, 1, numPartitions=1).mapInArrow(
        lambda _: [pa.record_batch({"last": staged.value[-1:]})], "last string"
    ).collect() == [(ids[-1],)]

    monkeypatch.setattr(broadcast, "MOST_IN_CLOSURE", 1 << 40)
    with pytest.raises(PySparkException, match=r"RESOURCE_EXHAUSTED|exceeds|too large"):
        best()
