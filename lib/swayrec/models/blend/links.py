"""Item-to-item links, from the baskets of items that each user chose alone or in groups."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from swayrec.arrays.kernels import Array, kernel
from swayrec.arrays.sparse import Sparse, row_ids, scale_rows
from swayrec.ranking.order import drain, push, wanted

NEIGHBOURS = 100
MOST_LINKS = 4_000_000  # of one kind; a larger catalogue gets fewer neighbours an item
HEAD = 2000  # the commonest items, for which a dense model is affordable
LARGEST_BASKET = 5000  # the work on one user grows with the square of their items
_RIDGE, _FACTORS = 10.0, 64
_MOST_VISITS = 200_000  # for one item's neighbours; past it, its baskets are sampled


def learn_links(baskets: csr_array, kinds: set[str]) -> dict[str, Array]:
    """For each kind, a sparse matrix [to item, from item] whose columns sum to 1.

    `baskets` is [users, items]: 1 for a choice, and the liking for a rating.
    """
    baskets = _bounded(baskets)
    items, holders = baskets.shape[1], np.bincount(baskets.indices, minlength=baskets.shape[1])
    weights = np.maximum(np.diff(baskets.indptr), 1) ** -0.5
    links = dict.fromkeys(kinds, (holders[:0], np.zeros((0, 1), int), np.zeros((0, 1))))
    if "near" in kinds:
        by_item = baskets.tocsc()
        neighbours = min(NEIGHBOURS, max(3, MOST_LINKS // max(1, int(np.count_nonzero(holders)))))
        ragged = Sparse.of(baskets), Sparse.of(by_item)
        links["near"] = _nearest(
            *ragged, weights, np.maximum(holders, 1) ** -0.5, np.flatnonzero(holders), neighbours
        )
    if kinds & {"ridge", "factors"} and baskets.nnz:
        head = np.argsort(-holders, kind="stable")[: min(HEAD, np.count_nonzero(holders))]
        links |= _head_links(scale_rows(baskets[:, head], weights**-0.5), head, kinds)

    learned: dict[str, Array] = {}
    for kind, (sources, targets, strengths) in links.items():
        kept = strengths > 1e-9
        source = np.broadcast_to(sources[:, None], kept.shape)[kept]
        shares = strengths[kept] / np.bincount(source, strengths[kept], items)[source]
        matrix = coo_array((shares.astype(np.float32), (targets[kept], source)), (items, items)).tocsr()
        parts = {"weights": matrix.data, "sources": matrix.indices, "starts": matrix.indptr}
        learned |= {f"{kind}_{name}": part for name, part in parts.items()}
    return learned


def _bounded(baskets: csr_array) -> csr_array:
    """With only a sample of each basket that is past the limit, and no entry of 0."""
    sizes = np.diff(baskets.indptr)
    if sizes.max(initial=0) <= LARGEST_BASKET and baskets.data.all():
        return baskets
    baskets, draws = baskets.copy(), np.random.default_rng(0).random(baskets.nnz)
    baskets.data[draws * sizes[row_ids(baskets.indptr)] > LARGEST_BASKET] = 0
    baskets.eliminate_zeros()
    return baskets


def _head_links(weighted: csr_array, head: Array, kinds: set[str]) -> dict[str, tuple[Array, Array, Array]]:
    """One eigendecomposition gives a ridge regression of items on items, and its low-rank limit."""
    gram = np.zeros((len(head), len(head)), np.float32)
    for start in range(0, weighted.shape[0], 4096):
        rows = weighted[start : start + 4096].astype(np.float32).toarray()
        gram += rows.T @ rows
    diagonal = gram.diagonal().astype(np.float64)
    strength, basis = np.linalg.eigh(gram / np.sqrt(np.outer(diagonal, diagonal)))
    leading = np.arange(len(head)) >= len(head) - min(_FACTORS, len(head) // 4)
    links = {}
    for kind, gain in {"ridge": strength / (strength + _RIDGE), "factors": leading}.items():
        if kind in kinds:
            dense = (basis * gain) @ basis.T * diagonal**0.25
            np.fill_diagonal(dense, 0)
            best = np.argpartition(-dense, min(NEIGHBOURS, len(head) - 1), axis=1)[:, :NEIGHBOURS]
            links[kind] = head, head[best], np.take_along_axis(dense, best, axis=1)
    return links


@kernel
def _nearest(
    baskets: Sparse, holders: Sparse, weights: Array, damping: Array, sources: Array, neighbours: int
) -> tuple[Array, Array, Array]:
    """For each source, the items that share most baskets with it: [sources, neighbours] items and strengths."""
    targets, strengths = np.zeros((len(sources), neighbours), np.int32), np.zeros((len(sources), neighbours))
    together, met = np.zeros(len(damping)), np.empty(len(damping) + 1, np.int32)
    heap, last_source = np.empty((neighbours, 3)), np.full(len(damping), -1, np.int32)
    for row, source in enumerate(sources):
        count, visits, size = 0, 0, 0
        for holding in range(holders.starts[source], holders.starts[source + 1]):
            basket = holders.features[holding]
            weight = weights[basket] * holders.values[holding]
            for at in range(np.uint64(baskets.starts[basket]), np.uint64(baskets.starts[basket + 1])):
                item = np.uint32(baskets.features[at])
                met[count] = item
                count += last_source[item] != source
                last_source[item] = source
                together[item] += weight * baskets.values[at]
            visits += baskets.starts[basket + 1] - baskets.starts[basket]
            if visits > _MOST_VISITS:  # baskets come in hash order, so these were a fair sample
                break
        for item in met[:count]:
            strength, together[item] = together[item] * damping[item], 0.0
            if item != source and wanted(heap, size, strength, 0.0, item):
                size = push(heap, size, strength, 0.0, item)
        drain(heap, size, targets[row], strengths[row])
    return sources, targets, strengths
