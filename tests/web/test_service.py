"""The service's routes, its refusals, and how it takes up a new export."""

import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import swayrec
from swayrec import SettingsError
from swayrec.settings.loading import load_settings
from swayrec.web.app import serve
from tests.web.client import client_of
from tests.web.conftest import MARKUP

ANN, TOKEN = {"members": ["ann"]}, "a-long-random-text"


def ids(client, **body):
    return [each["item_id"] for each in client.post("/recommend", json=body).json()["items"]]


def test_a_list_has_titles_and_the_columns_that_were_asked_for(client):
    answer = client.post("/recommend", json={"group_id": "sofa", "candidates": [99]}).json()
    assert answer["model_version"] == 1
    [item] = answer["items"]
    assert (item["rank"], item["title"], item["details"]) == (
        1,
        MARKUP,
        {"genres": "Comedy", "minutes": "11"},
    )


def test_a_request_does_not_search_the_installed_packages(client, monkeypatch):
    monkeypatch.setattr("swayrec.plugins.entry_points", None)
    assert len(ids(client, **ANN, k=2)) == 2


def test_members_may_be_written_in_any_of_their_ways(client):
    expected = ids(client, members={"ann": 1, "di": 9})
    assert expected != ids(client, members=["ann", "di"]) == ids(client, members="ann|di")
    requests = [
        {"members": ["ann", "di"], "member_weights": [1, 9], "request_id": "x"},
        {"members": {"ann": 1, "di": 9}},
        {"members": "ann", "candidates": []},
    ]
    lists = client.post("/recommend/batch", json={"requests": requests}).json()["lists"]
    found = {each["request_id"]: [item["item_id"] for item in each["items"]] for each in lists}
    assert found == {"x": expected, 1: expected, 2: []}


def test_a_request_in_a_batch_gets_the_list_that_it_gets_alone(client):
    rules = [{"when": {"kids": True}, "never": {"item_id": 10}}]
    contexts = [{"day": "weekend"}, {"Day": "weekday"}, {"kids": [True]}, {"kids": "true"}, {}]
    requests = [ANN | {"context": each} for each in contexts] + [ANN | {"time": "9999-12-31T23:59:59-12:00"}]
    lists = client.post("/recommend/batch", json={"requests": requests, "rules": rules}).json()["lists"]
    alone = [client.post("/recommend", json=each | {"rules": rules}).json()["items"] for each in requests]
    assert [each["items"] for each in lists] == alone
    by_id = {
        "requests": [ANN | {"request_id": "kids"}, ANN],
        "rules": [rules[0] | {"when": {"request_id": "kids"}}],
        "k": 30,
    }
    lists = client.post("/recommend/batch", json=by_id).json()["lists"]
    assert ["10" in [item["item_id"] for item in each["items"]] for each in lists] == [False, True]


@pytest.mark.parametrize("words", ["cafe", "CO CAFÉ", "<img"])
def test_a_search_ignores_case_accents_and_order(client, words):
    assert [each["title"] for each in client.get("/items", params={"q": words}).json()["items"]] == [MARKUP]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({}, "Give `members`"),
        ({"members": []}, "members"),
        ({"group_id": "attic"}, "a group that the export has"),
        ({"members": [*range(101)]}, "over 100"),
        ({"members": [["ann"]]}, "members"),
        ({"members": {"ann": -1}}, "weight"),
        (ANN | {"k": 0}, "k: "),
        (ANN | {"k": 1001}, "less than or equal to 1000"),
        (ANN | {"explian": True}, "explain"),
        (ANN | {"time": "teatime"}, "teatime"),
        (ANN | {"context": {"mood": "sad"}}, "no dimension 'mood'"),
        (ANN | {"method": "avrg"}, "avg"),
        (ANN | {"method": "this:s"}, "no method 'this:s' here"),
        (ANN | {"this:s": {}}, "no method 'this:s' here"),
        (ANN | {"rules": [{"only": {"minuets": 1}}]}, "minutes"),
        (ANN | {"recent": {"ann": {"1": "good"}}}, "recent"),
        (ANN | {"member_weights": [1, 2]}, "one value for each"),
        (ANN | {"max_per": {"genres": 10**30}}, "max_per"),
        (ANN | {"diversity": 2}, "diversity"),
    ],
)
def test_a_bad_request_is_told_why(client, body, said):
    response = client.post("/recommend", json=body)
    assert response.status_code == 422
    assert said in response.json()["error"]


