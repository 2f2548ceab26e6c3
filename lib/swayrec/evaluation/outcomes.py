"""Serve a chunk of held-out choices by every method, and note where each list put the chosen item."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from swayrec.arrays.arrow import numbers
from swayrec.arrays.kernels import Array
from swayrec.evaluation.members import judge
from swayrec.evaluation.slices import Slice, slices_of
from swayrec.evaluation.variety import variety_of
from swayrec.plugins import METHODS
from swayrec.ranking.eligibility import are_eligible
from swayrec.serving.recommender import Answer, Recommender, tally
from swayrec.settings.recommend import Recommend

_COUNTED = {
    "requests on basis popularity": "with no member that the model knows",
    "requests with equal weights, as influences sum to 0": "whose members' influences sum to 0",
}


@dataclass(frozen=True)
class Outcomes:
    """Of one preference model, on one chunk."""

    group: Array  # int64 [rows]
    ranks: Array  # int32 [rows, methods, ks]: the chosen item's, from 1; 0 where the list lacks it
    worst_off: Array  # float32 [rows, methods, ks]
    variety: Array  # float32 [rows, methods, ks, 2]: novelty and diversity
    shown: Array  # uint8 [methods, ks, items / 8]: a bit for each item that is in some list
    slices: list[Slice]
    feedback: Slice | None
    counts: dict[str, int]


def outcomes_of(
    recommender: Recommender,
    rows: pa.Table,
    options: Recommend,
    methods: list[str],
    ks: list[int],
    traits: list[str],
) -> Outcomes:
    catalogue = recommender.catalogue
    recommender, requests = recommender.receive(rows, recommender.prepare(options))

    def answer(method: str, k: int) -> Answer:
        return recommender.answer(
            requests, recommender.prepare(options.model_copy(update={"method": method, "k": k}))
        )

    # Every method is judged by the same members' scores: those that Algorithm 2 picks.
    reference = answer("ctx_infl", ks[-1])
    served = np.full(
        (rows.num_rows, len(methods), len(ks), reference.ranked.lists.items.shape[1]), -1, np.int32
    )
    shown = np.zeros((len(methods), len(ks), -(-len(catalogue) // 8)), np.uint8)
    for position, method in enumerate(methods):
        longest = reference if method == "ctx_infl" else answer(method, ks[-1])
        for at, k in enumerate(ks):
            pools = {options.model_copy(update={"k": each}).ranked_items for each in (k, ks[-1])}
            differs = len(pools) > 1 and (options.diversity or METHODS.load(method).depends_on_k)
            lists = (answer(method, k) if differs else longest).ranked.lists
            items = lists.items[:, :k]
            listed = np.arange(items.shape[1]) < lists.lengths[:, None]
            served[:, position, at, : items.shape[1]] = np.where(listed, items, -1)
            shown[position, at] = np.packbits(np.bincount(items[listed], minlength=len(catalogue)) > 0)

    chosen = catalogue.codes.find(rows["item_id"])
    found = (served == chosen[:, None, None, None]) & (served >= 0)
    ranks = np.where(found.any(axis=3), found.argmax(axis=3) + 1, 0).astype(np.int32)
    heterogeneity, worst_off = judge(
        catalogue.ranker, reference.groups, requests.filters, served, np.array(ks), reference.scales
    )
    slices, feedback = slices_of(recommender, rows, reference, heterogeneity, traits)
    tallied = tally(reference)
    counts = {ours: tallied[theirs] for theirs, ours in _COUNTED.items()}
    counts["whose item was not eligible"] = int(
        np.sum((chosen < 0) | ~are_eligible(requests.filters, np.maximum(chosen, 0)[:, None])[:, 0])
    )
    return Outcomes(
        numbers(rows["request_id"]),
        ranks,
        worst_off,
        variety_of(catalogue, served),
        shown,
        slices,
        feedback,
        counts,
    )
