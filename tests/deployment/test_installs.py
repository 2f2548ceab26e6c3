"""New virtualenvs, outside the checkout."""

import functools
import http.server
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from swayrec.spark.session import maven_mirror
from tests.deployment.processes import (
    DELTA_PACKAGE,
    ONE_COMPILER,
    ROOT,
    connect_server,
    environment,
    new_virtualenv,
    run,
)
from tests.spark.station import rows_at

pytestmark = pytest.mark.deployment

# As Databricks Runtime 16.4 has them. Installing swayrec must leave them alone.
RUNTIME = [
    "pyspark==3.5.7",
    "delta-spark==3.3.3",
    "numpy==1.26.4",
    "pyarrow==15.0.2",
    "pandas==1.5.3",
    "scipy==1.13.1",
]
OLDEST = [*RUNTIME, "numba==0.60.0", "pydantic==2.10.6", "typer==0.16.0"]
OLDEST += ["llvmlite==0.43.0", "pydantic-core==2.27.2", "py4j==0.10.9.7"]  # as those require
CONNECT_CLIENT = ["grpcio", "grpcio-status", "googleapis-common-protos"]
OLDEST_JARS = "io.delta:delta-spark_2.12:3.3.3,org.apache.spark:spark-connect_2.12:3.5.7"


def run_every_job(bin_folder, folder, env):
    script = ROOT / "tests" / "deployment" / "every_job.py"
    printed = run(bin_folder / "python", script, folder / "demo", cwd=folder, env=env).stdout
    assert "For viewers" in printed
    assert {row["rank"] for row in rows_at(folder / "demo" / "recommendations")} == {1, 2, 3, 4, 5}
    return printed.splitlines()[-1]


@pytest.fixture(scope="module")
def oldest(wheel, tmp_path_factory):
    return new_virtualenv(tmp_path_factory.mktemp("oldest") / "venv", wheel, *OLDEST, *CONNECT_CLIENT)


@pytest.mark.parametrize("versions", ["installed", "oldest"])
def test_every_job_on_the_newest_and_the_oldest_versions(request, tmp_path, versions):
    bin_folder = request.getfixturevalue(versions)
    env = environment(bin_folder / "python", JAVA_TOOL_OPTIONS=ONE_COMPILER)
    del env["PYSPARK_PYTHON"]  # a user has not set it
    assert run_every_job(bin_folder, tmp_path, env) == "Compared als blend favourites"


def test_every_job_on_the_oldest_spark_connect(oldest, tmp_path):
    with connect_server(
        tmp_path, oldest / "python", OLDEST_JARS, **{"spark.sql.ansi.enabled": "true"}
    ) as env:
        assert run_every_job(oldest, tmp_path, env) == "Compared blend favourites"


def test_an_install_from_git_has_the_wheels_files_and_command(installed, tmp_path):
    def files(bin_folder):
        (package,) = bin_folder.parent.glob("lib/python*/site-packages/swayrec")
        found = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
        return {file.relative_to(package) for file in found}

    from_git = new_virtualenv(tmp_path / "venv", f"swayrec[spark] @ git+{ROOT.as_uri()}")
    assert files(from_git) == files(installed)
    assert "recommend" in run(from_git / "swayrec", "--help", cwd=tmp_path).stdout
    run(from_git / "python", "-c", "import delta, pyspark", cwd=tmp_path)


def test_without_the_spark_extra(wheel, tmp_path):
    swayrec = new_virtualenv(tmp_path / "venv", wheel) / "swayrec"
    assert "recommend" in run(swayrec, "--help", cwd=tmp_path).stdout
    said = run(swayrec, "demo", cwd=tmp_path, status=1).stderr
    assert "Spark is not installed" in said
    assert "[spark]" in said
    assert "Traceback" not in said


def test_without_java(tmp_path):
    (tmp_path / "config.yaml").write_text("model: {path: model}")
    env = environment(PATH=str(tmp_path), JAVA_HOME="")
    said = run(
        sys.executable, "-m", "swayrec", "status", "config.yaml", cwd=tmp_path, env=env, status=1
    ).stderr
    assert said.startswith("Java was not found. Install Java 17 or 21")


def write_maven_settings(home, mirror_of, url):
    (home / ".m2").mkdir()
    (home / ".m2" / "settings.xml").write_text(
        '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors><mirror>'
        f"<mirrorOf>{mirror_of}</mirrorOf><url>{url}</url></mirror></mirrors></settings>"
    )
    return home / ".m2" / "settings.xml"


@pytest.mark.parametrize(("mirror_of", "used"), [("*", True), ("ours, central", True), ("*,!central", False)])
def test_which_mirror_stands_for_maven_central(tmp_path, mirror_of, used):
    assert maven_mirror(write_maven_settings(tmp_path, mirror_of, "here")) == ("here" if used else None)


def test_deltas_jar_comes_from_the_users_maven_mirror(tmp_path):
    """The mirror serves a marked, empty JAR, with which Spark still starts."""
    group, name, version = DELTA_PACKAGE.split(":")
    folder = Path(tmp_path, "mirror", *group.split("."), name, version)
    folder.mkdir(parents=True)
    (folder / f"{name}-{version}.pom").write_text(
        f"<project><modelVersion>4.0.0</modelVersion><groupId>{group}</groupId>"
        f"<artifactId>{name}</artifactId><version>{version}</version></project>"
    )
    with zipfile.ZipFile(folder / f"{name}-{version}.jar", "w") as jar:
        jar.writestr("from-the-mirror", "")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        write_maven_settings(tmp_path, "central", f"http://127.0.0.1:{server.server_port}/")
        env = environment(HOME=str(tmp_path), JAVA_TOOL_OPTIONS=f"-Duser.home={tmp_path}")
        env.pop("DEFAULT_ARTIFACT_REPOSITORY", None)
        start = "from swayrec.spark.session import spark_session; spark_session()"
        run(sys.executable, "-c", start, cwd=tmp_path, env=env)
        server.shutdown()
    [fetched] = tmp_path.glob(".ivy*/jars/*.jar")
    assert zipfile.ZipFile(fetched).namelist() == ["from-the-mirror"]


def test_a_jar_that_cannot_be_fetched_is_named(tmp_path):
    (tmp_path / "mirror").mkdir()
    write_maven_settings(tmp_path, "central", (tmp_path / "mirror").as_uri())
    (tmp_path / "config.yaml").write_text("model: {path: model}")
    env = environment(HOME=str(tmp_path), JAVA_TOOL_OPTIONS=f"-Duser.home={tmp_path}")
    env.pop("DEFAULT_ARTIFACT_REPOSITORY", None)
    said = run(
        sys.executable, "-m", "swayrec", "status", "config.yaml", cwd=tmp_path, env=env, status=1
    ).stderr
    assert said.startswith(f"Spark did not start: it could not fetch {DELTA_PACKAGE}")
    assert said.count("\n") == 1
