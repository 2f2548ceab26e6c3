"""The names of the aggregation methods, and the parameters of those that have any."""

from typing import Annotated, Literal

from pydantic import Field

from swayrec.settings.section import Section

MethodName = Literal[
    "ctx_infl",
    "ctx_infl_mix",
    "infl",
    "sway",
    "avg",
    "exp",
    "lm",
    "ms",
    "dis",
    "avg_without_misery",
    "borda",
    "fai",
    "gfar",
    "ep_fuzz_da",
    "popularity",
]
Share = Annotated[float, Field(ge=0, le=1)]


class Disagreement(Section):
    mean_weight: Share = 0.8  # w; the rest goes to agreement


class Fairness(Section):
    mean_weight: Share = 0.8  # λ; the rest goes to evenness


class Misery(Section):
    threshold: Share = 0.2  # of a member's best eligible score
    floor: float | None = None  # a score under this is a dislike; with ratings it comes from their scale


class Gfar(Section):
    relevant_items: Annotated[int, Field(ge=2)] = 20  # N; the last of them gets no points, hence 2


class EpFuzzDa(Section):
    weights: Literal["equal", "influence"] = "equal"


class MethodParameters(Section):
    dis: Disagreement = Disagreement()
    fai: Fairness = Fairness()
    avg_without_misery: Misery = Misery()
    gfar: Gfar = Gfar()
    ep_fuzz_da: EpFuzzDa = EpFuzzDa()
