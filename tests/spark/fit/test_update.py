import pyarrow as pa
import pytest
from deltalake import DeltaTable

import swayrec
from swayrec.data.contexts import Contexts
from swayrec.data.items import ItemIndex
from swayrec.learning.shared_model import SharedModel
from swayrec.settings.loading import load_settings
from swayrec.spark.fit import update
from tests.spark.station import GROUPS, lists, open_station, preferences, programmes, rows_at


def test_new_files_add_up_to_the_whole_log(served):
    model = swayrec.load(served.config)
    assert preferences(model) == served.tensor()
    assert model.summary.counts["new choices"] == 64
    assert model.summary.counts["choices"] == 128


def test_nights_of_delta_commits_under_a_rolling_guide(spark, tmp_path):
    station = open_station(tmp_path, delta=True)
    assert "there was no model yet" in str(swayrec.update(station.config))

    station.show_guide(1, 2)
    station.deliver(1, moods=("calm", "merry"))
    station.deliver(0)  # late, and about programmes that have left the guide
    model = swayrec.update(station.config)
    counts = model.summary.counts
    assert (model.version, counts["new choices"], counts["new group choices"]) == (2, 128, 48)
    assert (counts["items"], counts["items from the past"], counts["group choices unavailable"]) == (24, 8, 0)
    assert preferences(model) == station.tensor()
    ann = model.influences.where("user_id = 'ann' AND slot IS NULL").first()
    assert ann.group_choices == sum("ann" in GROUPS[row["group_id"]] for row in station.group_choices)

    guide = pa.Table.from_pylist([*station.items.values()])
    elsewhere = station.config | {"model": {"path": str(tmp_path / "full")}}
    full = swayrec.fit(elsewhere, items=guide, availability=guide)
    assert preferences(model) == pytest.approx(preferences(full))

    retried = swayrec.update(station.config)
    assert retried.version == 2
    assert "Nothing is new since version 2" in str(retried)
    assert len(rows_at(tmp_path / "model" / "versions")) == 2

    DeltaTable(tmp_path / "choices").delete("user_id = 'bob'")
    model = swayrec.update(station.config)
    assert "Fitted in full, because inputs.choices" in str(model)
    assert "(DELETE) changed or removed rows" in str(model)
    assert preferences(model) == station.tensor(without=["bob"])


def test_a_changed_past_is_refitted_in_a_catalog(spark, tmp_path):
    station = open_station(tmp_path, model={"schema": "nightly"}, output={"table": "nightly.lists"})
    swayrec.fit(station.config)

    station.choices = station.choices[:40]
    station.write("choices", station.choices, part=1)
    model = swayrec.update(station.config)
    assert "1.parquet was changed or removed" in str(model)
    assert preferences(model) == station.tensor()

    station.items[station.choices[0]["item_id"]]["genre"] = "quiz"
    station.write("items", [*station.items.values()])
    model = swayrec.update(station.config)
    assert "the attributes of items chosen in the past changed" in str(model)
    assert preferences(model) == station.tensor()

    swayrec.recommend(station.config)
    written = lists(spark.table("nightly.lists").collect())
    assert len(written) == 9
    assert {item for item, _ in written.values()} <= {item["item_id"] for item in programmes(1)[4:]}
    tables = {table.name for table in spark.catalog.listTables("nightly") if not table.isTemporary}
    assert tables == {"versions", "shared", "profiles", "rejects", "lists", "lists_scratch"}


def test_a_model_that_cannot_be_added_to_refits_only_when_something_is_new(spark, tmp_path):
    (tmp_path / "scores").mkdir()
    config = {
        "inputs": {"scores": {"path": tmp_path / "scores"}},
        "preferences": {"model": "given"},
        "model": {"path": tmp_path / "model"},
    }
    (tmp_path / "scores" / "1.csv").write_text("user_id,item_id,score\nann,a,1\n")
    swayrec.fit(config)
    assert "Nothing is new" in str(swayrec.update(config))
    (tmp_path / "scores" / "2.csv").write_text("user_id,item_id,score\nann,b,2\n")
    model = swayrec.update(config)
    assert "`given` preferences cannot be added to" in str(model)
    assert sorted(row.preference for row in model.preferences.collect()) == [1, 2]


def test_values_that_pruning_now_drops_need_a_refit():
    settings = load_settings({"preferences": {"model": "tensor", "attributes": "genre", "max_values": 1}})
    logged = pa.table({"item_id": ["0"], "rows": [1]})

    def learn(genres, known=None):
        items = pa.table({"item_id": [*map(str, range(len(genres)))], "attribute_0": [[g] for g in genres]})
        index = ItemIndex.learn(items, logged, known and known.items)
        return SharedModel.learn(settings, index, Contexts(settings.context, []), known)

    known = learn(["news"])
    update._check_items(learn(["news", "news", "film"], known), known)
    with pytest.raises(update._MustRefitError, match="now keep other attribute values"):
        update._check_items(learn(["news", "film", "film"], known), known)
