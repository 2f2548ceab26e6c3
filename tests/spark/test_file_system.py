"""Paths with no scheme, where Spark's default file system is not the driver's disk."""

import pytest

import swayrec
from swayrec.settings.loading import load_settings
from swayrec.spark.file_system import input_path, spark_path
from swayrec.spark.inputs import Inputs
from swayrec.spark.store.model_store import Store


@pytest.fixture
def cluster(spark, tmp_path):
    """/far on the default file system is `tmp_path`."""
    conf = {
        "fs.defaultFS": "viewfs://cluster/",
        "fs.viewfs.mounttable.cluster.link./far": tmp_path.as_uri(),
        "fs.viewfs.impl.disable.cache": "true",
    }
    for key, value in conf.items():
        spark.conf.set(key, value)
    (tmp_path / "plays.csv").write_text("user_id,item_id\nann,a\n")
    yield spark
    for key in conf:
        spark.conf.unset(key)


def test_an_input_is_found_there_or_else_on_the_drivers_disk(cluster, tmp_path):
    for path in ("/far/plays.csv", tmp_path / "plays.csv"):
        config = {"inputs": {"choices": {"path": path}}, "model": {"path": "/far/model"}}
        choices = Inputs(cluster, swayrec.preflight.checked_settings("fit", config), [], {}).get("choices")
        assert choices.rows.collect() == [("ann", "a", 1.0)]


def test_somebody_elses_files_there_are_seen(cluster):
    with pytest.raises(swayrec.StoreError, match=r"plays\.csv"):
        Store(cluster, load_settings({"model": {"path": "/far"}}).model)._refuse_foreign_files("/far")


def test_the_folders_that_databricks_mounts(cluster, monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "16.4")
    assert spark_path(cluster, "/Volumes/a/b") == input_path(cluster, "/Volumes/a/b") == "/Volumes/a/b"
    assert input_path(cluster, "/Workspace/plays.csv") == "file:/Workspace/plays.csv"
    assert input_path(cluster, "/dbfs/plays.csv") == "dbfs:/plays.csv"
