import json

import pyarrow as pa
import pytest

from swayrec.spark.inputs import NotAppendOnly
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
    assert added.checkpoint == {**first.checkpoint, "version": 3}
    assert users(opened.appended_since("choices", added.checkpoint)) == []
    assert users(first) == [1]
    with pytest.raises(NotAppendOnly, match="not the table"):
        opened.appended_since("choices", {**first.checkpoint, "table_id": "another"})

    spark.sql("DELETE FROM appended_log WHERE user_id = 2")
    location = spark.sql("DESCRIBE DETAIL appended_log").first().location
    with pytest.raises(NotAppendOnly, match=r"version 4 \(DELETE\)"):
        inputs(choices={"path": location}).appended_since("choices", added.checkpoint)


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
