"""The base of every group of settings."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)


class Section(BaseModel):
    """Frozen settings that refuse an unknown key and suggest the nearest one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if given is None:  # a key with nothing under it
            return {}
        if isinstance(given, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            unknown = [f"unknown key {key!r}. {suggest(key, known)}" for key in given if key not in known]
            if unknown:
                raise ValueError(" ".join(unknown))
        return given


def suggest(wrong: object, known: list[str]) -> str:
    nearest = difflib.get_close_matches(str(wrong).lower(), known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def _resolve(path: str, info: ValidationInfo) -> str:
    if ":/" in path:
        return path.rstrip("/")
    folder = (info.context or {}).get("folder", Path.cwd())
    return str((folder / Path(path).expanduser()).resolve())


# A URI, or a local path that starts at the settings file's folder.
Place = Annotated[
    str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path), AfterValidator(_resolve)
]


class Location(Section):
    """One table, named by its path or by its name in the catalog."""

    path: Place | None = None
    table: str | None = None

    @model_validator(mode="after")
    def _one_of_path_and_table(self) -> Self:
        if self.path and self.table:
            raise ValueError("give `path` or `table`, not both.")
        return self


class Home(Section):
    """Several tables, in one folder or in one schema of the catalog."""

    path: Place | None = None
    schema_name: str | None = Field(default=None, alias="schema")

    @model_validator(mode="after")
    def _one_of_path_and_schema(self) -> Self:
        if self.path and self.schema_name:
            raise ValueError("give `path` or `schema`, not both.")
        return self


class OutputLocation(Location):
    work: Home = Home()  # where lists wait for the guards, and bad requests go; by default beside the output
