"""Settings of the `camf` preference model."""

from pydantic import Field

from swayrec.settings.section import Section

# On a scale of 1 to 5, an effect must exceed this before an explanation names its condition.
EFFECT_THRESHOLD = 0.2


class Camf(Section):
    """ReRex's Eq. 1 and three extensions. How far each term is shrunk is learned, so needs no setting."""

    rank: int = Field(default=32, ge=0, le=512)
    caution: float = Field(default=2, ge=0)  # standard errors taken off a predicted rating, for ranking
    context: bool = True  # false leaves out every effect of a condition: the paper's control

    # With all three off, the model is plain Eq. 1.
    attribute_effects: bool = True  # a baseline and effects shared by the items with an attribute value
    user_effects: bool = True  # an effect for each user and condition
    shrink_item_means: bool = True  # learn the item means, drawn toward those of similar items

    validation: float = Field(
        default=0.1, gt=0, le=0.5
    )  # the share held out to stop on, up to 100,000 ratings
    max_epochs: int = Field(default=60, ge=1)
    patience: int = Field(default=4, ge=1)  # epochs without a gain on validation, after the warm-up
    seed: int = Field(default=0, ge=0, lt=2**32)
