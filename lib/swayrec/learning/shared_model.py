"""The part of a model that is about no one user. Every worker holds it whole."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from swayrec.arrays.arrow import from_bytes, from_npz, to_bytes, to_npz
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Ragged
from swayrec.data.contexts import Contexts
from swayrec.data.feedback import Scale
from swayrec.data.items import ItemIndex
from swayrec.data.profiles import Profiles
from swayrec.data.vocabulary import Vocabulary
from swayrec.learning.features import Features
from swayrec.learning.preference_model import PreferenceModel
from swayrec.settings import Settings


@dataclass
class SharedModel:
    settings: Settings
    preferences: PreferenceModel
    people: Array | None = None  # [items]: how many chose or liked each, less those who disliked it

    @property
    def items(self) -> ItemIndex:
        return self.preferences.items

    @property
    def contexts(self) -> Contexts:
        return self.preferences.contexts

    @property
    def vocabulary(self) -> Vocabulary:
        return self.preferences.vocabulary

    @property
    def values(self) -> csr_array:
        return self.preferences.indexed_values

    @cached_property
    def vectors(self) -> csr_array:
        """[the indexed items, features], as they were at fit."""
        return self.preferences.vectors(self.values, np.arange(len(self.items)))

    @cached_property
    def taste(self) -> dict[str, csr_array]:
        model, shape = self.preferences, (len(self.items), self.preferences.sums_width)
        return {kind: model.checked("taste", each, *shape) for kind, each in model.taste(self.values).items()}

    @cached_property
    def features(self) -> Features:
        found = self.preferences.describe_features()
        self.preferences.checked(
            "describe_features", found.values, self.preferences.width, len(self.vocabulary)
        )
        return found._replace(roles=found.roles.astype(np.int8), items=found.items.astype(np.int32))

    @cached_property
    def feature_values(self) -> Ragged:
        return Ragged.of(self.features.values.indptr, self.features.values.indices)

    @cached_property
    def feature_names(self) -> pa.Table:
        return self.preferences.feature_names()

    def read_profiles(self, stored: pa.Table) -> Profiles:
        return self.preferences.read_profiles(stored)

    @staticmethod
    def learn(
        settings: Settings,
        items: ItemIndex,
        contexts: Contexts,
        known: "SharedModel | None",
        scale: Scale | None = None,
    ) -> "SharedModel":
        """With `known`, every value and feature keeps its code."""
        wanted, described = settings.preferences, items.table.filter(items.described | settings.takes_scores)
        vocabulary = Vocabulary.learn(
            described, wanted.max_values, wanted.min_items, known.vocabulary if known else None
        )
        learned = known.preferences.learned if known else {}
        shared = SharedModel(
            settings, preferences := wanted.model_class(wanted, items, vocabulary, contexts, learned)
        )
        preferences.learn_items(shared.values[items.described])
        if scale:
            preferences.learned = preferences.learned | {"scale": np.array(scale, float)}
        return shared

    def to_parts(self) -> dict[str, bytes]:
        return {
            "items": to_bytes(self.items.table),
            "vocabulary": to_bytes(self.vocabulary.table),
            "contexts": json.dumps(self.contexts.values).encode(),
            "learned": to_npz(self.preferences.learned),
        } | ({} if self.people is None else {"people": to_npz({"people": self.people})})

    @staticmethod
    def from_parts(settings: Settings, parts: dict[str, bytes]) -> "SharedModel":
        preferences = settings.preferences.model_class(
            settings.preferences,
            ItemIndex(from_bytes(parts["items"])),
            Vocabulary(from_bytes(parts["vocabulary"])),
            Contexts(settings.context, json.loads(parts["contexts"])),
            from_npz(parts["learned"]),
        )
        people = from_npz(parts["people"])["people"] if "people" in parts else None
        return SharedModel(settings, preferences, people)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedModel.from_parts, (self.settings, self.to_parts())
