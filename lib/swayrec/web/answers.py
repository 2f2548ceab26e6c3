"""From a request's body to its answer, by one export and the ratings that it has not learned from."""

import contextlib
import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from swayrec.data.contexts import ANY, Contexts
from swayrec.errors import InputError, suggest
from swayrec.parsing.cells import ROUNDED, as_ids, as_lists, spellings
from swayrec.parsing.column_names import matches
from swayrec.parsing.in_memory import parse_one
from swayrec.parsing.nested import recent_rows
from swayrec.parsing.requests import RequestParser, rule_columns
from swayrec.plugins import refuse_plugins
from swayrec.serving.explanations.columns import EXPLANATION_COLUMNS
from swayrec.settings.inputs import Source
from swayrec.settings.recommend import Recommend
from swayrec.web import bodies
from swayrec.web.live import Served
from swayrec.web.ratings import Ratings

Json = dict[str, Any]
_YEAR = 31_556_952 * 10**6


def one_list(served: Served, ratings: Ratings, body: bodies.OneList) -> Json:
    rows = served.local.recommend(**_arguments(served, ratings, body), **_options(served, body))
    return {"model_version": served.version, "items": served.items.described(rows)}


def many_lists(served: Served, ratings: Ratings, body: bodies.ManyLists) -> Json:
    if len(body.requests) * (body.k or served.export.settings.recommend.k) > bodies.MOST_ROWS:
        raise InputError(f"k times the requests is over {bodies.MOST_ROWS:,}, which is the limit.")
    ids = [at if each.request_id is None else each.request_id for at, each in enumerate(body.requests)]
    lists: dict[str, list[Json]] = {str(each): [] for each in ids}
    if len(lists) < len(ids):
        raise InputError("Two requests have one request_id. One that has none goes by its place, from 0.")
    calls = [
        _arguments(served, ratings, each) | {"request_id": key}
        for key, each in zip(lists, body.requests, strict=True)
    ]
    for rows in served.local._recommend_each(calls, _options(served, body)):
        names = rows.column_names
        listed = [*names[1 : names.index("batch")], *(name for name in names if name in EXPLANATION_COLUMNS)]
        for key, item in zip(
            rows["request_id"].to_pylist(), served.items.described(rows.select(listed)), strict=True
        ):
            lists[key].append(item)
    answers = [{"request_id": each, "items": lists[str(each)]} for each in ids]
    return {"model_version": served.version, "lists": answers}


def _options(served: Served, body: bodies.Options) -> Json:
    refuse_plugins(options := body.options, served.export.description.plugins, Recommend.model_fields)
    return options


def _arguments(served: Served, ratings: Ratings, group: bodies.Group) -> Json:
    """Those of `LocalModel.recommend`."""
    given = {name: getattr(group, name) for name in bodies.Group.model_fields}
    members, weights = given["members"], given.pop("member_weights")
    if members in (None, []):
        found = served.export.groups_among(spellings(pa.array([str(group.group_id)])))["members"].to_pylist()
        if group.group_id is None or not found:
            raise InputError("Give `members`, or the `group_id` of a group that the export has.")
        members = found[0]
    elif not isinstance(members, list | dict):
        members = _members_in(served, str(members))
    if len(members) > bodies.MOST_MEMBERS:
        raise InputError(f"members: over {bodies.MOST_MEMBERS}, which is the limit.")
    if weights is not None:
        if not isinstance(group.members, list) or len(weights) != len(members):
            raise InputError("member_weights does not have one value for each of a list of members.")
        members = dict(zip(members, weights, strict=True))
    scale = served.export.catalogue.shared.preferences.scale
    if ratings and (rated := ratings.as_recent(_spelt(members), served.ratings_read, scale)):
        with contextlib.suppress(TypeError):  # the parser says what is wrong with `recent`
            given["recent"] = [*recent_rows(given["recent"] or []), *rated]
    return given | {"members": members}


def _spelt(members: Iterable[Any]) -> list[str]:
    return spellings(as_ids(pa.array([*map(str, members)], pa.string())).drop_null()).to_pylist()


