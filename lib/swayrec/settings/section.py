"""The base of every group of settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationInfo, model_validator

from swayrec.errors import SettingsError, nearest, suggest
from swayrec.plugins import PLUGIN_HINT, Registry

_PLUGIN_SECTIONS = f"A plug-in's settings go in a section with its name. {PLUGIN_HINT}"


class UnknownKeysError(ValueError):
    def __init__(self, message: str, meant: Mapping[str, str | None]) -> None:
        """`meant` has, for each key, the known one that is near it."""
        super().__init__(message)
        self.meant = meant


class Section(BaseModel):
    """A group of settings: a frozen Pydantic model that refuses an unknown key and suggests the nearest one.

    The docstring under a field is its description, in the settings reference and in the JSON Schema.
    """

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
    registry: ClassVar[Registry | None] = None  # each of its classes may have a section here, under its name

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given  # None is a key with nothing under it
        known, plugins = [field.alias or name for name, field in cls.model_fields.items()], cls.registry
        others = [str(key) for key in given if key not in known]
        if unknown := [key for key in others if not (plugins and plugins.knows(key))]:
            known += plugins.targets() if plugins else ()
            message = " ".join(f"unknown key {key!r}. {suggest(key, known)}" for key in unknown)
            meant = {key: nearest(key, known) for key in unknown}
            raise UnknownKeysError(f"{message} {_PLUGIN_SECTIONS}" if plugins else message, meant)
        for key in others:
            assert plugins
            section: Any = plugins.validate(key).target.Settings
            given = given | pydantic.TypeAdapter(dict[str, section]).validate_python(
                {key: given[key]}, context=info.context
            )
        return given

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core: Any, handler: pydantic.GetJsonSchemaHandler
    ) -> dict[str, Any]:
        schema = handler(core)
        if cls.registry:
            own = handler.resolve_ref_schema(schema)
            own |= {"additionalProperties": False, "patternProperties": {":": {"type": "object"}}}
            for name in cls.registry.targets():
                if (section := cls.registry.load(name).Settings).model_fields:
                    own["properties"][name] = handler(section.__pydantic_core_schema__)
        return schema

    def section_of(self, name: str) -> Any:
        """The settings of the model or method `name`: those given under its name, or else its defaults."""
        assert self.registry
        return (self.model_extra or {}).get(name) or validate(self.registry.load(name).Settings, {}, name)


def resolve_path(path: str, info: ValidationInfo) -> str:
    if ":/" in path:
        return path.rstrip("/")
    folder = (info.context or {}).get("folder", Path.cwd())
    return str((folder / Path(path).expanduser()).resolve())


# A URI, or a local path that starts at the settings file's folder.
Place = Annotated[
    str,
    BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path),
    AfterValidator(resolve_path),
]


class Location(Section):
    """One table, named by its path or by its name in the catalog."""

    path: Place | None = None
    """A local path, which starts at the settings file's folder, or a URI."""
    table: str | None = None
    """A table in the catalog, as `catalog.schema.table`, in place of `path`."""

    @model_validator(mode="after")
    def _one_of_path_and_table(self) -> Self:
        if self.path and self.table:
            raise ValueError("give `path` or `table`, not both.")
        return self


class Home(Section):
    """Several tables, in one folder or in one schema of the catalog."""

    path: Place | None = None
    """A folder for the tables: a local path or a URI."""
    schema_name: str | None = Field(default=None, alias="schema")
    """A schema in the catalog, as `catalog.schema`, in place of `path`."""

    @model_validator(mode="after")
    def _one_of_path_and_schema(self) -> Self:
        if self.path and self.schema_name:
            raise ValueError("give `path` or `schema`, not both.")
        return self


Share = Annotated[float, Field(ge=0, le=1)]
Value = TypeVar("Value")
# One value or several, each kept once.
Several = Annotated[
    list[Value],
    BeforeValidator(
        lambda given: given if isinstance(given, list | tuple | range) else [given],
        json_schema_input_type=list | str | int,
    ),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]


class OutputLocation(Location):
    item_columns: Several[str] = []
    """Columns of `items`, such as `title`, to put beside each listed item. An export holds them too."""
    work: Home = Home()
    """Where lists wait until they pass the guards, and where bad requests go. By default, beside the output."""


AnySection = TypeVar("AnySection", bound=Section)


def validate(
    section: type[AnySection], given: Any, prefix: str = "", folder: Path | None = None
) -> AnySection:
    try:
        return section.model_validate(given, context={"folder": folder or Path.cwd()})
    except pydantic.ValidationError as error:
        raise SettingsError("\n".join(describe(problem, prefix) for problem in error.errors())) from None


def describe(problem: Mapping[str, Any], prefix: str = "") -> str:
    where = ".".join(str(key) for key in (prefix, *problem["loc"]) if key != "") or "settings"
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}"
    return f"{where}: {problem['msg']}, not {problem['input']!r}."
