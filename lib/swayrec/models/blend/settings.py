"""Settings of the `blend` preference model. Its mixing weights are learned, so need none."""

from typing import Literal

from pydantic import Field

from swayrec.settings.section import Section

Part = Literal["recency", "order", "trend", "item_context", "company", "common", "repeat", "rate", "factors"]


class BlendSettings(Section):
    """Settings of the model `blend`."""

    half_life_days: float | None = Field(default=None, gt=0)
    """A choice this much older than the latest counts half, on top of the recency that the model learns."""
    links: bool = True
    """Learn which items are chosen by the same people."""
    group_taste: bool = True
    """Learn taste from what people chose in groups, too."""
    without: list[Part] = Field(default=[])
    """Other parts that the model may not use. The guide to `blend` describes each."""
    sample_rows: int = Field(default=1_000_000, ge=100)
    """The most (row, member) pairs in the sample that the weights are tuned on. The default keeps that task under
    1 GB. Links and rates come from all rows, whatever it is.
    """
    seed: int = Field(default=0, ge=0)
    """The seed of the rows that the weights are tuned on."""
