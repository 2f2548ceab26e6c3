import sys

import pytest

from tests.deployment.processes import ROOT, connect_server, run

pytestmark = pytest.mark.deployment


@pytest.mark.parametrize("which", ["by_path", "not by_path"], ids=["the jobs", "the rest"])
def test_through_a_connect_server(tmp_path, which):
    """A process cannot hold both kinds of session, so the client's tests run in one of their own."""
    small_messages = {
        "spark.connect.grpc.maxInboundMessageSize": 24 << 20
    }  # a modest catalogue is then too large
    with connect_server(tmp_path, **small_messages) as env:
        client = ["tests/deployment/on_connect.py", f"--basetemp={tmp_path / 'client'}", "--tb=short"]
        run(sys.executable, "-m", "pytest", "-m", "", "-k", which, *client, cwd=ROOT, env=env)
