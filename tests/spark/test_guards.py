"""What must never be replaced: somebody else's data, a newer store, and a good result by a poor one."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import swayrec
from swayrec import cli
from swayrec.settings.section import Location
from swayrec.spark.store.output import Output
from tests.spark.station import AWKWARD, GROUPS, files_in, lists, programmes, rows_at

THEIRS = pa.table({"batch": ["default"], "run": ["theirs"]})


def put_theirs(kind, path):
    if kind == "delta":
        write_deltalake(path, THEIRS)
    else:
        path.mkdir(parents=True)
        pq.write_table(THEIRS, path / "theirs.parquet")
    return files_in(path)


def one_row(spark, batch="default", **columns):
    return spark.createDataFrame(pa.Table.from_pylist([{"batch": batch, "rank": 1, **columns}]))


@pytest.mark.parametrize("kind", ["delta", "folder"])
@pytest.mark.parametrize("place", [".", "versions", "profiles"])
def test_a_model_never_goes_into_somebody_elses_place(served, tmp_path, kind, place):
    before = put_theirs(kind, tmp_path / "model" / place)
    with pytest.raises(swayrec.StoreError, match="left alone"):
        swayrec.fit(served.config | {"model": {"path": tmp_path / "model"}})
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("kind", ["delta", "folder"])
def test_nor_does_an_output(spark, tmp_path, kind):
    before = put_theirs(kind, tmp_path / "output")
    with pytest.raises(swayrec.StoreError, match="left alone"):
        Output(spark, Location(path=tmp_path / "output")).replace("default", one_row(spark))
    assert files_in(tmp_path) == before


def test_nor_into_somebody_elses_catalog_table(spark, served):
    spark.sql("CREATE SCHEMA theirs")
    spark.createDataFrame(THEIRS).write.saveAsTable("theirs.profiles")
    with pytest.raises(swayrec.StoreError, match="left alone"):
        swayrec.fit(served.config | {"model": {"schema": "theirs"}})
    with pytest.raises(swayrec.StoreError, match="left alone"):
        swayrec.recommend(served.config | {"output": {"table": "theirs.profiles"}})
    assert spark.table("theirs.profiles").toArrow().to_pylist() == THEIRS.to_pylist()


def test_a_newer_format_is_refused(station, store, tmp_path):
    store.versions.run(f"ALTER TABLE {store.versions.sql_name} SET TBLPROPERTIES ('swayrec.format' = '3')")
    before = files_in(tmp_path)
    for job in (swayrec.load, swayrec.fit, swayrec.update, swayrec.recommend, swayrec.status):
        with pytest.raises(swayrec.StoreError, match=r"store format 3.*Upgrade swayrec"):
            job(station.config)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(("job", "rows"), [(swayrec.fit, 0), (swayrec.update, 9)])
def test_a_shrunken_log_leaves_the_model(station, job, rows):
    with pytest.raises(swayrec.InputError, match=f"choices: {rows} now, against 128 last time.*--force"):
        job(station.config, choices=pa.Table.from_pylist(station.choices).slice(0, rows))
    assert swayrec.load(station.config).version == 2


def test_a_shrunken_catalogue_leaves_the_model_and_the_output(station, store, tmp_path):
    current = store.version()
    counts = current.manifest.counts | {"items": 30}
    store.amend(current.run, current.manifest.model_copy(update={"counts": counts}))
    swayrec.load(station.config)._work_store()
    before, few = files_in(tmp_path), pa.Table.from_pylist(programmes(2)[:1])
    for job in (swayrec.update, swayrec.recommend):
        with pytest.raises(swayrec.InputError, match="items: 1 now, against 30 last time"):
            job(station.config, items=few)
    assert files_in(tmp_path) == before


def test_no_requests_empty_a_batch_only_by_force(station, tmp_path):
    before = rows_at(tmp_path / "output")
    (tmp_path / "none.csv").write_text("request_id,members,time\n")
    command = ["recommend", station.config_file(tmp_path), "--set", "inputs.requests.path=none.csv"]
    with pytest.raises(swayrec.InputError, match="0 now, against 3 last time"):
        cli.task(command)
    assert rows_at(tmp_path / "output") == before
    cli.task([*command, "--force"])
    assert rows_at(tmp_path / "output") == []


def test_a_batch_name_stays_text(spark, tmp_path):
    folder = tmp_path / "it's a `name` $x"
    output = Output(spark, Location(path=folder))
    for batch in ("default", "' OR 1=1 --" + "".join(AWKWARD), "' OR 1=1 --" + "".join(AWKWARD)):
        output.replace(batch, one_row(spark, batch, **{"time of day": "night"}))
    assert sorted((row["batch"], row["time_of_day"]) for row in rows_at(folder)) == [
        (batch, "night"),
        ("default", "night"),
    ]
    with pytest.raises(swayrec.SettingsError, match="for a variable"):
        Output(spark, Location(path=tmp_path / "${spark.app.name}"))


def test_the_tables_open_without_spark_and_ids_come_back_as_given(served):
    written = rows_at(served.folder / "output")
    assert {row["group_id"] for row in written} == {*GROUPS}
    local = swayrec.load(served.config).local()
    assert lists(written) == lists(
        local.recommend_batch(pq.read_table(served.folder / "requests")).to_pylist()
    )
    for table in (served.folder / "output", *(served.folder / "model").iterdir()):
        opened = DeltaTable(table)
        assert opened.protocol().min_reader_version == 1
        assert opened.metadata().configuration["swayrec.format"] == "2"
        assert len(rows_at(table)) > 0
    assert rows_at(served.folder / "output_work" / "scratch") == []
