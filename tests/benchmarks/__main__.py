"""Print each benchmark's ratio: python -m tests.benchmarks [NAME...].

`targets` stands for those with the main speed targets. `scale` runs only when it is named.
"""

import importlib
import sys
import tempfile
from pathlib import Path

TARGETS = ["default_speed", "default_jobs", "top_k", "fitting", "connect", "start_up"]
USUAL = [
    *TARGETS,
    "methods",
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
    named = [name for word in sys.argv[1:] for name in (TARGETS if word == "targets" else [word])]
    for name in named or USUAL:
        with tempfile.TemporaryDirectory() as folder:
            for ratio in importlib.import_module(f"tests.benchmarks.{name}").run(Path(folder)):
                print(ratio, flush=True)
