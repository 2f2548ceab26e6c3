"""Helpers that take another way for large inputs."""

import pyarrow as pa
import pytest

from swayrec.arrays.arrow import Codes


@pytest.mark.parametrize("count", [0, 5, 5000])
@pytest.mark.parametrize("kind", [pa.int64(), pa.string()])
def test_few_ids_and_many_are_found_alike(count, kind):
    codes = Codes(pa.array([str(2 * key) for key in range(3000)]))
    ids = pa.array([*range(count), None], pa.int64()).cast(kind)
    assert codes.find(ids).tolist() == [*(-1 if each % 2 else each // 2 for each in range(count)), -1]
