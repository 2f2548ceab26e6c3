"""Jobs at the same time never mix versions."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import swayrec
from swayrec.spark.recommend.job import RecommendJob
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.output import Output
from tests.spark.station import lists, open_station, preferences, rows_at

pytestmark = pytest.mark.deployment


def just_before(monkeypatch, owner, method, action):
    real = getattr(owner, method)

    def interrupted(*arguments):
        action()
        return real(*arguments)

    monkeypatch.setattr(owner, method, interrupted)


def test_two_first_fits_at_once(spark, tmp_path, monkeypatch):
    station, weights = open_station(tmp_path), (0, 1500)
    just_before(monkeypatch, Store, "_append_step", threading.Barrier(2, timeout=600).wait)
    with ThreadPoolExecutor(2) as pool:
        models = [*pool.map(lambda weight: swayrec.fit(station.config | {"min_weight": weight}), weights)]
    assert {model.version for model in models} == {1, 2}
    for model, weight in zip(models, weights, strict=True):
        assert preferences(swayrec.load(station.config, model.version)) == station.tensor(min_weight=weight)


def test_recommend_and_forget_while_a_fit_is_unpublished(station, tmp_path, monkeypatch):
    def others():
        swayrec.recommend(station.config, "during")
        swayrec.forget(station.config, ["bob"])

    just_before(monkeypatch, Store, "publish", others)
    model = swayrec.fit(station.config | {"min_weight": 1500})
    written = rows_at(tmp_path / "output")
    assert lists(written, "during") == lists(written)
    assert {row["model_version"] for row in written} == {2}
    assert preferences(model) == station.tensor(without=["bob"], min_weight=1500)


def test_a_fit_and_a_forget_finish_during_a_recommend(station, tmp_path, monkeypatch):
    station.config["model"]["keep_versions"] = 1
    just_before(
        monkeypatch, RecommendJob, "publish", lambda: swayrec.fit(station.config | {"min_weight": 1500})
    )
    just_before(monkeypatch, Output, "replace", lambda: swayrec.forget(station.config, ["stranger"]))
    swayrec.recommend(station.config, "during")
    written = rows_at(tmp_path / "output")
    assert lists(written, "during") == lists(written)
    assert {row["model_version"] for row in written} == {2}
    assert swayrec.load(station.config).version == 3
