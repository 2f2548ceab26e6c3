"""A model in the driver's memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from swayrec import limits
from swayrec.errors import InputError
from swayrec.explaining import with_member_type
from swayrec.habits import Exclusion
from swayrec.ranking.ranker import Plan
from swayrec.serving.driver_table import standardise
from swayrec.serving.lone import LoneRoute
from swayrec.serving.members import Policy
from swayrec.serving.recommender import Recommender
from swayrec.serving.requests import Requests, excluding_chosen
from swayrec.serving.rows import constant_columns, list_columns, output_rows
from swayrec.settings import Settings
from swayrec.settings.loading import override
from swayrec.settings.recommend import Recommend
from swayrec.settings.section import suggest
from swayrec.store.manifest import Version

Id = str | int
_CHUNK_REQUESTS, _CHUNK_ROWS = 8192, 2_000_000
_NO_CONTEXT = np.zeros(1, np.int64)


@dataclass
class _Prepared:
    """All that follows from one call's options."""

    recommender: Recommender
    options: Recommend
    plan: tuple[Plan, Policy, bool]

    @cached_property
    def exclusion(self) -> Exclusion:
        return self.recommender.exclusion(self.options)

    @cached_property
    def lone(self) -> LoneRoute | None:
        return LoneRoute.of(self.recommender, *self.plan, any(self.exclusion))


class LocalModel:
    """Answers requests without starting a Spark job. Keyword arguments override the `recommend:` settings."""

    def __init__(
        self, recommender: Recommender, settings: Settings, version: Version, groups: pa.Table | None
    ) -> None:
        self._recommender, self._settings, self._version, self._groups = (
            recommender,
            settings,
            version,
            groups,
        )
        self._plans: dict[str, _Prepared] = {}

    def recommend(
        self,
        members: Iterable[Id],
        k: int | None = None,
        *,
        context: Mapping[str, Any] | None = None,
        time: datetime | date | str | None = None,
        until: datetime | date | str | None = None,
        candidates: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        **options: Any,
    ) -> pa.Table:
        """One group's list: rank, item_id, score, basis, and explanations when asked."""
        prepared = self._prepare(k, options)
        chosen, plan = prepared.options, prepared.plan
        for name, given in (("members", members), ("candidates", candidates), ("exclude", exclude)):
            if isinstance(given, dict | Mapping):
                raise InputError(f"{name}: got a dict, whose values would be lost. Pass a list of ids.")
        members = [members] if isinstance(members, str | int) else list(members)
        recommender, ids = self._recommender, _texts(members)
        if len(ids) > limits.GROUP_SIZE:
            raise InputError(f"members: {len(ids):,} of them; the limit is {limits.GROUP_SIZE:,}.")
        catalogue, profiles = recommender.catalogue, recommender.profiles
        lists = {"candidates": candidates, "exclude": exclude}
        plain = time is None and candidates is None and exclude is None and catalogue.availability is None
        if plain and not (context or chosen.time or chosen.explain):
            # Arrow's calls would take longer than the search.
            ids = list(dict.fromkeys(ids))
            users = np.array([profiles.users.of.get(member, -1) for member in ids], np.int32)
            starts = np.array([0, len(users)])
            filters = excluding_chosen(
                catalogue.unfiltered, prepared.exclusion, starts, ids, users, catalogue, profiles
            )
            if prepared.lone and (listed := prepared.lone.recommend(users, filters)):
                return listed
            request = Requests(starts, None, users, _NO_CONTEXT, _NO_CONTEXT, filters)
        else:
            cells: dict[str, Any] = {"request_id": 0, "members": ids}
            cells |= {name: _texts(values) for name, values in lists.items() if values is not None}
            cells |= {
                name: moment for name, moment in (("time", time), ("until", until)) if moment is not None
            }
            table = pa.table({name: [cell] for name, cell in {**cells, **self._known(context or {})}.items()})
            request = recommender.encode(standardise(table, self._settings, chosen, None), chosen)
        listed = pa.table(list_columns(recommender, recommender.answer(request, *plan), chosen)[1])
        return (
            with_member_type(
                listed, pa.int64() if all(isinstance(m, Integral) for m in members) else pa.string()
            )
            if chosen.explain
            else listed
        )

    def recommend_batch(
        self, requests: Any, k: int | None = None, *, batch: str = "default", **options: Any
    ) -> pa.Table:
        """Requests in, as an Arrow table or anything that `pyarrow.table` takes; the output table's rows out."""
        prepared = self._prepare(k, options)
        chosen, plan = prepared.options, prepared.plan
        recommender, constants = self._recommender, constant_columns(batch, self._version)
        given = pa.table(requests)
        table = standardise(given, self._settings, chosen, self._groups)
        step = max(64, min(_CHUNK_REQUESTS, _CHUNK_ROWS // chosen.k))
        parts = []
        for start in range(0, max(1, table.num_rows), step):
            chunk = table.slice(start, step)
            answer = recommender.answer(recommender.encode(chunk, chosen), *plan)
            parts.append(output_rows(recommender, chunk, answer, chosen, constants))
        if not chosen.explain:
            return pa.concat_tables(parts)
        named = given if "members" in given.column_names else self._groups
        kind = named["members"].type if named else None
        return with_member_type(pa.concat_tables(parts), getattr(kind, "value_type", pa.string()))

    def _prepare(self, k: int | None, options: dict[str, Any]) -> _Prepared:
        key = f"{k!r}{options!r}"
        if (found := self._plans.get(key)) is None:
            chosen = override(self._settings.recommend, options if k is None else {"k": k, **options})
            if len(self._plans) > 256:
                self._plans.clear()
            found = self._plans[key] = _Prepared(self._recommender, chosen, self._recommender.plan(chosen))
        return found

    def _known(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        names = [name.casefold() for name in self._settings.context.dimensions]
        for name in context:
            if name.casefold() not in names:
                hint = (
                    suggest(name, list(self._settings.context.dimensions)) if names else "The model has none."
                )
                raise InputError(f"context: there is no dimension {name!r}. {hint}")
        return context


def _texts(ids: Iterable[Id]) -> list[str]:
    return [str(ids)] if isinstance(ids, str | int) else [str(each) for each in ids]
