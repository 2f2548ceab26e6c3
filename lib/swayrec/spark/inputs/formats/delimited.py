"""CSV and its relatives. The driver finds each file's layout; Spark reads the rows."""

from collections.abc import Sequence, Set
from functools import reduce

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from swayrec.errors import InputError
from swayrec.parsing.column_names import fold_name
from swayrec.parsing.files.heads import NAME_THE_ENCODING, UNDECODABLE, Head
from swayrec.parsing.files.layout import BLANKS, Layout, find_layout
from swayrec.parsing.files.listing import File, partition_names
from swayrec.settings.inputs import Source
from swayrec.spark.files import literal_paths, reader_under
from swayrec.spark.inputs.formats.heads import read_heads
from swayrec.spark.inputs.raw_table import RawTable, positional

RAGGED = "more or fewer cells than columns"
OPEN_QUOTE = "a quote that is not closed on its line"
STRAY_QUOTES = "quotes that enclose what look like whole rows"
SPARK_CHARSETS = {"utf-8": "UTF-8", "utf-8-sig": "UTF-8", "ascii": "US-ASCII", "iso8859-1": "ISO-8859-1"}
SPARK_CHARSETS |= {"utf-16": "UTF-16", "utf-16-le": "UTF-16LE", "utf-16-be": "UTF-16BE", "utf-32": "UTF-32"}


def read_delimited(spark: SparkSession, files: Sequence[File], source: Source, wanted: Set[str]) -> RawTable:
    alike: dict[Layout, list[tuple[Head, Layout]]] = {}
    for head in read_heads(spark, files, source.encoding):
        if head.text.strip(BLANKS):
            layout = find_layout(head, source, wanted)
            alike.setdefault(layout, []).append((head, layout))
    if not alike:
        raise InputError("the file is empty.")
    strangers = [
        group[0][0].file for layout, group in alike.items() if not wanted & {*map(fold_name, layout.names)}
    ]
    if 0 < len(strangers) < len(alike):
        raise InputError(
            f"{strangers[0].name} lacks the header of the other files. "
            "Move it away, or choose the files with a pattern such as  path: logs/*.csv"
        )
    return reduce(RawTable.followed_by, [_read_alike(spark, group, source) for group in alike.values()])


def _read_alike(spark: SparkSession, group: list[tuple[Head, Layout]], source: Source) -> RawTable:
    files, layout, root = [head.file for head, _ in group], group[0][1], source.path or ""
    source = source.model_copy(update={"quote": layout.quote})
    columns, partitions = positional(len(layout.names)), partition_names(root, files[0])
    charset = SPARK_CHARSETS.get(source.encoding, "ISO-8859-1")
    multiline = layout.multiline or charset.startswith(("UTF-16", "UTF-32"))  # Spark splits lines as bytes
    stored = (
        reader_under(spark, root, files)
        .schema(StructType([StructField(name, StringType()) for name in [*columns, "_line", *partitions]]))
        .csv(
            literal_paths(files),
            sep=layout.separator.replace("\\", "\\\\"),
            encoding=charset,
            quote=source.quote or "\0",
            escape=source.escape or source.quote or "\0",
            multiLine=multiline,
            ignoreLeadingWhiteSpace=True,
            ignoreTrailingWhiteSpace=True,
            mode="PERMISSIVE",
            columnNameOfCorruptRecord="_line",
        )
    )
    names = [*layout.names, *partitions]
    everything = positional(len(names))
    stored = stored.select("*", "_metadata.file_path").toDF(
        *columns, "line", *everything[len(columns) :], "source"
    )
    if source.encoding not in SPARK_CHARSETS:
        latin, meant = _differences_from_latin_1(source.encoding)
        stored = stored.withColumns({name: F.translate(name, latin, meant) for name in [*columns, "line"]})
    if multiline:  # Spark drops a byte-order mark only when it reads by lines
        stored = stored.withColumn("c0", F.regexp_replace("c0", '^\ufeff"?(.*?)"?$', "$1"))

    # Reading every cell also keeps Spark from pruning columns, which would hide a ragged row.
    content = F.concat_ws("", *columns)
    not_data = {"".join(row[: len(columns)]) for _, each in group for row in each.above_data}
    is_overlong = F.col("line").rlike(r"[\p{L}\p{N}]")
    is_data = F.when(F.trim(content) == "", F.coalesce(is_overlong, F.lit(False))).otherwise(
        ~F.replace(content, F.lit(" ")).isin(sorted(text.replace(" ", "") for text in not_data))
    )
    flaw, remedies = _flaws(content, source, multiline, all(head.is_whole for head, _ in group))
    is_wide = len(columns) > 2 or layout.separator == "\t"
    if multiline and source.quote and source.multiline is None and is_wide:
        flaw = F.when(_swallows_rows(columns, layout.separator), STRAY_QUOTES).otherwise(flaw)
        remedies[STRAY_QUOTES] = (
            "Set  quote: null  if quotes are ordinary characters in this file, or  multiline: true  if that is one row."
        )
    frame = stored.where(is_data).select(*everything, "source", flaw.alias("flaw"), "line")
    whole_rows = [row for row in layout.sample if len(row) == len(columns)]
    samples = dict(zip(map(fold_name, layout.names), zip(*whole_rows, strict=True), strict=False))
    return RawTable(frame, names, remedies, is_text=True, separator=layout.separator, samples=samples)


