import json
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import swayrec
from swayrec import cli
from swayrec.spark.store.model_store import cut, run_prefix
from swayrec.spark.store.status import read_status_on_disk
from tests.spark.station import AWKWARD, USERS, preferences, rows_at


def test_status(station, tmp_path, capsys):
    config = station.config_file(tmp_path)
    cli.task(["status", config, "--json"])
    status = json.loads(capsys.readouterr().out)
    assert (status["published"], status["format"], status["forgotten_users"]) == (2, 2, 0)
    versions = status["versions"]
    assert [(kept["version"], kept["job"], kept["counts"]["choices"]) for kept in versions] == [
        (1, "fit", 64),
        (2, "update", 128),
    ]
    assert versions[1]["sources"]["choices"] == station.config["inputs"]["choices"]
    assert versions[1]["settings"]["preferences"]["model"] == "tensor"
    assert versions[1]["seconds"]["Checking the inputs"] > 0
    files = [file for table in ("shared", "profiles") for file in tmp_path.glob(f"model/{table}/*/*.parquet")]
    assert sum(kept["bytes"] for kept in versions) == sum(file.stat().st_size for file in files)

    cli.task(["status", config])
    shown = capsys.readouterr().out
    assert "version 2 is published" in shown
    assert f"inputs.choices: {station.folder / 'choices'}" in shown
    cli.task(["status", config, "--set", "model.path=nowhere"])
    assert "No model has been published" in capsys.readouterr().out


def test_status_without_spark_is_the_same(station, store):
    folder = store.settings.path
    swayrec.forget(station.config, ["nobody", "anybody"])
    swayrec.rollback(station.config, 1)
    found = read_status_on_disk(folder)
    assert found == swayrec.status(station.config)
    assert (found.published, found.forgotten_users) == (1, 2)
    store.profiles.run(f"ALTER TABLE {store.profiles.sql_name} SET TBLPROPERTIES ('swayrec.format' = '3')")
    assert read_status_on_disk(folder) is None


def test_rollback(station):
    swayrec.rollback(station.config, 1)
    model = swayrec.load(station.config)
    assert model.version == 1
    assert preferences(model) == station.first_tensor
    assert swayrec.load(station.config, 2).version == 2
    with pytest.raises(swayrec.StoreError, match=r"no version 7\. Kept: 1, 2\."):
        swayrec.rollback(station.config, 7)


def test_changed_settings_are_refitted_and_cleanup_spares_what_a_running_job_may_hold(
    station, store, tmp_path
):
    first, second = store.history()
    store.versions.run(f"UPDATE {store.versions.sql_name} SET published = published - INTERVAL 20 DAYS")
    failed = {days: run_prefix(datetime.now(UTC) - timedelta(days=days)) + "-failed" for days in (6, 8)}
    for run in failed.values():
        store.put_parts(run, {"items": b"left over"})
    loaded = swayrec.load(station.config)

    station.config["model"]["keep_versions"] = 1
    model = swayrec.update(station.config | {"min_weight": 1000})
    assert "Fitted in full, because the settings changed: min_weight." in str(model)
    assert preferences(model) == station.tensor(min_weight=1000)

    # Version 2 is as old as version 1, but was replaced only now.
    assert [version.number for version in store.history()] == [2, 3]
    assert preferences(loaded) == station.tensor()
    runs = {row["run"] for row in rows_at(tmp_path / "model" / "shared")}
    assert runs & {*failed.values()} == {failed[6]}
    with pytest.raises(swayrec.StoreError, match="just cleaned up"):
        store.publish_again(first)
    assert store.version().run not in (first.run, second.run)


def test_forget(spark, station, store, tmp_path):
    gone, model = ["ann", AWKWARD[0], AWKWARD[4]], tmp_path / "model"
    others = {*USERS} - {*gone}

    def on_disk(table, column):
        files = (model / table).rglob("*.parquet")
        files = [file for file in files if "_delta_log" not in file.parts]
        return {cell for file in files for cell in pq.read_table(file)[column].to_pylist()}

    def rejected():
        return {json.loads(row["row"])["user_id"] for row in rows_at(model / "rejects")}

    first = store.version(1)
    store.amend(first.run, first.manifest.model_copy(update={"notes": ["such as 'ann'", "such as 'anna'"]}))
    store.put(store.scratch, "killed", spark.createDataFrame(cut("rows", b"ann")))
    assert rejected() == {"ann", "anna", AWKWARD[0]}

    summary = swayrec.forget(station.config, [*gone, "stranger"])
    assert summary.counts == {"users named": 4, "found in a kept version": 3}
    assert {(row["run"], row["user_id"]) for row in rows_at(model / "profiles")} == {
        (version.run, user) for version in store.history() for user in others
    }
    assert rows_at(model / "scratch") == []
    assert store.version(1).manifest.notes == ["such as 'anna'"]
    assert "ann" in on_disk("profiles", "user_id")  # a running job may still be reading the file

    station.config["model"] |= {"min_age_days": 0, "keep_versions": 1}
    assert preferences(swayrec.fit(station.config)) == station.tensor(without=gone)
    assert rejected() == {"anna"}
    assert on_disk("profiles", "user_id") == others
    assert {json.loads(row)["user_id"] for row in on_disk("rejects", "row")} == {"anna"}
    assert on_disk("scratch", "data") == set()
    assert {row["run"] for row in rows_at(model / "profiles")} == {store.version().run}


def test_an_update_finishes_an_interrupted_forget_and_skips_the_users_new_rows(spark, station, store):
    swayrec.rollback(station.config, 1)
    store.forgotten.write(spark.createDataFrame(pa.table({"user_id": ["bob"]})))
    model = swayrec.update(station.config)
    assert model.summary.counts["new choices"] == 56
    assert preferences(model) == station.tensor(without=["bob"])
    assert model.influences.where("user_id = 'bob'").isEmpty()
