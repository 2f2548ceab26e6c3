"""Settings of the `camf` preference model."""

from pydantic import Field

from swayrec.settings.section import Section


class CamfSettings(Section):
    """Settings of the model `camf`. How far each term is shrunk is learned, so needs no setting."""

    rank: int = Field(default=32, ge=0, le=512)
    """The number of factors."""
    caution: float = Field(default=2, ge=0)
    """How many standard errors are taken off a predicted rating for ranking. 0 ranks by the prediction alone."""
    context: bool = True
    """Learn what each condition does to a rating."""

    attribute_effects: bool = True
    """Learn a mean and effects for each attribute value, which give new and rarely rated items a prediction."""
    user_effects: bool = True
    """Learn an effect for each user and condition."""
    shrink_item_means: bool = True
    """Draw an item's mean toward those of similar items."""

    validation: float = Field(default=0.1, gt=0, le=0.5)
    """The share of ratings, up to 100,000, that is held out to decide when to stop."""
    max_epochs: int = Field(default=60, ge=1)
    """The most passes over the ratings."""
    patience: int = Field(default=4, ge=1)
    """Training stops after this many passes without a gain."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The seed of the factors' start and of the held-out ratings."""
