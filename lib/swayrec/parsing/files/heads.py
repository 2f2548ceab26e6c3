"""The start of a text file."""

import codecs
from typing import NamedTuple, Self

import pyarrow as pa

from swayrec.errors import InputError
from swayrec.parsing.files.listing import File

HEAD_BYTES = 16 << 20  # shared among an input's files
UNDECODABLE = "bytes that do not decode"
NAME_THE_ENCODING = "Name the file's encoding, such as  encoding: cp1252  or  encoding: utf-16"


class Head(NamedTuple):
    """The first whole lines of a file."""

    file: File
    text: str
    is_whole: bool

    @classmethod
    def of(cls, file: File, content: bytes, is_whole: bool, encoding: str) -> Self:
        text = _decode(content, encoding, is_whole, file)
        return cls(file, text if is_whole else text[: text.rfind("\n") + 1] or text, is_whole)


def local_bytes(file: File, size: int | None) -> tuple[bytes, bool]:
    """`size` bytes of a file or all of it, decompressed, and whether that is the whole."""
    try:
        with pa.input_stream(file.path) as stream:
            content = stream.read(size)
    except OSError as error:
        raise InputError(f"{file.name} cannot be read: {error}") from None
    return content, size is None or len(content) < size


def _decode(content: bytes, encoding: str, is_whole: bool, file: File) -> str:
    if content.startswith(b"PAR1"):
        raise InputError(f"{file.name} is a Parquet file. Say so with  format: parquet")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{file.name} is a workbook or a zip archive. Save or unpack it as CSV.")
    if content.startswith(b"\x1f\x8b"):
        raise InputError(f"{file.name} is compressed with gzip. End its name with .gz")
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(content, final=is_whole)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line} of {file.name} has {UNDECODABLE} as {encoding}.\n{NAME_THE_ENCODING}"
        ) from None
    if "\0" in text[:4]:
        raise InputError(f"{file.name} is not {encoding} text.\n{NAME_THE_ENCODING}")
    return text.removeprefix("\ufeff")
