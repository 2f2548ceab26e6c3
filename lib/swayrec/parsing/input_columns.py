"""The columns of each input."""

from collections.abc import Mapping, Sequence

from swayrec.parsing.column_names import Columns, dimensions_in, fold_name
from swayrec.parsing.requests import REQUEST_COLUMNS
from swayrec.settings.checks import FACTORS
from swayrec.settings.context import Context
from swayrec.settings.inputs import Source

_EVENT = ("item_id", "time", "weight", "start", "end")
OUR_COLUMNS = {
    "choices": ("user_id", *_EVENT),
    "group_choices": ("members", "group_id", *_EVENT),
    "log": ("choice_id", "user_id", *_EVENT),
    "test": ("members", "group_id", "user_id", *_EVENT, "candidates"),
    "ratings": ("user_id", "item_id", "rating", "time"),
    "groups": ("group_id", "user_id", "members"),
    "items": ("item_id",),
    "availability": ("item_id", "start", "end"),
    "scores": ("user_id", "item_id", "score"),
    "user_factors": ("user_id", "factors"),
    "item_factors": ("item_id", "factors"),
    "requests": REQUEST_COLUMNS,
    "users": ("user_id",),
}


def features_of(name: str, attributes: Sequence[str], context: Context) -> list[str]:
    """The user's own columns that the input `name` may have."""
    if name == "items":
        return list(attributes)
    return [] if name in ("groups", "availability", "users", *FACTORS) else list(context.dimensions)


def header_names(name: str, source: Source, features: Sequence[str]) -> set[str]:
    """Folded. A text file's header is found by them."""
    return {fold_name(source.columns.get(ours) or ours) for ours in (*OUR_COLUMNS[name], *features)}


def columns_of(
    name: str,
    names: Sequence[str],
    mapping: Mapping[str, str | None],
    attributes: Sequence[str],
    context: Context,
    refusals: Mapping[str, str] | None = None,
) -> Columns:
    features = features_of(name, attributes, context)
    claiming = dimensions_in(names, context) if features and name != "items" else features
    return Columns(names, mapping, OUR_COLUMNS[name], claiming, refusals)
