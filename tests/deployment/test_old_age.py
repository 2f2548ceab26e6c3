import os
import re
import shutil

import pytest

import swayrec
from tests.spark.station import lists, preferences, rows_at

pytestmark = pytest.mark.deployment

AGE = 60 * 86_400


def backdate(folder):
    """Move the files' times, and those in Delta's logs, into the past."""
    for checksum in [*folder.rglob("*.crc")]:
        checksum.unlink()
    for file in folder.rglob("*"):
        modified = file.stat().st_mtime - AGE
        if file.suffix == ".json":
            millis = r'("(?:timestamp|deletionTimestamp|modificationTime|createdTime)":)(\d+)'
            file.write_text(re.sub(millis, lambda at: f"{at[1]}{int(at[2]) - 1000 * AGE}", file.read_text()))
        os.utime(file, (modified, modified))


def test_a_model_published_60_days_ago_loads_also_after_vacuum(spark, station, store, tmp_path):
    store.versions.run(f"UPDATE {store.versions.sql_name} SET published = published - INTERVAL 60 DAYS")
    old = shutil.copytree(tmp_path / "model", tmp_path / "old")  # a place that Spark has not cached
    backdate(old)
    station.config["model"] = {"path": old}
    assert preferences(swayrec.load(station.config)) == station.tensor()

    files = {*old.rglob("*.parquet")}
    for table in old.iterdir():
        spark.sql(f"VACUUM delta.`{table}`")
    assert {*old.rglob("*.parquet")} < files

    assert preferences(swayrec.load(station.config, 1)) == station.first_tensor
    swayrec.recommend(station.config, "later")
    written = rows_at(tmp_path / "output")
    assert lists(written, "later") == lists(written)
