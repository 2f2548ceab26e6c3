"""One request's members and their scores, as they are or scaled into [0, 1]."""

import numpy as np

from swayrec.arrays.kernels import Array, inline_kernel, inner_kernel, kernel
from swayrec.ranking.block import Block


@kernel
def request_view(block: Block, request: int) -> tuple[Array, Array, Array]:
    """A request's weights [members], items [eligible] and scores [members, eligible], as views."""
    weights = block.weights[block.member_starts[request] : block.member_starts[request + 1]]
    items = block.items[block.item_starts[request] : block.item_starts[request + 1]]
    scores = block.scores[block.score_starts[request] : block.score_starts[request + 1]]
    return weights, items, scores.reshape(len(weights), len(items))


@inner_kernel
def scaled(scores: Array) -> Array:
    """Map the smallest interval that holds 0, 1 and `scores` [members, eligible] onto [0, 1].

    One map serves all members, so their scores stay comparable. It is continuous: a cosine that exceeds 1
    by float noise changes nothing.
    """
    flat, outside = scores.reshape(scores.size), 0
    for at in range(len(flat)):
        outside += (flat[at] < 0.0) | (flat[at] > 1.0)
    if outside == 0:
        return scores
    low, high = 0.0, 1.0
    for at in range(len(flat)):
        low, high = min(low, flat[at]), max(high, flat[at])
    factor = 0.5 / (0.5 * high - 0.5 * low)  # halved, as high - low may overflow
    result = np.empty(len(flat))
    for at in range(len(flat)):
        result[at] = flat[at] * factor - low * factor
    return result.reshape(scores.shape)


@inline_kernel
def add_weighted(totals: Array, weight: float, scores: Array) -> None:
    """Add one member's `scores` [eligible] to `totals`."""
    for at in range(len(scores)):
        totals[at] += weight * scores[at]
