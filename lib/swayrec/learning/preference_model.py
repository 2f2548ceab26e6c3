"""The interface of a preference model: a vector for each item, and a profile for each user and context."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, eye_array

from swayrec.arrays.arrow import nest, texts
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import Sparse, row_ids, row_shares
from swayrec.data.contexts import NOWHERE, UNIVERSAL, Contexts
from swayrec.data.feedback import Scale
from swayrec.data.items import ItemIndex
from swayrec.data.profiles import Profiles, distinct_pairs
from swayrec.data.vocabulary import OWN, Vocabulary
from swayrec.errors import SettingsError
from swayrec.learning.features import BY_ITEM, BY_NOTHING, BY_TASTE, BY_VALUE, Features
from swayrec.learning.fold_in import NewRows
from swayrec.ranking.postings import Sections
from swayrec.ranking.scales import NO_ITEM_SCALES, NO_SCALES, ItemScales
from swayrec.settings.learning import Preferences
from swayrec.settings.section import Section

if TYPE_CHECKING:
    from swayrec.learning.training import Training


class PreferenceModel(ABC):
    """A user's score for an item is the dot product of their profile and the item's vector.

    A subclass defines `item_vectors`; all else is optional. swayrec adds up the vectors of what each user chose,
    by the rows' weights, in each context and over all of them. Those sums are the user's profiles.

    Attributes:
        Settings: The model's own settings, a subclass of `Section`. Users give them in `preferences`, under the
            model's name, and the model finds them in `self.settings`.
        learned: All that the model has learned apart from profiles, as NumPy arrays of numbers or text. It is
            stored and sent to the executors. No other attribute that the model sets is.
        items: Every item that the model has met. An item's code is its place in `items.ids`.
        vocabulary: The attribute values, in `vocabulary.values`. An item with none has a value of its own.
        contexts: The dimensions and their values.
        preferences: The whole `preferences` section of the settings.
        learns_from: The inputs of which the model needs at least one.
        default_method: The method that serves it unless `recommend.method` names another.
        additive: Whether `update` may add new rows to the stored sums. That needs the vector of an item never to
            change as rows or items are added. Otherwise `update` fits in full.
    """

    Settings: ClassVar[type[Section]] = Section
    learns_from: ClassVar[tuple[str, ...]] = ("choices", "log")
    default_method = "ctx_infl"
    additive = False
    incremental = False  # `update` may add rows through `add_rows`, and comes close to a fit
    takes_many_values = True  # of one attribute, for one item, without making that item a kind of its own
    composed = predicts_ratings = False  # composed: puts a profile together for any context, stored or not

    def __init__(
        self,
        preferences: Preferences,
        items: ItemIndex,
        vocabulary: Vocabulary,
        contexts: Contexts,
        learned: dict[str, Array],
    ) -> None:
        self.preferences, self.settings = preferences, preferences.section_of(preferences.model)
        self.items, self.vocabulary, self.contexts, self.learned = items, vocabulary, contexts, learned

    @abstractmethod
    def item_vectors(self, values: csr_array, codes: Array) -> csr_array | Array:
        """Each item's vector, which must not depend on the other items in the call.

        Args:
            values: Sparse [items, vocabulary]: 1 where the item has the attribute value. There may be no rows.
            codes: [items]: each item's code, or -1 for one that is new since the fit.

        Returns:
            [items, features], sparse or dense. The number of features is the same in every call.
        """

    # Optional: learning

    def learn_items(self, values: csr_array) -> None:  # noqa: B027
        """Learn from the catalogue alone. It runs on the driver, before `train`.

        Args:
            values: Sparse [the catalogue's items, vocabulary].
        """

    def train(self, training: "Training") -> None:  # noqa: B027
        """Learn from the logs, into `self.learned`. It runs on the driver, before any profile is made.

        Args:
            training: Runs functions over the logs on the cluster.
        """

    def row_weights(self, weights: Array, times: Array) -> Array:
        """How much each log row adds to its user's sums. It runs after `train`, so it may read `self.learned`.

        Args:
            weights: [rows]: the log's amounts. A rating comes as a liking, from -1 to 1.
            times: [rows]: epoch microseconds, or the least int64 for a row with no time.

        Returns:
            [rows]. By default, the weights as they are.
        """
        return weights

    def taste(self, values: csr_array) -> dict[str, csr_array]:
        """What choosing each item adds to a user's sums.

        Args:
            values: Sparse [all of `self.items`, vocabulary], in the order of their codes.

        Returns:
            Sparse [items, features] under "solo" for solo choices, and under "shared_taste" if group choices
            count too. By default, solo choices add the items' own vectors.
        """
        return {"solo": self.vectors(values, np.arange(values.shape[0]))}

    def normalise(self, sums: csr_array) -> csr_array:
        """Make profiles of stored sums, each row by itself.

        Args:
            sums: Sparse [profiles, features].

        Returns:
            Sparse, of the same shape. By default each row is divided by the sum of its absolute values, so that a
            member with many rows does not outweigh the others.
        """
        return row_shares(sums)

    # Optional: explanations

    def describe_features(self) -> Features:
        """What the features stand for.

        Returns:
            By default, taste that has no name. A model with one feature for each attribute value returns
            `self.value_features()`, and explanations then name the values.
        """
        width = self.width
        return Features(
            csr_array((width, len(self.vocabulary))), np.full(width, BY_TASTE), np.full(width, -1)
        )

    def value_features(self, values: csr_array | None = None) -> Features:
        """Describe features that stand for attribute values.

        Args:
            values: Sparse [features, vocabulary]. By default, feature f stands for value f.

        Returns:
            What `describe_features` should.
        """
        held = eye_array(len(self.vocabulary), format="csr") if values is None else values
        first = np.where(np.diff(held.indptr) > 0, np.append(held.indices, -1)[held.indptr[:-1]], -1)
        own = np.where(self.vocabulary.attribute == OWN, self.items.codes.find(self.vocabulary.values), -1)
        items = np.append(own, -1)[first]
        return Features(
            held, np.where(items >= 0, BY_ITEM, np.where(first >= 0, BY_VALUE, BY_NOTHING)), items
        )

    def feature_names(self) -> pa.Table:
        """The columns that name each feature in `Model.preferences`. By default, its attributes and values."""
        held = self.describe_features().values
        attributes = self.vocabulary.attribute_names(self.preferences.attributes)
        names = [
            pc.binary_join(nest(held.indptr, every.take(held.indices)), " & ")
            for every in (attributes, self.vocabulary.values)
        ]
        if not held.nnz:
            names = [pa.repeat("feature", self.width), texts(pa.array(np.arange(self.width)))]
        return pa.table(names, names=["attribute", "value"])

    # What follows serves swayrec's own models, and may change between releases.

    def checked(self, hook: str, given: csr_array | Array, *shape: int) -> csr_array:
        """What a hook gave, as the kernels need it, since they do not check their indexes. `shape` may lack columns."""
        matrix = csr_array(given, dtype=float)
        if matrix.ndim != 2 or matrix.shape[: len(shape)] != shape or not np.isfinite(matrix.data).all():
            raise SettingsError(
                f"preferences.model: {type(self).__name__}.{hook} must give a matrix of finite numbers, with "
                f"the shape {(*shape, 'any')[:2]}. It gave {matrix.shape}."
            )
        return matrix

    def vectors(self, values: csr_array, codes: Array) -> csr_array:
        return self.checked("item_vectors", self.item_vectors(values, codes), len(codes))

    def profiles_from(self, sums: csr_array) -> csr_array:
        return self.checked("normalise", self.normalise(sums), *sums.shape)

    def check_learned(self) -> None:
        """Refuse on the driver what would be lost on the way to the executors."""
        fresh = type(self)(self.preferences, self.items, self.vocabulary, self.contexts, self.learned)
        wrong = [f"self.{name}" for name in vars(self).keys() - dir(fresh)]
        wrong += [
            f"learned[{name!r}]" for name, each in self.learned.items() if np.asarray(each).dtype == object
        ]
        if wrong:
            raise SettingsError(
                f"{type(self).__name__}: {', '.join(wrong)} cannot be stored. Keep what a model learns in "
                "self.learned, as NumPy arrays of numbers or text: for a sparse array, its data, indices and indptr."
            )

    @cached_property
    def indexed_values(self) -> csr_array:
        """[the indexed items, vocabulary]"""
        return self.vocabulary.encode(self.items.table)

    @property
    def width(self) -> int:
        """The number of features."""
        return self.vectors(csr_array((0, len(self.vocabulary))), np.zeros(0, np.int32)).shape[1]

    @property
    def sums_width(self) -> int:
        return self.width

    @property
    def scale(self) -> Scale | None:
        """Of the ratings that it learned from, if it did. A row's weight is then its liking, from -1 to 1."""
        return Scale(*self.learned["scale"].tolist()) if "scale" in self.learned else None

    @property
    def misery_floor(self) -> float | None:
        """The score under which a user is expected to dislike an item."""
        return 0.0 if self.scale else None

    @property
    def tuned(self) -> dict[str, float]:
        """What fit chose, to be printed."""
        return {}

    @property
    def factor_of(self) -> Array:
        """Each feature's factor, where a score is a product of dot products."""
        return np.zeros(0, np.int32)

    @property
    def sections(self) -> Sections | None:
        """For a model whose scores come mostly from links between items."""
        return None

    @property
    def latest_until(self) -> int | None:
        """For a model whose profiles keep each user's latest items: the time past which a row is misdated."""
        return None

    @property
    def repeat_penalty(self) -> float:
        """The factor on what a request's very members have chosen together. Under 1, there must be `item_scales`."""
        return 1.0

    def item_scales(self, values: csr_array, codes: Array) -> ItemScales:
        """Factors on the items' scores, from which `scale_rows` picks for each request."""
        return NO_ITEM_SCALES

    def scale_rows(self, contexts: Array, is_group: Array) -> Array:
        return NO_SCALES.rows

    def refit_reason(self, new_rows: Array, latest: int | None) -> str | None:
        """Why `update` must not add so many `new_rows` [items], which end at the time `latest`."""
        return None

    def add_rows(self, training: "Training") -> str:
        """What `update` calls in place of `train`, on the new rows. Returns a sentence for its summary."""
        return ""

    def fold_in(self, rows: NewRows) -> Array | None:
        """[users, sums]: what the rows add, for a model that has no solo `taste`. None if it cannot tell."""
        return None

    def appeal_vectors(self, values: csr_array, codes: Array) -> csr_array:
        """Items that appeal to the same people point the same way. By default, the features of unnamed taste."""
        return self.vectors(values, codes)[:, self.describe_features().roles == BY_TASTE]

    def read_profiles(self, stored: pa.Table) -> Profiles:
        return Profiles.from_arrow(stored, self.sums_width, len(self.items))

    def levels(self, contexts: Array) -> list[Array]:
        """The stored contexts that rows in `contexts` add to, and that requests in them may need."""
        complete = self.contexts.complete(contexts)
        return [np.full(len(contexts), UNIVERSAL), np.where(complete == UNIVERSAL, NOWHERE, complete)]

    def compose(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        """[users, width]: each user's profile in the context beside it."""
        return self.profiles_from(profiles.sums[profiles.find(users, contexts)])

    def compose_groups(
        self, profiles: Profiles, starts: Array, users: Array, contexts: Array
    ) -> tuple[Sparse, Array]:
        """Profiles for the members `users[starts[g]:starts[g + 1]]` in `contexts[g]`, and each member's row."""
        *pairs, rows = distinct_pairs(users, contexts[row_ids(starts)])
        return Sparse.of(self.compose(profiles, *pairs)), rows

    def preferences_of(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array:
        """What `Model.preferences` shows, with a column for each of `feature_names`."""
        return self.compose(profiles, users, contexts)

    def lift_profiles(self, profiles: Profiles, users: Array, contexts: Array) -> csr_array | None:
        """The profiles that `sway` judges a choice by, if they are not the usual ones."""
        return None

    def lift_vectors(self, values: csr_array, codes: Array) -> csr_array | None:
        """Likewise the vectors. A choice's lift is its score over the profile's baseline."""
        return None

    def lift_baselines(self, profiles: csr_array, mean: Callable[[], Array]) -> Array:
        """The score of the `mean` item. A profile whose baseline is not above 0 says nothing of influence."""
        if not len(factors := self.factor_of):
            return profiles @ mean()
        return np.prod([profiles @ (mean() * (factors == each)) for each in range(factors.max() + 1)], axis=0)
