"""What a model's features stand for, which is all that explanations know of it."""

from typing import NamedTuple

from scipy.sparse import csr_array

from swayrec.arrays.kernels import Array

# What a part of a score is owed to: an item that a member chose, their taste for an attribute value, their taste
# in a way that has no name, what everyone makes of the item, or nothing that tells one item from another.
BY_ITEM, BY_VALUE, BY_TASTE, BY_EVERYONE, BY_NOTHING = range(5)


class Features(NamedTuple):
    """One entry for each feature of the items' vectors.

    Attributes:
        values: [features, vocabulary]: the attribute values that each stands for.
        roles: What each one's part of a score is owed to: BY_ITEM, BY_VALUE, BY_TASTE, BY_EVERYONE or BY_NOTHING.
        items: For each feature whose role is BY_ITEM, the item's code; else -1.
        usual_score: The part of a score BY_EVERYONE that says nothing for the item.
        effect_threshold: How much of a score must be owed to a condition before an explanation names it.
    """

    values: csr_array
    roles: Array
    items: Array
    usual_score: float = 0.0
    effect_threshold: float = 0.5
