"""Borda count: an item gets a point from each member for each eligible item they score lower."""

from swayrec.arrays.kernels import kernel
from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.methods.members import request_view
from swayrec.ranking.methods.method import Method
from swayrec.ranking.methods.selection import Scratch, fill_lists, finish, serve_best
from swayrec.ranking.methods.sorting import sort_scores


@kernel
def _rank(block: Block, caps: Caps, lists: Lists, scratch: Scratch) -> None:
    for request in range(len(lists.lengths)):
        weights, items, scores = request_view(block, request)
        points = scratch.keys
        for at in range(len(items)):
            points[at] = 0.0
        for member in range(len(weights)):
            keys, order = sort_scores(scores[member])
            lower, say = 0, weights[member] * len(weights)
            for at in range(1, len(items)):
                lower = lower if keys[at] == keys[at - 1] else at
                points[order[at]] += lower * say
        serve_best(request, items, caps, lists, scratch)
        finish(request, items, caps, lists, scratch)


class Borda(Method):
    def rank(self, block: Block, k: int, caps: Caps) -> Lists:
        return fill_lists(_rank, block, k, caps)
