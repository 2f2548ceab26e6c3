"""The recommend job: rank, count, check, then replace the batch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from swayrec.catalogue import Catalogue
from swayrec.cluster.batches import arrow_schema
from swayrec.cluster.parcel import Parcel
from swayrec.errors import StoreError
from swayrec.habits import exclusion_of
from swayrec.progress import Summary, examples
from swayrec.screening import Screening
from swayrec.serving.bulk import Batch, Work, map_requests, needed_columns
from swayrec.serving.recommender import Answer, Recommender, tally
from swayrec.serving.rows import constant_columns, output_rows, output_schema
from swayrec.settings.recommend import Recommend
from swayrec.store.manifest import Version, listed_items
from swayrec.store.model_store import PARTS, Store
from swayrec.store.output import Output
from swayrec.store.scratch import park_json, park_table, parked_json, parked_table


@dataclass(frozen=True)
class Serving:
    """One batch of requests against one model version."""

    store: Store
    version: Version
    profiles: DataFrame
    catalogue: Catalogue
    options: Recommend
    batch: Batch
    name: str

    @cached_property
    def schema(self) -> pa.Schema:
        return output_schema(self.catalogue, arrow_schema(self.batch.rows), self.options)

    def recommendations(self) -> DataFrame:
        options, constants = self.options, constant_columns(self.name, self.version)

        def rank(recommender: Recommender, table: pa.Table) -> Iterator[pa.Table]:
            yield output_rows(recommender, table, _answer(recommender, table, options), options, constants)

        return self._map(rank, self.schema)

    def publish(self, output: Output, store: Store, screening: Screening) -> Summary:
        """The lists wait in `store`'s scratch until they have passed the guards."""
        options, constants = self.options, constant_columns(self.name, self.version)

        def rank_and_count(recommender: Recommender, table: pa.Table) -> Iterator[pa.Table]:
            answer = _answer(recommender, table, options)
            yield park_table("rows", output_rows(recommender, table, answer, options, constants))
            yield park_json(
                "tally",
                {
                    "counts": tally(answer, options.method != "popularity"),
                    "examples": _examples(recommender, table, answer),
                },
            )

        before = output.requests_in(self.name)
        screening.shrinkage(f"requests for batch {self.name!r}", self.batch.requests, before)
        sources = screening.settings.inputs.model_dump(mode="json", exclude_defaults=True)
        if before and sources.get("items") == self.version.manifest.sources.get("items"):
            screening.shrinkage("items", len(self.catalogue), listed_items(self.version.manifest.counts))
        try:
            with screening.progress.step(f"Ranking for {self.batch.requests:,} requests"):
                store.put(store.scratch, screening.run, self._map(rank_and_count, PARTS))
                parked = store.get(store.scratch, screening.run, pinned=True)
                counts = self._review(parked_json(parked, "tally"), before, screening)
            with screening.progress.step("Writing the recommendations"):
                output.replace(self.name, parked_table(parked, "rows", self.schema))
        finally:
            store.discard([screening.run], [store.scratch])
        headline = (
            f"Wrote batch {self.name!r} to {output.table.label}, from model version {self.version.number}."
        )
        return Summary(headline, {**counts, **screening.counts})

    def _map(self, work: Work, schema: pa.Schema) -> DataFrame:
        manifest, store = self.version.manifest, self.store
        profiles = needed_columns(self.catalogue, manifest, self.profiles, [self.options])
        k = min(self.options.k, len(self.catalogue)) * (16 if self.options.explain else 1)
        return map_requests(
            self.batch,
            profiles,
            Parcel(store.spark, self.catalogue),
            manifest,
            k,
            work,
            schema,
            self.options.exclude_chosen,
        )

    def _review(self, tallies: list[dict], before: int, screening: Screening) -> dict[str, float]:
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
        if self.options.method != "popularity":
            screening.mismatch(
                counts["unknown members"],
                counts["members"],
                f"members are unknown to the model, such as {strangers}.",
            )
        why = (
            "Does `availability` cover their times?"
            if self.catalogue.availability is not None
            else "Are their candidates in `items`?"
        )
        if any(exclusion_of(self.options.exclude_chosen, self.version.manifest.habits)):
            why += " Or does recommend.exclude_chosen leave out all that there is?"
        screening.mismatch(
            empty, counts["requests"], f"requests have nothing eligible, such as {unserved}. {why}"
        )
        screening.shrinkage(f"requests served in batch {self.name!r}", counts["requests"] - empty, before)
        for dimension, values in found.items():
            if values:
                screening.progress.warn(
                    f"The model never saw {dimension} {examples(sorted(values))}, and takes it as unknown."
                )
        processed = counts.pop("items processed", 0)
        return {**counts, "mean items processed": round(processed / max(1, counts["requests"]))}


def _answer(recommender: Recommender, table: pa.Table, options: Recommend) -> Answer:
    return recommender.answer(recommender.encode(table, options), *recommender.plan(options))


def _examples(recommender: Recommender, table: pa.Table, answer: Answer) -> dict[str, list[str]]:
    requests, contexts = answer.requests, recommender.catalogue.shared.contexts
    strangers = np.setdiff1d(np.arange(len(requests.users)), answer.seating.positions)
    unserved = np.flatnonzero(answer.ranked.lists.lengths == 0)
    found = {
        "members": requests.members.take(strangers[:3]).to_pylist(),
        "requests": table["request_id"].take(unserved[:3]).cast(pa.string()).to_pylist(),
    }
    return found | {f"`{name}` =": values[:3] for name, values in contexts.unseen(table).items()}
