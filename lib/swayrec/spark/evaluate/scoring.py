"""Score every model and method on the executors, in one Spark job."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from swayrec.arrays.batches import Batches, key_of, split_on
from swayrec.evaluation.comparison import Comparison
from swayrec.evaluation.outcomes import outcomes_of
from swayrec.evaluation.sums import Sums
from swayrec.serving.recommender import Recommender
from swayrec.spark.arrow_maps import map_tables, union
from swayrec.spark.broadcast import Broadcast
from swayrec.spark.evaluate.held_out import HeldOut
from swayrec.spark.evaluate.trial_model import TrialModel
from swayrec.spark.recommend.chunks import map_requests
from swayrec.spark.releases import to_arrow

_OUTCOMES = pa.schema({"chunk": pa.int64(), "model": pa.int32(), "groups": pa.string(), "data": pa.binary()})
_SUMS = pa.schema({"groups": pa.string(), "data": pa.binary()})


def score_methods(
    trials: Mapping[str, TrialModel], tests: Mapping[str, HeldOut], comparison: Comparison
) -> dict[str, Sums]:
    """The sums for each kind of group. Models meet chunk by chunk, so that they are compared row for row."""
    models = len(trials)

    def add_up(batches: Batches) -> Iterator[pa.Table]:
        def chunks() -> Iterator[tuple[str, Sums]]:
            for _, parts in groupby(split_on(batches, "chunk"), key_of("chunk")):
                chunk = pa.Table.from_batches(list(parts)).sort_by("model")
                for kind in chunk["groups"].unique():  # one group's likes and its dislikes meet here
                    cells = chunk["data"].filter(pc.equal(chunk["groups"], kind)).to_pylist()
                    if len(cells) != models:
                        raise RuntimeError(
                            "A log changed between two readings. Save a sampled or limited DataFrame first."
                        )
                    yield kind.as_py(), Sums.of([pickle.loads(cell) for cell in cells])

        for kind, sums in _totals(chunks()).items():
            yield pa.table([[kind], [pickle.dumps(sums)]], schema=_SUMS)

    largest = max(trial.manifest.profile_bytes for trial in trials.values())
    outcomes = union(
        _outcomes(at, trial, tests[name], comparison.methods[name], comparison.ks, largest)
        for at, (name, trial) in enumerate(trials.items())
    )
    summed = to_arrow(map_tables(outcomes.repartition("chunk").sortWithinPartitions("chunk"), add_up, _SUMS))
    return _totals((row["groups"], pickle.loads(row["data"])) for row in summed.to_pylist())


def _outcomes(
    position: int, trial: TrialModel, test: HeldOut, methods: list[str], ks: list[int], profile_bytes: int
) -> DataFrame:
    options, traits = trial.options, test.traits

    def score(recommender: Recommender, table: pa.Table) -> Iterator[pa.Table]:
        for kind in table["groups"].unique():
            rows = table.filter(pc.equal(table["groups"], kind)).sort_by(
                [("request_id", "ascending"), ("fingerprint", "ascending")]
            )
            found = outcomes_of(recommender, rows.combine_chunks(), options, methods, ks, traits)
            yield pa.table([found.group[:1], [position], [kind], [pickle.dumps(found)]], schema=_OUTCOMES)

    broadcast = Broadcast(trial.profiles.sparkSession, trial.catalogue)
    # Both are the same for every model, or their chunks would differ.
    cells, manifest = ks[-1] * len(ks) * 2, trial.manifest.model_copy(update={"profile_bytes": profile_bytes})
    stored = trial.profiles.drop("relevance_list")
    return map_requests(
        test.batch, stored, broadcast, manifest, cells, score, _OUTCOMES, options.exclude_chosen
    )


def _totals(parts: Iterable[tuple[str, Sums]]) -> dict[str, Sums]:
    totals: dict[str, Sums] = {}
    for kind, sums in parts:
        totals[kind] = totals[kind] + sums if kind in totals else sums
    return totals
