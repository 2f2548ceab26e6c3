"""The service under load beside the same one around ALS, on LightGCN's Gowalla; and a new process's first list."""

import http.client
import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import swayrec
from swayrec.serving.export.folder import HEADER
from tests.benchmarks.baselines import Baselines
from tests.benchmarks.protocols import TASKS
from tests.benchmarks.timing import Ratio, best_of, note
from tests.deployment import processes
from tests.web.client import serving

CLIENTS, SECONDS = 4, 20
FIRST_LIST = """
import sys
sys.modules["pyspark"] = None
import swayrec
assert swayrec.load_local(sys.argv[1]).recommend([1, 2, 3], 10).num_rows == 10
"""


def ask_until(deadline, address, groups):
    """Each request's seconds, and the version that answered it."""
    connection, answers = http.client.HTTPConnection(address.removeprefix("http://")), []
    while (began := time.perf_counter()) < deadline:
        body = json.dumps({"members": groups[len(answers) % len(groups)], "k": 20})
        connection.request("POST", "/recommend", body, {"content-type": "application/json"})
        response = connection.getresponse()
        answer = json.loads(response.read())
        assert (response.status, len(answer["items"])) == (200, 20)
        answers.append((time.perf_counter() - began, answer["model_version"]))
    return answers


def under_load(label, address, groups, meanwhile=lambda: None):
    """Seconds for each request, and the versions that answered."""
    ask_until(time.perf_counter() + 2, address, groups)
    deadline = time.perf_counter() + SECONDS
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask_until, deadline, address, groups[at::CLIENTS]) for at in range(CLIENTS)]
        time.sleep(SECONDS / 4)
        meanwhile()
        seconds, versions = np.concatenate([each.result() for each in clients]).T
    p50, p99 = 1e3 * np.quantile(seconds, [0.5, 0.99])
    note(
        f"{label}: {len(seconds) / SECONDS:.0f} requests a second, p50 {p50:.1f} ms, p99 {p99:.1f} ms, no error"
    )
    return SECONDS / len(seconds), {*versions}


def save_als(task, file):
    log = Baselines(task)
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(64, 10, 10, random_state=0)
        als.fit(csr_matrix(log.counts, dtype=np.float32), show_progress=False)
    ids = {"user_ids": log.users.to_numpy(int), "item_ids": log.items.to_numpy(int)}
    np.savez(file, user_factors=als.user_factors, item_factors=als.item_factors, **ids)
    return ids["user_ids"]


def run(folder):
    task, export, newer = TASKS["lightgcn-gowalla"](), folder / "export", folder / "newer"
    for each in (export, newer):
        config = {"model": {"path": folder / "model"}, "recommend": {"exclude_chosen": False}}
        swayrec.fit(config, **task.inputs).export(each)
    groups = np.random.default_rng(0).choice(save_als(task, folder / "als.npz"), (20_000, 3)).tolist()

    processes.run(sys.executable, "-m", "swayrec", "compile", cwd=folder)
    env = processes.environment(PATH="", JAVA_HOME="")
    first = best_of(3, lambda: processes.run(sys.executable, "-c", FIRST_LIST, export, cwd=folder, env=env))[
        0
    ]
    yield Ratio("a new process's first list, blend", "the aim", first, 3, 1)

    def swap():
        shutil.copytree(newer, export, ignore=shutil.ignore_patterns(HEADER), dirs_exist_ok=True)
        (newer / HEADER).replace(export / HEADER)

    with serving(
        export, command=(sys.executable, processes.ROOT / "tests/benchmarks/als_service.py")
    ) as address:
        theirs = under_load("ALS", address, groups)[0]
    with serving(export) as address:
        ours = under_load("blend", address, groups)[0]
        assert under_load("blend, with a new export swapped in", address, groups, swap)[1] == {1, 2}
    yield Ratio(f"a request over HTTP, blend, {CLIENTS} clients", "implicit's ALS", ours, theirs, 1)
