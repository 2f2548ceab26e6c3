from pathlib import Path

import pytest
from hypothesis import settings

from swayrec.spark.session import spark_session

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Delta itself sets these in any session that it writes in.
SET_BY_DELTA = {
    "spark.databricks.delta.lastCommitVersionInSession",
    "spark.sql.parquet.fieldId.read.enabled",
    "spark.sql.parquet.fieldId.write.enabled",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A Spark job takes seconds, however small."""
    for item in items:
        if "spark" in item.fixturenames and not {"quick", "deployment"} & {
            mark.name for mark in item.iter_markers()
        }:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    return spark_session(**{"spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))})


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.exists():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA
