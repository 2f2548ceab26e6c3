"""What a crawler, and very many forgotten users, add to a fit. The logs are simulated."""

import numpy as np
import pyarrow as pa

import swayrec
from tests.benchmarks.timing import Ratio, note, timed

ROWS, USERS, ITEMS, CRAWLED, FORGOTTEN = 300_000, 10_000, 100_000, 60_000, 100_000


def run(folder):
    rng = np.random.default_rng(0)
    log = pa.table({"user_id": rng.integers(USERS, size=ROWS), "item_id": rng.zipf(1.2, ROWS) % ITEMS})
    crawled = pa.table({"user_id": np.full(CRAWLED, -1), "item_id": np.arange(CRAWLED)})

    def fit(name, model="blend", **logs):
        config = {"preferences": {"model": model}, "model": {"path": folder / name}}
        return timed(lambda: swayrec.fit(config, **logs))[0]

    fit("warm", choices=log[:5000])
    plain = fit("plain", choices=log)
    yield Ratio(
        "fit with a crawler",
        "without",
        fit("crawled", choices=pa.concat_tables([log, crawled])),
        plain,
        1 / 1.5,
    )

    together = pa.table(
        {"members": rng.integers(USERS, size=(5000, 2)).tolist(), "item_id": log["item_id"][:5000]}
    )
    logs = {"choices": log[:30_000], "group_choices": together}
    fit("small", "tensor", **logs)
    plain = fit("small", "tensor", **logs)
    gone = range(USERS // 2, USERS // 2 + FORGOTTEN)
    seconds = timed(lambda: swayrec.forget({"model": {"path": folder / "small"}}, gone))[0]
    note(f"forget, {FORGOTTEN:,} ids: {seconds:.0f} s")
    yield Ratio(
        f"fit with {FORGOTTEN:,} forgotten users", "none", fit("small", "tensor", **logs), plain, 1 / 2
    )
