"""Rolling back, cleaning up and forgetting."""

import contextlib
import json
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.data.contexts import CONTEXT_CODES
from swayrec.data.manifest import Version
from swayrec.progress import Progress
from swayrec.spark.releases import from_arrow, to_arrow
from swayrec.spark.shards import in_shards, shard_of
from swayrec.spark.sql_text import literal, literals
from swayrec.spark.store.mentions import likely_mentioned, mentions, row_mentions
from swayrec.spark.store.model_store import Store, run_prefix
from swayrec.spark.store.table import Table


def clean_up(store: Store, history: list[Version], now: datetime | None = None) -> None:
    """Drop the versions past `keep_versions`, and failed runs' leftovers, once they reach the minimum age.

    A version's age counts from when it was replaced: the last moment at which a job could have loaded it.
    """
    cutoff = (now or datetime.now(UTC)) - timedelta(days=store.settings.min_age_days)
    if history[0].published > cutoff:
        return
    history = store.history()  # another run may have published since
    newest = list(dict.fromkeys(version.run for version in reversed(history)))[: store.settings.keep_versions]
    newest.append(
        max(history, key=lambda version: version.number).run
    )  # it has the guide's past: see past.py
    in_use = [version.run for version, successor in pairwise(history) if successor.published > cutoff]
    if expired := {version.run for version in history} - {*newest, *in_use}:
        store.versions.delete(f"run IN ({literals(expired)}) AND step <= {history[-1].step}")
        history = store.history()  # a rollback may have come in between
    kept = literals({version.run for version in history})
    for table in store.run_tables:
        table.delete(f"run NOT IN ({kept}) AND run < {literal(run_prefix(cutoff))}")
    for table in (store.versions, *store.run_tables):
        table.vacuum()


@contextlib.contextmanager
def only_warning(store: Store, progress: Progress) -> Iterator[None]:
    """For cleaning up after the result is published. Failing would only cost the morning its recommendations."""
    try:
        yield
    except Exception as error:
        cause = str(error).partition("\n")[0][:300]
        progress.warn(f"Old rows in {store.label} were not cleaned up. The next run tries again. {cause}")


def forget(store: Store, user_ids: Collection[str], work: Store | None = None) -> int:
    """Returns how many of the users were in a kept version. `work` is where `recommend` has been writing."""
    store.version()
    if not (ids := sorted({*user_ids})):
        return 0
    # The list comes first: a fit that is running looks at it again after it has written its rows.
    users = from_arrow(store.spark, pa.table({"user_id": ids})).coalesce(1)
    store.forgotten.write(users)
    found = erase_users(store, users)
    for each in filter(None, (store, work)):
        each.scratch.delete("true")  # packed, so not searchable; a running job has its rows pinned
    if work:
        _erase_rejects(work, users)
        clean_up_work(work)
    history = store.history()
    for run, manifest in {version.run: version.manifest for version in history}.items():
        # A warning may give an id as its example.
        if (notes := [note for note in manifest.notes if not mentions(note, ids)]) != manifest.notes:
            store.amend(run, manifest.model_copy(update={"notes": notes}))
    clean_up(store, history)
    return found


def erase_users(store: Store, users: DataFrame) -> int:
    """Returns how many of them had rows."""
    shards = to_arrow(users.select(shard_of(F.col("user_id"))).distinct())[0].to_pylist()
    held = store.profiles.read().where(in_shards(shards)).join(F.broadcast(users), "user_id", "left_semi")
    if ids := to_arrow(held.select("user_id").distinct())[0].to_pylist():
        listed = literal(json.dumps(ids))  # one literal parses at once, where thousands take minutes
        gone = f"SELECT explode(from_json({listed}, 'array<string>')) AS user_id"
        name, of_groups = store.profiles.sql_name, f"context >= {CONTEXT_CODES}"
        if not held.where(
            of_groups
        ).isEmpty():  # first, since only their own rows tell which groups were theirs
            theirs = f"SELECT DISTINCT context FROM {name} JOIN ({gone}) USING (user_id) WHERE {of_groups}"
            _delete_matching(store.profiles, theirs, "context", f"kept.{of_groups}")
        _delete_matching(store.profiles, gone, "user_id", in_shards(shards))
    _erase_rejects(store, users)
    return len(ids)


def _delete_matching(table: Table, query: str, column: str, among: str) -> None:
    table.run(
        f"MERGE INTO {table.sql_name} AS kept USING ({query}) AS gone "
        f"ON {among} AND kept.{column} = gone.{column} WHEN MATCHED THEN DELETE"
    )


def _erase_rejects(store: Store, users: DataFrame) -> None:
    if store.rejects.exists() and (named := likely_mentioned(users, store.rejects.read())):
        store.rejects.delete(row_mentions(named))


def clean_up_work(work: Store, but: str = "") -> None:
    """Drop what `recommend` left beside the output, once it has reached the minimum age. The run `but` stays."""
    if work.versions.exists():  # it is a model's own place, which `clean_up` looks after
        return
    cutoff = datetime.now(UTC) - timedelta(days=work.settings.min_age_days)
    for table in (work.scratch, work.rejects):
        if table.exists() and table.created <= cutoff:
            table.delete(f"run < {literal(run_prefix(cutoff))} AND run != {literal(but)}")
            table.vacuum()
