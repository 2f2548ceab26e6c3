"""What is kept of compiled code between processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import swayrec

PROGRAM = """
import numpy as np
from swayrec.data.profiles import _find
print(_find(np.array([0, 2]), np.array([0, 5]), np.array([0]), np.array([5]))[0])
"""


def test_an_upgrade_of_a_called_kernel_reaches_its_callers(tmp_path):
    package = Path(swayrec.__file__).parent
    copy = shutil.copytree(package, tmp_path / "swayrec", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "__init__.py").write_text("")

    def found():
        return int(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path))

    assert found() == 1
    called = copy / "arrays" / "sparse.py"
    called.write_text(called.read_text().replace("ascending[middle] < value", "ascending[middle] <= value"))
    assert found() == -1


def test_of_processes_that_start_together_one_compiles(tmp_path):
    command = [sys.executable, "-c", f"{PROGRAM}print(len(_find.stats.cache_misses))"]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    started = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(each.communicate()[0].split() for each in started) == [["1", "0"], ["1", "1"]]
