"""The recommend job: rank, count, check, then replace the batch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import texts
from swayrec.data.habits import exclusion_of
from swayrec.data.manifest import Version, listed_items
from swayrec.errors import StoreError
from swayrec.learning.catalogue import Catalogue
from swayrec.plugins import METHODS
from swayrec.progress import Summary, examples
from swayrec.serving.recent import OF_NO_MEMBER, OF_UNKNOWN_ITEM
from swayrec.serving.recommender import Answer, Recommender, tally
from swayrec.serving.rows import constant_columns, output_rows, output_schema
from swayrec.serving.rule_book import applied_to
from swayrec.serving.variety.history import BATCH_NUMBER
from swayrec.settings.recommend import Recommend
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.recommend.chunks import Work, map_requests, needed_columns
from swayrec.spark.recommend.requests import Batch
from swayrec.spark.store.model_store import PARTS, Store
from swayrec.spark.store.output import Output
from swayrec.spark.store.scratch import stage_json, stage_table, staged_json, staged_table
from swayrec.spark.validator import Validator


@dataclass(frozen=True)
class RecommendJob:
    """One batch of requests against one model version."""

    store: Store
    version: Version
    profiles: DataFrame
    catalogue: Catalogue
    options: Recommend
    batch: Batch
    name: str
    number: int | None = None  # its place among the output's batches, where lists are remembered

    @cached_property
    def schema(self) -> pa.Schema:
        return output_schema(self.catalogue, self.batch.schema, self.options)

    def recommendations(self) -> DataFrame:
        options, constants = self.options, constant_columns(self.name, self.version)

        def rank(recommender: Recommender, table: pa.Table) -> Iterator[pa.Table]:
            strategy = recommender.prepare(options)
            yield from (
                output_rows(recommender, each, strategy, constants)[0]
                for each in strategy.rules.pieces(table)
            )

        return self._map(rank, self.schema)

    def publish(self, output: Output, store: Store, validator: Validator) -> Summary:
        """The lists wait in `store`'s scratch until they have passed the guards."""
        options, constants = self.options, constant_columns(self.name, self.version)

        def rank_and_count(recommender: Recommender, chunk: pa.Table) -> Iterator[pa.Table]:
            strategy = recommender.prepare(options)
            for table in strategy.rules.pieces(chunk):
                rows, answer = output_rows(recommender, table, strategy, constants)
                yield stage_table("rows", rows)
                yield stage_json(
                    "tally", {"counts": tally(answer), "examples": _examples(recommender, table, answer)}
                )

        before = output.requests_in(self.name)
        validator.shrinkage(f"requests for batch {self.name!r}", self.batch.requests, before)
        sources = validator.settings.inputs.model_dump(mode="json", exclude_defaults=True)
        if before and sources.get("items") == self.version.manifest.sources.get("items"):
            validator.shrinkage("items", len(self.catalogue), listed_items(self.version.manifest.counts))
        try:
            with validator.progress.step(f"Ranking for {self.batch.requests:,} requests"):
                store.put(store.scratch, validator.run, self._map(rank_and_count, PARTS))
                staged = store.get(store.scratch, validator.run, pinned=True)
                counts = self._review(staged_json(staged, "tally"), before, validator)
            with validator.progress.step("Writing the recommendations"):
                rows = staged_table(staged, "rows", self.schema)
                if self.number is not None:
                    rows = rows.withColumn(BATCH_NUMBER, F.lit(self.number).cast("long"))
                output.replace(self.name, rows)
        finally:
            store.discard([validator.run], [store.scratch])
        headline = (
            f"Wrote batch {self.name!r} to {output.table.label}, from model version {self.version.number}."
        )
        return Summary(headline, {**counts, **validator.counts})

    def _map(self, work: Work, schema: pa.Schema) -> DataFrame:
        manifest, options = self.version.manifest, self.options
        profiles = needed_columns(self.catalogue, manifest, self.profiles, options)
        k = min(options.k, len(self.catalogue)) * (16 if options.explain else 1)
        k = max(k, min(options.ranked_items, len(self.catalogue)) // 4) + options.k * options.lists_remembered
        catalogue = Broadcast(self.store.spark, self.catalogue)
        return map_requests(
            self.batch, profiles, catalogue, manifest, k, work, schema, options.exclude_chosen
        )

    def _review(self, tallies: list[dict], before: int, validator: Validator) -> dict[str, float]:
        counts: Counter[str] = Counter()
        found: dict[str, set[str]] = {}
        for chunk in tallies:
            counts.update(chunk["counts"])
            for kind, values in chunk["examples"].items():
                found.setdefault(kind, set()).update(values)
        if counts["requests"] != self.batch.requests:
            raise StoreError(
                f"{counts['requests']:,} of {self.batch.requests:,} requests were answered: they changed, or "
                "another job emptied `scratch`, during this run. Nothing was written. Run it again."
            )
        strangers, unserved = (examples(sorted(found.pop(kind, ()))) for kind in ("members", "requests"))
        empty = counts["requests with nothing eligible"]
        if METHODS.load(self.options.method).context != "none":
            message = f"members are unknown to the model, such as {strangers}."
            validator.mismatch(counts["unknown members"], counts["members"], message)
        has_guide = self.catalogue.availability is not None
        why = "Does `availability` cover their times?" if has_guide else "Are their candidates in `items`?"
        if any(exclusion_of(self.options.exclude_chosen, self.version.manifest.habits)):
            why += " Or does recommend.exclude_chosen leave out all that there is?"
        why += " Or do the rules?" * bool(self.options.rules)
        validator.mismatch(
            empty, counts["requests"], f"requests have nothing eligible, such as {unserved}. {why}"
        )
        validator.shrinkage(f"requests served in batch {self.name!r}", counts["requests"] - empty, before)
        for dimension, values in found.items():
            if values:
                validator.progress.warn(
                    f"The model never saw {dimension} {examples(sorted(values))}, and takes it as unknown."
                )
        for rule in self.options.rules:
            if rule.when and not counts[applied_to(rule)]:
                validator.progress.warn(f"The rule {rule} applies to no request.")
        for name in (OF_NO_MEMBER, OF_UNKNOWN_ITEM):
            message = f"{name.replace('rows of', 'rows are of')}, and were left out."
            validator.mismatch(counts[name], counts["recent rows"], message)
        processed = counts.pop("items processed", 0)
        return {**counts, "mean items processed": round(processed / max(1, counts["requests"]))}


def _examples(recommender: Recommender, table: pa.Table, answer: Answer) -> dict[str, list[str]]:
    requests, contexts = answer.requests, recommender.catalogue.shared.contexts
    strangers = np.setdiff1d(np.arange(len(requests.users)), answer.weighed.positions)
    unserved = np.flatnonzero(answer.ranked.lists.lengths == 0)
    found = {
        "members": texts(requests.members.take(strangers[:3])).to_pylist(),
        "requests": texts(table["request_id"].take(unserved[:3])).to_pylist(),
    }
    return found | {f"`{name}` =": values[:3] for name, values in contexts.unseen(table).items()}
