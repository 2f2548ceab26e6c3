"""Embeddings and factors."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from swayrec.spark.releases import try_cast

# Three numbers or more, one of them with more decimals than a version or a price has.
WRITTEN_VECTOR = r"^(?=[^a-df-zA-DF-Z]*?\.\d{3})\[?\s*(?:-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?[\s,;|\]]+){2}-?\d"


def is_stored_vector(kind: T.DataType) -> bool:
    is_list = isinstance(kind, T.ArrayType) and isinstance(kind.elementType, T.FloatType | T.DoubleType)
    return is_list or isinstance(kind, T.UserDefinedType)


def as_vector(cell: Column, kind: T.DataType) -> Column | None:
    """An array with a null for what is no number; null for an empty cell. None for a type that holds no vectors."""
    if isinstance(kind, T.UserDefinedType):
        from pyspark.ml.functions import vector_to_array  # slow to import

        return F.when(cell.isNotNull(), vector_to_array(cell))
    if isinstance(kind, T.StringType):
        text = F.trim(F.regexp_replace(cell, r"[\[\]()\s,;|]+", " "))
        cell, kind = F.when(text != "", F.split(text, " ")), T.ArrayType(kind)
    if not isinstance(kind, T.ArrayType) or not isinstance(kind.elementType, T.NumericType | T.StringType):
        return None
    if not isinstance(kind.elementType, T.FloatType | T.DoubleType):
        cell = F.transform(cell, lambda number: try_cast(number, "double"))
    return F.when(F.array_size(cell) > 0, cell)


def is_finite(vector: Column) -> Column:
    """Spark sorts NaN last."""
    ends = F.abs(F.array_max(vector)), F.abs(F.array_min(vector))
    return (F.greatest(*ends) < 1e30) & (F.array_size(F.array_compact(vector)) == F.array_size(vector))
