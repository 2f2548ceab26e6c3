"""Guess what a file's columns hold, from their names and their first cells."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from swayrec.init.samples import Sample
from swayrec.parsing.column_names import letters_of
from swayrec.parsing.usual_names import USUAL_NAMES

_PEOPLE = "user customer member viewer listener reader reviewer visitor player person profile account"
_THINGS = (
    "item movie film show programme program episode video track song album artist book game app product article "
    "place venue poi business location restaurant recipe anime content"
)


def _ids(kinds: str) -> list[str]:
    return [f"{kind}id" for kind in kinds.split()]


# By their letters, the likeliest first.
NAMES = {
    "request_id": ["requestid"],
    "choice_id": ["choiceid"],
    "members": ["members", "memberids", "userids", "users", "participants"],
    "group_id": _ids("group household party"),
    "user_id": [*_ids(_PEOPLE), "uid", "username", "profilename", *_PEOPLE.split()],
    "item_id": [*_ids(_THINGS), "iid", "asin", "isbn", "sku"],
    "time": [
        "time",
        *" ".join(USUAL_NAMES["time"]).split(),
        "utctime",
        "endtime",
        "dateread",
        "watcheddate",
        "orderdate",
    ],
    "weight": [
        "weight",
        *" ".join(USUAL_NAMES["weight"]).split(),
        "myrating",
        "duration",
        "count",
        "quantity",
        "hours",
    ],
    "start": ["start"],
    "end": ["end", "stop"],
    "title": [
        "title",
        "name",
        *(f"{thing}{kind}" for thing in _THINGS.split() for kind in ("title", "name")),
    ],
}
_TOPICS = "genre|categor|tag|keyword|channel|director|author|brand|cuisine|theme|style"
_NUMBER = r"[-+]?\d+([.,]\d+)?"
_DURATION = r"(\d+ days?,? )?\d+(:\d\d){1,2}(\.\d+)?"
_TIME = r"\d{9,19}(\.\d+)?$|\d{4}[-/]\d\d?[-/]\d|\d\d?[./-]\d\d?[./-]\d\d|(19|20)\d{6}$"
_TIME += r"|(?i:.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b).*\b(19|20)\d\d\b(?!\))"
_MOST_VALUES, _MOST_DIMENSIONS, _MOST_ATTRIBUTES = 12, 4, 4


def find_columns(sample: Sample) -> dict[str, str]:
    """Theirs, for each of ours that the file seems to have."""
    if not sample.has_header:
        return _by_position(sample)
    found: dict[str, str] = {}
    for ours, names in NAMES.items():
        named = _named(sample, names, but=found.values())
        if (theirs := next((each for each in named if _can_be(ours, sample.filled(each))), None)) is not None:
            found[ours] = theirs
    if "item_id" not in found and "request_id" not in found:
        is_log = found.keys() & {"user_id", "members", "group_id"}
        free = [name for name in sample.rows if name not in found.values()]
        # A log's bare `id` numbers its rows.
        ids = [name for name in free if re.search(r"(?is)(.id|\.ids\..*)$", name)] if is_log else []
        ids = [
            name for name in ids if not re.search("(?i)session|event|order|row|log|review|transaction", name)
        ]
        ids += [] if is_log else _named(sample, ["id"])
        ids += _named(sample, _THINGS.split(), but=found.values()) + [
            found[each] for each in {"title"} & {*found}
        ]
        found |= {"item_id": ids[0]} if ids else {}
    return found


def _named(sample: Sample, names: Iterable[str], but: Collection[str] = ()) -> list[str]:
    return [each for name in names for each in sample.rows if letters_of(each) == name and each not in but]


def _can_be(ours: str, cells: pd.Series) -> bool:
    if ours in ("time", "start", "end"):
        return _mostly(cells, _TIME)
    if ours == "weight":
        return _mostly(cells, f"(?i)({_NUMBER}|{_DURATION}|(thumbs.)?(up|down)|(dis)?liked?|true|false)$")
    return len(cells) > 0


def _mostly(cells: pd.Series, pattern: str) -> bool:
    return len(cells) > 0 and cells[:2000].map(re.compile(pattern).match).notna().mean() > 0.9


def _by_position(sample: Sample) -> dict[str, str]:
    """A catalogue starts with an id and a title, and a log with a user and an item."""
    first, second, *others = sample.rows.columns
    if sample.rows[first].is_unique and sample.rows[second].str.contains(" ").any():
        return {"item_id": first, "title": second}
    found = {"user_id": first, "item_id": second}
    for name in others:
        if ours := next((each for each in ("time", "weight") if _can_be(each, sample.filled(name))), None):
            found.setdefault(ours, name)
    return found


def names_a_topic(name: str) -> bool:
    return bool(re.search(_TOPICS, letters_of(name)))


def find_attributes(sample: Sample, taken: Collection[str]) -> list[str]:
    """Columns of a catalogue whose values many items share."""

    def is_shared(name: str) -> bool:
        cells = sample.filled(name)
        if names_a_topic(name) and "tagline" not in letters_of(name):
            return len(cells) > 0
        is_label = len(cells) > len(sample.rows) / 2 and not _mostly(
            cells, f"{_NUMBER}$|{_TIME}|http|.{{80}}"
        )
        return is_label and 1 < cells.str.split("|").explode().nunique() <= len(cells) / 3

    shared = [name for name in sample.rows if name not in taken and is_shared(name)]
    return sorted(shared, key=lambda name: not names_a_topic(name))[:_MOST_ATTRIBUTES]


def find_dimensions(sample: Sample, columns: dict[str, str]) -> list[str]:
    """Columns of a log with a few values, which go neither with the user nor with the item."""

    def varies(name: str, within: str) -> bool:
        values = sample.filled(name).groupby(sample.rows[within])
        return (values.nunique()[values.size() > 1] > 1).mean() > 0.2

    def is_occasion(name: str) -> bool:
        cells = sample.filled(name)
        has_few = (
            1 < cells.nunique() <= min(_MOST_VALUES, len(cells) / 10) and len(cells) > len(sample.rows) / 4
        )
        ids = [columns[each] for each in ("user_id", "item_id") if each in columns]
        return (
            has_few and not _mostly(cells, rf"{_NUMBER}$|{_TIME}") and all(varies(name, each) for each in ids)
        )

    return [name for name in sample.rows if name not in columns.values() and is_occasion(name)][
        :_MOST_DIMENSIONS
    ]


def list_separator(cells: pd.Series) -> str:
    """What joins the values in cells that hold several."""
    cells = cells[~cells.str.startswith("[")]
    return next(
        (each for each in "|;," if cells.str.contains(each, regex=False).mean() > 0.1 * (each != "|")), "|"
    )
