"""The part of a model that is about no one user. Every worker holds it whole."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from swayrec.columns import from_bytes, from_npz, nest, to_bytes, to_npz
from swayrec.compiled import Array
from swayrec.contexts import Contexts
from swayrec.feedback import Scale
from swayrec.items.book import ItemBook
from swayrec.items.vocabulary import OWN, Vocabulary
from swayrec.preferences import MODELS, PreferenceModel
from swayrec.preferences.base import BY_ITEM, BY_NOTHING, BY_VALUE
from swayrec.ranking.sparse import Ragged
from swayrec.settings import Settings


@dataclass
class SharedModel:
    settings: Settings
    book: ItemBook
    preferences: PreferenceModel
    people: Array | None = (
        None  # [the book's items]: how many chose or liked each, less those who disliked it
    )

    @property
    def contexts(self) -> Contexts:
        return self.preferences.contexts

    @property
    def vocabulary(self) -> Vocabulary:
        return self.preferences.vocabulary

    @cached_property
    def values(self) -> csr_array:
        """[the book's items, vocabulary]"""
        return self.vocabulary.encode(self.book.table)

    @cached_property
    def vectors(self) -> csr_array:
        """[the book's items, features], as they were at fit."""
        return self.preferences.vectors(self.values, np.arange(len(self.book)))

    @cached_property
    def taste(self) -> dict[str, csr_array]:
        return self.preferences.taste(self.values)

    @cached_property
    def feature_values(self) -> Ragged:
        held = self.preferences.feature_values()
        return Ragged.of(held.indptr, held.indices)

    @cached_property
    def feature_sources(self) -> tuple[Array, Array]:
        """Each feature's role in a score, int8, and the book's code of the item that it stands for, or -1."""
        model, held = self.preferences, self.feature_values
        roles, items = model.feature_roles, model.feature_items
        if roles is None:
            first = np.where(np.diff(held.starts) > 0, np.append(held.values, -1)[held.starts[:-1]], -1)
            is_own = self.vocabulary.attribute == OWN
            items = np.append(np.where(is_own, self.book.codes.find(self.vocabulary.values), -1), -1)[first]
            roles = np.where(items >= 0, BY_ITEM, np.where(first >= 0, BY_VALUE, BY_NOTHING))
        return roles.astype(np.int8), (np.full(len(roles), -1) if items is None else items).astype(np.int32)

    @cached_property
    def feature_names(self) -> pa.Table:
        """A row for each feature: its attribute and value. A combination has several, joined by ` & `."""
        held = self.feature_values
        names = {
            "attribute": self.vocabulary.attribute_names(self.settings.attributes),
            "value": self.vocabulary.values,
        }
        table = pa.table(
            {
                name: pc.binary_join(nest(held.starts, every.take(held.values)), " & ")
                for name, every in names.items()
            }
        )
        return self.preferences.name_other_features(table, self.book)

    @staticmethod
    def learn(
        settings: Settings,
        book: ItemBook,
        contexts: Contexts,
        known: "SharedModel | None",
        scale: Scale | None = None,
    ) -> "SharedModel":
        """With `known`, every value and feature keeps its code."""
        wanted = settings.preferences
        items = book.table if wanted.model == "given" else book.table.filter(book.described)
        vocabulary = Vocabulary.learn(
            items, wanted.max_values, wanted.min_items, known.vocabulary if known else None
        )
        preferences = MODELS[wanted.model](
            wanted, vocabulary, contexts, known.preferences.learned if known else {}
        )
        shared = SharedModel(settings, book, preferences)
        preferences.learn_items(shared.values[book.described])
        if scale:
            preferences.learned = preferences.learned | {"scale": np.array(scale, float)}
        return shared

    def to_parts(self) -> dict[str, bytes]:
        return {
            "items": to_bytes(self.book.table),
            "vocabulary": to_bytes(self.vocabulary.table),
            "contexts": json.dumps(self.contexts.values).encode(),
            "learned": to_npz(self.preferences.learned),
        } | ({} if self.people is None else {"people": to_npz({"people": self.people})})

    @staticmethod
    def from_parts(settings: Settings, parts: dict[str, bytes]) -> "SharedModel":
        preferences = MODELS[settings.preferences.model](
            settings.preferences,
            Vocabulary(from_bytes(parts["vocabulary"])),
            Contexts(settings.context, json.loads(parts["contexts"])),
            from_npz(parts["learned"]),
        )
        people = from_npz(parts["people"])["people"] if "people" in parts else None
        return SharedModel(settings, ItemBook(from_bytes(parts["items"])), preferences, people)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedModel.from_parts, (self.settings, self.to_parts())
