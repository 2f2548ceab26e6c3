import json

import pyarrow as pa
import pytest
from pyspark.errors import AnalysisException

from swayrec.spark.inputs import NotAppendOnly
from swayrec.spark.inputs.formats.delta import DeltaSnapshot
from tests.spark.inputs.conftest import read


def users(opened):
    return sorted(user for (user,) in read(opened, "user_id"))


def test_new_files(inputs, tmp_path):
    def now():
        return inputs(choices={"path": tmp_path})

    (tmp_path / "1.csv").write_text("user_id,item_id,weight\na,i,2\n")
    first = now().get("choices")
    mark = json.loads(json.dumps(first.checkpoint))
    assert users(now().appended_since("choices", mark)) == []

    (tmp_path / "2.csv").write_text("Weight,item_id,user_id\n3,j,b\n")
    added = now().appended_since("choices", mark)
    assert read(added) == [("b", "j", 3.0)]
    assert len(added.checkpoint["files"]) == 2
    assert users(first) == ["a"]

    (tmp_path / "1.csv").write_text("user_id,item_id,weight\na,i,22\n")
    with pytest.raises(NotAppendOnly, match=r"inputs\.choices .*1\.csv was changed"):
        now().appended_since("choices", mark)


def test_new_delta_rows_through_optimize(inputs, spark):
    def now():
        return inputs(choices={"table": "default.appended_log"})

    spark.sql("CREATE TABLE appended_log USING delta AS SELECT 1 AS user_id, 0 AS item_id")
    first = now().get("choices")
    spark.sql("INSERT INTO appended_log VALUES (2, 0)")
    spark.sql("OPTIMIZE appended_log")
    same_as_an_old_row = "(SELECT 1 AS user_id, 0 AS item_id)"
    spark.sql(f"MERGE INTO appended_log USING {same_as_an_old_row} ON false WHEN NOT MATCHED THEN INSERT *")
    opened = now()
    added = opened.appended_since("choices", first.checkpoint)
    assert users(added) == [1, 2]
    assert (added.checkpoint["version"], added.checkpoint["rows"]) == (3, 3)
    assert users(opened.appended_since("choices", added.checkpoint)) == []
    assert users(first) == [1]
    with pytest.raises(NotAppendOnly, match="not the table"):
        opened.appended_since("choices", {**first.checkpoint, "table_id": "another"})

    spark.sql("DELETE FROM appended_log WHERE user_id = 2")
    location = spark.sql("DESCRIBE DETAIL appended_log").first().location
    with pytest.raises(NotAppendOnly, match=r"version 4 \(DELETE\)"):
        inputs(choices={"path": location}).appended_since("choices", added.checkpoint)


@pytest.fixture
def delta_log(inputs, spark, tmp_path):
    """A table that was read when it had users 1 and 2. Gives its SQL, and the users that are new since."""

    def sql(*statements):
        for statement in statements:
            spark.sql(statement.format(f"delta.`{tmp_path}`"))

    def new_users():
        return users(inputs(choices={"path": tmp_path}).appended_since("choices", mark))

    sql(
        "CREATE TABLE {} USING delta TBLPROPERTIES (delta.enableDeletionVectors = true) "
        "AS SELECT /*+ COALESCE(1) */ id AS user_id, 0 AS item_id FROM range(1, 3)"
    )
    mark = json.loads(json.dumps(inputs(choices={"path": tmp_path}).get("choices").checkpoint))
    return sql, new_users


def test_a_week_later_the_version_that_was_read_is_not_needed(delta_log, monkeypatch):
    def at(snapshot, version, real=DeltaSnapshot._at):
        if version == 0:
            raise AnalysisException("DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION")
        return real(snapshot, version)

    sql, new_users = delta_log
    monkeypatch.setattr(DeltaSnapshot, "_at", at)
    sql("ALTER TABLE {} ALTER COLUMN user_id COMMENT 'who'")
    assert new_users() == []
    sql("INSERT INTO {} VALUES (3, 0)")
    assert new_users() == [3]
    sql("OPTIMIZE {}", "INSERT INTO {} VALUES (3, 0)")
    assert new_users() == [3, 3]


def test_rows_that_cannot_be_accounted_for_are_never_guessed(delta_log, spark, tmp_path, monkeypatch):
    sql, new_users = delta_log
    sql("INSERT INTO {} VALUES (3, 0)", "OPTIMIZE {}", "INSERT INTO {} VALUES (4, 0)", "OPTIMIZE {}")
    with monkeypatch.context() as patch:
        patch.setattr(type(spark.range(1)), "inputFiles", lambda _: [])
        with pytest.raises(NotAppendOnly, match="it gained 2 rows, and its history accounts for 1"):
            new_users()
    kept = spark.read.format("delta").load(str(tmp_path)).inputFiles()[0]
    for file in (file for file in tmp_path.glob("*.parquet") if file.name not in kept):
        file.unlink()  # as a VACUUM that leaves no commit
    with pytest.raises(NotAppendOnly, match="can no longer be read"):
        new_users()


def test_a_row_that_a_deletion_vector_hides_is_missed(delta_log):
    sql, new_users = delta_log
    sql("DELETE FROM {} WHERE user_id = 1", "INSERT INTO {} VALUES (3, 0)")
    with pytest.raises(NotAppendOnly, match="DELETE"):
        new_users()


def test_a_table_that_refuses_its_history_is_read_whole(inputs, spark, monkeypatch):
    real = type(spark).sql

    def sql(session, statement):
        if statement.startswith("DESCRIBE HISTORY"):
            raise AnalysisException("ROW_LEVEL_SECURITY_COLUMN_MASK_FEATURE_NOT_SUPPORTED")
        return real(session, statement)

    spark.sql("CREATE TABLE filtered_log USING delta AS SELECT 1 AS user_id, 0 AS item_id")
    monkeypatch.setattr(type(spark), "sql", sql)
    opened = inputs(choices={"table": "filtered_log"}).get("choices")
    assert (users(opened), opened.checkpoint) == ([1], None)


def test_what_cannot_be_tracked(inputs, spark, tmp_path):
    table = pa.table({"user_id": [1], "item_id": [2]})
    spark.createDataFrame(table).createOrReplaceTempView("some_choices")
    for opened in (inputs(frames={"choices": table}), inputs(choices={"table": "some_choices"})):
        assert (opened.get("choices").checkpoint, users(opened.get("choices"))) == (None, [1])
        with pytest.raises(NotAppendOnly):
            opened.appended_since("choices", {"files": []})

    (tmp_path / "1.csv").write_text("choice_id,user_id,item_id\n1,a,i\n")
    mark = inputs(log={"path": tmp_path}).get("choices").checkpoint
    (tmp_path / "2.csv").write_text("choice_id,user_id,item_id\n1,b,i\n")
    with pytest.raises(NotAppendOnly, match="may add members"):
        inputs(log={"path": tmp_path}).appended_since("choices", mark)
