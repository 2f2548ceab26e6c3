import os
import sys

import pytest

from tests.deployment.processes import ROOT, new_virtualenv, run
from tests.spark.conftest import served, station, store

__all__ = ["served", "station", "store"]


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(
        sys.executable,
        "-m",
        "uv",
        "build",
        "--wheel",
        "-b",
        "requirements.lock",
        "--out-dir",
        folder,
        cwd=ROOT,
    )
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """The bin folder of a new virtualenv that holds the wheel, under the newest Python that is tested."""
    python = os.environ.get("NEWEST_PYTHON", "3.13")
    return new_virtualenv(tmp_path_factory.mktemp("installed") / "venv", f"{wheel}[spark]", python=python)
