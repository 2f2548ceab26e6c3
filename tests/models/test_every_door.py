"""An export and the service give what the driver gives. test_whole_jobs.py holds Spark to the driver too."""

from fastapi.encoders import jsonable_encoder

import swayrec
from tests.models.cases import by_request, every_model
from tests.models.world import STRANGER
from tests.web.client import client_of

STEERED = {
    "exclude_chosen": True,
    "explain": True,
    "max_per": {"channel": 2},
    "diversity": 0.3,
    "rules": [{"only": {"minutes": {"max": 150}}}, {"boost": {"genres": "film"}, "by": 2}],
}


def as_body(request):
    arguments = {name: request[name] for name in ("members", "time", "until", "candidates", "exclude")}
    return jsonable_encoder(arguments | {"context": {"company": request["company"]}})


def listed(items):
    return [(each["item_id"], each["score"], each["basis"]) for each in items]


@every_model
def test_spark_the_driver_an_export_and_http_agree(spark, case, tmp_path):
    case.model.export(tmp_path / "export", ["minutes", "channel", "genres"])
    exported, client = swayrec.load_local(tmp_path / "export"), client_of(tmp_path / "export")
    bodies = [as_body(request) for request in case.world.requests]
    on_spark = by_request(case.model.recommend(spark.createDataFrame(case.requests), 4, **STEERED).toArrow())
    assert len(on_spark) > 100
    assert by_request(exported.recommend_batch(case.requests, 4, **STEERED)) == on_spark
    for options in ({}, STEERED, {"method": "lm"}, {"method": "ctx_infl", "search": "ta"}):
        on_driver = case.local.recommend_batch(case.requests, 4, **options)
        assert exported.recommend_batch(case.requests, 4, **options) == on_driver
        lists = by_request(on_driver)
        answer = client.post("/recommend/batch", json={"requests": bodies, "k": 4} | options).json()
        assert [listed(each["items"]) for each in answer["lists"]] == [lists[at] for at in range(len(bodies))]
        for at, body in enumerate(bodies[:10]):
            assert (
                listed(client.post("/recommend", json=body | {"k": 4} | options).json()["items"]) == lists[at]
            )

    guest = {
        "members": {"3": 2, str(STRANGER): 1},
        "recent": {str(STRANGER): [5, 6]},
        "time": "2024-03-28T12:00Z",
        "until": "2024-04-09",
        "explain": True,
    }
    on_driver = case.local.recommend(**guest)
    assert exported.recommend(**guest) == on_driver
    in_a_batch = {
        "requests": [{name: each for name, each in guest.items() if name != "explain"}],
        "explain": True,
    }
    for items in (
        client.post("/recommend", json=guest).json()["items"],
        client.post("/recommend/batch", json=in_a_batch).json()["lists"][0]["items"],
    ):
        assert listed(items) == listed(on_driver.to_pylist())
        assert [each["explanation"] for each in items] == on_driver["explanation"].to_pylist()
    assert exported.similar(5) == case.local.similar(5)
    found = client.get("/similar", params={"item_id": 5}).json()["items"]
    assert [each["item_id"] for each in found] == case.local.similar(5, 10)["item_id"].to_pylist()