def _swallows_rows(columns: list[str], separator: str) -> Column:
    """Whether a row runs over several lines, each of which would be a whole row if quotes were ordinary."""
    text = F.coalesce("line", F.concat_ws(separator, *(F.coalesce(name, F.lit("")) for name in columns)))
    lines = F.array_remove(F.split(text, "[\r\n]+"), "")

    def is_whole(line: Column) -> Column:
        return F.length(line) - F.length(F.replace(line, F.lit(separator))) == (len(columns) - 1) * len(
            separator
        )

    return (F.array_size(lines) > 1) & F.forall(lines, is_whole)


def _flaws(
    content: Column, source: Source, multiline: bool, seen_whole: bool
) -> tuple[Column, dict[str, str]]:
    """What the driver would have refused, had it seen all of each file, and ragged rows."""
    line = F.col("line")
    remedies: dict[str, str] = {}
    flaw = F.when(line.isNotNull(), RAGGED)
    if seen_whole:
        return flaw, remedies
    if source.quote and not multiline and source.multiline is None:
        quotes = F.length(line) - F.length(F.replace(line, F.lit(source.quote)))
        flaw = F.when(quotes % 2 == 1, OPEN_QUOTE).otherwise(flaw)
        remedies[OPEN_QUOTE] = (
            "Set  multiline: true  if cells hold line breaks, or  multiline: false  to reject such rows."
        )
    if "encoding" not in source.model_fields_set:
        remedies[UNDECODABLE] = NAME_THE_ENCODING
    # Java puts U+FFFD in place of bytes that do not decode.
    return F.when(content.contains("\ufffd"), UNDECODABLE).otherwise(flaw), remedies


def _differences_from_latin_1(encoding: str) -> tuple[str, str]:
    """Spark knows few encodings, but any with one byte a character is Latin-1 with some letters swapped."""
    meant = bytes(range(256)).decode(encoding, errors="replace")
    one_by_one = "".join(bytes([byte]).decode(encoding, errors="replace") for byte in range(256))
    if meant != one_by_one or not meant[:128].isascii() or one_by_one.count("\ufffd") > 64:
        raise InputError(f"Spark cannot read  encoding: {encoding}. Convert the file to UTF-8.")
    swapped = [byte for byte in range(256) if meant[byte] != chr(byte)]
    return "".join(map(chr, swapped)), "".join(meant[byte] for byte in swapped)
