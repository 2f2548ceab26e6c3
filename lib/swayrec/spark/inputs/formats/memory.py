"""Spark, pandas and Arrow tables that stand in for an input."""

from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from swayrec.errors import InputError
from swayrec.parsing.tables import as_table
from swayrec.spark.inputs.raw_table import RawTable, positional
from swayrec.spark.releases import from_arrow


def read_frame(
    spark: SparkSession, frame: Any, source: str = "DataFrame", nested: Collection[str] = ()
) -> RawTable:
    is_spark = hasattr(frame, "sparkSession")
    if isinstance(frame, pd.DataFrame) or (hasattr(type(frame), "__arrow_c_stream__") and not is_spark):
        frame = as_table(frame, nested)
        # Spark would put a time without a zone in the session's.
        columns = [
            column.cast(pa.string()) if column.type == pa.timestamp("us") else column
            for column in frame.columns
        ]
        in_spark = from_arrow(spark, pa.table(columns, names=positional(len(columns))))
        return RawTable(RawTable.of(in_spark, F.lit(source)).frame, frame.column_names)
    if not is_spark:
        raise InputError(
            f"got a {type(frame).__name__}. Pass a Spark or pandas DataFrame, or any table that offers an Arrow stream."
        )
    return RawTable.of(frame, F.lit(source))
