"""The demo and then every job, in whatever environment runs this: python every_job.py FOLDER."""

import sys
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

import swayrec
from swayrec import cli
from swayrec.settings.loading import load_settings

folder = Path(sys.argv[1])
cli.task(["demo", str(folder), "--users", "40", "--days", "7", "--channels", "6"])
log, requests = (pq.read_table(folder / f"{name}.parquet") for name in ("choices", "requests"))
(folder / "choices").mkdir()
pq.write_table(log[:-20], folder / "choices" / "1.parquet")
asked = "evaluate={methods: [avg], k: [1, 6], speed: {groups: 0}, output: {path: evaluation}, als: {rank: 4}}"
settings = load_settings(folder / "config.yaml", ["inputs.choices.path=choices", "min_weight=0", asked])

swayrec.fit(settings)
pq.write_table(log[-20:], folder / "choices" / "2.parquet")
assert swayrec.update(settings).summary.counts["new choices"] == 20

leaver, stayer = requests["members"][0].as_py()[:2]
assert swayrec.forget(settings, [leaver]).counts["found in a kept version"] == 1
model = swayrec.load(settings)
model.export(folder / "export")
local, time = swayrec.load_local(folder / "export"), requests["time"][0].as_py()
assert local.recommend([leaver], time=time)["basis"][0].as_py() == "popularity"
assert local.recommend([stayer], time=time)["basis"][0].as_py() != "popularity"
on_spark = model.recommend(requests, explain=True).orderBy("request_id", "rank").collect()
exported = local.recommend_batch(requests.sort_by("request_id"), explain=True)
assert [(row.item_id, row.explanation) for row in on_spark] == [
    (row["item_id"], row["explanation"]) for row in exported.to_pylist()
]

metrics = swayrec.evaluate(settings).tables["metrics"]
whole = metrics.filter((pc.field("slice") == "all") & (pc.field("feedback") == "any") & (pc.field("k") == 6))
assert min(whole["recall"].to_pylist()) > 0.9  # six programmes are on air at a time
print("Compared", *sorted({*whole["model"].to_pylist()}))
