"""The export's folder: what it holds, and how it is replaced and refused."""

import json
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import swayrec
from swayrec import SettingsError, StoreError, cli
from swayrec.arrays.arrow import texts
from swayrec.data.profiles import shards_of
from swayrec.serving.export import blocks, contents
from swayrec.serving.export.folder import Generation, begin
from tests.spark.station import files_in


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-2])


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, lambda file: file.unlink()])
def test_damage_to_any_file_is_refused_by_name(export, damage):
    files = {file: content for file, content in files_in(export).items() if file.name != "export.json"}
    assert len(files) > 6
    for file, content in files.items():
        damage(file)
        with pytest.raises(StoreError, match=re.escape(file.name) + ".* damaged or half copied"):
            swayrec.load_local(export)
        file.write_bytes(content)
    assert swayrec.load_local(export).recommend(["ann"], 2).num_rows == 2


def test_a_large_exports_damage_is_found_when_it_is_read(export, monkeypatch):
    monkeypatch.setattr(contents, "_CHECKED_AT_ONCE", 0)
    flip_a_bit(next(export.glob("*/users-*")))
    with pytest.raises(StoreError, match=r"users-\w+\.blocks fails its checksum"):
        swayrec.load_local(export).recommend(["ann"])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda header: json.dumps(header | {"format": 2}), "format 2. Upgrade swayrec"),
        (lambda header: json.dumps(header | {"generation": "../model"}), "export.json cannot be read"),
        (lambda header: json.dumps(header)[:50], "export.json cannot be read"),
    ],
)
def test_a_bad_header(export, change, said):
    header = export / "export.json"
    header.write_text(change(json.loads(header.read_text())))
    with pytest.raises(StoreError, match=said):
        swayrec.load_local(export)


def test_a_folder_that_is_no_export_is_neither_read_nor_replaced(fitted_club, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    with pytest.raises(StoreError, match="is no export"):
        swayrec.load_local(tmp_path)
    with pytest.raises(StoreError, match="left alone"):
        swayrec.load(fitted_club / "club.yaml").export(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["thesis.txt"]


def test_it_holds_the_columns_that_were_asked_for_and_no_path(fitted_club, export):
    local, everything = swayrec.load_local(export), b"".join(files_in(export).values())
    assert local.recommend(["ann"], rules=[{"only": {"minutes": {"max": 20}}}])["item_id"].to_pylist() == [
        "99"
    ]
    with pytest.raises(SettingsError, match=r"'service' is not stored. Export the model with that column"):
        local.recommend(["ann"], rules=[{"only": {"service": "basic"}}])
    assert b"basic" not in everything
    assert str(fitted_club).encode() not in everything
    by_group = local.recommend_batch({"request_id": [1], "group_id": ["sofa"]})
    assert by_group["item_id"] == local.recommend(["ann", "bob"])["item_id"]


def test_exporting_again_drops_the_forgotten_and_spares_open_readers(fitted_club, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(fitted_club, tmp_path / "club"))
    older, before = swayrec.load_local("export"), files_in(tmp_path / "club" / "export")
    with pytest.raises(SettingsError, match=r"no column 'minuets'.*minutes"):
        swayrec.load("club.yaml").export("export", "minuets")
    assert files_in(tmp_path / "club" / "export") == before
    swayrec.forget("club.yaml", ["bob"])
    cli.task(["export", "club.yaml", "export", "--set", "output.item_columns=[title, service]"])
    after, newer = files_in(tmp_path / "club" / "export"), swayrec.load_local("export")
    assert [file.name for file in before.keys() & after.keys()] == ["export.json"]
    assert [any(b"bob" in each for each in files.values()) for files in (before, after)] == [True, False]
    assert [each.recommend(["bob"], 1)["basis"][0].as_py() for each in (older, newer)] == [
        "universal",
        "popularity",
    ]
    [item] = newer.recommend(["ann"], candidates=[99]).select(["item_id", "service"]).to_pylist()
    assert item == {"item_id": "99", "service": "basic"}


def test_blocks_find_every_row_of_a_key_and_no_other(tmp_path, monkeypatch):
    """Keys' rows straddle blocks and files, and keys share shards."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 3000)
    rng = np.random.default_rng(0)
    keys = texts(pa.array(rng.integers(20_000, size=60_000)))
    table = pa.table({"key": keys, "shard": shards_of(keys), "row": np.arange(len(keys))}).sort_by("shard")
    path = begin(tmp_path)
    written = [blocks.write_blocks(path, "rows", [part]) for part in (table[30_001:], table[:30_001])]
    blocks.finish(path, {}, {"rows": pa.concat_tables(written)})
    found = blocks.Blocks(Generation.open(tmp_path), pa.concat_tables(written), "key")
    for count in (0, 1, 3, 5000):
        wanted = texts(pa.array(rng.choice(21_000, count, replace=False)))
        assert found.rows_of(wanted).sort_by("row") == table.filter(pc.is_in(table["key"], wanted)).sort_by(
            "row"
        )


def test_of_two_exports_at_once_the_later_stays_and_is_read_only(tmp_path):
    earlier, later = begin(tmp_path), begin(tmp_path)
    blocks.finish(later, {"a.bin": b"later"}, {})
    earlier.mkdir()
    with pytest.raises(StoreError, match="began later"):
        blocks.finish(earlier, {"a.bin": b"earlier"}, {})
    assert bytes(Generation.open(tmp_path)["a.bin"]) == b"later"
    assert (later / "a.bin").stat().st_mode & 0o222 == 0
