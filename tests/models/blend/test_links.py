"""Links come from every row, however the work is divided."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_array

import swayrec
from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.models.blend import baskets as blend_baskets
from swayrec.models.blend import links
from swayrec.models.blend.baskets import gather_baskets
from swayrec.models.blend.cooccurrence import Pairs, count_pairs, water_level
from swayrec.models.blend.factors import agreements, leading_factors
from tests.benchmarks.watching import spy_on
from tests.simulate.music import Library


def records_of(users, items, times=NO_TIME):
    ids, user = np.unique(users, return_inverse=True)
    fields = {"item": np.array(items), "time": np.array(times), "context": 0, "weight": 1, "verdict": 0}
    return Records.of(Kind.SOLO, pa.array(ids.astype(str)), user, **fields)


def pairs_of(records, items, in_order=False, quota=1000, visits=1e9):
    baskets = gather_baskets(records, items)
    return count_pairs(baskets, in_order, np.ones(items), np.full(items, quota), visits)


def test_pairs_count_less_in_large_baskets_and_repeats_count_once(monkeypatch):
    monkeypatch.setattr(blend_baskets, "_MERGE_AT", 100)
    held = (np.random.default_rng(0).random((50, 12)) < 0.3) * 1.0
    together = held.T @ (held * np.maximum(1, held.sum(axis=1, keepdims=True)) ** -0.6)
    found = pairs_of([records_of(*held.nonzero())] * 3, 12)
    np.testing.assert_allclose(found.together.toarray(), together * (1 - np.eye(12)), rtol=1e-5)
    np.testing.assert_allclose(found[1:], [held.sum(axis=0), together.diagonal(), together.sum(axis=0)])
    best = pairs_of([records_of(*held.nonzero())], 12, quota=2).together.toarray()
    np.testing.assert_allclose(np.sort(best)[:, -3:], np.sort(found.together.toarray())[:, -3:] * [0, 1, 1])


def test_order_leads_forward_to_the_next_ten():
    found = pairs_of(
        [records_of([0] * 16, [*range(15), 0], [*range(15), 99])], 15, in_order=True
    ).together.toarray()
    assert found[2] == pytest.approx([0.3 / 2, 0.3, 0, *(1 / np.arange(1, 11)), 0, 0])
    at_once = pairs_of([records_of([0, 0], [0, 1], [5, 5])], 2, in_order=True).together.toarray()
    assert at_once.ravel() == pytest.approx([0, 0.65, 0.65, 0])


def test_a_crawler_adds_only_their_latest_items(monkeypatch):
    monkeypatch.setattr(blend_baskets, "LARGEST_BASKET", 50)
    found = pairs_of([records_of([0] * 2000 + [1] * 3, [*range(2000), 0, 1, 2], [*range(2003)])], 2000)
    assert np.flatnonzero(np.diff(found.together.indptr)).tolist() == [0, 1, 2, *range(1950, 2000)]


def test_past_the_budget_only_the_commonest_items_are_estimated():
    assert (water_level(np.array([10, 1, 100]), 31), water_level(np.array([1, 2]), 3)) == (20, np.inf)
    held = np.random.default_rng(0).random((4000, 6)) < [0.9, 0.8, 0.02, 0.02, 0.02, 0.02]
    exact, found = (
        pairs_of([records_of(*held.nonzero())], 6, visits=each).together.toarray() for each in (1e9, 5000)
    )
    np.testing.assert_array_equal(found[2:], exact[2:])
    assert found[0, 1] == pytest.approx(exact[0, 1], rel=0.05)
    assert found[0, 1] != exact[0, 1]


def test_factors_vouch_for_pairs_within_a_community():
    rng, community = np.random.default_rng(0), np.arange(400) // 50
    graph = csr_array(
        np.float32(rng.random((400, 400)) < np.where(community[:, None] == community, 0.5, 0.01))
    )
    factors = leading_factors(graph, graph.sum(axis=1), np.zeros(400), users=32)
    found, (sources, targets) = agreements(graph.indptr, graph.indices, factors), graph.nonzero()
    within = community[sources] == community[targets]
    assert found[within].mean() == pytest.approx(1 / 50, rel=0.1)
    assert abs(found[~within]).mean() < 0.1 / 50


def test_the_sum_of_very_many_blocks_is_pruned_on_the_way_and_keeps_the_strong_pairs(monkeypatch):
    items, blocks, rng = 500, 40, np.random.default_rng(0)
    monkeypatch.setitem(links.LIMITS, "near", (10, 10**6))
    steps, rows = links._Steps([links._Table("near", False, False)], blocks), np.full(items, 100)
    shape = items // steps.parts, items
    affinity = rng.permuted(np.broadcast_to(0.9 ** np.arange(items) + 0.01, shape), axis=1)
    counts = rng.poisson(5 * affinity, (blocks, *shape)).astype(np.float32)
    pieces = [
        links._packed(Pairs(csr_array(each), *np.ones((3, shape[0]))), users=7, part=0) for each in counts
    ]
    catalogue = SimpleNamespace(shared=SimpleNamespace(items=SimpleNamespace(rows=rows)))

    monkeypatch.setattr(links, "_MOST_HELD", 5000)
    with spy_on(links, "_total") as sums:
        [(_, summed)] = steps.add_up(catalogue, 0, pieces)
    assert len(sums) > 5
    assert max(each.nnz for each in sums) < 5000
    found, whole = links._unpacked(summed, items), counts.sum(axis=0)
    assert (summed["users"], found.holders.tolist()) == (7 * blocks, [blocks] * shape[0])
    assert np.sort(found.together.toarray())[:, -10:].tolist() == np.sort(whole)[:, -10:].tolist()


def test_one_task_or_many_blocks_and_any_partitioning_give_the_same_links(spark, tmp_path, monkeypatch):
    library = Library(items=120, users=400)
    logs = {"choices": library.plays(0), "group_choices": library.group_choices(3000)}

    def fit(logs, **blend):
        config = {
            "preferences": {"blend": blend},
            "relevance_lists": {"depth": 0},
            "model": {"path": tmp_path},
        }
        return swayrec.fit(config, **logs)

    whole = fit(logs)
    monkeypatch.setattr(links, "BLOCK_RECORDS", 10_000)
    first = fit(logs, sample_rows=15_000)
    second = fit(
        {name: spark.createDataFrame(log).repartition(5) for name, log in logs.items()}, sample_rows=15_000
    )
    learned = [model._shared.preferences.learned for model in (whole, first)]
    near = [links.link_matrix(each, "near", len(each["boost"])).toarray() for each in learned]
    assert near[0].sum() > 100
    np.testing.assert_allclose(*near, atol=1e-4)
    np.testing.assert_array_equal(learned[0]["counts"], learned[1]["counts"])
    assert "Learned: " in str(first)
    lists = [model.local().recommend_batch(library.requests(50)) for model in (first, second)]
    assert lists[0]["item_id"] == lists[1]["item_id"]
    np.testing.assert_allclose(lists[0]["score"], lists[1]["score"], rtol=1e-6)
