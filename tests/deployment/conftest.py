import os
import sys

import pytest

from tests.deployment.processes import ROOT, new_virtualenv, run
from tests.spark.conftest import served, station, store

__all__ = ["served", "station", "store"]


@pytest.fixture(scope="package", autouse=True)
def short_lived_jvms():
    """Java's optimising compiler would take a third of their time, and they end before it pays."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
        yield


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
