"""Where a user's rows lie in `profiles`."""

from collections.abc import Iterable

from pyspark.sql import Column
from pyspark.sql import functions as F

from swayrec.data.profiles import SHARDS

_MOST_LISTS = 64


def shard_of(user_id: Column) -> Column:
    """The same as `profiles.shards_of`."""
    return F.crc32(user_id.cast("string")) % SHARDS


def in_shards(shards: Iterable[int]) -> str:
    """A condition in SQL. Parquet skips pages by each value of a list of up to 10, and by the range of a longer one."""
    ascending = sorted(set(map(int, shards)))
    step = max(10, len(ascending) // _MOST_LISTS + 1)
    lists = (", ".join(map(str, ascending[start : start + step])) for start in range(0, len(ascending), step))
    return f"({' OR '.join(f'shard IN ({listed})' for listed in lists) or 'false'})"
