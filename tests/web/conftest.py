import shutil

import pytest
import yaml

import swayrec
from tests.deployment.processes import ROOT
from tests.web.client import client_of

MARKUP = '<img src=x onerror="document.title=1"> Café & Co'


@pytest.fixture(scope="session")
def fitted_club(spark, tmp_path_factory):
    """The manual's film club with one awkward film more, fitted and exported. Tests change only copies."""
    folder = tmp_path_factory.mktemp("club")
    for name in ("ratings.csv", "catalogue.csv"):
        shutil.copy(ROOT / "docs" / "film-night" / name, folder)
    with (folder / "catalogue.csv").open("a", encoding="utf-8") as file:
        file.write('99,"{}",Comedy,PG,11,basic,\n'.format(MARKUP.replace('"', '""')))
    (folder / "groups.csv").write_text("group_id,members\nsofa,ann|bob\n")
    inputs = {
        "choices": "ratings.csv",
        "items": "catalogue.csv",
        "groups": "groups.csv",
        "ratings": "ratings",
    }
    settings = {
        "inputs": {name: {"path": path} for name, path in inputs.items()},
        "context": {"dimensions": {"day": {"from_time": "weekend"}}},
        "preferences": {"model": "tags", "attributes": "genres"},
        "model": {"path": "model"},
    }
    (folder / "club.yaml").write_text(yaml.safe_dump(settings))
    swayrec.fit(folder / "club.yaml").export(folder / "export", ["genres", "minutes"])
    return folder


@pytest.fixture
def export(fitted_club, tmp_path):
    return shutil.copytree(fitted_club / "export", tmp_path / "export", copy_function=shutil.copyfile)


@pytest.fixture
def client(export):
    return client_of(export)
