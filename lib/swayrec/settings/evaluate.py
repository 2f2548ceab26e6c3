"""The `evaluate:` section."""

import copy
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from swayrec import limits
from swayrec.settings.learning import Depth, ModelName, ModelStore
from swayrec.settings.recommend import MethodName, read_moment
from swayrec.settings.section import Home, Section, Several, resolve_path


class Split(Section):
    by: Literal["auto", "time", "last", "user", "group", "rows", "table"] = "auto"
    """What is held out: the latest choices, each user's last ones, a random share of each user's items, whole
    groups, random rows, or the `test` input. `auto` takes the first of `table`, `time` and `group` that the inputs
    allow.
    """
    count: int = Field(default=1, ge=1)
    """With `by: last`: how many of each user's choices are held out, unless `share` is given."""
    at: datetime | None = None
    """The first moment of the test period."""
    share: float = Field(default=0.2, gt=0, lt=1)
    """The share that is held out, where neither `at` nor a table decides."""

    _moment = field_validator("at", mode="before")(read_moment)

    @model_validator(mode="after")
    def _one_cut(self) -> Self:
        if self.at and self.by not in ("auto", "time"):
            raise ValueError(f"`at` belongs to a split by time, and this one is by {self.by}.")
        if self.at and "share" in self.model_fields_set:
            raise ValueError("give `at` or `share`, not both.")
        if "count" in self.model_fields_set and (self.by != "last" or "share" in self.model_fields_set):
            raise ValueError("`count` belongs to  by: last  and takes the place of `share`.")
        return self


class Als(Section):
    rank: int = Field(default=64, ge=1, le=1024)
    """The number of factors."""
    regularisation: float = Field(default=0.3, gt=0)
    """Spark ML's `regParam`."""
    alpha: float = Field(default=10, gt=0)
    """How much more a choice counts than its absence."""


class Speed(Section):
    groups: int = Field(default=200, ge=0, le=500)
    """How many test groups are timed. 0 times none."""
    depths: Several[Depth] = Field(default=[100, "5%", "20%", "100%"], min_length=1)
    """The depths of relevance lists that are timed."""


class Evaluate(Section):
    split: Split = Split()
    """How the logs are cut into training and test choices."""
    methods: Several[MethodName] | None = None
    """The methods to compare with `recommend.method` and `popularity`. By default, all that are built in."""
    models: Several[ModelName] = []
    """Preference models to compare with `preferences.model`."""
    variants: dict[str, dict[str, Any]] = {}
    """Other settings to compare, each under a name, such as `{varied: {recommend.diversity: 0.3}}`."""
    baselines: Several[Literal["favourites", "als"]] = ["favourites", "als"]
    """What to beat beside popularity: the members' recent favourites, and ALS with the members averaged."""
    als: Als = Als()
    """The baseline `als`, which is Spark ML's, for implicit feedback."""
    examples: int = Field(default=5, ge=0, le=100)
    """How many test groups' lists the report shows, beside what they chose. It names no user."""
    k: Several[Annotated[int, Field(ge=1, le=limits.K)]] | None = Field(
        default=None, min_length=1, max_length=20
    )
    """The list lengths to score. By default 1, 3 and `recommend.k`."""
    traits: Several[str] | None = None
    """The columns of `users` to slice by. By default, all that have up to 20 values."""
    synthetic_size: int = Field(default=3, ge=0, le=100)
    """With no group log, users are also put into random groups of this size. 0 makes none."""
    confidence: float = Field(default=0.95, gt=0.5, lt=1)
    """The confidence of the intervals and of the tests."""
    folds: int = Field(default=5, ge=0, le=100)
    """For `camf`: the folds that its rating errors are measured on. 0 measures none."""
    speed: Speed = Speed()
    """The table of time against the depth of relevance lists."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed of the split, the synthetic groups and the folds."""
    output: Home = Home()
    """Where the tables and the report go. By default, beside the model."""

    @field_validator("variants")
    @classmethod
    def _as_nested(cls, variants: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        return {name: _nested(changes, info) for name, changes in variants.items()}

    @field_validator("synthetic_size", "folds")
    @classmethod
    def _none_or_several(cls, count: Any) -> Any:
        if count == 1:
            raise ValueError("give 2 or more, or 0 for none.")
        return count

    def place(self, model: ModelStore) -> ModelStore:
        """Where results go: by default, beside the model. Files deleted there are not kept."""
        path, schema = self.output.path, self.output.schema_name
        if not (path or schema):
            path, schema = model.path and f"{model.path}_evaluation", model.schema_name
        return ModelStore.model_validate({"path": path, "schema": schema, "min_age_days": 0})


def _nested(changes: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    """Without dotted keys, and with paths from the settings file's folder."""
    nested: dict[str, Any] = {}
    for dotted, value in changes.items():
        *parents, key = dotted.split(".")
        section = nested
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise ValueError(f"{parent!r} is set twice.")
        section[key] = copy.deepcopy(value)
    for source in inputs.values() if isinstance(inputs := nested.get("inputs"), dict) else ():
        if isinstance(source, dict) and source.get("path"):
            source["path"] = resolve_path(str(source["path"]), info)
    return nested
