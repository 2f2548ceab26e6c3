"""Settings of the `blend` preference model. Its mixing weights are learned, so need none."""

from pydantic import Field

from swayrec.settings.section import Section


class BlendSettings(Section):
    """Settings of the model `blend`."""

    half_life_days: float | None = Field(default=None, gt=0)
    """A choice this much older than the latest counts half. By default age plays no part."""
    links: bool = True
    """Learn which items are chosen by the same people."""
    group_taste: bool = True
    """Learn taste from what people chose in groups, too."""
    sample_rows: int = Field(default=4_000_000, ge=100)
    """The most (row, member) pairs that links and mixing weights are learned from. The default keeps that task
    under 1 GB.
    """
    seed: int = Field(default=0, ge=0)
    """The seed of the rows that are held out for the mixing weights."""
