"""Users' names and text in SQL, where they must stay names and text."""

import re
from collections.abc import Iterable

from swayrec.errors import SettingsError

_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"


def quote(name: str) -> str:
    if "${" in name:  # Spark expands these even between backticks
        raise SettingsError(f"{name}: Spark SQL would take ${{...}} for a variable. Use a name without it.")
    return "`" + name.replace("`", "``") + "`"


def quote_dotted(name: str) -> str:
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
        raise SettingsError(f"{name!r} is not a name in a catalog. Write it as catalog.schema.table.")
    return ".".join(part if part[0] == "`" else quote(part) for part in split_dotted(name))


def split_dotted(name: str) -> list[str]:
    return re.findall(_NAME_PART, name)


def literal(text: str) -> str:
    """Text for a condition that Delta takes as SQL alone. In hexadecimal it cannot be anything but text."""
    return f"CAST(X'{text.encode().hex()}' AS STRING)"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))
