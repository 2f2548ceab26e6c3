"""Large simulated logs, written once as Parquet and kept between runs."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from swayrec.simulate.tv import BLOCK_USERS, SLOTS, TIMEZONE, Panel
from tests.simulate.music import Library

KEPT = Path(os.environ.get("SWAYREC_BENCHMARK_DATA", Path(tempfile.gettempdir(), "swayrec-benchmark-data")))
SLAB_USERS = 80_500  # who make just over 50M rows
TV_CONTEXT = {
    "timezone": TIMEZONE,
    "dimensions": {"day": {"from_time": "weekend"}, "time_slot": {"slots": dict(SLOTS)}},
}
LOGS = ("choices", "group_choices")


def _write_slab(slab):
    """In time order, as real logs are, so that a user's rows lie far apart. The last 1% is a file of its own."""
    folder = KEPT / f"tv-{slab}"
    if folder.exists():
        return folder
    panel, blocks = Panel(users=(slab + 1) * SLAB_USERS), SLAB_USERS // BLOCK_USERS
    parts = [panel.viewings(block) for block in range(slab * blocks, (slab + 1) * blocks)]
    unfinished = Path(tempfile.mkdtemp(dir=KEPT))
    for name, tables in zip(LOGS, zip(*parts, strict=True), strict=True):
        log = pa.concat_tables(tables).combine_chunks()
        order = np.argsort(log["time"].to_numpy().view(np.int64), kind="stable")
        files = dict(enumerate(np.array_split(order[: len(order) * 99 // 100], 4))) | {
            "last": order[len(order) * 99 // 100 :]
        }
        for label, rows in files.items():
            pq.write_table(log.take(rows), unfinished / f"{name}-{label}.parquet")
    return unfinished.rename(folder)


def link_tv_logs(folder, slabs, files="*"):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        KEPT.mkdir(exist_ok=True)
        for slab in pool.map(_write_slab, range(slabs)):
            for name in LOGS:
                (folder / name).mkdir(parents=True, exist_ok=True)
                for file in slab.glob(f"{name}-{files}.parquet"):
                    (folder / name / f"{slab.name}-{file.name}").symlink_to(file)


def tv_settings(folder, model, inputs=(*LOGS, "items", "availability")):
    """For the logs in `folder`, with the guide, which is the same for a panel of any size."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("items", "availability"):
        (folder / name).mkdir(exist_ok=True)
        pq.write_table(getattr(Panel(), name)(), folder / name / "guide.parquet")
    return {
        "inputs": {name: {"path": folder / name} for name in inputs},
        "context": TV_CONTEXT,
        "preferences": {"model": model, "attributes": ["channel", "genre"]},
        "model": {"path": folder / model},
    }


def music_settings(folder, library: Library, depth):
    plays = KEPT / f"music-{library.item_count}-{library.users}"
    if not plays.exists():
        KEPT.mkdir(exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=KEPT))
        pq.write_table(library.items(), unfinished / "items.parquet")
        for block in range(library.blocks):
            pq.write_table(library.plays(block), unfinished / f"plays-{block}.parquet")
        unfinished.rename(plays)
    return {
        "inputs": {
            "choices": {"path": plays / "plays-*.parquet"},
            "items": {"path": plays / "items.parquet"},
        },
        "preferences": {"model": "tags", "attributes": ["tags"]},
        "relevance_lists": {"depth": depth},
        "model": {"path": folder / "model"},
        "recommend": {"k": 20, "exclude_chosen": False},  # as the peers
        "output": {"path": folder / "output"},
        "guards": {"min_share_of_previous": 0},
    }


def default_music_settings(folder, library: Library):
    return music_settings(folder, library, "auto") | {"preferences": {"attributes": ["tags"]}}
