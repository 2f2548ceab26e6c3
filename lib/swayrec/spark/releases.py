"""All that differs between the releases of Spark, and between classic sessions and Spark Connect."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from swayrec.arrays.arrow import from_bytes, to_bytes
from swayrec.arrays.batches import Batches

# By what is there, and not by the version, since Databricks adds some of Spark 4 to its Spark 3.5.
_IS_SPARK_4 = hasattr(DataFrame, "toArrow") and hasattr(F, "is_valid_utf8")
_CELL_BYTES = 1 << 20


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def has_spark_ml(spark: SparkSession) -> bool:
    return _IS_SPARK_4 or not is_connect(spark)


def reports_progress(spark: SparkSession) -> bool:
    """To handlers. A classic session must be asked."""
    return _IS_SPARK_4 and is_connect(spark)


def to_arrow(frame: DataFrame) -> pa.Table:
    """The rows, in their order."""
    if _IS_SPARK_4:
        return frame.toArrow()

    def pack(batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch([[to_bytes(pa.Table.from_batches([batch]))]], names=["data"])

    schema = to_arrow_schema(frame.schema)
    cells = frame.toDF(*(f"c{at}" for at in range(len(schema)))).mapInArrow(pack, "data binary").collect()
    tables = (from_bytes(bytes(cell[0])).rename_columns(schema.names).cast(schema) for cell in cells)
    return pa.concat_tables([*tables] or [schema.empty_table()])


def from_arrow(spark: SparkSession, table: pa.Table) -> DataFrame:
    if _IS_SPARK_4:
        return spark.createDataFrame(table)

    def unpack(batches: Batches) -> Iterator[pa.RecordBatch]:
        for cell in (cell for batch in batches for cell in batch["data"]):
            yield from from_bytes(cell.as_buffer()).to_batches()

    step = max(1, _CELL_BYTES * len(table) // max(1, table.nbytes))
    cells = [(bytearray(to_bytes(table.slice(start, step))),) for start in range(0, len(table), step)]
    return spark.createDataFrame(cells, "data binary").mapInArrow(unpack, from_arrow_schema(table.schema))


def try_cast(cell: Column, kind: str) -> Column:
    """Null where the cast fails, in ANSI mode too."""
    if _IS_SPARK_4:
        return cell.try_cast(kind)
    # try_to_binary gives null for an error anywhere in its argument.
    return F.when(
        F.try_to_binary(cell.cast(kind).cast("string"), F.lit("utf-8")).isNotNull(), cell.cast(kind)
    )


def is_utf8(text: Column) -> Column:
    return F.is_valid_utf8(text) if _IS_SPARK_4 else as_utf8(text) == text


def as_utf8(text: Column) -> Column:
    """With U+FFFD for bytes that do not decode."""
    return F.make_valid_utf8(text) if _IS_SPARK_4 else F.decode(text.cast("binary"), "UTF-8")
