"""Ids, labels and lists of them."""

import re
from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from swayrec.parsing.cells import EXACT_UP_TO, POINT_ZERO, ROUNDED
from swayrec.spark.releases import is_utf8, try_cast

UNSIGNED_64_BITS = T.DecimalType(20, 0)  # as Spark reads them from Parquet


def as_id(cell: Column, kind: T.DataType) -> Column:
    if isinstance(kind, T.IntegralType):
        return cell
    if isinstance(kind, T.FractionalType) and kind != UNSIGNED_64_BITS:
        return _whole(cell, kind)
    return as_label(cell, kind)


def as_label(cell: Column, kind: T.DataType) -> Column:
    """Text, in which a whole number has no decimal point, however it was stored."""
    text = cell.cast("string")
    if isinstance(kind, T.FractionalType):
        return F.coalesce(_whole(cell, kind).cast("string"), F.when(text != "NaN", text))
    if isinstance(kind, T.BinaryType):
        return F.when(is_utf8(text), text).otherwise(F.hex(cell))
    if not isinstance(kind, T.StringType):
        return text
    without_point = F.regexp_replace(text, POINT_ZERO, "$1")
    return F.when(text.endswith(".0"), without_point).when(F.trim(text) != "", text)


def _whole(cell: Column, kind: T.DataType) -> Column:
    whole = try_cast(cell, "long")
    exact = whole == cell
    if isinstance(kind, T.FloatType | T.DoubleType):
        exact &= F.abs(cell) <= EXACT_UP_TO[32 if isinstance(kind, T.FloatType) else 64]
    return F.when(exact, whole)


def is_rounded(text: Column) -> Column:
    return text.contains("+") & text.rlike(ROUNDED)


def as_list(
    cell: Column, kind: T.DataType, separator: str, read: Callable[[Column, T.DataType], Column]
) -> Column:
    """An array with a null for each empty value; null for an empty cell."""
    if isinstance(kind, T.ArrayType):
        element = kind.elementType
        if isinstance(element, T.IntegralType) and read is as_id:
            return cell
        return F.transform(cell, lambda value: read(value, element))
    if not isinstance(kind, T.StringType):
        return F.when(as_label(cell, kind).isNotNull(), F.array(read(cell, kind)))
    split = F.split(cell, re.sub(r"([^\w\x80-\U0010ffff])", r"\\\1", separator))
    # pandas writes a list as ['a', 'b'], and Spark keeps an array as its JSON where other rows hold text.
    bracketed = F.when(cell.startswith("[") & cell.endswith("]"), F.from_json(cell, "array<string>"))
    values = F.when(F.trim(cell) != "", F.coalesce(bracketed, split))
    return F.transform(values, lambda value: read(F.trim(value), kind))
