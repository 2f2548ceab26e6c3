"""Storage that is read-only, or has lost a file."""

import json
import re
from types import SimpleNamespace

import pyarrow as pa
import pytest
from deltalake import write_deltalake

import swayrec
from swayrec.spark.failures import storage_errors
from swayrec.spark.store.table import Table
from tests.spark.station import files_in, programmes, rows_at


def test_recommend_writes_nothing_to_the_model_and_forget_follows_it(station, tmp_path):
    before = files_in(tmp_path / "model")
    requests = [{"request_id": n, "members": ["bob"], "time": programmes(1)[0]["start"]} for n in range(9)]
    requests += [{"request_id": None, "members": [user]} for user in ("ann", "anna")]
    swayrec.recommend(station.config, requests=pa.Table.from_pylist(requests))
    assert files_in(tmp_path / "model") == before

    def rejected():
        return sorted(
            json.loads(row["row"])["members"] for row in rows_at(tmp_path / "output_work" / "rejects")
        )

    assert rejected() == [["ann"], ["anna"]]
    swayrec.forget(station.config, ["ann"])
    assert rejected() == [["anna"]]
    station.config["model"]["min_age_days"] = 0
    swayrec.recommend(station.config)
    assert list(tmp_path.glob("output_work/*/run=*/*.parquet")) == []


def test_recommend_works_in_the_model_where_it_cannot_beside_the_output(station, tmp_path):
    (tmp_path / "output_work").write_text("somebody's file")
    assert swayrec.recommend(station.config).counts["rows"] == 9
    station.config["output"]["work"] = {"path": tmp_path / "output_work"}
    with pytest.raises(swayrec.StoreError, match=r"(?s)output_work.*output\.work"):
        swayrec.recommend(station.config)


def test_a_model_folder_that_cannot_be_written(served, tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(
        swayrec.StoreError, match=re.escape(f"{tmp_path}/file/model/") + r"\w+ cannot be written"
    ) as raised:
        swayrec.fit(served.config | {"model": {"path": tmp_path / "file" / "model"}})
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("table", ["profiles", "shared", "versions"])
def test_a_missing_file_of_the_model(station, tmp_path, table):
    for file in (tmp_path / "model" / table).rglob("part-*.parquet"):
        file.unlink()
    with pytest.raises(swayrec.StoreError, match=re.escape(f"{tmp_path}/model/{table}/") + r"\S+ is missing"):
        swayrec.recommend(station.config)


def test_a_missing_file_of_an_input(station, tmp_path):
    write_deltalake(tmp_path / "log", pa.Table.from_pylist(station.choices))
    (file,) = (tmp_path / "log").glob("*.parquet")
    file.unlink()
    station.config["inputs"]["choices"] = {"path": tmp_path / "log"}
    with pytest.raises(swayrec.InputError, match=re.escape(f"{file} is missing")):
        swayrec.fit(station.config)


def test_other_errors_are_left_as_they_are():
    with pytest.raises(ZeroDivisionError), storage_errors(writing="here"):
        _ = 1 / 0


def test_a_table_waits_for_another_run_that_is_creating_it(spark, tmp_path, monkeypatch):
    ours, theirs = (Table(spark, "rejects", str(tmp_path), None) for _ in range(2))
    schema, begun = spark.range(0).schema, tmp_path / "begun"
    begun.touch()

    def finish(_):
        begun.unlink()
        theirs.create(schema)

    monkeypatch.setattr("swayrec.spark.store.table.time", SimpleNamespace(sleep=finish))
    ours.create(schema)
    assert ours.exists()
