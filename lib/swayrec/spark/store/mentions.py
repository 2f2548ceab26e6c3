"""Find users' ids in free text. In doubt, a text counts as mentioning the user."""

import json
import re
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from swayrec.spark.releases import to_arrow
from swayrec.spark.sql_text import literal


def _whole_word(spellings: Iterable[str]) -> str:
    """A pattern that Python and Java read alike. The letter of an escaped tab or line break joins no word."""
    return rf"(?:(?<![A-Za-z0-9])|(?<=\\[tnr]))(?:{'|'.join(map(re.escape, spellings))})(?![A-Za-z0-9])"


def mentions(message: str, user_ids: Iterable[str]) -> bool:
    spellings = [spelling for user in user_ids if (spelling := repr(user)[1:-1]) in message]
    return bool(spellings and re.search(_whole_word(spellings), message))


def likely_mentioned(users: DataFrame, rejects: DataFrame) -> list[str]:
    """The ids all of whose words occur in some `row`, since a pattern of many thousand ids is too slow to try."""

    def words(text: Column) -> Column:
        return F.explode(F.split(F.regexp_replace(text, r"\\(u00[01].|.)", " "), "[^A-Za-z0-9]+"))

    as_json = F.regexp_extract(F.to_json(F.array("user_id")), r'(?s)^\["(.*)"\]$', 1)
    found = rejects.select(words(F.col("row")).alias("word")).distinct()
    wanted = users.select("user_id", words(as_json).alias("word")).where("word != ''")
    absent = wanted.join(found, "word", "left_anti").select("user_id")
    return to_arrow(users.subtract(absent))["user_id"].to_pylist()


def row_mentions(user_ids: Iterable[str]) -> str:
    """An SQL condition on `rejects`, whose rows are kept as they came, in JSON."""
    spellings = (json.dumps(user, ensure_ascii=False)[1:-1] for user in user_ids)
    return f"regexp_like(`row`, {literal(_whole_word(spellings))})"
