"""Typed settings. Nothing here needs Spark, so a mistake is reported before it starts."""

from typing import Any, Self

from pydantic import model_validator

from swayrec.settings.context import Context
from swayrec.settings.evaluate import Evaluate
from swayrec.settings.inputs import InputSettings
from swayrec.settings.model import Guards, Influence, ModelStore, Preferences, RelevanceLists
from swayrec.settings.recommend import Recommend
from swayrec.settings.section import OutputLocation, Section

# The sections that shape a model. They are stored with it, and it is served by the stored ones.
FITTED = ("context", "min_weight", "preferences", "influence", "relevance_lists")


class Settings(Section):
    inputs: InputSettings = InputSettings()
    context: Context = Context()
    min_weight: float = 0
    preferences: Preferences = Preferences()
    influence: Influence = Influence()
    relevance_lists: RelevanceLists = RelevanceLists()
    model: ModelStore = ModelStore()
    recommend: Recommend = Recommend()
    output: OutputLocation = OutputLocation()
    evaluate: Evaluate = Evaluate()
    guards: Guards = Guards()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        per_item = [name for name, dimension in self.context.dimensions.items() if dimension.per_item]
        if per_item and self.preferences.model != "camf":
            raise ValueError(
                f"context.dimensions.{per_item[0]}: `per_item` needs  preferences: {{model: camf}}"
            )
        return self._with_default_method()

    def _with_default_method(self) -> Self:
        if "method" not in self.recommend.model_fields_set:
            values: dict[str, Any] = dict(self.recommend) | {
                "method": "sway" if self.preferences.model == "blend" else "ctx_infl"
            }
            self.__dict__["recommend"] = Recommend.model_construct(self.recommend.model_fields_set, **values)
        return self

    def fitted(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(FITTED), by_alias=True)

    def as_fitted(self, fitted: dict[str, Any]) -> "Settings":
        stored = Settings.model_validate(fitted)
        return self.model_copy(update={name: getattr(stored, name) for name in FITTED})._with_default_method()

    @property
    def attributes(self) -> list[str]:
        """The columns of `items` that preferences are learned over."""
        return [] if self.preferences.model == "given" else self.preferences.attributes
