"""A model in the driver's memory."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any, SupportsInt

import numpy as np
import pyarrow as pa

from swayrec import limits
from swayrec.data.manifest import Version
from swayrec.parsing.in_memory import parse_one, parse_table
from swayrec.parsing.requests import RequestParser
from swayrec.ranking.eligibility import NO_FILTERS
from swayrec.serving.one_request import OneRequest
from swayrec.serving.recommender import Recommender, Strategy
from swayrec.serving.requests import Requests, excluding_chosen
from swayrec.serving.rows import constant_columns, list_columns, output_rows
from swayrec.settings import Settings
from swayrec.settings.inputs import Source
from swayrec.settings.loading import override

Id = str | SupportsInt
Ids = Id | Iterable[Id]
Moment = datetime | date | str | float
_CHUNK_REQUESTS, _CHUNK_ROWS = 8192, 2_000_000
_AS_PYTHON = Source()  # how the requests' file is written says nothing of a call's arguments
_NO_CONTEXT = np.zeros(1, np.int64)


class LocalModel:
    """A model in this process's memory, from `Model.local`. Its calls start no Spark job."""

    def __init__(
        self, recommender: Recommender, settings: Settings, version: Version, groups: pa.Table | None
    ) -> None:
        self._recommender, self._settings = recommender, settings
        self._version, self._groups = version, groups
        self._strategies: dict[str, tuple[Strategy, OneRequest | None]] = {}

    def recommend(
        self,
        members: Ids,
        k: int | None = None,
        *,
        context: Mapping[str, Any] | None = None,
        time: Moment | None = None,
        until: Moment | None = None,
        candidates: Ids | None = None,
        exclude: Ids | None = None,
        **options: Any,
    ) -> pa.Table:
        """One group's list. Ids, lists and times may be written in any way that a request's cells may.

        Args:
            members: The group's user ids, or one id. Those that the model does not know are left out.
            k: The length of the list. By default, `recommend.k`.
            context: A value for some of the dimensions, by name. It wins over what `time` says.
            time: When the group is choosing. Without a zone, it is in `context.timezone`.
            until: With `availability`, items that become available before this time count too.
            candidates: The only items that may be listed.
            exclude: Items that may not be listed.
            **options: Any of the `recommend` settings, such as `method="lm"` or `explain=True`.

        Returns:
            A row for each item, best first: rank, item_id, score and basis; under `camf`, predicted_rating;
            and with `explain`, the explanations' columns.

        Raises:
            InputError: An argument cannot be read, or the model has `availability` and there is no time.
            SettingsError: An option is unknown or wrong.
        """
        recommender, (strategy, quick) = self._recommender, self._prepare(k, options, alone=True)
        is_plain = time is until is candidates is exclude is None and not context
        if not is_plain or (request := self._without_parsing(members, strategy)) is None:
            users = recommender.profiles.users
            items = users if candidates is exclude is None else recommender.catalogue.codes  # slow to make
            lists = {
                "members": (members, users),
                "candidates": (candidates, items),
                "exclude": (exclude, items),
            }
            # Text that the model knows as an id is that id, even if it holds the list separator.
            arguments = {
                name: [ids] if isinstance(ids, str) and ids in known.of else ids
                for name, (ids, known) in lists.items()
            }
            parser = RequestParser.of(self._settings, strategy.options, _AS_PYTHON)
            table = parse_one(arguments | {"time": time, "until": until}, context or {}, parser)
            request = recommender.encode(table, strategy)
        if quick and (listed := quick.recommend(request)):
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
            batch: The value of the column `batch`.
            **options: Any of the `recommend` settings.

        Returns:
            The rows that the recommend job would write, in the order of the requests.

        Raises:
            InputError: A column is missing, a request is bad, or a request_id repeats.
            SettingsError: An option is unknown or wrong.
        """
        strategy, constants = self._prepare(k, options)[0], constant_columns(batch, self._version)
        table = parse_table(requests, RequestParser.of(self._settings, strategy.options), self._groups)
        step = max(64, min(_CHUNK_REQUESTS, _CHUNK_ROWS // strategy.options.k))
        chunks = (table.slice(start, step) for start in range(0, max(1, table.num_rows), step))
        return pa.concat_tables(
            output_rows(self._recommender, chunk, strategy, constants)[0] for chunk in chunks
        )

    def _prepare(
        self, k: int | None, options: dict[str, Any], alone: bool = False
    ) -> tuple[Strategy, OneRequest | None]:
        if (found := self._strategies.get(key := f"{k!r}{options!r}{alone}")) is None:
            if len(self._strategies) > 256:
                self._strategies.clear()
            strategy = self._recommender.prepare(override(self._settings.recommend, options, k))
            found = self._strategies[key] = (
                strategy,
                OneRequest.of(self._recommender, strategy) if alone else None,
            )
        return found

    def _without_parsing(self, members: Any, strategy: Strategy) -> Requests | None:
        """A list of ids that the model knows as they stand needs no reading, which would outlast the search."""
        catalogue, profiles = self._recommender.catalogue, self._recommender.profiles
        options = strategy.options
        if type(members) is not list or options.time or options.explain or catalogue.availability is not None:
            return None
        ids = [*dict.fromkeys(map(str, members))]
        users = [*map(profiles.users.of.get, ids)]
        if None in users or not 0 < len(users) <= limits.GROUP_SIZE:
            return None
        starts, found = np.array([0, len(users)]), np.array(users, np.int32)
        request = Requests(starts, ids, found, _NO_CONTEXT, _NO_CONTEXT, NO_FILTERS)
        return excluding_chosen(request, strategy.exclusion, catalogue, profiles)
