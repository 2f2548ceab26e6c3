import copy
import shutil

import pytest

import swayrec
from swayrec.settings.loading import load_settings
from swayrec.spark.store.model_store import Store
from tests.spark.station import open_station


@pytest.fixture(scope="session")
def served(spark, tmp_path_factory):
    """Version 1 from a fit, version 2 from an update, and a batch of lists. Tests change only copies."""
    station = open_station(tmp_path_factory.mktemp("station"))
    swayrec.fit(station.config)
    station.first_tensor = station.tensor()
    station.deliver(1)
    swayrec.update(station.config)
    swayrec.recommend(station.config)
    return station


@pytest.fixture
def station(served, tmp_path):
    """The same inputs, with a copy of the model and of the output in `tmp_path`."""
    station = copy.copy(served)
    station.config = copy.deepcopy(served.config)
    for name in ("model", "output"):
        station.config[name] = {"path": str(shutil.copytree(served.folder / name, tmp_path / name))}
    return station


@pytest.fixture
def store(spark, station):
    return Store(spark, load_settings(station.config).model)
