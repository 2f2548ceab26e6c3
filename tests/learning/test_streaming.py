"""A task takes a bucket's rows a piece at a time, so a user with much of the log costs no more memory."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from swayrec.data.contexts import Contexts
from swayrec.data.items import ItemIndex
from swayrec.data.profiles import CHOSEN, Total
from swayrec.learning import buckets
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Kind, Records
from swayrec.learning.shared_model import SharedModel
from swayrec.settings.loading import load_settings

ROWS, PIECES = 30_000, 60


@pytest.mark.slow
def test_one_users_rows_stream_through(monkeypatch):
    settings = load_settings({"preferences": {"model": "tensor"}})
    items = ItemIndex.learn(None, pa.table({"item_id": ["a", "b"], "rows": [2, 1]}), None)
    catalogue = Catalogue(
        SharedModel.learn(settings, items, Contexts.learn(settings.context, {}, None), None)
    )
    fields = {"item": np.arange(ROWS) % 3 // 2, "context": 0, "weight": 1, "verdict": CHOSEN, "time": 0}
    cells = [
        Records.of(kind, pa.array(["heavy"]), np.zeros(ROWS, int), **fields).to_cells(1).to_batches()[0]
        for kind in (Kind.SOLO, Kind.GROUP)
    ]
    monkeypatch.setattr(buckets, "_PIECE_BYTES", cells[0].nbytes)

    def learn(pieces):
        tracemalloc.start()
        learned = buckets.learn_bucket(catalogue, (batch for batch in cells for _ in range(pieces)), None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return learned, peak

    learn(2)  # compiles
    (_, few), (learned, many) = learn(2), learn(PIECES)
    rows = ROWS * PIECES
    assert learned.totals[0, [Total.SOLO_ROWS, Total.CHOICES, Total.CREDIT]].tolist() == [
        rows,
        rows,
        rows * 2 / 3,
    ]
    assert learned.sums.toarray().tolist() == [[rows * 2 / 3, rows / 3]]
    assert many < 1.5 * few
