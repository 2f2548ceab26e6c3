"""The table of aggregation methods: how each turns the members' scores into the group's list."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from swayrec.ranking.block import Block, Caps, Lists
from swayrec.ranking.methods import avg_without_misery, borda, dis, ep_fuzz_da, fai, gfar, monotone
from swayrec.ranking.methods.monotone import MAX, MEAN, MIN, aggregate
from swayrec.settings.methods import MethodName, MethodParameters

__all__ = ["MAX", "MEAN", "METHODS", "MIN", "Method", "aggregate"]

Weights = Literal["influence", "sway", "rows", "equal"]
Context = Literal["all", "each", "universal", "none"]


@dataclass(frozen=True)
class Method:
    """`context` says when members are scored in the request's context: if "all" have feedback in it, for
    "each" who has, never ("universal"), or "none" where the members play no part.
    """

    rank: Callable[[Block, int, Caps, MethodParameters], Lists]
    weights: Callable[[MethodParameters], Weights] = lambda parameters: "equal"  # what `Block.weights` holds
    context: Context = "all"
    monotone: int | None = None  # the kind of `aggregate` that gives the same lists as `rank`
    vetoes: bool = False  # with ratings, it never lists what a member has rated low


def _monotone(kind: int, weights: Weights = "equal", context: Context = "all") -> Method:
    return Method(partial(monotone.rank, kind), lambda parameters: weights, context, kind)


METHODS: dict[MethodName, Method] = {
    "ctx_infl": _monotone(MEAN, "influence"),
    "ctx_infl_mix": _monotone(MEAN, "influence", "each"),
    "infl": _monotone(MEAN, "influence", "universal"),
    "sway": _monotone(MEAN, "sway", "each"),
    "avg": _monotone(MEAN),
    "exp": _monotone(MEAN, "rows"),
    "lm": replace(_monotone(MIN), vetoes=True),
    "ms": _monotone(MAX),
    "dis": Method(dis.rank),
    "avg_without_misery": Method(avg_without_misery.rank, vetoes=True),
    "borda": Method(borda.rank),
    "fai": Method(fai.rank),
    "gfar": Method(gfar.rank),
    "ep_fuzz_da": Method(ep_fuzz_da.rank, lambda parameters: parameters.ep_fuzz_da.weights),
    "popularity": _monotone(MEAN, context="none"),
}
