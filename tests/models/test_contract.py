"""Every built-in model passes the suite that users run on their plug-ins."""

import pytest

from swayrec.plugins import MODELS
from swayrec.testing import Contract

pytestmark = pytest.mark.usefixtures("spark")

for name in MODELS.built_in:
    globals()[f"Test_{name}"] = type(name, (Contract,), {"preferences": {"model": name}})
