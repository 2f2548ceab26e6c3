"""What an export holds beside its blocks, and the local model that it becomes."""

from collections.abc import Collection, Mapping
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pydantic

from swayrec.arrays.arrow import from_bytes, to_bytes
from swayrec.data.manifest import Manifest, Version
from swayrec.data.profiles import Profiles
from swayrec.errors import SettingsError
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.shared_model import SharedModel
from swayrec.parsing.user_columns import RawColumns
from swayrec.plugins import METHODS, MODELS
from swayrec.serving.export.blocks import Blocks
from swayrec.serving.export.folder import Generation
from swayrec.serving.local import LocalModel
from swayrec.serving.recommender import Recommender
from swayrec.settings import Settings
from swayrec.settings.inputs import Source
from swayrec.settings.loading import override
from swayrec.settings.section import validate

_SHARED = "shared_"
_CHECKED_AT_ONCE = 32 << 20  # bytes of blocks; a larger export's are checked as they are read
_CELL_SETTINGS = {"columns", "list_separator", "decimal", "time_format", "null_values"}


class Description(pydantic.BaseModel):
    """No path or table's name is in it, nor any note, which could name a user."""

    number: int
    published: datetime
    manifest: Manifest
    settings: dict[str, Any]
    plugins: list[str]
    others: dict[str, tuple[list[str], dict[str, Any]]]  # each input's columns, and how its cells are written
    details: list[str]  # the items' columns that were asked for
    ratings_read: list[str]  # the files of the `ratings` input that the model has learned from


def files_of(
    catalogue: Catalogue, settings: Settings, version: Version, details: list[str], ratings_read: list[str]
) -> dict[str, bytes]:
    method, requests = settings.recommend.method, settings.inputs.requests or Source()
    recommend = settings.recommend.model_dump(
        mode="json", include=set(type(settings.recommend).model_fields), warnings=False
    )
    recommend |= {
        name: each.model_dump(mode="json") for name, each in (settings.recommend.model_extra or {}).items()
    }
    names = {settings.preferences.model, method, *(settings.recommend.model_extra or ())}
    description = Description(
        number=version.number,
        published=version.published,
        manifest=version.manifest.model_copy(update={"sources": {}, "marks": {}, "notes": [], "depth": 0}),
        settings=version.manifest.settings
        | {
            "recommend": recommend,
            "inputs": {"requests": _cell_settings(requests)},
            "output": {"item_columns": settings.output.item_columns},
        },
        plugins=sorted(names - {*MODELS.built_in, *METHODS.built_in}),
        others={name: ([*raw.names], _cell_settings(raw.source)) for name, raw in catalogue.others.items()},
        details=details,
        ratings_read=ratings_read,
    )
    tables = {"items": catalogue.listed_items, "availability": catalogue.availability}
    tables |= {f"{name}_columns": pa.table(raw.cells) for name, raw in catalogue.others.items()}
    return (
        {"description.json": description.model_dump_json(indent=1).encode()}
        | {f"{name}.arrow": to_bytes(table) for name, table in tables.items() if table is not None}
        | {f"{_SHARED}{name}.bin": part for name, part in catalogue.shared.to_parts().items()}
    )


def _cell_settings(source: Source) -> dict[str, Any]:
    return source.model_dump(mode="json", include=_CELL_SETTINGS, exclude_defaults=True)


class Export:
    """An opened export. It is the `Directory` of its local model."""

    def __init__(self, folder: Path, plugins: Collection[str], options: Mapping[str, Any]) -> None:
        self.generation = files = Generation.open(folder)
        self.description = about = Description.model_validate_json(bytes(files["description.json"]))
        sections = about.settings["preferences"], about.settings["recommend"]
        named = {
            sections[0]["model"],
            sections[1]["method"],
            *(key for each in sections for key in each if ":" in key),
        }
        for name in sorted({*about.plugins, *named} - {*MODELS.built_in, *METHODS.built_in, *plugins}):
            raise SettingsError(
                f"The export uses the plug-in {name!r}, and may not import code by itself. If you trust it, name it "
                "in  plugins=[...]  or with --plugin."
            )
        settings = validate(
            Settings,
            {"recommend": sections[1]}
            | {name: about.settings[name] for name in ("inputs", "output")}
            | {"preferences": {"model": sections[0]["model"]}},
            "the export",
        )
        settings = settings.as_fitted(about.settings)
        self.settings = settings.model_copy(update={"recommend": override(settings.recommend, options)})
        self.users = Blocks(files, from_bytes(files["users.arrow"]), "user_id")
        self._groups = (
            Blocks(files, from_bytes(files["groups.arrow"]), "group_id")
            if "groups.arrow" in files.files
            else None
        )
        if self.users.size <= _CHECKED_AT_ONCE:
            self.check()
        self.catalogue = self._catalogue()
        nobody = Recommender(self.catalogue, self.profiles_of(pa.array([], pa.string())), about.manifest)
        version = Version(0, about.number, "", about.published, about.manifest)
        self.local = LocalModel(nobody, self.settings, version, self)

    def check(self) -> None:
        for blocks in filter(None, (self.users, self._groups)):
            blocks.check()

    def _catalogue(self) -> Catalogue:
        files = self.generation.files
        parts = {
            Path(name).stem.removeprefix(_SHARED): bytes(files[name])
            for name in files
            if name.startswith(_SHARED)
        }
        others = {}
        for name, (names, source) in self.description.others.items():
            table = from_bytes(self.generation[f"{name}_columns.arrow"])
            cells = dict(zip(table.column_names, table.columns, strict=True))
            remedy = "Export the model with that column."
            others[name] = RawColumns(f"The export's {name}", names, cells, Source(**source), remedy)
        windows = from_bytes(files["availability.arrow"]) if "availability.arrow" in files else None
        shared, items = (
            SharedModel.from_parts(self.settings, parts),
            from_bytes(self.generation["items.arrow"]),
        )
        return Catalogue(shared, items, windows, others, self.settings.output.item_columns)

    def profiles_of(self, user_ids: pa.Array) -> Profiles:
        shared = self.catalogue.shared
        rows = self.users.rows_of(user_ids)
        return Profiles.nobody(shared.preferences.sums_width) if rows is None else shared.read_profiles(rows)

    @property
    def has_groups(self) -> bool:
        return self._groups is not None

    def groups_among(self, group_ids: pa.Array) -> pa.Table:
        rows = self._groups.rows_of(group_ids) if self._groups else None
        return (
            pa.schema({"group_id": pa.string(), "members": pa.list_(pa.string())}).empty_table()
            if rows is None
            else rows
        )


def load_local(folder: str | PathLike[str], *, plugins: Collection[str] = (), **options: Any) -> LocalModel:
    """Open what `Model.export` wrote. It needs neither pyspark nor Java, and reads a user only when they ask.

    Args:
        folder: The export's folder.
        plugins: The names of any plug-ins that it uses. An export imports no code by itself.
        **options: Any of the `recommend` settings, as defaults for its calls.

    Returns:
        A model that gives the lists that the driver and the jobs give.

    Raises:
        StoreError: There is no export, or it is damaged, half copied, or of a later format.
        SettingsError: An option is wrong, or a plug-in is not named.
    """
    return Export(Path(folder), plugins, options).local
