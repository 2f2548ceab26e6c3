"""Whether inputs are good enough to go on: bad rows, inputs that do not meet, and inputs that shrank."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from swayrec.errors import InputError
from swayrec.progress import Progress
from swayrec.settings import Settings
from swayrec.spark.inputs import Input, Inputs
from swayrec.spark.releases import to_arrow
from swayrec.spark.store.model_store import Store, new_run

_FORCE = "To go on all the same, pass --force or set guards.{}."
_TOO_FEW_TO_JUDGE = 20


@dataclass
class Validator:
    """One run's checks and counts. Bad rows go to the store's `rejects`, if there is a store to write to."""

    settings: Settings
    progress: Progress = field(default_factory=Progress)
    store: Store | None = None
    run: str = field(default_factory=new_run)
    counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def bad_rows(self, name: str, source: Input, problems: Mapping[str | None, int]) -> None:
        """`problems` has the number of rows with each, and of good rows under None."""
        reasons = {reason: count for reason, count in problems.items() if reason and count}
        if not reasons:
            return
        source.raise_if_fatal(reasons)
        bad, total = sum(reasons.values()), sum(problems.values())
        self.counts[f"bad rows in {name}"] = bad
        message = f"{source.label}: {bad:,} of {total:,} rows are bad: "
        message += "; ".join(f"{reason} ({count:,})" for reason, count in sorted(reasons.items()))
        if self.store:
            self.store.put_rejects(self.run, source.rejects.select(F.lit(name).alias("input"), "*"))
            message += f". They are in {self.store.rejects.label}, under run {self.run}"
        if bad > self.settings.inputs.max_bad_share * total:
            example = source.rejects.select(F.substring("row", 1, 300)).take(1)[0][0]
            raise InputError(
                f"{message}. One is {example}\nThat is over inputs.max_bad_share "
                f"({self.settings.inputs.max_bad_share:g}), so nothing was published."
            )
        self.progress.warn(f"{message}.")

    def mismatch(self, part: int, whole: int, message: str, fatal: bool = True) -> None:
        """Warn when most of something does not meet the other inputs; stop when next to none of it does."""
        message = f"{part:,} of {whole:,} {message}"
        is_nearly_all = whole >= _TOO_FEW_TO_JUDGE and part >= 0.99 * whole
        if fatal and is_nearly_all and self.settings.guards.stop_on_mismatch:
            raise InputError(f"{message} Nothing was published. {_FORCE.format('stop_on_mismatch: false')}")
        if part > whole / 2:
            self.progress.warn(message)

    def shrinkage(self, what: str, now: int, before: int) -> None:
        least = self.settings.guards.min_share_of_previous * before
        if now < least and (now == 0 or before >= _TOO_FEW_TO_JUDGE):
            raise InputError(
                f"{what}: {now:,} now, against {before:,} last time. The last result stays in place. "
                + _FORCE.format("min_share_of_previous: 0")
            )

    def collect(self, name: str, source: Input, limit: int) -> pa.Table:
        """The good rows of an input that the driver holds whole."""
        table = to_arrow(source.checked.limit(limit + 1))
        if table.num_rows > limit:
            raise InputError(f"{source.label}: over {limit:,} rows, which is the limit.")
        problems = pc.value_counts(table["problem"]).to_pylist()
        self.bad_rows(name, source, {problem["values"]: problem["counts"] for problem in problems})
        return table.filter(table["problem"].is_null()).drop_columns("problem")

    def groups(self, inputs: Inputs, user: Input) -> None:
        """Count the bad rows of `groups`, if `user` names groups by id."""
        if "group_id" in user.checked.columns and (source := inputs.get("groups")):
            self.bad_rows(
                "groups", source, dict(map(tuple, source.checked.groupBy("problem").count().collect()))
            )
