"""What is learned at fit, and where it is kept."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from swayrec.plugins import MODELS
from swayrec.settings.section import Home, Section, Several, Share

ModelName = Annotated[str, AfterValidator(MODELS.validate), Field(examples=[*MODELS.built_in])]


def _count_or_share(depth: Any) -> Any:
    if re.fullmatch(r"\d+", str(depth)):
        return int(depth)
    share = re.fullmatch(r"(\d+\.?\d*) ?%", str(depth))
    if depth == "auto" or (share and float(share[1]) <= 100):
        return depth
    raise ValueError(f'{depth!r} is not a depth. Give auto, a count, a share such as "20%", or 0.')


Depth = Annotated[int | str, BeforeValidator(_count_or_share)]


class Preferences(Section, extra="allow"):
    registry = MODELS

    model: ModelName = "blend"
    """The preference model: `blend`, `camf`, `tensor`, `tags`, `naive_bayes`, `given`, or a plug-in."""
    feedback: Literal["auto", "choices", "ratings"] = "auto"
    """Whether the logs' weights are ratings, or amounts such as plays and seconds. `auto` tells from the log."""
    rating_scale: tuple[float, float] | None = None
    """The lowest and the highest rating, such as `[1, 5]`. By default they are found in the log."""
    attributes: Several[str] = []
    """The columns of `items` that taste is learned over, such as genre. New items are scored from them."""
    max_values: int | None = Field(default=None, ge=1)
    """Keep only this many values of each attribute: those that most items have."""
    min_items: int = Field(default=1, ge=1)
    """Keep only the attribute values that at least this many items have."""
    cosine: bool = True
    """For `tags`: give rare values more weight and score by the cosine. If false, values count equally."""
    smoothing: float = Field(default=1.0, gt=0)
    """For `naive_bayes`: the weight that is added to every attribute value."""

    @field_validator("rating_scale")
    @classmethod
    def _ascending(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating and then the highest, such as [1, 5].")
        return scale

    @property
    def model_class(self) -> Any:
        return MODELS.load(self.model)


class Influence(Section):
    top_k: int = Field(default=1, ge=1, le=100_000)
    """A group's choice counts toward a member's influence if it was among this many of their best items."""
    smoothing: float = Field(default=0, ge=0)
    """Pulls the influence of a member with few group choices toward the mean, as this many extra choices would."""


class RelevanceLists(Section):
    depth: Depth = "auto"
    """How many of each user's best items are stored: `auto`, a count, a share such as `"20%"`, or 0. It changes
    time and size, never a list.
    """
    budget_gb: float = Field(default=100, gt=0)
    """A depth whose lists would take more space than this is refused before they are made."""


class ModelStore(Home):
    keep_versions: int = Field(default=3, ge=1)
    """How many model versions are kept for `rollback`."""
    min_age_days: float = Field(default=7, ge=0)
    """Nothing younger than this is cleaned up, so that a running job keeps the version that it loaded."""


class Guards(Section):
    """What stops a job from replacing a good result with a poor one. `--force` turns both off."""

    min_share_of_previous: Share = 0.25
    """A job stops if its rows, items or requests are under this share of the last run's."""
    stop_on_mismatch: bool = True
    """A job stops if next to none of the ids in one input occur in the others."""
