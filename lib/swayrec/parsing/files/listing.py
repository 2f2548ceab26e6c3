"""The files behind a path, and their format."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from swayrec.errors import InputError

# Any other file is taken for delimited text.
FORMATS = dict.fromkeys(["parquet", "parq", "pq"], "parquet") | dict.fromkeys(["xml", "xmltv"], "xmltv")
FORMATS |= dict.fromkeys(["json", "jsonl", "ndjson"], "json")


class File(NamedTuple):
    path: str
    size: int
    modified: int  # epoch microseconds

    @property
    def name(self) -> str:
        return self.path.rsplit("/", 1)[-1]


def is_local(path: str) -> bool:
    return ":/" not in path


def local_files(path: str) -> list[File]:
    """The files that are not empty and that Spark does not hide, under a file, a folder or a glob."""
    files = []
    for root in map(Path, [path] if Path(path).exists() else glob.glob(path)):
        for file in root.rglob("*") if root.is_dir() else [root]:
            if file.is_file() and not any(map(_is_hidden, file.relative_to(root).parts or [file.name])):
                status = file.stat()
                files.append(File(str(file), status.st_size, status.st_mtime_ns // 1000))
    return sorted(file for file in files if file.size)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def partition_names(root: str, file: File) -> list[str]:
    """The columns that folders such as day=monday, between the root and the file, stand for."""
    below = file.path.partition(root.rpartition(":/")[2].lstrip("/") + "/")[2]
    return re.findall(r"([^/=]+)=[^/]*/", below)


def format_of(files: Sequence[File]) -> str:
    names = {file.name: re.sub(r"\.(gz|bz2|zst)$", "", file.name.lower()) for file in files}
    examples = {FORMATS.get(plain.rpartition(".")[2], "csv"): name for name, plain in names.items()}
    if len(examples) > 1:
        raise InputError(
            f"it holds files of several formats, such as {' and '.join(examples.values())}. "
            "Choose among them with a pattern such as  path: logs/*.parquet"
        )
    return next(iter(examples))
