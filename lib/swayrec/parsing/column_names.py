"""Match a source's column names to ours."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence

from swayrec.errors import InputError
from swayrec.settings.context import Context

_JOINED = {f"{kind}id": f"{kind}_id" for kind in ("user", "item", "group", "request", "choice")}


class Columns:
    """Finds the position of one of `ours`, or of one of the user's `features` (dimensions and attributes)."""

    def __init__(
        self,
        names: Sequence[str],
        mapping: Mapping[str, str | None],
        ours: Sequence[str],
        features: Sequence[str],
        refusals: Mapping[str, str] | None = None,
    ) -> None:
        """`refusals` say, by folded name, why a column must not be read."""
        self._refusals = refusals or {}
        self.names, self._mapping, self._ours, self._features = names, mapping, ours, features
        spoken_for = [theirs for theirs in mapping.values() if theirs]
        spoken_for += [name for name in features if name not in mapping and name not in ours]
        self._taken = {position for name in spoken_for for position in matches(name, names)}

    def find(self, name: str) -> int | None:
        if name in self._mapping:
            theirs = self._mapping[name]
            if theirs is None:
                return None
            found = matches(theirs, self.names)
            if not found:
                raise InputError(f"no column {theirs!r}, which `columns` gives for {name}. {self._listing()}")
        else:
            found = matches(name, self.names)
            if name in self._ours:
                found = [position for position in found if position not in self._taken]
            elif name not in self._features and fold_name(name) in self._ours:
                return None
        if len(found) > 1:
            twins = " and ".join(repr(self.names[position]) for position in found)
            raise InputError(f"columns {twins} could each be {name}. Rename one, or choose with `columns`.")
        if found and (refusal := self._refusals.get(fold_name(self.names[found[0]]))):
            raise InputError(refusal)
        return found[0] if found else None

    def has(self, name: str) -> bool:
        return self.find(name) is not None

    def is_mapped(self, name: str) -> bool:
        return name in self._mapping

    def name_of(self, name: str) -> str:
        """What the source calls it."""
        return self.names[self.require(name)]

    @property
    def free(self) -> list[str]:
        """The source's columns that nothing is read from."""
        unclaimed = (theirs for position, theirs in enumerate(self.names) if position not in self._taken)
        return [theirs for theirs in unclaimed if fold_name(theirs) not in self._ours]

    def require(self, name: str, why: str = "") -> int:
        position = self.find(name)
        if position is None:
            raise self.missing(name, why=why)
        return position

    def missing(self, name: str, *alternatives: str, why: str = "") -> InputError:
        free = {fold_name(theirs): theirs for theirs in self.free}
        nearest = difflib.get_close_matches(fold_name(name), list(free), n=1, cutoff=0.5)
        advice = f"Map it with  columns: {{{name}: {free[nearest[0]] if nearest else 'YOUR_COLUMN'}}}"
        if any(theirs[:1].isdigit() for theirs in self.names):
            advice += "\nIf the file has no header, list its columns with  names: [...]"
        either = " or ".join(map(repr, [name, *alternatives]))
        return InputError(f"no column {either}{why}. {self._listing()}\n{advice}")

    def _listing(self) -> str:
        return f"It has: {', '.join(name[:60] for name in self.names[:60])}."


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The positions of `name` itself or, failing that, of its other spellings."""
    exact = [position for position, theirs in enumerate(names) if theirs == name]
    return exact or [
        position for position, theirs in enumerate(names) if fold_name(theirs) == fold_name(name)
    ]


def refuse_misspelt(mapping: Mapping[str, str | None], known: Sequence[str]) -> None:
    """Other keys may stay: they can name dimensions and attributes that this run goes without."""
    unmapped = [name for name in known if name not in mapping]
    for key, theirs in mapping.items():
        if key in known:
            continue
        if theirs in unmapped:
            raise InputError(f"`columns` goes from our name to yours. Write  columns: {{{theirs}: {key}}}")
        if nearest := difflib.get_close_matches(key.lower(), unmapped, n=1, cutoff=0.8):
            raise InputError(f"unknown key {key!r} in `columns`. Did you mean {nearest[0]!r}?")


def fold_name(name: str) -> str:
    """A column name without its letter case and stray spaces: `User ID` is `user_id`, and so is `userId`."""
    folded = re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
    return _JOINED.get(folded, folded)


def mapping_for(names: Sequence[str], mapping: Mapping[str, str | None]) -> dict[str, str | None]:
    """The part of `columns` that holds for requests passed in a call, which need not be like those in the file."""
    return {ours: theirs for ours, theirs in mapping.items() if theirs and matches(theirs, names)}


def dimensions_in(names: Sequence[str], context: Context) -> list[str]:
    """Those that may claim a column. One that comes from the time must not take the time's column for its own."""
    return [name for name, dimension in context.dimensions.items() if dimension.is_column or name in names]


def letters_of(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
