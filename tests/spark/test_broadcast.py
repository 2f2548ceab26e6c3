import pyarrow as pa
import pytest

from swayrec.spark import broadcast


@pytest.mark.parametrize("most_in_closure", [0, broadcast.MOST_IN_CLOSURE])
def test_a_worker_unpacks_it_once(spark, monkeypatch, most_in_closure):
    monkeypatch.setattr(broadcast, "MOST_IN_CLOSURE", most_in_closure)
    sent = broadcast.Broadcast(spark, [most_in_closure, "last"])

    def read(_):
        yield pa.record_batch({"last": sent.value[-1:], "once": [sent.value is sent.value]})

    assert (
        spark.range(3, numPartitions=3).mapInArrow(read, "last string, once boolean").collect()
        == [("last", True)] * 3
    )
