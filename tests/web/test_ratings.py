"""A rating counts at once, after a restart, and exactly once in the model."""

import json
import shutil

import pytest

import swayrec
from tests.web.client import client_of

RATING = {"user_id": "ann", "item_id": 99, "rating": 5, "rating_id": "abcdefgh"}


def scores(client):
    items = client.post("/recommend", json={"members": ["ann"], "k": 30, "exclude_chosen": False}).json()[
        "items"
    ]
    return {each["item_id"]: each["score"] for each in items}


def test_from_the_service_through_two_updates(fitted_club, tmp_path):
    club = shutil.copytree(fitted_club, tmp_path / "club")
    rows, client = swayrec.fit(club / "club.yaml").summary.counts["choices"], client_of(club / "export")
    before = scores(client)
    assert [client.post("/ratings", json=RATING).status_code for _ in range(2)] == [201, 200]
    at_once = scores(client)
    assert at_once["99"] > before["99"]
    assert scores(client_of(club / "export")) == at_once
    for added, rating in enumerate([None, RATING | {"user_id": "bob", "rating": 1, "rating_id": None}], 1):
        if rating:
            client.post("/ratings", json=rating)
        model = swayrec.update(club / "club.yaml")
        assert (model._published.manifest.job, model.summary.counts["choices"]) == ("update", rows + added)
        model.export(club / "export")
        client.live.refresh()
        assert scores(client) == pytest.approx(at_once)


def test_among_amounts_a_low_rating_only_counts_as_met(spark, tmp_path):
    (tmp_path / "plays.csv").write_text("user_id,item_id,plays\n1,a,300\n1,b,100\n2,c,200\n2,d,200\n")
    config = {
        "inputs": {"choices": {"path": tmp_path / "plays.csv"}, "ratings": {"path": tmp_path / "ratings"}},
        "preferences": {"model": "tags"},
        "recommend": {"exclude_chosen": True},
        "model": {"path": tmp_path / "model"},
    }
    swayrec.fit(config).export(tmp_path / "export")
    client = client_of(tmp_path / "export")
    for item, rating in (("c", 5), ("d", 1)):
        client.post("/ratings", json={"user_id": 1, "item_id": item, "rating": rating})
    model = swayrec.update(config)
    assert model.local().recommend([1]).num_rows == 0
    assert client.post("/recommend", json={"members": [1]}).json()["items"] == []
    assert {row.value for row in model.preferences.where("user_id = 1").collect()} == {"a", "b", "c"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"rating": 6}, "rating"),
        ({"item_id": 1234}, "not in the catalogue"),
        ({"rating": True}, "rating"),
        ({"time": "0001-01-01"}, "not from 1970"),
        ({"time": 20240101}, "unclear"),
        ({"context": {"day": "weekned"}}, "Did you mean 'weekend'"),
        ({"user_id": " "}, "user_id"),
        ({"rating_id": "../../model"}, "rating_id"),
        ({"context": {"mood": "sad"}}, "no dimension 'mood'"),
    ],
)
def test_a_bad_rating_is_not_kept(client, tmp_path, change, said):
    response = client.post("/ratings", json=RATING | change)
    assert (response.status_code, said in response.json()["error"]) == (422, True)
    assert not (tmp_path / "ratings").exists()


def test_two_services_share_the_folder(client, export):
    other, before = client_of(export), scores(client)
    client.post("/ratings", json=RATING | {"context": {"Day": "any"}})
    assert other.post("/ratings", json=RATING | {"rating": 1}).status_code == 409
    [file] = export.with_name("ratings").iterdir()
    whole = file.read_text()
    assert json.loads(whole)["day"] == "any"
    for content, expected in ((whole[:9], before), (whole, scores(client))):
        file.write_text(content)
        other.live.refresh()
        assert scores(other) == expected
    assert other.post("/recommend", json={"members": ["ann"], "recent": [1]}).status_code == 422
    shutil.rmtree(file.parent)
    other.live.refresh()
    assert scores(other) == before
    file.parent.touch()
    with pytest.raises(swayrec.SettingsError, match="cannot hold the ratings"):
        client_of(export)
