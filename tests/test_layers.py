"""All but `swayrec.spark` works where pyspark cannot be imported. import-linter checks the order of the layers."""

import pickle
import subprocess
import sys

import pyarrow as pa

import swayrec

WITHOUT_SPARK = """
import importlib, pathlib, pickle, sys
sys.modules["pyspark"] = None
import swayrec
root = pathlib.Path(swayrec.__file__).parent
for file in root.rglob("*.py"):
    parts = file.relative_to(root).with_suffix("").parts
    if parts[0] not in ("spark", "__main__") and parts[-1] != "__init__":
        importlib.import_module(".".join(["swayrec", *parts]))
local = pickle.loads(sys.stdin.buffer.read())
print(local.recommend(["ann"], 1, explain=True, exclude="a")["explanation"][0])
"""


def test_serving_and_explaining_need_no_spark(spark, tmp_path):
    choices = pa.table({"user_id": ["ann", "bob", "bob"], "item_id": ["a", "a", "b"]})
    local = swayrec.fit({"model": {"path": tmp_path}}, choices=choices).local()
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_SPARK], input=pickle.dumps(local), capture_output=True
    )
    assert (done.stderr, done.stdout) == (b"", b"Because you chose a.\n")


def test_the_types_of_results_are_exported(spark, tmp_path):
    model = swayrec.fit(
        {"model": {"path": tmp_path}, "preferences": {"model": "tags"}},
        choices=pa.table({"user_id": [1], "item_id": [1]}),
    )
    assert isinstance(model, swayrec.Model)
    assert isinstance(model.local(), swayrec.LocalModel)
