"""The service in this process, and as the command."""

import contextlib
import re
import sys

from fastapi.testclient import TestClient

from swayrec.web.app import create_app
from swayrec.web.live import Live
from tests.deployment.processes import running, wait_for


def client_of(export, token=None):
    """Its `live.refresh()` stands for the thread that watches the folder."""
    live = Live(export, export.with_name("ratings"), ())
    client = TestClient(create_app(live, token), base_url="http://localhost")
    client.live = live
    return client


@contextlib.contextmanager
def serving(export, *arguments, command=(sys.executable, "-m", "swayrec", "serve")):
    """Gives the address, once it answers."""
    with running(*command, export, "--port", 0, *arguments, log=export.with_name("serve.log")) as process:
        yield wait_for(lambda: re.search(r"http://\S+", process.log.read_text()), process)[0]
