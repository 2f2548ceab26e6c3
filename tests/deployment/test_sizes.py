"""Sizes past 32 bits, which take gigabytes of memory."""

import numpy as np
import pyarrow as pa
import pytest

from swayrec.arrays.arrow import pack
from swayrec.data.profiles import TOTALS, Profiles

pytestmark = pytest.mark.deployment
ENTRIES, USERS = 25_000_000, 22


def test_the_driver_holds_more_than_2_gb_of_lists():
    cell = pack(np.array([0, ENTRIES]), np.arange(ENTRIES, dtype=np.int32))
    table = pa.table(
        {
            "user_id": list(map(str, range(USERS))),
            "context": np.zeros(USERS, np.int64),
            **dict.fromkeys(TOTALS, np.ones(USERS)),
            "relevance_list": pa.chunked_array([cell] * USERS),
        }
    )
    lists = Profiles.from_arrow(table, 0, ENTRIES).lists
    assert (lists.starts[-1], lists.values[-1]) == (ENTRIES * USERS, ENTRIES - 1)
