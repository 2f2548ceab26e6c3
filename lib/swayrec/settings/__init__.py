"""Typed settings. Nothing here needs Spark, so a mistake is reported before it starts."""

from typing import Any, Self

from pydantic import model_validator

from swayrec.errors import SettingsError
from swayrec.plugins import METHODS, MODELS
from swayrec.settings.context import Context
from swayrec.settings.evaluate import Evaluate
from swayrec.settings.inputs import InputSettings
from swayrec.settings.learning import Guards, Influence, ModelStore, Preferences, RelevanceLists
from swayrec.settings.recommend import Recommend
from swayrec.settings.section import OutputLocation, Section, validate

# The sections that shape a model. They are stored with it, and it is served by the stored ones.
FITTED = ("context", "min_weight", "preferences", "influence", "relevance_lists")


class Settings(Section):
    inputs: InputSettings = InputSettings()
    """Where your tables and files are, and how they are written."""
    context: Context = Context()
    """The occasions that taste and influence are learned for."""
    min_weight: float = 0
    """Nothing is learned from a row with less weight than this, such as a few seconds of viewing. Its item still
    counts as met.
    """
    preferences: Preferences = Preferences()
    """How each person's taste is learned."""
    influence: Influence = Influence()
    """How the influence that `ctx_infl`, `ctx_infl_mix` and `infl` use is learned."""
    relevance_lists: RelevanceLists = RelevanceLists()
    """Each user's best items, stored to speed up some methods."""
    model: ModelStore = ModelStore()
    """Where the model's tables are kept."""
    recommend: Recommend = Recommend()
    """How lists are made."""
    output: OutputLocation = OutputLocation()
    """Where recommendations go."""
    evaluate: Evaluate = Evaluate()
    """How methods and models are compared."""
    guards: Guards = Guards()
    """What stops a job from replacing a good result with a poor one. `--force` turns both off."""

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        per_item = [name for name, dimension in self.context.dimensions.items() if dimension.per_item]
        if per_item and not self.preferences.model_class.predicts_ratings:
            raise ValueError(
                f"context.dimensions.{per_item[0]}: `per_item` needs  preferences: {{model: camf}}"
            )
        return self._with_default_method()

    def _with_default_method(self) -> Self:
        if "method" not in self.recommend.model_fields_set:
            values = dict(self.recommend) | {
                "method": METHODS.loaded(self.preferences.model_class.default_method)
            }
            self.__dict__["recommend"] = Recommend.model_construct(self.recommend.model_fields_set, **values)
        return self

    def fitted(self) -> dict[str, Any]:
        """The sections that are stored with a model, as JSON. Of the models' own, only the chosen one's."""
        fitted = self.model_dump(mode="json", include=set(FITTED), by_alias=True)
        name = self.preferences.model
        own = self.preferences.section_of(name).model_dump(mode="json", by_alias=True)
        return fitted | {"preferences": _common(fitted["preferences"]) | ({name: own} if own else {})}

    def as_fitted(self, fitted: dict[str, Any]) -> "Settings":
        """With the sections that a model stored in place of these. Imports no plug-in that these do not name."""
        preferences, name = fitted["preferences"], fitted["preferences"]["model"]
        if name not in MODELS.built_in and name != self.preferences.model:
            raise SettingsError(
                f"The model was fitted with the plug-in {name!r}, and a stored model may not import code by itself. "
                f"If you trust it, name it in your settings:  preferences: {{model: {name!r}}}"
            )
        sections = {section: fitted[section] for section in FITTED}
        sections["preferences"] = _common(preferences) | {name: preferences.get(name)}
        stored = validate(Settings, sections, "the stored model")
        return self.model_copy(update={name: getattr(stored, name) for name in FITTED})._with_default_method()

    def changed_since(self, fitted: "Settings") -> list[str]:
        """The stored sections that differ. The order of the dimensions counts, since it makes their codes."""
        now, then = self.fitted(), fitted.fitted()
        is_reordered = [*self.context.dimensions] != [*fitted.context.dimensions]
        return [name for name in FITTED if now[name] != then[name] or (name == "context" and is_reordered)]

    @property
    def takes_scores(self) -> bool:
        """Whether the model learns from the `scores` input."""
        return "scores" in self.preferences.model_class.learns_from

    @property
    def attributes(self) -> list[str]:
        """The columns of `items` that preferences are learned over."""
        return [] if self.takes_scores else self.preferences.attributes


def _common(preferences: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in preferences.items() if key in Preferences.model_fields}
