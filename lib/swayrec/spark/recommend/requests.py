"""Check a batch of requests on the executors, with the parser that the driver uses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec import limits
from swayrec.arrays.arrow import flatten, nest
from swayrec.arrays.batches import Batches, pieces
from swayrec.data.profiles import shards_of
from swayrec.errors import InputError, located, suggest
from swayrec.parsing.cells import spellings
from swayrec.parsing.column_names import matches
from swayrec.parsing.requests import REPEATED, UNTIMED, RequestParser, first_problems, remedies
from swayrec.parsing.tables import plain
from swayrec.settings.rules import Rule, rules_among
from swayrec.spark.arrow_maps import arrow_schema, map_tables
from swayrec.spark.inputs.input import Input
from swayrec.spark.releases import to_arrow
from swayrec.spark.validator import Validator

FEW_MEMBERS = 3_000  # up to here, only their shards of `profiles` are read


@dataclass(frozen=True)
class Batch:
    """Requests that passed their checks. Without a `parser`, the `rows` are parsed already."""

    rows: DataFrame
    requests: int
    members: int
    shards: list[int] | None = None  # of the members, if they are few
    parser: RequestParser | None = None

    @property
    def schema(self) -> pa.Schema:
        return good_requests(self.parser, arrow_schema(self.rows).empty_table()).schema


def good_requests(parser: RequestParser | None, cells: pa.Table) -> pa.Table:
    """Parsed, without the bad rows. A column `chunk` stays."""
    if parser is None:
        return cells
    parsed = _judged(parser, cells)
    return parsed.filter(parsed["problem"].is_null()).drop_columns("problem")


def _judged(parser: RequestParser, cells: pa.Table) -> pa.Table:
    """With `problem`, where the reading of the file comes first, and with the columns that are not a request's."""
    others = {
        name: cells[name] for name in ("problem", "source", "row", "chunk") if name in cells.column_names
    }
    parsed, problems = parser.parse(
        {name: plain(cells[name]) for name in cells.column_names if name not in others}
    )
    others["problem"] = pc.coalesce(cells["problem"], first_problems(problems, len(cells)))
    return pa.table([*parsed.columns, *others.values()], [*parsed.column_names, *others])


def for_parser(source: Input, parser: RequestParser) -> Input:
    """With the requests' other columns that its rules read."""
    names = [*source.others]
    found = [names[at] for name in parser.columns for at in matches(name, names)[:1]]
    ours = [
        *source.checked.columns,
        *(f"column_{at}" for at, name in enumerate(parser.columns) if matches(name, names)),
    ]
    if unread := parser.unread(ours, parser.rules):
        raise InputError(
            f"{source.label}: no column {unread!r}, which a rule reads. {suggest(unread, names)}"
        )
    return source.keeping(found)


def rules_in(source: Input) -> list[Rule]:
    """Those that requests bring in their column `rules`."""
    if "rules" not in source.checked.columns:
        return []
    cells = source.rows.select(F.col("rules").cast("string")).distinct().limit(limits.OWN_RULE_SETS + 3)
    return rules_among(to_arrow(cells)[0].to_pylist())


def judge(source: Input, parser: RequestParser) -> Input:
    """The input as the others are: in our columns, with each row's problem."""

    def judged(batches: Batches) -> Iterator[pa.Table]:
        return (_judged(parser, cells) for cells in pieces(batches, 100_000))

    with located(source.label):
        schema = _judged(parser, arrow_schema(source.judged).empty_table()).schema
    return replace(
        source, judged=map_tables(source.judged, judged, schema), remedies={**source.remedies, **remedies()}
    )


def check_requests(source: Input, parser: RequestParser, validator: Validator, needs_times: bool) -> Batch:
    """One pass counts the requests and their problems, and finds the members' shards if those are few."""
    judged = judge(source, parser)
    schema = arrow_schema(judged.judged)
    kinds = {"problem": pa.string(), "request_id": schema.field("request_id").type, "members": pa.int32()}

    def summarise(batches: Batches) -> Iterator[pa.Table]:
        for rows in (_judged(parser, cells) for cells in pieces(batches, 100_000)):
            starts, members = flatten(rows["members"])
            shards = np.unique(shards_of(spellings(members[: FEW_MEMBERS * (len(members) <= FEW_MEMBERS)])))
            on_first_row = nest(np.append(0, np.full(len(rows), len(shards))), pa.array(shards))
            untimed = rows["time"].is_null() if "time" in schema.names else np.ones(len(rows), bool)
            yield pa.table(
                [rows["problem"], rows["request_id"], np.diff(starts), untimed, on_first_row], [*kinds]
            )

    kinds |= {"untimed": pa.bool_(), "shards": pa.list_(pa.int64())}
    sums = F.sum("members").alias("members"), F.flatten(F.collect_set("shards")).alias("shards")
    by_id = map_tables(source.checked, summarise, pa.schema(kinds)).groupBy("problem", "request_id")
    counted = (
        by_id.agg(F.count("*").alias("rows"), F.max("untimed").alias("untimed"), *sums)
        .groupBy("problem")
        .agg(
            F.sum("rows").alias("rows"),
            F.min(F.when(F.col("rows") > 1, F.col("request_id"))).alias("repeated"),
            F.min(F.when(F.col("untimed"), F.col("request_id"))).alias("untimed"),
            *sums,
        )
    )
    by_problem = {row.problem: row for row in counted.collect()}
    validator.bad_rows("requests", judged, {problem: row.rows for problem, row in by_problem.items()})
    if (good := by_problem.get(None)) is None:
        return Batch(source.checked, 0, 0, [], parser)
    if good.repeated is not None:
        raise InputError(f"{source.label}: {REPEATED.format(good.repeated)}")
    if good.untimed is not None and needs_times:
        raise InputError(f"{source.label}: {UNTIMED.format(good.untimed)}")
    for at, (name, dimension) in enumerate(parser.context.dimensions.items()):
        if not dimension.is_column and not {"time", f"context_{at}"} & {*schema.names}:
            validator.progress.warn(
                f"{source.label} has no column `time`, so `{name}` is unknown. Map one with  columns: {{time: ...}}  "
                "or set recommend.time."
            )
            break
    are_few = sum(row.members for row in by_problem.values()) <= FEW_MEMBERS
    shards = [shard for row in by_problem.values() for shard in row.shards] if are_few else None
    return Batch(source.checked, good.rows, good.members, shards, parser)
