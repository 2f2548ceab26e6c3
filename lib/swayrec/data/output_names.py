"""What the dimensions are called in tables that swayrec writes."""

import re
from collections.abc import Iterable


def column_name(dimension: str) -> str:
    """Delta refuses these characters in a column's name."""
    return re.sub(r"[ ,;{}()\n\t=]", "_", dimension)


def dimension_columns(dimensions: Iterable[str], taken: Iterable[str], prefix: str = "context_") -> list[str]:
    """A name for each that no other column has, in any letter case: `score` becomes `context_score`."""
    names, used = [], {name.lower() for name in taken}
    for name in dimensions:
        while name.lower() in used:
            name = prefix + name
        names.append(name)
        used.add(name.lower())
    return names
