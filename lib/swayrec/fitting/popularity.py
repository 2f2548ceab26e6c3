"""How many people are for each item, which is what a group of strangers gets."""

from collections.abc import Iterator

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.cluster.batches import Batches, pieces, sum_arrays
from swayrec.columns import unpack
from swayrec.compiled import Array
from swayrec.contexts import UNIVERSAL
from swayrec.profiles import DISLIKED, MET


def count_people(profiles: DataFrame, items: int) -> Array:
    """[items]: the users who chose or liked each, less those who disliked it."""

    def count(batches: Batches) -> Iterator[Array]:
        for rows in pieces(batches, 1 << 16):
            verdicts = unpack(rows["verdicts"], np.int8)[1]
            votes = (verdicts > MET) - 2.0 * (verdicts == DISLIKED)
            yield np.bincount(unpack(rows["chosen"], np.int32)[1], votes, items)

    return sum_arrays(
        [profiles.where(F.col("context") == UNIVERSAL).select("chosen", "verdicts")], count, items
    )
