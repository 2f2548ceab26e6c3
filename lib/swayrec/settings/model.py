"""What is learned at fit, and where it is kept."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator

from swayrec.settings.blend import Blend
from swayrec.settings.camf import Camf
from swayrec.settings.section import Home, Section

ModelName = Literal["blend", "tensor", "tags", "naive_bayes", "given", "camf"]


class Preferences(Section):
    model: ModelName = "blend"
    feedback: Literal["auto", "choices", "ratings"] = "auto"  # what the logs' weights are
    rating_scale: tuple[float, float] | None = None  # the lowest and highest rating; by default from the log
    attributes: list[str] = []
    max_values: int | None = Field(
        default=None, ge=1
    )  # for each attribute, keep the values that most items have
    min_items: int = Field(default=1, ge=1)
    cosine: bool = True  # tags
    smoothing: float = Field(default=1.0, gt=0)  # naive_bayes: weight added to every value
    blend: Blend = Blend()
    camf: Camf = Camf()

    @field_validator("rating_scale")
    @classmethod
    def _ascending(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating and then the highest, such as [1, 5].")
        return scale

    @field_validator("attributes", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("attributes")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(names))


class Influence(Section):
    top_k: int = Field(default=1, ge=1, le=100_000)
    smoothing: float = Field(default=0, ge=0)


class RelevanceLists(Section):
    depth: int | str = "auto"
    budget_gb: float = Field(default=100, gt=0)

    @field_validator("depth", mode="before")
    @classmethod
    def _count_or_share(cls, depth: Any) -> Any:
        if re.fullmatch(r"\d+", str(depth)):
            return int(depth)
        share = re.fullmatch(r"(\d+\.?\d*) ?%", str(depth))
        if depth == "auto" or (share and float(share[1]) <= 100):
            return depth
        raise ValueError(f'{depth!r} is not a depth. Give auto, a count, a share such as "20%", or 0.')


class ModelStore(Home):
    keep_versions: int = Field(default=3, ge=1)
    min_age_days: float = Field(default=7, ge=0)  # nothing younger is cleaned up


class Guards(Section):
    """What stops a job from replacing a good result with a poor one. `--force` turns both off."""

    min_share_of_previous: float = Field(default=0.25, ge=0, le=1)
    stop_on_mismatch: bool = True
