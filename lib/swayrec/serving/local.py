"""A model in the driver's memory."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any, SupportsInt

import pyarrow as pa

from swayrec.arrays.arrow import flatten
from swayrec.data.manifest import Version
from swayrec.errors import InputError, SettingsError, located
from swayrec.parsing.cells import look_up, spellings
from swayrec.parsing.in_memory import parse_ids, parse_one, parse_table
from swayrec.parsing.requests import RequestParser
from swayrec.parsing.tables import as_objects
from swayrec.progress import log
from swayrec.serving.directory import Directory, InMemory
from swayrec.serving.one_request import OneRequest
from swayrec.serving.plain_calls import Occasions, plain_ids, plain_request
from swayrec.serving.recent import OF_NO_MEMBER, OF_UNKNOWN_ITEM
from swayrec.serving.recommender import Recommender, Strategy
from swayrec.serving.requests import Requests
from swayrec.serving.rows import constant_columns, list_columns, output_rows
from swayrec.serving.similar import similar_items
from swayrec.serving.variety.history import History
from swayrec.settings import Settings
from swayrec.settings.inputs import Source
from swayrec.settings.loading import override
from swayrec.settings.rules import rules_among

Id = str | SupportsInt
Ids = Id | Iterable[Id]
Moment = datetime | date | str | float
_CHUNK_REQUESTS, _CHUNK_ROWS = 8192, 2_000_000
_AS_PYTHON = Source()  # how the requests' file is written says nothing of a call's arguments


class LocalModel:
    """A model in this process, from `Model.local` or `load_local`. Its calls start no Spark job."""

    def __init__(
        self,
        recommender: Recommender,
        settings: Settings,
        version: Version,
        directory: Directory,
        history: History | None = None,
    ) -> None:
        self._recommender, self._settings = recommender, settings
        self._version, self._directory, self._history = version, directory, history
        self._strategies: dict[str, tuple[Strategy, OneRequest | None]] = {}
        self._occasions = Occasions(recommender.catalogue.shared.contexts)

    def recommend(
        self,
        members: Ids | Mapping[Any, float],
        k: int | None = None,
        *,
        group_id: Id | None = None,
        context: Mapping[str, Any] | None = None,
        time: Moment | None = None,
        until: Moment | None = None,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        recent: Any = None,
        shown: Iterable[Ids] | None = None,
        **options: Any,
    ) -> pa.Table:
        """One group's list. Ids, lists and times may be written in any way that a request's cells may.

        Args:
            members: The group's user ids, or one id. Those that the model does not know are left out. A dict
                gives each a weight, which multiplies their influence.
            k: The length of the list. By default, `recommend.k`.
            group_id: The group's id, for rules that read it, and to find the lists that were written under it.
            context: A value for some of the dimensions, and for the columns that rules read, by name. It wins
                over what `time` says.
            time: When the group is choosing. Without a zone, it is in `context.timezone`.
            until: With `availability`, items that become available before this time count too.
            candidates: The only items that may be listed.
            exclude: Items that may not be listed.
            recent: What members have chosen that the model has not seen, as `{"guest": ["Heat", "Up"]}`, with
                ratings as `{"guest": {"Heat": 5}}`, or as rows of user_id, item_id, weight and time.
            shown: For `rotation` and `take_turns`: the group's last lists, the latest first. By default, those
                in the output table.
            **options: Any of the `recommend` settings, such as `method="lm"` or `rules=[...]`.

        Returns:
            A row for each item, best first: rank, item_id, score and basis; under `camf`, predicted_rating;
            and with `explain`, the explanations' columns.

        Raises:
            InputError: An argument cannot be read, or the model has `availability` and there is no time.
            SettingsError: An option is unknown or wrong.
        """
        recommender, (strategy, quick) = self._recommender, self._prepare(k, options, alone=True)
        is_plain = until is candidates is exclude is recent is shown is group_id is None
        if is_plain and (plain := self._without_parsing(members, time, context or {}, strategy)):
            recommender, request = plain
        else:
            arguments: dict[str, Any] = {
                "members": members,
                "time": time,
                "until": until,
                "candidates": candidates,
            }
            arguments |= {"exclude": exclude, "recent": recent, "shown": shown, "group_id": group_id}
            table = self._parse_call(arguments, context or {}, strategy)
            recommender = self._knowing(flatten(table["members"])[1])
            recommender, request = recommender.receive(table, strategy)
            _warn_of_unused(request.counts)
        if quick and (listed := quick.recommend(recommender, request)):
            return listed
        columns = list_columns(recommender, recommender.answer(request, strategy))[1]
        return pa.Table.from_arrays([*columns.values()], [*columns])

    def recommend_batch(
        self, requests: Any, k: int | None = None, *, batch: str = "default", **options: Any
    ) -> pa.Table:
        """Many groups' lists, which is far quicker than asking for each.

        Args:
            requests: The columns of the `requests` input, as a pandas DataFrame, an Arrow table or a dict.
            k: The length of a list. By default, `recommend.k`.
            batch: The value of the column `batch`. If the output table has it, only earlier ones are its history.
            **options: Any of the `recommend` settings.

        Returns:
            The rows that the recommend job would write, in the order of the requests.

        Raises:
            InputError: A column is missing, a request is bad, or a request_id repeats.
            SettingsError: An option is unknown or wrong.
        """
        strategy = self._prepare(k, options)[0]
        groups = self._directory.groups_among if self._directory.has_groups else None
        table = parse_table(requests, self._parser(strategy), groups)
        return self._rows(self._with_history(table, strategy, batch), strategy, batch)

    def _recommend_each(self, calls: Sequence[dict[str, Any]], options: dict[str, Any]) -> list[pa.Table]:
        """For calls of `recommend`, each with a `request_id`. Those of one shape are ranked together."""
        strategy = self._prepare(options.pop("k", None), options)[0]
        alike: dict[pa.Schema, list[pa.Table]] = {}
        for call in calls:
            with located(f"request {call['request_id']}"):
                table = self._parse_call(call, call.pop("context"), strategy)
            alike.setdefault(table.schema, []).append(table)
        return [
            self._rows(pa.concat_tables(each).combine_chunks(), strategy, "default")
            for each in alike.values()
        ]

    def _parse_call(
        self, arguments: dict[str, Any], context: Mapping[str, Any], strategy: Strategy
    ) -> pa.Table:
        """Text that the model knows as an id is that id, even if it holds the list separator."""
        for name in ("members", "candidates", "exclude"):
            if isinstance(ids := arguments[name], str):
                known = (
                    self._knowing([ids]).profiles.users
                    if name == "members"
                    else self._recommender.catalogue.codes
                )
                arguments[name] = [ids] if ids in known.of else ids
        return self._with_history(
            parse_one(arguments, context, self._parser(strategy, _AS_PYTHON)), strategy, None
        )

    def _rows(self, table: pa.Table, strategy: Strategy, batch: str) -> pa.Table:
        constants = constant_columns(batch, self._version)
        if "rules" in table.column_names:
            _warn(strategy.rules.review(rules_among(table["rules"].unique().to_pylist())))
        step = max(64, min(_CHUNK_REQUESTS, _CHUNK_ROWS // strategy.options.ranked_items))
        chunks = (table.slice(start, step) for start in range(0, max(1, table.num_rows), step))
        rows, counts = [], Counter[str]()
        for piece in (piece for chunk in chunks for piece in strategy.rules.pieces(chunk)):
            found, answer = output_rows(
                self._knowing(flatten(piece["members"])[1]), piece, strategy, constants
            )
            rows.append(found)
            counts.update(answer.requests.counts)
        _warn_of_unused(counts)
        return pa.concat_tables(rows)

    def similar(self, item_id: Id, k: int | None = None, *, rules: Any = None) -> pa.Table:
        """The items most like one item: by who chooses them, and by their attributes.

        Args:
            item_id: An item of the catalogue.
            k: The most items to list. By default, `recommend.k`.
            rules: Rules to add to the settings'. Those with `only` or `never` and no `when` apply.

        Returns:
            A row for each item, the likest first: rank, item_id, and a score over 0 and up to 1.

        Raises:
            InputError: There is no such item.
            SettingsError: A rule is wrong.
        """
        catalogue, strategy = self._recommender.catalogue, self._prepare(k, {"rules": rules})[0]
        found = look_up(parse_ids(item_id), catalogue.codes)
        if len(found) != 1 or found[0] < 0:
            raise InputError(f"{item_id!r} is not the id of an item in the catalogue.")
        return similar_items(catalogue, found, strategy.options.k, strategy.rules.for_anyone).drop_columns(
            "source_id"
        )

    def _knowing(self, user_ids: pa.Array | list[str]) -> Recommender:
        """One that has these users' profiles."""
        if isinstance(self._directory, InMemory):
            return self._recommender
        profiles = self._directory.profiles_of(spellings(pa.array(user_ids)))
        return replace(self._recommender, profiles=profiles)

    def _parser(self, strategy: Strategy, source: Source | None = None) -> RequestParser:
        scale = self._recommender.catalogue.shared.preferences.scale
        return RequestParser.of(self._settings, strategy.options, scale, source)

    def _with_history(self, table: pa.Table, strategy: Strategy, batch: str | None) -> pa.Table:
        if not (wanted := strategy.options.lists_remembered):
            return table
        loaded = self._settings.recommend.lists_remembered if self._history else 0
        if wanted > loaded and "shown" not in table.column_names:
            raise SettingsError(
                "`rotation` and `take_turns` need the group's last lists. Pass them as `shown`, which may be [], or "
                "set `output` and name the options in  model.local(...)  to load them from there."
            )
        return self._history.added_to(table, batch, self._version.number) if self._history else table

    def _prepare(
        self, k: int | None, options: dict[str, Any], alone: bool = False
    ) -> tuple[Strategy, OneRequest | None]:
        if options.get("rules"):
            options = options | {
                "rules": as_objects(options["rules"])
            }  # a long array's repr leaves values out
        if (found := self._strategies.get(key := f"{k!r}{options!r}{alone}")) is None:
            if len(self._strategies) > 256:
                self._strategies.clear()
            strategy = self._recommender.prepare(override(self._settings.recommend, options, k))
            _warn(strategy.rules.review(strategy.options.rules))
            found = self._strategies[key] = (
                strategy,
                OneRequest.of(self._recommender, strategy) if alone else None,
            )
        return found

    def _without_parsing(
        self, members: Any, time: Any, context: Mapping[str, Any], strategy: Strategy
    ) -> tuple[Recommender, Requests] | None:
        def parse() -> pa.Table:
            return parse_one({"members": 0, "time": time}, context, self._parser(strategy, _AS_PYTHON))

        if (ids := plain_ids(members, strategy)) and (occasion := self._occasions.find(time, context, parse)):
            recommender = self._knowing(ids)
            if (request := plain_request(recommender, strategy, ids, occasion, time)) is not None:
                return recommender, request
        return None


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        log.warning(message)


def _warn_of_unused(counts: Mapping[str, int]) -> None:
    _warn(
        f"Left out {counts[name]:,} {name}." for name in (OF_NO_MEMBER, OF_UNKNOWN_ITEM) if counts.get(name)
    )
