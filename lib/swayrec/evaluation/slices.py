"""The subsets of test choices that results are given for: the rows of Tables 3 to 7, and a few more."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import distinct, numbers
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import row_ids
from swayrec.learning.member_weights import CONTEXT
from swayrec.serving.recommender import Answer, Recommender
from swayrec.serving.requests import Requests

ALL, ANY = "all", "any"
FEEDBACK = ["all members", "not all members"]
CHOICE, REPEAT = "choice", "already in a member's training rows"
VALUES = {
    ALL: [ALL],
    "group size": ["1", "2", "3", "4", "5", "6 to 10", "over 10"],
    "heterogeneity": ["h ≤ 4", "4 < h ≤ 8", "h > 8"],
    "item": ["known", "new"],
    "group": ["known", "new"],
    CHOICE: [REPEAT, "new to every member"],
}


class Slice(NamedTuple):
    name: str
    values: list[str]
    value: Array  # [rows], into values; -1 for a row in none


def slices_of(
    recommender: Recommender, rows: pa.Table, answer: Answer, heterogeneity: Array, traits: list[str]
) -> tuple[list[Slice], Slice | None]:
    """The slices, and which rows have feedback in their context from all members, if there are contexts."""
    shared, requests = recommender.catalogue.shared, answer.requests
    sizes, codes = np.diff(requests.starts), shared.items.codes.find(rows["item_id"])
    found = {
        ALL: np.zeros(len(sizes)),
        "group size": np.searchsorted([1, 2, 3, 4, 5, 10], sizes),
        "heterogeneity": np.where(np.isnan(heterogeneity), -1, np.searchsorted([4, 8], heterogeneity)),
        "item": np.append(shared.items.rows, 0)[codes] == 0,
        CHOICE: ~_chosen_before(recommender, requests, codes),
    }
    if "known_group" in rows.column_names:
        found["group"] = numbers(rows["known_group"].is_null())
    slices = [Slice(name, VALUES[name], value.astype(np.int32)) for name, value in found.items()]
    for at, trait in enumerate(traits):
        values, value = distinct(rows[f"trait_{at}"])
        slices.append(Slice(f"shared {trait}", values.to_pylist(), value))
    lacking = (answer.weighed.basis != CONTEXT) | (np.diff(answer.weighed.starts) < sizes)
    return slices, Slice("feedback", FEEDBACK, lacking.astype(np.int32)) if shared.contexts.names else None


def _chosen_before(recommender: Recommender, requests: Requests, codes: Array) -> Array:
    """Whether any member has the item, given by its code in the item index, in their training rows."""
    profiles, request = recommender.profiles, row_ids(requests.starts)
    known = (requests.users >= 0) & (codes[request] >= 0)
    before = np.zeros(len(codes), bool)
    if known.any():
        request = request[known]
        before[request[profiles.chosen[profiles.user_starts[requests.users[known]], codes[request]] > 0]] = (
            True
        )
    return before


LOGGED, SINGLE, SYNTHETIC = "logged", "single", "synthetic"
DISLIKES = " disliked"  # after a kind of group, for its low ratings
