"""Log rows come out of the shuffle's cells as they went in, and Spark's settings are left as they were."""

import zlib
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swayrec.arrays.arrow import distinct
from swayrec.data.profiles import SHARDS, shards_of
from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.spark.arrow_maps import small_rows
from tests.conftest import SET_BY_DELTA

WEIGHTS = [[1.0], [1.0, 358.0, 6044.0], [0.1, -0.0, 5e-324, -1e308, 1e308]]
TIMES = [[NO_TIME], [NO_TIME, 2**61, -5], [1_354_624_702_000_000, 1_354_624_703_000_000]]


def as_rows(records):
    return Counter(
        zip(records.user_ids.take(records.user).to_pylist(), *records.columns.tolist(), strict=True)
    )


@given(
    seed=st.integers(0, 2**32),
    ids=st.lists(st.text(), min_size=1, max_size=40, unique=True),
    buckets=st.sampled_from([1, 7, 5000]),
    kind=st.sampled_from([Kind.SOLO, Kind.GROUP]),
)
def test_cells_of_several_pieces_keep_every_bit(seed, ids, buckets, kind):
    rng = np.random.default_rng(seed)

    def piece(rows):
        return Records.of(
            kind,
            *distinct(pa.array(ids).take(rng.zipf(1.5, rows) % len(ids))),
            item=rng.integers(rng.choice([1, 300, 2**31]), size=rows),
            context=rng.integers(rng.choice([1, 2**62]), size=rows),
            weight=rng.choice(WEIGHTS[rng.integers(3)], rows),
            verdict=rng.integers(1, 4, rows),
            time=rng.choice(TIMES[rng.integers(3)], rows),
        )

    pieces = [piece(rows) for rows in rng.choice([1, 256, 512, 1500], 3)]
    cells, found = pa.concat_tables(each.to_cells(buckets) for each in pieces), Counter()
    for bucket in cells["bucket"].unique().to_pylist():
        records = Records.from_cells(kind, cells.filter(cells["bucket"].to_numpy() == bucket))
        assert set(shards_of(records.user_ids) * buckets // SHARDS) == {bucket}
        found += as_rows(records)
    assert found == sum(map(as_rows, pieces), Counter())


@given(st.lists(st.text()))
def test_a_shard_is_the_crc_of_the_id(ids):
    assert shards_of(pa.array(ids, pa.string())).tolist() == [
        zlib.crc32(each.encode()) % SHARDS for each in ids
    ]


@pytest.mark.parametrize(
    ("kind", "least", "span"),
    [("int8", -128, 255), ("int64", -(2**63), 900), ("int64", 2**63 - 901, 900), ("int64", -(2**62), 2**63)],
)
def test_integer_ids_are_numbered_in_order_of_appearance(kind, least, span):
    ids = np.random.default_rng(0).integers(least, least + span, 3000, endpoint=True).tolist()
    values, indices = distinct(pa.array(ids, kind))
    assert values.to_pylist() == list(dict.fromkeys(map(str, ids)))
    assert values.take(indices).to_pylist() == list(map(str, ids))


def test_the_limit_on_a_batchs_bytes_is_lifted_for_a_while_and_outside_the_session(spark):
    def batch_rows():
        def count(batches):
            yield pa.record_batch({"rows": [max(batch.num_rows for batch in batches)]})

        wide = spark.range(0, 900, 1, 1).selectExpr("repeat(string(id % 10), 320000) AS text")
        return wide.mapInArrow(count, "rows long").collect()[0].rows

    conf = spark.conf.getAll
    with small_rows(spark):
        assert batch_rows() == 900
        assert {key for key, _ in spark.conf.getAll.items() ^ conf.items()} <= SET_BY_DELTA
    assert batch_rows() < 900
