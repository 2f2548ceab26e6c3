"""An attribute that holds vectors, as values that any model can learn from.

*Anchors* are points that are spread as the catalogue's vectors are. An item's values are the anchors nearest to it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swayrec.arrays.arrow import flatten, from_npz, nest, numbers, to_npz
from swayrec.arrays.kernels import Array
from swayrec.arrays.sparse import incidence, starts_of

SAMPLE_ITEMS, SAMPLE_NUMBERS = 20_000, 16_000_000
_ITEMS_AN_ANCHOR, _MOST_ANCHORS, _NEAREST = 4, 4096, 8
_ROUNDS, _MOST_CELLS = 6, 1 << 22


class Anchors(NamedTuple):
    centre: Array  # [width]: what all vectors share, which says nothing of any
    points: Array  # [anchors, width]: unit vectors
    names: Array  # [anchors]: text
    nearest: Array  # how many an item takes

    @staticmethod
    def learn(cells: pa.Array, titles: pa.Array, many: bool) -> "Anchors":
        """By spherical k-means on a sample of the items. Unless they may take `many` values, each takes one."""
        vectors = as_matrix(cells)
        titles, vectors = (
            pc.filter(titles, vectors.any(axis=1)),
            _unit(vectors[vectors.any(axis=1)].astype(float)),
        )
        centre = vectors.mean(axis=0) * (len(vectors) > 2 * _ITEMS_AN_ANCHOR)
        vectors, root = _unit(vectors - centre), int(np.ceil(np.sqrt(len(vectors))))
        count = min(_MOST_ANCHORS, max(root, len(vectors) // _ITEMS_AN_ANCHOR)) if many else root
        points = _far_apart(vectors, count)
        for _ in range(_ROUNDS):
            own = _nearest(vectors, points, 1)[:, 0]
            points = _unit(
                incidence(own, np.arange(len(own)), (len(points), len(own)))[np.unique(own)] @ vectors
            )
        names = [f"like {title}" for title in titles.take(_nearest(points, vectors, 1)[:, 0]).to_pylist()]
        nearest = min(_NEAREST, -(-len(points) // 8)) if many else 1
        return Anchors(centre, points.astype(np.float32), np.array(names), np.array(nearest))

    def values(self, cells: pa.Array) -> pa.Array:
        """A list for each cell, which is empty for no vector and for one of zeros. Others have the anchors' width."""
        has_vector = np.diff(flatten(cells)[0]) > 0
        vectors = as_matrix(cells).reshape(-1, len(self.centre))
        has_vector[has_vector] = is_set = vectors.any(axis=1)
        vectors = _unit(_unit(vectors[is_set].astype(float)) - self.centre)
        found = np.sort(_nearest(vectors, self.points.astype(float), int(self.nearest)), axis=1)
        return nest(starts_of(has_vector * self.nearest), pa.array(self.names).take(found.ravel()))


def as_matrix(cells: pa.Array) -> Array:
    """The cells that are not empty, which have one length."""
    starts, values = flatten(cells)
    return numbers(values).reshape(-1, max(1, np.diff(starts).max(initial=0)))


def anchors_to_bytes(by_attribute: Mapping[str, Anchors]) -> bytes:
    arrays = {
        f"{field}_{at}": each
        for at, anchors in enumerate(by_attribute.values())
        for field, each in anchors._asdict().items()
    }
    return to_npz(arrays | {"attributes": np.array([*by_attribute])})


def anchors_in(parts: Mapping[str, bytes]) -> dict[str, Anchors]:
    """By attribute, from a model's stored parts."""
    if "anchors" not in parts:
        return {}
    arrays = from_npz(parts["anchors"])
    return {
        name: Anchors(*(arrays[f"{field}_{at}"] for field in Anchors._fields))
        for at, name in enumerate(arrays["attributes"].tolist())
    }


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def _far_apart(vectors: Array, count: int) -> Array:
    """Where k-means starts: as k-means++ draws them, in a few rounds, so that no small cluster goes without."""
    rng, points, distances = np.random.default_rng(0), vectors[:0], np.ones(len(vectors))
    while len(points) < count and (open_to := int(np.count_nonzero(distances))):
        size = min(1 + len(points) // 8, count - len(points), open_to)
        drawn = vectors[rng.choice(len(vectors), size, replace=False, p=distances**2 / (distances**2).sum())]
        points = np.vstack([points, drawn])
        distances = np.minimum(distances, (1 - (vectors @ drawn.T).max(axis=1)).round(9).clip(0))
    return points


def _nearest(vectors: Array, points: Array, count: int) -> Array:
    """[vectors, count], in any order. Float noise, which varies with the batch, is rounded away."""
    found, step = np.empty((len(vectors), count), np.int64), max(1, _MOST_CELLS // len(points))
    for first in range(0, len(vectors), step):
        cosines = (vectors[first : first + step] @ points.T).round(9)
        best = (
            cosines.argmax(axis=1)[:, None] if count == 1 else np.argpartition(-cosines, count - 1)[:, :count]
        )
        found[first : first + step] = best
    return found
