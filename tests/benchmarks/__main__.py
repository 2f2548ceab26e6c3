"""Print each benchmark's ratio: python -m tests.benchmarks [NAME...]. `scale` runs only when it is named."""

import importlib
import sys
import tempfile
from pathlib import Path

USUAL = [
    "default_speed",
    "top_k",
    "methods",
    "fitting",
    "bulk",
    "routes",
    "depths",
    "ratings",
    "nightly",
    "growth",
    "features",
    "steering",
    "service",
    "odd_nights",
]

if __name__ == "__main__":
    for name in sys.argv[1:] or USUAL:
        with tempfile.TemporaryDirectory() as folder:
            for ratio in importlib.import_module(f"tests.benchmarks.{name}").run(Path(folder)):
                print(ratio, flush=True)
