"""Item-to-item links from every row, in three steps on the executors.

Each block of users counts its pairs of items. Then each part of the items adds up its blocks. Last, one task for
each table turns the sums into links. Every table is made twice, the second time without the withheld rows.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array, vstack

from swayrec.arrays.kernels import Array
from swayrec.arrays.memory import release_memory
from swayrec.arrays.sparse import scale_rows
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.records import Records
from swayrec.learning.training import Keyed, Learned, Logs
from swayrec.models.blend.baskets import Baskets, gather_baskets, marks_of
from swayrec.models.blend.cooccurrence import Pairs, count_pairs, strongest
from swayrec.models.blend.factors import agreements, leading_factors
from swayrec.models.blend.split import Split
from swayrec.ranking.windows import EVER

# For each kind: the most links from one item, and from all.
LIMITS = {"near": (100, 4_000_000), "next": (50, 1_500_000), "company": (50, 1_500_000)}
BLOCK_RECORDS = 4_000_000
_VISITS, _VISITS_A_RECORD = 2e9, 100  # pairs counted for one table: the first over all blocks, or the second
_MOST_PARTS, _MOST_HELD = 25, 6_000_000  # the second is in pairs, for one part
_SPARE = 6  # past that, a running sum keeps so many times the pairs that are wanted
_FACTORS_WEIGHT = 0.3
_PARTS = "weights", "sources", "starts"


def to_link_arrays(links: Mapping[str, csr_array]) -> Learned:
    """From a matrix [to item, from item] for each kind."""
    return {
        f"{kind}_{name}": part
        for kind, matrix in links.items()
        for name, part in zip(_PARTS, (matrix.data, matrix.indices, matrix.indptr), strict=True)
    }


def link_matrix(learned: Learned, kind: str, items: int) -> csr_array:
    """[to item, from item]. Items that are newer than the links have none."""
    if f"{kind}_starts" not in learned:
        return csr_array((items, items))
    weights, sources, starts = (learned[f"{kind}_{name}"] for name in _PARTS)
    return csr_array((weights, sources, np.pad(starts, (0, items + 1 - len(starts)), "edge")), (items, items))


def learn_links(
    logs: Logs, kinds: list[str], split: Split | None, records: int, factors: bool = True
) -> tuple[Learned, Learned]:
    """The links of all rows, and those of the rows that `split` does not withhold, if there is one."""
    tables = [
        # Tuning goes without the factors, which barely move the weights.
        _Table(kind, for_tuning, factors and kind == "near" and not for_tuning)
        for for_tuning in (False, True)[: 1 + bool(split)]
        for kind in kinds
    ]
    if not tables:
        return {}, {}
    steps, split = _Steps(tables, math.ceil(records / BLOCK_RECORDS)), split or Split(EVER, False, 0)
    adding_up = [(steps.add_up, len(tables) * steps.parts)] * (steps.blocks > 1)
    found = logs.by_user(
        partial(marks_of, split),
        split.draws,
        steps.blocks,
        steps.count,
        *adding_up,
        (steps.finish, len(tables)),
    )
    links: tuple[Learned, Learned] = {}, {}
    for number, arrays in found.items():
        links[tables[number].for_tuning].update(arrays)
    return links


@dataclass(frozen=True)
class _Table:
    kind: str
    for_tuning: bool
    has_factors: bool

    def quotas(self, rows: Array, each: int = 1, in_all: int = 1) -> Array:
        """The links that each item may have, under so many times the LIMITS. Common items get more."""
        most, total, roots = each * LIMITS[self.kind][0], in_all * LIMITS[self.kind][1], np.sqrt(rows)
        low, high = 0.0, float(most)
        for _ in range(20):
            middle = (low + high) / 2
            low, high = (
                (middle, high) if np.minimum(np.ceil(middle * roots), most).sum() <= total else (low, middle)
            )
        return np.minimum(np.ceil(high * roots), most).astype(np.int64)

    def candidates(self, rows: Array) -> Array:
        return self.quotas(rows, 2, 2) if self.has_factors else self.quotas(rows)


@dataclass(frozen=True)
class _Steps:
    tables: list[_Table]
    blocks: int

    @property
    def parts(self) -> int:
        return min(2 * self.blocks + 1, _MOST_PARTS) if self.blocks > 1 else 1

    def count(self, catalogue: Catalogue, records: Iterable[Records]) -> Keyed:
        rows = catalogue.shared.items.rows
        every = gather_baskets(records, len(rows))
        for number, table in enumerate(self.tables):
            release_memory()
            for part, piece in enumerate(
                self._pieces(table, every.for_links(table.kind, table.for_tuning), rows)
            ):
                yield number * self.parts + part, piece

    def _pieces(self, table: _Table, baskets: Baskets, rows: Array) -> Iterator[Learned]:
        # A block keeps more than will be needed, since a pair that is weak here may be strong in the sum.
        quotas = table.candidates(rows) if self.blocks == 1 else table.quotas(rows, 2, 3)
        visits = max(_VISITS / self.blocks, _VISITS_A_RECORD * len(baskets.items))
        pairs = count_pairs(baskets, table.kind == "next", _damping(rows), quotas, visits)
        for part in range(self.parts):
            piece = Pairs(*(each[part :: self.parts] for each in pairs)) if self.parts > 1 else pairs
            yield _packed(piece, users=len(baskets.starts) - 1, part=part)

    def add_up(self, catalogue: Catalogue, key: int, pieces: Iterable[Learned]) -> Keyed:
        (number, part), rows = divmod(key, self.parts), catalogue.shared.items.rows
        wanted, damping = self.tables[number].candidates(rows)[part :: self.parts], _damping(rows)
        together, by_item, users = list[csr_array](), np.zeros((3, len(wanted))), 0
        for piece in pieces:
            if sum(each.nnz for each in together) > _MOST_HELD:
                together = [strongest(_total(together), damping, _SPARE * wanted)]
            together.append(_unpacked(piece, len(rows)).together)
            by_item, users = by_item + piece["by_item"], users + int(piece["users"])
        kept = strongest(_total(together), damping, wanted)
        yield number, _packed(Pairs(kept, *by_item), users=users, part=part)

    def finish(self, catalogue: Catalogue, number: int, pieces: Iterable[Learned]) -> Keyed:
        table, rows = self.tables[number], catalogue.shared.items.rows
        pieces = sorted(pieces, key=lambda piece: int(piece["part"]))
        users, pairs = int(pieces[0]["users"]), _unpacked(pieces[0], len(rows))
        if self.parts > 1:
            order = np.argsort(np.argsort(np.arange(len(rows)) % self.parts, kind="stable"))
            together, *by_item = zip(*(_unpacked(piece, len(rows)) for piece in pieces), strict=True)
            pairs = Pairs(
                vstack(together, format="csr")[order], *(np.concatenate(each)[order] for each in by_item)
            )
            del together
        del pieces
        yield (
            number,
            to_link_arrays({table.kind: _links(pairs, table.quotas(rows), users * table.has_factors)}),
        )


def _total(blocks: list[csr_array]) -> csr_array:
    """It empties `blocks`, to save memory."""
    shape, stacked = blocks[0].shape, vstack(blocks, format="csr").tocoo(copy=False)
    blocks.clear()
    stacked.data = stacked.data.astype(float)  # float32's sums would vary with the blocks' order
    stacked.row %= shape[0]
    return csr_array((stacked.data, stacked.coords), shape)


def _damping(holders: Array) -> Array:
    """Common items meet everything, which says little."""
    return (holders + 5.0) ** -0.3


def _links(pairs: Pairs, quotas: Array, users: int) -> csr_array:
    """[to item, from item]. Those from an item sum to 1 if many chose it, and to less if few did."""
    strengths, holders, own, mass = pairs
    mass = np.maximum(mass.astype(np.float32), 1e-12)
    strengths.data /= np.sqrt(np.repeat(mass, np.diff(strengths.indptr)) * mass[strengths.indices])
    if users:
        factors = leading_factors(strongest(strengths, np.ones(len(mass)), quotas), mass, own, users)
        strengths.data += _FACTORS_WEIGHT * agreements(strengths.indptr, strengths.indices, factors)
        del factors
    to_target = (mass * holders) ** 0.25 * _damping(holders)
    links = strongest(strengths, to_target, quotas)
    links.data *= to_target[links.indices]
    links = scale_rows(links, links.sum(axis=1, dtype=float) * (1 + 2 / np.maximum(holders, 1)))
    return links.astype(np.float32).T.tocsr()


def _packed(pairs: Pairs, **numbers: int) -> Learned:
    together = {name: getattr(pairs.together, name) for name in ("data", "indices", "indptr")}
    return (
        together | {"by_item": np.array(pairs[1:])} | {name: np.array(each) for name, each in numbers.items()}
    )


def _unpacked(piece: Learned, items: int) -> Pairs:
    together = csr_array(
        (piece["data"], piece["indices"], piece["indptr"]), (len(piece["indptr"]) - 1, items)
    )
    return Pairs(together, *piece["by_item"])