def test_other_refusals(client):
    as_json, many = {"content-type": "application/json"}, "/recommend/batch"
    for response, status, said in [
        (client.post("/recommend", content="{", headers=as_json), 422, "JSON"),
        (client.post("/recommend", content=r'{"members": ["\ud800"]}', headers=as_json), 422, "nicode"),
        (client.post("/recommend", content=b" " * (2**20 + 1), headers=as_json), 413, "1,048,576 bytes"),
        (client.post(many, json={"requests": [ANN] * 1001}), 422, "at most 1000"),
        (client.post(many, json={"requests": [ANN] * 101, "k": 1000}), 422, "over 100,000"),
        (client.post(many, json={"requests": [ANN, ANN | {"time": "teatime"}]}), 422, "teatime"),
        (client.post(many, json={"requests": [ANN | {"request_id": 1}, ANN]}), 422, "one request_id"),
        (client.get("/similar?item_id=nothing"), 422, "nothing"),
        (client.get("/recommend"), 405, "Method"),
    ]:
        assert (response.status_code, said in response.json()["error"]) == (status, True), response.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost"}, 200),
        ({"origin": "http://elsewhere.test"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "elsewhere.test", "origin": "http://elsewhere.test"}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_other_sites_can_neither_read_nor_post(client, headers, status):
    response = client.post("/recommend", json=ANN, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers
    assert client.get("/users", headers=headers).status_code == (200 if status == 415 else status)


def test_a_token_guards_all_that_comes_of_the_model(export):
    client = client_of(export, TOKEN)
    paths = {*client.get("/openapi.json").json()["paths"]} - {"/health", "/ready"}
    for headers in ({}, {"authorization": "Bearer wrong"}):
        assert {client.get(path, headers=headers).status_code for path in paths} == {401}
    assert {
        client.get(path).status_code for path in ("/", "/page/main.js", "/docs", "/health", "/ready")
    } == {200}
    assert (
        client.post("/recommend", json=ANN, headers={"authorization": f"Bearer {TOKEN}"}).status_code == 200
    )


@pytest.mark.parametrize(("token", "said"), [(None, "takes a token"), ("short", "16 characters")])
def test_it_does_not_listen_beyond_loopback_without_a_good_token(export, token, said):
    with pytest.raises(SettingsError, match=said):
        serve(export, "0.0.0.0", 0, token, None, ())


def test_metrics_count_by_route_and_status(client):
    client.post("/recommend", json=ANN), client.post("/recommend", json={}), client.get("/anything")
    lines = client.get("/metrics").text.splitlines()
    for route, status in (("/recommend", 200), ("/recommend", 422), ("other", 404)):
        assert f'swayrec_requests_total{{route="{route}",status="{status}"}} 1.0' in lines
    assert "swayrec_model_version 1.0" in lines


def test_a_new_export_is_taken_up_whole_and_a_bad_one_is_not(fitted_club, export, client, tmp_path):
    club = shutil.copytree(fitted_club, tmp_path / "club")
    (club / "catalogue.csv").write_text("item_id,title,genres\n1,Only,Drama\n")
    swayrec.fit(load_settings(club / "club.yaml", ["guards.min_share_of_previous=0"])).export(
        tmp_path / "new"
    )

    def ask(_=None):
        answer = client.post("/recommend", json={"members": ["nobody"], "k": 2}).json()
        return answer["model_version"], tuple(each["title"] for each in answer["items"])

    old = ask()
    shutil.rmtree(export)
    copy = partial(
        shutil.copytree, tmp_path / "new", export, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    copy(ignore=shutil.ignore_patterns("*.blocks"))
    client.live.refresh()
    assert (ask(), client.get("/ready").json()) == (old, {"model_version": 1, "is_latest": False})
    copy()
    retired = weakref.ref(client.live.served.export)
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(ask, range(200))
        client.live.refresh()
        assert {old, *answers, ask()} == {old, (2, ("Only",))}
    assert client.get("/ready").json() == {"model_version": 2, "is_latest": True}
    client.live.refresh()
    assert retired() is None