def _members_in(served: Served, text: str) -> list[str]:
    """Text that the model knows as an id is that id, even if it holds the list separator."""
    is_known = len(served.export.profiles_of(pa.array([text]))) > 0
    return [text] if is_known else as_lists(pa.array([text]), Source().list_separator).flatten().to_pylist()


def take_rating(served: Served, ratings: Ratings, body: bodies.Rating) -> Json:
    """Whatever is written here must be a good row to `update`, or it could stop the nightly job."""
    catalogue, context, user_id = (
        served.export.catalogue,
        served.export.settings.context,
        (_spelt([str(body.user_id).strip()]) or [""])[0],
    )
    if (item := served.items.find(pa.array([str(body.item_id)]))[0]) < 0:
        raise InputError(f"item_id: {body.item_id!r} is not in the catalogue.")
    id_type = served.export.description.manifest.id_type("user_id")
    if not user_id.isprintable() or not user_id or not _fits(user_id, id_type):
        raise InputError(f"user_id: {body.user_id!r} is not an id like the logs', which are {id_type}.")
    arguments = {"members": [user_id], "time": datetime.now(UTC) if body.time is None else body.time}
    asked = parse_one(arguments, body.context, RequestParser(context, Source(), None))
    micros = asked["time"][0].as_py() if "time" in asked.column_names else None
    if micros is None or not 0 <= micros < 200 * _YEAR:
        raise InputError(f"time: {body.time!r} is not from 1970 to 2170.")
    row = _stated(catalogue.shared.contexts, body.context) | {
        "user_id": user_id,
        "item_id": str(catalogue.ids[item].as_py()),
        "rating": body.rating,
        "time": (datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)).isoformat(),
    }
    rating_id = (body.rating_id or secrets.token_hex(16)).lower()
    return {"rating_id": rating_id, "is_new": ratings.add(rating_id, row)}


def _stated(contexts: Contexts, given: Json) -> dict[str, str]:
    """Each dimension that has a value, as the model spells both."""
    stated = {}
    for name, value in given.items():
        at = matches(name, contexts.names)[0]
        if value == ANY and not contexts.dimensions[at].is_column:
            stated[contexts.names[at]] = ANY
        elif digit := contexts.digit(at, str(value)):
            stated[contexts.names[at]] = contexts.values[at][digit - 1]
        elif value not in (None, ""):
            raise InputError(f"context: {name} has no value {value!r}. {suggest(value, contexts.values[at])}")
    return stated


def _fits(user_id: str, id_type: pa.DataType) -> bool:
    if not pa.types.is_integer(id_type):
        return not re.match(ROUNDED, user_id)
    return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,18}", user_id)) and abs(int(user_id)) < 2 ** (
        id_type.bit_width - 1
    )


def about(served: Served) -> Json:
    """What a client needs, to offer the model's choices."""
    catalogue, settings = served.export.catalogue, served.export.settings
    contexts, time = catalogue.shared.contexts, served.items.usual_time()
    then = contexts.describe(
        contexts.encode(pa.table({"time": [round((time or datetime.now(UTC)).timestamp() * 1e6)]}))
    )
    dimensions = [
        {
            "name": name,
            "values": values,
            "now": then[name][0].as_py(),
            "off": None if dimension.is_column else ANY,
        }
        for name, values, dimension in zip(contexts.names, contexts.values, contexts.dimensions, strict=True)
        if not dimension.per_item
    ]
    return {
        "model_version": served.version,
        "model": settings.preferences.model,
        "items": len(catalogue),
        "dimensions": dimensions,
        "rule_columns": _rule_columns(served),
        "timezone": contexts.timezone,
        "needs_time": catalogue.availability is not None,
        "usual_time": time and time.strftime("%Y-%m-%dT%H:%M"),
        "rating_scale": catalogue.shared.preferences.scale,
    }


def _rule_columns(served: Served) -> list[Json]:
    """The other columns that the settings' rules read of a request, with the values that they name."""
    settings = served.export.settings
    rules = settings.recommend.rules
    return [
        {
            "name": name,
            "values": [
                *{
                    each: 0
                    for rule in rules
                    if isinstance(wanted := rule.when.get(name), tuple)
                    for each in wanted
                }
            ],
            "required": any(rule.match == name and not rule.when for rule in rules),
        }
        for name in rule_columns(rules, settings.context)
    ]
