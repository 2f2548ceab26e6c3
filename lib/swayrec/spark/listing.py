"""What can be recommended, as `items` and `availability` have it now."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from swayrec import limits
from swayrec.arrays.arrow import combine_chunks
from swayrec.arrays.batches import Batches, pieces
from swayrec.data.anchors import SAMPLE_ITEMS, SAMPLE_NUMBERS, Anchors
from swayrec.data.items import merge_rows
from swayrec.errors import InputError
from swayrec.parsing.column_names import matches
from swayrec.parsing.user_columns import RawColumns
from swayrec.spark.arrow_maps import arrow_schema, map_tables
from swayrec.spark.inputs import Input, Inputs
from swayrec.spark.releases import to_arrow
from swayrec.spark.validator import Validator


class Listing(NamedTuple):
    items: pa.Table | None  # a row for each, with a vector attribute as the values that it stands for
    availability: pa.Table | None
    others: dict[str, RawColumns]  # by input
    anchors: dict[str, Anchors]  # by attribute


def read_listing(
    validator: Validator, inputs: Inputs, wanted: Collection[str] | None, known: Mapping[str, Anchors]
) -> Listing:
    """With the other columns that are `wanted`; with None, all. Anchors are learned where no `known` ones fit."""
    tables, others, anchors = {}, {}, {}
    for name, limit in (("items", limits.ITEM_ROWS), ("availability", limits.WINDOWS)):
        if (source := inputs.get(name)) is None:
            continue
        read_already = [*source.vectors] if name == "items" else ["start", "end"]
        unused = [column for each, column in source.others.items() if matches(each, read_already)]
        names = [each for each, column in source.others.items() if each != "item_id" and column not in unused]
        kept = (
            names if wanted is None else [*{names[at]: 0 for each in wanted for at in matches(each, names)}]
        )
        source = source.keeping(kept)
        if source.vectors:
            many = validator.settings.preferences.model_class.takes_many_values
            anchors = {each: _anchors(source, each, known.get(each), many) for each in source.vectors}
            source = _with_values(source, anchors)
        table, ours = validator.collect(name, source, limit), [f"column_{at}" for at in range(len(kept))]
        cells = {"item_id": table["item_id"]} | dict(zip(kept, map(table.column, ours), strict=True))
        others[name] = RawColumns(source.label, ["item_id", *names], cells, inputs.source(name))
        tables[name] = table.drop_columns(ours)
    items = merge_rows(tables["items"]) if "items" in tables else None
    if items is not None and not 0 < items.num_rows <= limits.ITEMS:
        raise InputError(
            f"{others['items'].label}: {items.num_rows:,} items. It must hold from 1 to {limits.ITEMS:,}."
        )
    return Listing(items, tables.get("availability"), others, anchors)


def _anchors(items: Input, name: str, known: Anchors | None, many: bool) -> Anchors:
    vector = F.col(items.vectors[name])
    rows = items.rows.where((F.array_max(vector) != 0) | (F.array_min(vector) != 0))
    widths = [row[0] for row in rows.select(F.size(vector)).take(101)]
    if known and (not widths or len(known.centre) in widths):
        return known
    if not widths:
        raise InputError(
            f"{items.label}: no item has a vector in {name!r}. Take it out of preferences.attributes."
        )
    width, item_id = max(widths, key=widths.count), F.col("item_id").cast("string")
    title = F.coalesce(F.get("title", 0), item_id) if "title" in rows.columns else item_id
    sample = to_arrow(
        rows.where(F.size(vector) == width)
        .orderBy(F.xxhash64(item_id), vector)
        .select(vector, title)
        .limit(min(SAMPLE_ITEMS, SAMPLE_NUMBERS // width))
    )
    return Anchors.learn(combine_chunks(sample[0]), combine_chunks(sample[1]), many)


def _with_values(items: Input, anchors: Mapping[str, Anchors]) -> Input:
    """On the executors, so that the driver never holds the vectors."""
    judged, remedies, columns = items.judged, dict(items.remedies), dict(items.vectors)
    for name, each in anchors.items():
        problem = f"{name} does not have {len(each.centre)} numbers"
        remedies[problem] = "All vectors of an attribute have one length."
        is_odd = F.when(F.array_size(columns[name]) != len(each.centre), problem)
        judged = judged.withColumn("problem", F.coalesce("problem", is_odd))
    judged = judged.withColumn("row", F.when(F.col("problem").isNotNull(), F.col("row")))
    schema = arrow_schema(judged)
    for column in columns.values():
        schema = schema.set(schema.get_field_index(column), pa.field(column, pa.list_(pa.string())))

    def label(batches: Batches) -> Iterator[pa.Table]:
        for rows in pieces(batches, 10_000):
            for name, column in columns.items():
                vectors = combine_chunks(pc.if_else(rows["problem"].is_null(), rows[column], None))
                rows = rows.set_column(schema.get_field_index(column), column, anchors[name].values(vectors))
            yield rows

    return replace(items, judged=map_tables(judged, label, schema), remedies=remedies)
