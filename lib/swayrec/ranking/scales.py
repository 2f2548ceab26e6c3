"""Factors above 0 that depend on the request and the item, and multiply every member's score alike."""

from typing import NamedTuple

import numpy as np

from swayrec.arrays.kernels import Array, Integer, inline_kernel, kernel
from swayrec.arrays.sparse import Ragged, holds
from swayrec.ranking.block import Block


class ItemScales(NamedTuple):
    """A model's factors for the items of a catalogue."""

    table: Array  # float32 [any, items]
    peaks: Array  # float64 [items]: at least 1, and at least any product that a request can pick


class Scales(NamedTuple):
    """Request r scales an item by its entries in the table's `rows[r]`, and by `penalty` if it is `penalised`."""

    items: ItemScales
    rows: Array  # int32 [requests, any]
    penalised: Ragged  # [requests], ascending; or empty
    penalty: float  # at most 1

    def take(self, requests: Array) -> "Scales":
        if not len(self.rows):
            return self
        penalised = self.penalised.take(requests) if len(self.penalised.values) else self.penalised
        return self._replace(rows=self.rows[requests], penalised=penalised)


NO_ITEM_SCALES = ItemScales(np.zeros((0, 0), np.float32), np.zeros(0))
NO_SCALES = Scales(NO_ITEM_SCALES, np.zeros((0, 0), np.int32), Ragged.empty(), 1.0)


@inline_kernel
def scale_of(scales: Scales, request: int, item: Integer) -> float:
    scale = 1.0
    for at in range(scales.rows.shape[1]):
        scale *= scales.items.table[scales.rows[request, at], item]
    if len(scales.penalised.values) and holds(scales.penalised, request, int(item)):
        scale *= scales.penalty
    return scale


@kernel
def scales_of(scales: Scales, items: Ragged) -> Array:
    """The scale of each of `items` [requests]."""
    found = np.empty(len(items.values))
    for request in range(len(items.starts) - 1):
        for at in range(items.starts[request], items.starts[request + 1]):
            found[at] = scale_of(scales, request, items.values[at])
    return found


@kernel
def scale_block(block: Block, requests: Array, scales: Scales) -> None:
    for position, request in enumerate(requests):
        items = block.items[block.item_starts[position] : block.item_starts[position + 1]]
        scores = block.scores[block.score_starts[position] : block.score_starts[position + 1]]
        for column, item in enumerate(items):
            scale = scale_of(scales, request, item)
            for cell in range(column, len(scores), len(items)):
                scores[cell] *= scale
