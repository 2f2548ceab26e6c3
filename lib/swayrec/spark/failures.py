"""Storage that fails, in a sentence. Spark reports it as pages of Java, under classes that differ on Connect."""

import contextlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

from swayrec.errors import InputError, StoreError, SwayrecError

_UNREADABLE = re.compile(
    r"(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER)[^\]]*\].*?\bfile:? (\w+:/.*?)(?:\. |\.?$)", re.MULTILINE
)
_ABSENT = re.compile(r"FileNotFoundException: (?:File )?(\S*/.*?) (?:does not exist|\(No such file)")
_REFUSED = re.compile(
    r"Permission denied|Operation not permitted|Read-only file system|No space left on device|Disk quota exceeded"
    r"|Not a directory|not a directory|Access ?Denied|PERMISSION_DENIED|INSUFFICIENT_PERMISSIONS"
)
_NO_FOLDER = re.compile(
    r"DELTA_CANNOT_CREATE_LOG_PATH|Mkdirs failed|mkdir of .* failed|Cannot create (directory|file)"
)
_MODEL_FILE = re.compile(r"(shared|profiles|scratch)/run=|/(versions|forgotten)/part-")


def unreadable_file(error: Exception) -> str | None:
    """Which file Spark could not read, and why."""
    text = str(error)
    if not (found := _UNREADABLE.search(text) or _ABSENT.search(text)):
        return None
    path = re.sub("^file:/+", "/", unquote(found[1]))
    if refused := _REFUSED.search(text):
        return f"{path} cannot be read: {refused[0]}."
    if re.search("FILE_NOT_EXIST|FileNotFoundException", text):
        return f"{path} is missing. Restore it, or run again if something was replacing it."
    cause = (re.findall(r"^Caused by: [\w.$]+: (.*)", text, re.MULTILINE) or ["it may be damaged"])[-1]
    return f"{path} cannot be read: {cause[:300]}"


@contextlib.contextmanager
def storage_errors(writing: str = "") -> Iterator[None]:
    """Turn a failure of storage into a SwayrecError. `writing` names the place that is being written, if any."""
    try:
        yield
    except SwayrecError:
        raise
    except Exception as error:
        text = str(error)
        if not (writing and _NO_FOLDER.search(text)) and (damage := unreadable_file(error)):
            raise (StoreError if _MODEL_FILE.search(damage) else InputError)(damage) from error
        if refused := _REFUSED.search(text):
            line = next(line for line in text.splitlines() if refused[0] in line)
            cause = re.sub(r"^.*(?:Exception|Error): ", "", line)[:300]
            raise StoreError(f"{writing} cannot be written: {cause}" if writing else cause) from error
        if writing and _NO_FOLDER.search(text):
            raise StoreError(
                f"{writing} cannot be written: its folder cannot be made. Check the path and its permissions."
            ) from error
        raise
