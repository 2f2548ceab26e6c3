"""The items that can be recommended, ready to rank. A worker builds each part when it first needs it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from swayrec.arrays.arrow import Codes, combine_chunks, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged, Sparse, first_equal_rows, row_shares, starts_of, unit_rows
from swayrec.data.items import attribute_columns, tie_order, titles_of
from swayrec.data.vocabulary import OWN
from swayrec.errors import SettingsError, located
from swayrec.learning.guide import bounds
from swayrec.learning.likeness import likeness_vectors
from swayrec.learning.rating_model import RatingModel
from swayrec.learning.shared_model import SharedModel
from swayrec.parsing.user_columns import RawColumns, UserColumns
from swayrec.ranking.block import Caps
from swayrec.ranking.eligibility import NO_FILTERS, Filters
from swayrec.ranking.methods.aggregates import MEAN
from swayrec.ranking.methods.method import Method
from swayrec.ranking.ranker import NO_CAPS, SMALL_CATALOGUE, Ranker
from swayrec.ranking.scales import ItemScales
from swayrec.ranking.scoring import Space
from swayrec.ranking.threshold import Duplicates
from swayrec.ranking.windows import EVER, Windows
from swayrec.settings.inputs import Source

_PRIOR_ITEMS = 2  # of average popularity, added to those with each attribute value


class Catalogue:
    """Items are numbered in the order that breaks ties.

    `items` has a row for each item, with the model's attributes first. Without it, the catalogue is the one at fit.
    `availability` has item_id, start and end. `others` has the columns of either input that rules may name.
    The items' columns that are `shown` go into every list.
    """

    def __init__(
        self,
        shared: SharedModel,
        items: pa.Table | None = None,
        availability: pa.Table | None = None,
        others: Mapping[str, RawColumns] | None = None,
        shown: Sequence[str] = (),
    ) -> None:
        self.shared, self._items, self.availability = shared, items, availability
        self.others, self.shown = others or {}, shown
        self._caps: dict[tuple[tuple[str, int], ...], Caps] = {(): NO_CAPS}

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalogue, (self.shared, self._items, self.availability, self.others, self.shown)

    def __len__(self) -> int:
        return self._items.num_rows if self._items is not None else int(self.shared.items.described.sum())

    @property
    def _table(self) -> pa.Table:
        return self.shared.items.table if self._items is None else self._items

    @cached_property
    def _ordered(self) -> tuple[Array, Array, Array]:
        """Each item's row in `_table`, its code, and its rows in the logs."""
        index = self.shared.items
        if self._items is None:
            places = codes = np.flatnonzero(index.described).astype(np.int32)
        else:
            places, codes = np.arange(len(self), dtype=np.int32), index.codes.find(self._items["item_id"])
        rows = np.append(index.rows, 0)[codes]
        order = tie_order(texts(self._table["item_id"]).take(places), rows)
        return places[order], codes[order], rows[order].astype(np.float64)

    @property
    def listed_items(self) -> pa.Table:
        """A copy, which a worker has no room to keep."""
        return self._table.take(self._ordered[0]).combine_chunks()

    @cached_property
    def titles(self) -> pa.Array:
        """An item that has none goes by its title at the fit, or else by its id."""
        codes = pa.array(self.index_codes, mask=self.index_codes < 0)
        own = self._table.drop_columns(attribute_columns(self._table)).take(self._ordered[0])
        return titles_of(own, pc.coalesce(self.shared.items.titles.take(codes), texts(self.ids)))

    def cells(self, name: str) -> pa.Array:
        """Each item's value in one of the columns of `items`."""
        return self.titles if name == "title" else self.item_columns.cells(name)

    @property
    def id_type(self) -> pa.DataType:
        return self._table["item_id"].type

    @cached_property
    def ids(self) -> pa.Array:
        return combine_chunks(self._table["item_id"]).take(self._ordered[0])

    @cached_property
    def indexed_ids(self) -> pa.Array:
        """Of every item that the model has met, in the catalogue's type; null for one that does not fit it."""
        keys = self.shared.items.ids
        if pa.types.is_integer(self.id_type):
            keys = pc.if_else(pc.match_substring_regex(keys, r"^-?\d{1,18}$"), keys, None).cast(pa.int64())
        return keys.cast(self.id_type, safe=False)

    @property
    def index_codes(self) -> Array:
        """int32 [items]; -1 for an item that is new since fit."""
        return self._ordered[1]

    @cached_property
    def item_of_code(self) -> Array:
        """int32 [the indexed items + 1]; -1 for one outside the catalogue, and at -1."""
        items = np.full(len(self.shared.items) + 1, -1, np.int32)
        items[self.index_codes] = np.arange(len(self))
        items[-1] = -1
        return items

    @cached_property
    def codes(self) -> Codes:
        return Codes(texts(self.ids))

    @property
    def values(self) -> csr_array:
        """[items, vocabulary]. It is quickly made, and too large to keep."""
        if self._items is None:
            return self.shared.values[self.index_codes]
        columns = attribute_columns(self._items)[: len(self.shared.settings.attributes)]
        return self.shared.vocabulary.encode(self._items.select(["item_id", *columns]))[self._ordered[0]]

    @cached_property
    def attribute_values(self) -> Ragged:
        """`values`, without those that stand for single items."""
        values = self.values
        kept = self.shared.vocabulary.attribute[values.indices] != OWN
        return Ragged.of(starts_of(kept)[values.indptr], values.indices[kept])

    def _vectors(self) -> csr_array:
        return self.shared.preferences.vectors(self.values, self.index_codes)

    @cached_property
    def ranker(self) -> Ranker:
        model = self.shared.preferences
        baseline = None if model.scale else self._ordered[2]  # a row may be a dislike
        return Ranker(
            self._vectors(),
            model.factor_of,
            self.popularity,
            baseline,
            self.item_scales,
            model.sections,
            self.item_of_code,
        )

    @cached_property
    def item_scales(self) -> ItemScales:
        return self.shared.preferences.item_scales(self.values, self.index_codes)

    @property
    def is_scaled(self) -> bool:
        """Then no stored list has the order of a request's scores."""
        return len(self.item_scales.peaks) > 0

    @cached_property
    def popularity(self) -> Array:
        """How many people are for each item. One that nobody has chosen gets what is usual for its attributes."""
        shared, rows = self.shared, self._ordered[2]
        people = shared.items.rows if shared.people is None else shared.people
        own = np.append(people, 0.0)[self.index_codes]
        if rows.all() or not shared.items.rows.any() or not shared.settings.attributes:
            return own
        # On a scale like a logarithm's, so that one hit does not carry all that shares a value with it.
        is_logged = shared.items.rows > 0
        sizes = np.arcsinh(people) * is_logged
        usual = _PRIOR_ITEMS * sizes[is_logged].mean()
        by_value = (sizes @ shared.values + usual) / (is_logged @ shared.values + _PRIOR_ITEMS)
        new = np.flatnonzero(rows == 0)
        own[new] = np.sinh(row_shares(self.attribute_values.take(new).matrix(len(by_value))) @ by_value)
        return own

    @cached_property
    def caution(self) -> Array | None:
        model = self.shared.preferences
        return model.caution(self.index_codes) if isinstance(model, RatingModel) else None

    @cached_property
    def lift_space(self) -> Space:
        if (vectors := self.shared.preferences.lift_vectors(self.values, self.index_codes)) is None:
            return self.ranker.space
        return Space(Sparse.of(vectors), vectors.shape[1], 0, np.zeros(0, np.int32))

    @cached_property
    def mean_vector(self) -> Array:
        return self.ranker.vectors.mean(axis=0)

    @cached_property
    def copies(self) -> Array:
        """At the first item with each vector, the number of items that have it; 0 at the others."""
        return np.bincount(first_equal_rows(self._vectors()), minlength=len(self))

    @cached_property
    def distinct(self) -> tuple[Array, Ranker]:
        """The first item with each vector, and a ranker over those alone. A worker may then do without `ranker`."""
        firsts = np.flatnonzero(self.copies).astype(np.int32)
        model = self.shared.preferences
        return firsts, Ranker(
            model.vectors(self.values[firsts], self.index_codes[firsts]), model.factor_of, firsts[:0]
        )

    @cached_property
    def duplicates(self) -> Duplicates:
        at_fit = np.flatnonzero(self.shared.items.described)
        return Duplicates.of(self.ranker.vectors, self.shared.vectors[at_fit], at_fit)

    @cached_property
    def likeness(self) -> Ranker:
        """Two items are as alike as the product of these vectors, which are at most 1 long."""
        vectors = likeness_vectors(self.shared, self.values, self.index_codes)
        return Ranker(vectors, np.zeros(0, np.int32), self.popularity)

    @cached_property
    def unit_likeness(self) -> Space:
        return self.likeness.space._replace(vectors=Sparse.of(unit_rows(self.likeness.vectors)))

    @cached_property
    def _windows(self) -> tuple[Array, Array, Array, Array]:
        """The rows of `availability` that count, in the order of `Windows` by item; their items, opens and closes."""
        assert self.availability is not None
        items, (opens, closes) = self.codes.find(self.availability["item_id"]), bounds(self.availability)
        rows = np.flatnonzero((items >= 0) & (closes > opens))
        rows = rows[np.lexsort((opens[rows], items[rows]))]
        return rows, items[rows], opens[rows], closes[rows]

    @cached_property
    def unfiltered(self) -> Filters:
        """Availability, with no request's own filters yet."""
        if self.availability is None:
            return NO_FILTERS
        return NO_FILTERS._replace(windows=Windows.of(len(self), *self._windows[1:]))

    @cached_property
    def item_columns(self) -> UserColumns:
        if raw := self.others.get("items"):
            return UserColumns(raw, self.codes.find(raw.cells["item_id"]), len(self))
        items, attributes = self.listed_items, self.shared.settings.attributes
        cells = {name: items[f"attribute_{at}"] for at, name in enumerate(attributes)} | {"item_id": self.ids}
        raw = RawColumns("Without inputs.items, the catalogue", [*cells], cells, Source())
        return UserColumns(raw, np.arange(len(self)), len(self))

    @cached_property
    def window_columns(self) -> tuple[UserColumns, Array] | None:
        """With each window's close."""
        if self.availability is None or not (raw := self.others.get("availability")):
            return None
        rows, *_, closes = self._windows
        owners = np.full(self.availability.num_rows, -1)
        owners[rows] = np.arange(len(rows))
        return UserColumns(raw, owners, len(rows)), closes

    @cached_property
    def changes(self) -> Array:
        """The moments at which a window opens or closes, ascending."""
        return np.unique(
            np.concatenate([[-EVER], self.unfiltered.windows.opens, self.unfiltered.windows.closes])
        )

    def needs_lists(self, method: type[Method]) -> bool:
        """Where profiles can be mixed, the scan costs less than reading lists of any useful depth from Delta."""
        mixes = method.monotone == MEAN and len(self.shared.preferences.factor_of) == 0
        return method.monotone is not None and not mixes and self.may_gain_by_lists

    @property
    def may_gain_by_lists(self) -> bool:
        return len(self) >= SMALL_CATALOGUE and not self.shared.preferences.sections

    def caps(self, max_per: dict[str, int]) -> Caps:
        key = tuple(max_per.items())
        if key not in self._caps:
            with located("recommend.max_per", SettingsError):
                held = [self.item_columns.values(name).held for name in max_per]
            most = np.repeat([*max_per.values()], [matrix.shape[1] for matrix in held]).astype(np.int32)
            every = hstack(held, format="csr")
            self._caps[key] = Caps(*Ragged.of(every.indptr, every.indices), most)
        return self._caps[key]
