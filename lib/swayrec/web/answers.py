"""From a request's body to its answer, by one export and the ratings that it has not learned from."""

import json
import re
import secrets
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from swayrec.data.contexts import ANY
from swayrec.errors import InputError
from swayrec.parsing.cells import ROUNDED, as_lists, spellings
from swayrec.parsing.column_names import fold_name
from swayrec.parsing.in_memory import parse_one
from swayrec.parsing.nested import recent_rows
from swayrec.parsing.requests import REQUEST_COLUMNS, RequestParser, rule_columns
from swayrec.plugins import refuse_plugins
from swayrec.settings.inputs import Source
from swayrec.web import bodies
from swayrec.web.live import Served
from swayrec.web.ratings import Ratings

Json = dict[str, Any]


def one_list(served: Served, ratings: Ratings, body: bodies.OneList) -> Json:
    rows = served.local.recommend(**_arguments(served, ratings, body), **_options(served, body))
    return {"model_version": served.version, "items": served.items.described(rows)}


def many_lists(served: Served, ratings: Ratings, body: bodies.ManyLists) -> Json:
    if len(body.requests) * (body.k or served.export.settings.recommend.k) > bodies.MOST_ROWS:
        raise InputError(f"k times the requests is over {bodies.MOST_ROWS:,}, which is the limit.")
    calls = [_arguments(served, ratings, request) for request in body.requests]
    rows = served.local._batch(_as_columns(calls), _options(served, body), "default", as_calls=True)
    starts = np.searchsorted(rows["request_id"], np.arange(len(calls) + 1))
    items = served.items.described(rows.drop_columns(["request_id", "batch", "model_version"]))
    lists = [
        {
            "request_id": at if request.request_id is None else request.request_id,
            "items": items[starts[at] : starts[at + 1]],
        }
        for at, request in enumerate(body.requests)
    ]
    return {"model_version": served.version, "lists": lists}


def _as_columns(calls: list[Json]) -> dict[str, list[Any]]:
    """All as text, so that requests need not agree in their types."""
    rows = []
    for at, call in enumerate(calls):
        members, context = call["members"], call.pop("context")
        if taken := {*REQUEST_COLUMNS} & {*map(fold_name, context)}:
            raise InputError(f"requests[{at}]: there is no dimension {min(taken)!r}.")
        row = (
            context
            | call
            | {"members": [*members], "member_weights": members if isinstance(members, dict) else None}
        )
        row["shown"] = [row["shown"]] if row["shown"] == [] else row["shown"]
        rows.append({name: _as_text(cell) for name, cell in row.items() if cell is not None})
    names = dict.fromkeys(name for row in rows for name in row)
    return {"request_id": [*range(len(rows))]} | {name: [row.get(name) for row in rows] for name in names}


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell)


def _options(served: Served, body: bodies.Options) -> Json:
    refuse_plugins(options := body.options, served.export.description.plugins)
    return options


def _arguments(served: Served, ratings: Ratings, group: bodies.Group) -> Json:
    """Those of `LocalModel.recommend`."""
    given = {name: getattr(group, name) for name in bodies.Group.model_fields}
    members, weights = given["members"], given.pop("member_weights")
    if members is None:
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
    ids = dict.fromkeys(spelling for member in members for spelling in (str(member), str(member).strip()))
    if rated := ratings.as_recent(ids, served.ratings_read, served.export.catalogue.shared.preferences.scale):
        given["recent"] = [*recent_rows(given["recent"] or []), *rated]
    return given | {"members": members}


def _members_in(served: Served, text: str) -> list[str]:
    """Text that the model knows as an id is that id, even if it holds the list separator."""
    is_known = len(served.export.profiles_of(pa.array([text]))) > 0
    return [text] if is_known else as_lists(pa.array([text]), Source().list_separator).flatten().to_pylist()


def take_rating(served: Served, ratings: Ratings, body: bodies.Rating) -> Json:
    """Whatever is written here must be a good row to `update`, or it could stop the nightly job."""
    catalogue, context, user_id = (
        served.export.catalogue,
        served.export.settings.context,
        str(body.user_id).strip(),
    )
    if (item := served.items.find(pa.array([str(body.item_id)]))[0]) < 0:
        raise InputError(f"item_id: {body.item_id!r} is not in the catalogue.")
    id_type = served.export.description.manifest.id_type("user_id")
    if not user_id.isprintable() or not user_id or not _fits(user_id, id_type):
        raise InputError(f"user_id: {body.user_id!r} is not an id like the logs', which are {id_type}.")
    time = body.time or datetime.now(UTC)
    time = time.replace(tzinfo=time.tzinfo or ZoneInfo(context.timezone))
    asked = parse_one(
        {"members": [user_id], "time": time}, body.context, RequestParser(context, Source(), None)
    )
    contexts = catalogue.shared.contexts
    values = {name: each[0].as_py() for name, each in contexts.describe(contexts.encode(asked)).items()}
    row = {name: value for name, value in values.items() if value} | {
        "user_id": user_id,
        "item_id": str(catalogue.ids[item].as_py()),
        "rating": body.rating,
        "time": time.astimezone(UTC).isoformat(),
    }
    rating_id = body.rating_id or secrets.token_hex(16)
    return {"rating_id": rating_id, "is_new": ratings.add(rating_id, row)}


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
