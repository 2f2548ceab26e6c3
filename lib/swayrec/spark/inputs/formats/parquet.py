"""Parquet files, also with the types that Spark refuses or misreads, such as pandas' nanoseconds."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from swayrec.errors import InputError
from swayrec.parsing.column_names import fold_name
from swayrec.parsing.files.listing import File, is_local
from swayrec.spark.files import literal_paths, reader_under
from swayrec.spark.inputs.raw_table import RawTable, positional

_REFUSALS = ("Illegal Parquet type", "Parquet type not", "CANNOT_MERGE_SCHEMAS")
_FOOTER_BYTES = 4 << 20
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UUID = {b"logical": b"uuid"}
_UNSIGNED = {8: T.ShortType(), 16: T.IntegerType(), 32: T.LongType(), 64: T.DecimalType(20, 0)}

Convert = Callable[[Column], Column] | None


def read_parquet(spark: SparkSession, files: Sequence[File], root: str) -> RawTable:
    if not (is_local(files[0].path) and _has_odd_types(_schema(spark, files[0]))):
        try:
            return _read(spark, files, root)
        except Exception as error:  # of a different class on each release, and on Connect
            if not any(refusal in str(error) for refusal in _REFUSALS):
                raise
    alike: dict[pa.Schema, list[File]] = {}
    with ThreadPoolExecutor(16) as pool:
        for file, schema in zip(files, pool.map(lambda file: _schema(spark, file), files), strict=True):
            alike.setdefault(schema, []).append(file)
    tables = [
        _read_as_stored(spark, group, root, schema) if _has_odd_types(schema) else _read(spark, group, root)
        for schema, group in alike.items()
    ]
    return reduce(RawTable.followed_by, _without_conflicts(tables))


def _read(
    spark: SparkSession, files: Sequence[File], root: str, schema: T.StructType | None = None
) -> RawTable:
    reader = reader_under(spark, root, files)
    stored = (reader.schema(schema) if schema else reader).parquet(*literal_paths(files), mergeSchema=True)
    # Unless a query names a field of `_metadata`, Spark fills in all of them for every row.
    return RawTable.of(stored.where("_metadata.file_size > 0"), F.col("_metadata.file_path"))


def _read_as_stored(spark: SparkSession, files: Sequence[File], root: str, schema: pa.Schema) -> RawTable:
    """Given a schema, Spark reads any column as the integers or bytes that it is stored in."""
    kinds, converters = zip(*map(_stored, schema), strict=True)
    table = _read(spark, files, root, T.StructType([*map(T.StructField, schema.names, kinds)]))
    by_name = dict(zip(schema.names, converters, strict=True))
    converted = {
        ours: convert(F.col(ours))
        for ours, name in zip(positional(len(table.names)), table.names, strict=True)
        if (convert := by_name.get(name))
    }
    return replace(table, frame=table.frame.withColumns(converted)) if converted else table


def _schema(spark: SparkSession, file: File) -> pa.Schema:
    footer: str | pa.BufferReader = file.path
    if not is_local(file.path):
        whole = spark.read.format("binaryFile").load(literal_paths([file]))
        tail = whole.select(F.substring("content", -min(file.size, _FOOTER_BYTES), _FOOTER_BYTES))
        footer = pa.BufferReader(bytes(tail.collect()[0][0]))
    try:
        # Spark reads its own old timestamps, which pyarrow would report as nanoseconds.
        with pq.ParquetFile(footer, coerce_int96_timestamp_unit="us") as opened:
            columns, schema = opened.schema, opened.schema_arrow
            uuids = {each.path for each in columns if each.logical_type.type == "UUID"}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.path} cannot be read: {error}") from None
    return pa.schema([field.with_metadata(_UUID if field.name in uuids else {}) for field in schema])


def _has_odd_types(schema: pa.Schema) -> bool:
    return any(_stored(field)[1] for field in schema)


def _stored(field: pa.Field) -> tuple[T.DataType, Convert]:
    """The type to read a column as and, if Spark would not come to it alone, what then gives it its meaning."""
    kind, types = field.type, pa.types
    if field.metadata == _UUID or str(kind) == "extension<arrow.uuid>":
        groups = r"(.{8})(.{4})(.{4})(.{4})"
        return T.BinaryType(), lambda cell: F.regexp_replace(
            F.lower(F.hex(cell)), f"^{groups}", "$1-$2-$3-$4-"
        )
    if types.is_dictionary(kind) or isinstance(kind, pa.BaseExtensionType):
        return _stored(field.with_type(kind.value_type if types.is_dictionary(kind) else kind.storage_type))
    if types.is_timestamp(kind) and kind.unit == "ns":
        return T.LongType(), lambda cell: _timestamp(cell, has_zone=bool(kind.tz))
    if types.is_duration(kind) or types.is_time(kind):
        return T.IntegerType() if types.is_time32(
            kind
        ) else T.LongType(), lambda cell: cell / _PER_SECOND[kind.unit]
    if types.is_float16(kind) or types.is_decimal256(kind):
        return T.BinaryType(), lambda cell: F.struct(
            F.lit(None).cast("int").alias(str(kind))
        )  # refused if it is used
    if types.is_struct(kind):
        return _struct(kind)
    if types.is_map(kind):
        (keys, of_key), (values, of_value) = _stored(kind.key_field), _stored(kind.item_field)
        return T.MapType(keys, values), (lambda cell: cell) if of_key or of_value else None
    if types.is_nested(kind):
        element, convert = _stored(kind.value_field)
        return T.ArrayType(element), convert and (lambda cell: F.transform(cell, convert))
    if types.is_unsigned_integer(kind):
        return _UNSIGNED[kind.bit_width], None
    if types.is_null(kind):
        return T.IntegerType(), None
    if "string" in str(kind) or "binary" in str(kind):  # large, fixed in size, or views
        return T.StringType() if "string" in str(kind) else T.BinaryType(), None
    return from_arrow_type(kind, prefer_timestamp_ntz=True), None


def _struct(kind: pa.StructType) -> tuple[T.DataType, Convert]:
    fields = {field.name: _stored(field) for field in kind}

    def convert(cell: Column) -> Column:
        return F.struct(
            *((each(cell[name]) if each else cell[name]).alias(name) for name, (_, each) in fields.items())
        )

    stored = T.StructType([T.StructField(name, each) for name, (each, _) in fields.items()])
    return stored, convert if any(each for _, each in fields.values()) else None


def _timestamp(nanos: Column, has_zone: bool) -> Column:
    micros = ((nanos - F.pmod(nanos, F.lit(1000))).cast("decimal(19,0)") / 1000).cast("long")
    since_1970 = (micros.cast("decimal(19,0)") / 1_000_000).cast("decimal(18,6)").cast("interval second")
    return F.timestamp_micros(micros) if has_zone else F.lit("1970-01-01").cast("timestamp_ntz") + since_1970


def _without_conflicts(tables: list[RawTable]) -> list[RawTable]:
    """A column whose type differs between files is refused, but only if it is used. Numbers are widened."""
    kinds: dict[str, set[T.DataType]] = {}
    for table in tables:
        for name, kind in zip(table.names, table.types, strict=False):
            kinds.setdefault(fold_name(name), set()).add(kind)
    refusals = {
        name: f"its files give column {name!r} different types: "
        f"{' and '.join(sorted(kind.simpleString()[:200] for kind in found))}. Write them alike."
        for name, found in kinds.items()
        if len(found) > 1 and not all(isinstance(kind, T.NumericType) for kind in found)
    }

    def emptied(table: RawTable) -> RawTable:
        places = (at for at, name in enumerate(table.names) if fold_name(name) in refusals)
        frame = reduce(lambda frame, at: frame.withColumn(f"c{at}", F.struct(F.lit(0))), places, table.frame)
        return replace(table, frame=frame, refusals=refusals)

    return [*map(emptied, tables)]
