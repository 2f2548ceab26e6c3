"""Cut the logs into a training part and held-out choices. A row's side depends on its content alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from pyspark.sql import Column, Window
from pyspark.sql import functions as F

from swayrec.arrays.arrow import numbers
from swayrec.errors import InputError, SettingsError
from swayrec.parsing.times import micros
from swayrec.spark.inputs import Input
from swayrec.spark.inputs.members import chooser_key
from swayrec.spark.releases import to_arrow
from swayrec.spark.validator import Validator

_MINUTE = 60_000_000
_DRAWS = 1 << 30


@dataclass(frozen=True)
class Parts:
    by: str
    description: str
    training: dict[str, Input]
    test: Input
    cut: int | None = None  # the first moment of the test period

    @property
    def holds_out_solo_rows(self) -> bool:
        return "members" not in self.test.checked.columns


def split(
    logs: Mapping[str, Input], table: Input | None, validator: Validator, cut: int | None = None
) -> Parts:
    """The group log is held out from if there is one, and else the solo log. `cut` is that of an earlier split."""
    asked, seed = validator.settings.evaluate.split, validator.settings.evaluate.seed
    events = {name: log for name, log in logs.items() if name != "scores"}
    untimed = [log.label for log in events.values() if "time" not in log.checked.columns]
    by = "time" if asked.at else asked.by
    if by == "auto":
        by = "table" if table or not events else "group" if untimed else "time"
    if by == "table":
        if table is None:
            raise SettingsError(
                "inputs.test is missing: it holds the choices that a split by table tests on."
            )
        # A few test ratings may not span their scale.
        scale = next((log.feedback.scale for log in reversed(events.values()) if log.feedback.scale), None)
        if scale and table.feedback.weight:
            table = replace(table, feedback=table.feedback.model_copy(update={"scale": scale}))
        return Parts(by, f"the choices in {table.label}", dict(logs), table)
    if not events:
        raise SettingsError(f"evaluate.split: a split by {by} needs inputs.choices or inputs.group_choices.")

    name = "group_choices" if "group_choices" in events else "choices"
    if by == "time":
        if untimed:
            raise InputError(
                f"{untimed[0]}: it has no times, so it cannot be cut where the test period begins. "
                "Give it a time column, or use  evaluate: {split: {by: group}}"
            )
        return _by_time(logs, name, validator, cut)
    chooser = chooser_key(logs[name].checked)
    if by in ("last", "user"):
        return _for_each(logs, name, chooser, validator)
    if by == "group" and name == "group_choices":
        keys, what = [chooser], "groups"
    else:
        # Repeats of one choice stay together, or the training part would hold the answers.
        by, keys = "rows", [chooser, F.col("item_id").cast("string")]
        what = f"({'group' if name == 'group_choices' else 'user'}, item) pairs"
    held_out = F.pmod(F.xxhash64(F.lit(seed), *keys), F.lit(_DRAWS)) < int(asked.share * _DRAWS)
    return Parts(
        by,
        f"the choices of a random {asked.share * 100:g}% of the {what} (seed {seed})",
        {**logs, name: _where(logs[name], ~held_out)},
        _where(logs[name], held_out),
    )


def _for_each(logs: Mapping[str, Input], tested: str, chooser: Column, validator: Validator) -> Parts:
    """Each user, or each group of a group log, keeps at least one choice for training."""
    asked, seed, log = validator.settings.evaluate.split, validator.settings.evaluate.seed, logs[tested]
    who, share = "group" if tested == "group_choices" else "user", f"{asked.share * 100:g}%"
    order, is_placed = (
        [F.xxhash64(F.lit(seed), chooser, F.col("item_id").cast("string"))],
        F.col("item_id").isNotNull(),
    )
    is_counted = asked.by == "last" and "share" not in asked.model_fields_set
    description = f"the choices of a random {share} of each {who}'s items (seed {seed})"
    if asked.by == "last":
        if "time" not in log.checked.columns:
            raise InputError(
                f"{log.label}: it has no times, so no choice is the last. Use  evaluate: {{split: {{by: user}}}}"
            )
        order, is_placed = [F.desc("time"), *order], is_placed & F.col("time").isNotNull()
        last = (
            f"{share} of choices"
            if not is_counted
            else f"{asked.count} choices"
            if asked.count > 1
            else "choice"
        )
        description = f"each {who}'s last {last}"
    # Equal rows share a place, so that none is trained on and tested.
    own = Window.partitionBy(chooser, is_placed)
    placed = log.judged.withColumn("place", F.when(is_placed, F.dense_rank().over(own.orderBy(*order))))
    places = F.max("place").over(own)
    wanted = F.lit(asked.count) if is_counted else F.greatest(F.round(places * asked.share), F.lit(1))
    marked = placed.withColumn(
        "place", F.coalesce(F.col("place") <= F.least(wanted, places - 1), F.lit(False))
    )
    training, test = (
        replace(log, judged=marked.where(side).drop("place")) for side in (~F.col("place"), F.col("place"))
    )
    return Parts(asked.by, description, {**logs, tested: training}, test)


def _by_time(logs: Mapping[str, Input], tested: str, validator: Validator, cut: int | None) -> Parts:
    asked, zone = validator.settings.evaluate.split, validator.settings.context.timezone
    if cut is None:
        cut = micros(asked.at, zone) if asked.at else _last_share_begins(logs[tested], asked.share)
    time, training = F.col("time"), dict(logs)
    for name in sorted(logs.keys() - {"scores"}):
        # A row with no time may be of the test period. A bad one stays, to be reported.
        training[name] = _where(logs[name], F.coalesce(time < cut, F.col("problem").isNotNull()))
        if untimed := logs[name].rows.where(time.isNull()).count():
            validator.counts[f"{name.replace('_', ' ')} on neither side, for want of a time"] = untimed
    begins = datetime.fromtimestamp(cut / 1e6, ZoneInfo(zone))
    description = f"the choices from {begins:%Y-%m-%d %H:%M} ({zone}) on"
    return Parts("time", description, training, _where(logs[tested], time >= cut), cut)


def _last_share_begins(log: Input, share: float) -> int:
    """The whole minute that leaves nearest to `share` of the rows from it on, and some before it."""
    minute = F.floor(F.col("time") / _MINUTE).alias("minute")
    counted = to_arrow(log.rows.groupBy(minute).count().dropna()).sort_by("minute")
    if counted.num_rows < 2:
        raise InputError(
            f"{log.label}: its rows have fewer than two different times, so it cannot be split by time. "
            "Use  evaluate: {split: {by: group}}"
        )
    before = np.cumsum(numbers(counted["count"]))
    last_trained_on = np.argmin(np.abs(before[:-1] - (1 - share) * before[-1]))
    return int(numbers(counted["minute"])[last_trained_on + 1]) * _MINUTE


def _where(log: Input, condition: Column) -> Input:
    return replace(log, judged=log.judged.where(condition))
