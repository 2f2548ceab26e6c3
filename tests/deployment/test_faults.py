"""Whatever stops a job, readers see a whole result, and running it again gives the right one."""

import contextlib
import signal
import sys

import pytest

import swayrec
from swayrec.spark.store.table import Table
from tests.deployment.processes import running, wait_for
from tests.spark.station import lists, open_station, preferences, rows_at

pytestmark = pytest.mark.deployment


class InjectedError(Exception):
    pass


def fail_each_write(monkeypatch, job, check):
    """Run `job` again and again, failing one more of its writes each time, until it meets no new one."""
    failed = []

    def trip(table, action):
        if f"{action} {table.role}" not in failed and len(failed) == failed_before:
            failed.append(f"{action} {table.role}")
            raise InjectedError

    def run(table, statement, real=Table.run):
        trip(table, statement.split()[0])
        real(table, statement)

    def write(table, *arguments, real=Table.write, **options):
        trip(table, "WRITE")
        real(table, *arguments, **options)

    monkeypatch.setattr(Table, "run", run)
    monkeypatch.setattr(Table, "write", write)
    while True:
        failed_before = len(failed)
        with contextlib.suppress(InjectedError):
            job()
        if len(failed) == failed_before:
            return failed
        check(failed[-1])


def test_a_first_fit_fails_at_each_write(spark, tmp_path, monkeypatch):
    station = open_station(tmp_path)
    (tmp_path / "model" / "profiles" / "_delta_log").mkdir(parents=True)  # from a kill while creating it

    def check(step):
        with pytest.raises(swayrec.StoreError, match="no model has been published"):
            swayrec.load(station.config)

    steps = fail_each_write(monkeypatch, lambda: swayrec.fit(station.config), check)
    assert steps == [
        *(f"{action} {role}" for role in ("rejects", "profiles", "shared") for action in ("WRITE", "CREATE")),
        "CREATE versions",
        "INSERT versions",
    ]
    assert preferences(swayrec.load(station.config)) == station.tensor()


def test_a_later_fit_fails_at_each_write(station, monkeypatch):
    def check(step):
        assert preferences(swayrec.load(station.config)) == station.tensor()

    steps = fail_each_write(monkeypatch, lambda: swayrec.fit(station.config | {"min_weight": 900}), check)
    assert steps == ["WRITE rejects", "WRITE profiles", "WRITE shared", "INSERT versions"]
    assert preferences(swayrec.load(station.config)) == station.tensor(min_weight=900)


def test_an_update_and_its_cleanup_fail_at_each_write(station, store, tmp_path, monkeypatch):
    swayrec.rollback(station.config, 1)
    station.config["model"] |= {"keep_versions": 1, "min_age_days": 0}

    def check(step):
        expected = station.first_tensor if step.startswith(("WRITE", "INSERT")) else station.tensor()
        assert preferences(swayrec.load(station.config)) == expected

    steps = fail_each_write(monkeypatch, lambda: swayrec.update(station.config), check)
    assert steps[:3] == ["WRITE profiles", "WRITE shared", "INSERT versions"]
    assert {"DELETE versions", "DELETE profiles", "ALTER shared", "VACUUM profiles"} < {*steps}
    assert preferences(swayrec.load(station.config)) == station.tensor()
    assert {row["run"] for row in rows_at(tmp_path / "model" / "profiles")} == {store.version().run}


def test_recommend_fails_at_each_write(station, tmp_path, monkeypatch):
    old = lists(rows_at(tmp_path / "output"))
    new = {key: entry for key, entry in old.items() if key[1] <= 2}
    station.config["recommend"]["k"] = 2

    def check(step):
        assert lists(rows_at(tmp_path / "output")) == (new if step == "DELETE scratch" else old)

    steps = fail_each_write(monkeypatch, lambda: swayrec.recommend(station.config), check)
    assert steps == ["CREATE scratch", "WRITE scratch", "WRITE recommendations", "DELETE scratch"]
    assert lists(rows_at(tmp_path / "output")) == new


def kill_while_writing(job, config, table):
    before = {*table.rglob("*.parquet")}
    with running(sys.executable, "-m", "swayrec", job, config, log=table.parent / ".log") as process:
        wait_for(lambda: {*table.rglob("*.parquet")} - before, process)
    assert process.returncode == -signal.SIGKILL


@pytest.mark.parametrize("job", ["fit", "update"])
def test_sigkill_of_a_job_that_writes_a_model(station, tmp_path, job):
    swayrec.rollback(station.config, 1)
    kill_while_writing(job, station.config_file(tmp_path), tmp_path / "model" / "profiles")
    assert preferences(swayrec.load(station.config)) == station.first_tensor
    assert preferences(getattr(swayrec, job)(station.config)) == station.tensor()


def test_sigkill_of_recommend(station, tmp_path):
    old = lists(rows_at(tmp_path / "output"))
    new = {key: entry for key, entry in old.items() if key[1] <= 2}
    station.config["recommend"]["k"] = 2
    kill_while_writing("recommend", station.config_file(tmp_path), tmp_path / "output")
    assert lists(rows_at(tmp_path / "output")) in (old, new)  # the commit may just have made it
    swayrec.recommend(station.config)
    assert len(rows_at(tmp_path / "output")) == len(new)
    assert lists(rows_at(tmp_path / "output")) == new
