"""JSON Lines, or one JSON array a file."""

from collections.abc import Sequence

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from swayrec.errors import InputError
from swayrec.parsing.files.heads import NAME_THE_ENCODING, UNDECODABLE
from swayrec.parsing.files.listing import File
from swayrec.settings.inputs import Source
from swayrec.spark.files import literal_paths, reader_under
from swayrec.spark.inputs.formats.heads import read_heads
from swayrec.spark.inputs.raw_table import RawTable, positional
from swayrec.spark.releases import as_utf8, is_utf8

UNPARSED = "_unparsed_line"


def read_json(spark: SparkSession, files: Sequence[File], source: Source) -> RawTable:
    if source.encoding not in ("utf-8", "utf-8-sig"):
        raise InputError(f"JSON is read as UTF-8, not as  encoding: {source.encoding}. Convert the file.")
    start = read_heads(spark, files[:1], source.encoding)[0].text.lstrip()
    stored = reader_under(spark, source.path or "", files).json(
        literal_paths(files),
        primitivesAsString=True,
        multiLine=start.startswith("[") if source.multiline is None else source.multiline,
        mode="PERMISSIVE",
        columnNameOfCorruptRecord=UNPARSED,
    )
    names = [name for name in stored.columns if name != UNPARSED]
    if not names:
        raise InputError(f"found no JSON object on a line of its own. The file starts with {start[:80]!r}.")
    line = F.col(UNPARSED) if UNPARSED in stored.columns else F.lit(None).cast("string")
    flaw = F.when(~is_utf8(line), UNDECODABLE).when(line.isNotNull(), "not a JSON object")
    cells = [F.col("`" + name.replace("`", "``") + "`") for name in names]
    frame = stored.select(*cells, "_metadata.file_path", flaw, as_utf8(line))
    frame = frame.toDF(*positional(len(names)), "source", "flaw", "line")
    return RawTable(frame, names, {UNDECODABLE: NAME_THE_ENCODING}, is_text=True)
