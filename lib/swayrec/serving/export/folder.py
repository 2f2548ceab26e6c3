"""An export's folder: a header, and the generation of files that it names. One rename publishes a generation."""

import contextlib
import os
import re
import secrets
import shutil
import zlib
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pydantic

from swayrec.errors import StoreError

FORMAT, HEADER = 1, "export.json"
_GENERATION = r"\d{8}T\d{12}-[0-9a-f]{8}"


class Stamp(NamedTuple):
    size: int
    crc: int | None  # None for a file that is checked block by block


class Header(pydantic.BaseModel):
    format: int
    swayrec: str
    generation: str = pydantic.Field(pattern=f"^{_GENERATION}$")
    files: dict[pydantic.constr(pattern=r"^[\w-]+\.\w+$"), Stamp]  # type: ignore[valid-type]


def read_header(folder: Path) -> Header:
    try:
        text = (folder / HEADER).read_bytes()
        if (written := pydantic.TypeAdapter(dict).validate_json(text).get("format")) != FORMAT:
            if isinstance(written, int) and written > FORMAT:
                raise StoreError(f"{folder} is an export of format {written}. Upgrade swayrec to read it.")
            raise ValueError
        return Header.model_validate_json(text)
    except OSError as error:
        raise StoreError(f"{folder} is no export, or only part of one: {HEADER}: {error.strerror}.") from None
    except ValueError:
        raise damaged(folder / HEADER, "cannot be read") from None


def current_generation(folder: Path) -> str:
    try:
        return read_header(folder).generation
    except StoreError:
        return ""


def damaged(file: Path, what: str) -> StoreError:
    return StoreError(
        f"{file} {what}, so the export is damaged or half copied. Copy it again, or export again."
    )


class Generation:
    """The files of one export, mapped into memory. They stay readable after a later export has removed them."""

    def __init__(self, folder: Path, header: Header) -> None:
        self.header, self.path = header, folder / header.generation
        self.files = {name: self._mapped(name, stamp) for name, stamp in header.files.items()}

    def _mapped(self, name: str, stamp: Stamp) -> pa.Buffer:
        try:
            with pa.memory_map(str(self.path / name)) as file:
                content = file.read_buffer()
        except OSError:
            raise damaged(self.path / name, "is missing or unreadable") from None
        if len(content) != stamp.size:
            raise damaged(self.path / name, f"has {len(content):,} bytes of {stamp.size:,}")
        if stamp.crc is not None and zlib.crc32(content) != stamp.crc:
            raise damaged(self.path / name, "fails its checksum")
        return content

    def __getitem__(self, name: str) -> pa.Buffer:
        if name not in self.files:
            raise damaged(self.path.parent / HEADER, f"does not list {name}")
        return self.files[name]

    @staticmethod
    def open(folder: Path) -> "Generation":
        while True:
            header = read_header(folder)
            try:
                return Generation(folder, header)
            except StoreError:
                if read_header(folder) == header:  # else it was replaced as we read
                    raise


def begin(folder: Path) -> Path:
    """A new generation's empty folder. A place that holds anything but an export is refused."""
    names = [] if not folder.is_dir() else [each.name for each in folder.iterdir()]
    others = [
        name for name in names if name != HEADER and not re.fullmatch(_GENERATION, name) and name[0] != "."
    ]
    has_generation = any(re.fullmatch(_GENERATION, name) for name in names)
    if folder.is_file() or (not has_generation and (others or HEADER in names)):
        raise StoreError(
            f"{folder} holds something that is no export, so it is left alone. Name a new or empty folder."
        )
    path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(4)}"
    path.mkdir(parents=True)
    return path


def write_file(path: Path, content: bytes) -> Stamp:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Stamp(len(content), zlib.crc32(content))


def publish(path: Path, files: dict[str, Stamp]) -> None:
    """Make the generation at `path` the export, and remove the earlier ones and what failed tasks left."""
    header = Header(format=FORMAT, swayrec=version("swayrec"), generation=path.name, files=files)
    for name, stamp in files.items():
        if not (path / name).is_file() or (path / name).stat().st_size != stamp.size:
            raise StoreError(
                f"The driver does not see {path / name} as an executor wrote it. Export to a folder that they "
                "share, such as a volume. The last export stays in place."
            )
    if current_generation(path.parent) > path.name:
        raise StoreError(f"An export that began later is in {path.parent}, and it stays.")
    for file in path.iterdir():
        if file.name not in files:
            file.unlink()
            continue
        with contextlib.suppress(OSError):  # a copy written over a mapped file would crash its reader
            file.chmod(file.stat().st_mode & ~0o222)
    write_file(path / HEADER, header.model_dump_json(indent=1).encode())
    (path / HEADER).replace(path.parent / HEADER)
    for earlier in path.parent.iterdir():
        if re.fullmatch(_GENERATION, earlier.name) and earlier.name < path.name:
            shutil.rmtree(earlier, ignore_errors=True)
