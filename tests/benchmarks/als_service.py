"""swayrec's own service, with its lists made by implicit's ALS: python als_service.py EXPORT ..."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from implicit.cpu.topk import topk
from threadpoolctl import threadpool_limits

from swayrec import LocalModel, cli
from swayrec.web.live import Served

if __name__ == "__main__":
    threadpool_limits(1)
    saved = np.load(Path(sys.argv[1]).with_name("als.npz"))
    users, items, ids = saved["user_factors"], saved["item_factors"], pa.array(saved["item_ids"])
    row_of = {user: row for row, user in enumerate(saved["user_ids"].tolist())}

    def recommend(_, members, k, **__):
        best, scores = topk(items, users[[row_of[each] for each in members]].mean(axis=0), k, num_threads=1)
        return pa.table({"rank": np.arange(1, k + 1), "item_id": ids.take(best[0]), "score": scores[0]})

    LocalModel.recommend, Served._warm_up = recommend, lambda _: None
    cli.task(["serve", *sys.argv[1:]])
