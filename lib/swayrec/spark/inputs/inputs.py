"""All the inputs of one job."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from swayrec.data.feedback import Feedback, Scale
from swayrec.errors import InputError, located, suggest
from swayrec.parsing.column_names import mapping_for, matches, refuse_misspelt
from swayrec.parsing.input_columns import OUR_COLUMNS, columns_of, features_of, header_names
from swayrec.parsing.requests import mapping_in_a_call, nested_columns
from swayrec.settings import Settings
from swayrec.settings.checks import FACTORS
from swayrec.settings.inputs import Source
from swayrec.spark.failures import unreadable_file
from swayrec.spark.file_system import input_path
from swayrec.spark.files import list_files
from swayrec.spark.inputs import schemas
from swayrec.spark.inputs.app_ratings import NO_FILES, joint_checkpoint, split_checkpoint, with_app_ratings
from swayrec.spark.inputs.formats.memory import read_frame
from swayrec.spark.inputs.input import Checkpoint, Input, NotAppendOnly
from swayrec.spark.inputs.members import read_groups
from swayrec.spark.inputs.ratings import with_feedback
from swayrec.spark.inputs.raw_table import RawTable
from swayrec.spark.inputs.reading import Reading
from swayrec.spark.inputs.snapshot import Snapshot, Untracked, take_snapshot
from swayrec.spark.inputs.usual_names import find_usual
from swayrec.spark.inputs.viewing_log import split_log

IN_LOG = ("choices", "group_choices")
EVENTS = (*IN_LOG, "log", "test")
_ADDED_TO = (*IN_LOG, "log", "scores")


class Inputs:
    """Opens each input once, when first asked for it. One of `frames` stands in for the input of its name."""

    def __init__(
        self, spark: SparkSession, settings: Settings, attributes: Sequence[str], frames: Mapping[str, Any]
    ) -> None:
        """`attributes` are the columns of `items` to read."""
        self._spark, self._sources, self._context = spark, settings.inputs, settings.context
        self._attributes, self._preferences = attributes, settings.preferences
        self._min_weight = settings.min_weight  # only keeps a passing viewer in `log` out of the group
        self._frames = {name: frame for name, frame in frames.items() if frame is not None}
        for name in self._frames.keys() - OUR_COLUMNS.keys():
            raise InputError(f"there is no input {name!r}. {suggest(name, OUR_COLUMNS)}")
        self._stored: dict[str, tuple[Snapshot, RawTable]] = {}
        self._opened: dict[str, Input] = {}
        self._usual: dict[str, tuple[dict[str, str], list[str]]] = {}

    def under(self, settings: Settings) -> "Inputs":
        """As other settings read them. What is open already is not opened again, so both see the same rows."""
        other = Inputs(self._spark, settings, settings.attributes, self._frames)
        for name, (snapshot, table) in self._stored.items():
            if dict(self.source(name), columns=None) == dict(other.source(name), columns=None):
                other._stored[name] = snapshot, table.with_fields(other._named(name))
        return other

    def has(self, name: str) -> bool:
        source = self.source(name)
        return name in self._frames or bool(source.path or source.table) or self._is_in_log(name)

    def get(self, name: str) -> Input | None:
        found = self._get(name)
        return self._with_ratings(found, NO_FILES) if found and name == "choices" else found

    def _get(self, name: str) -> Input | None:
        if name not in self._opened and self.has(name):
            if self._is_in_log(name) and (log := self.get("log")):
                self._opened[name] = split_log(log, self._min_weight)[name]
            else:
                with _located(self._label(name)):
                    snapshot, table = self._open(name)
                    checkpoint = snapshot.checkpoint if name in _ADDED_TO else None
                    self._opened[name] = replace(self._read(name, table), checkpoint=checkpoint)
        return self._opened.get(name)

    def appended_since(
        self, name: str, checkpoint: Checkpoint | None, earlier: Feedback | None = None
    ) -> Input:
        """Only the rows appended since `checkpoint`, under the checkpoint of the whole input as it is now.

        Their weights are judged together with those of the `earlier` rows.
        """
        if name != "choices":
            return self._appended_since(name, checkpoint, earlier)
        of_log, of_ratings = split_checkpoint(checkpoint)
        return self._with_ratings(self._appended_since(name, of_log, earlier), of_ratings)

    def _with_ratings(self, log: Input, since: Checkpoint | None) -> Input:
        """The folder of `ratings` is missing or empty until somebody rates."""
        if not self.has("ratings") or (self.source("ratings").path and not self._has_rating_files):
            if since != NO_FILES:
                raise NotAppendOnly("the files of inputs.ratings were removed.")
            return log
        with _located(self._label("ratings")):
            snapshot, whole = self._open("ratings")
            added = whole if since == NO_FILES else snapshot.read_since(since or {})
            log = replace(log, checkpoint=joint_checkpoint(log.checkpoint, snapshot.checkpoint))
            if added is None:
                return log
            return with_app_ratings(
                log, self._read("ratings", added), lambda: self._get("choices") or log, self._min_weight
            )

    @cached_property
    def _has_rating_files(self) -> bool:
        return bool(list_files(self._spark, self._as_found("ratings").path or "", may_be_absent=True))

    def _appended_since(self, name: str, checkpoint: Checkpoint | None, earlier: Feedback | None) -> Input:
        if self._is_in_log(name):
            return split_log(self._appended_since("log", checkpoint, earlier), self._min_weight)[name]
        if not self.has(name):
            raise NotAppendOnly(f"inputs.{name} is no longer given.")
        with _located(self._label(name)):
            snapshot, whole = self._open(name)
            if checkpoint is None:
                raise NotAppendOnly("there is no record of which rows were read before.")
            added = snapshot.read_since(checkpoint)
            if added and name in ("log", "groups"):
                raise NotAppendOnly("its new rows may add members to a group that was read before.")
            table = whole.without_rows()
            table = table.followed_by(added.with_fields(self._named(name))) if added else table
            return replace(self._read(name, table, earlier=earlier), checkpoint=snapshot.checkpoint)

    def requests_from(self, frame: Any) -> Input:
        label = Source().label("requests")
        with _located(label):
            table = read_frame(self._spark, frame, nested=nested_columns(self.source("requests")))
            table = table.with_fields(self._named("requests"))
            return self._read(
                "requests", table, label, mapping_in_a_call(table.names, self.source("requests"))
            )

    def source(self, name: str) -> Source:
        return getattr(self._sources, name) or Source()

    def _label(self, name: str) -> str:
        return (Source() if name in self._frames else self.source(name)).label(name)

    def _is_in_log(self, name: str) -> bool:
        return name in IN_LOG and name not in self._frames and self.has("log")

    def _features(self, name: str) -> list[str]:
        return features_of(name, self._attributes, self._context)

    def _open(self, name: str) -> tuple[Snapshot, RawTable]:
        if name not in self._stored:
            source, known = self._as_found(name), [*OUR_COLUMNS[name], *self._features(name)]
            refuse_misspelt(source.columns, known)
            snapshot: Snapshot
            if name in self._frames:
                nested = nested_columns(source) if name == "requests" else ()
                snapshot = Untracked(read_frame(self._spark, self._frames[name], nested=nested))
            else:
                source.require_present(name)
                wanted = header_names(name, source, self._features(name))
                snapshot = take_snapshot(self._spark, source, wanted)
            self._stored[name] = snapshot, snapshot.read().with_fields(self._named(name))
        return self._stored[name]

    def _named(self, name: str) -> list[str]:
        """The columns that the settings name, any of which may be a nested field."""
        return [*filter(None, self.source(name).columns.values()), *self._features(name)]

    def _as_found(self, name: str) -> Source:
        """With a path that the driver and Spark take for the same place."""
        source = self.source(name)
        return (
            source.model_copy(update={"path": input_path(self._spark, source.path)})
            if source.path
            else source
        )

    def _read(
        self,
        name: str,
        table: RawTable,
        label: str = "",
        mapping: Mapping[str, str | None] | None = None,
        earlier: Feedback | None = None,
    ) -> Input:
        if mapping is None:
            mapping = self._mapping(name, table)
        usual, doubts = self._usual_columns(name, mapping)
        opened = self._read_rows(name, self._reading(name, table, {**mapping, **usual}, label))
        if name not in EVENTS:
            return opened
        opened = replace(opened, feedback=opened.feedback.model_copy(update={"doubts": doubts}))
        wanted = self._preferences
        kind = wanted.feedback
        if (
            kind == "auto"
            and (wanted.rating_scale or wanted.model_class.predicts_ratings)
            and name in ("choices", "log")
        ):
            kind = "ratings"
        scale = wanted.rating_scale and Scale(*wanted.rating_scale)
        return with_feedback(opened, kind, scale, earlier.rows_by_weight if earlier else {})

    def _mapping(self, name: str, table: RawTable) -> dict[str, str | None]:
        """A frame that already has our name for a column needs no mapping of it."""
        is_ours = set(table.names) if name in self._frames else set()
        as_spark_ml = (
            {name.replace("_factors", "_id"): "id", "factors": "features"} if name in FACTORS else {}
        )
        usual = {ours: theirs for ours, theirs in as_spark_ml.items() if not matches(ours, table.names)}
        return mapping_for(table.names, usual) | {
            ours: theirs
            for ours, theirs in self.source(name).columns.items()
            if ours not in is_ours or not theirs or matches(theirs, table.names)
        }

    def _usual_columns(
        self, name: str, mapping: Mapping[str, str | None]
    ) -> tuple[dict[str, str], list[str]]:
        """Judged on the whole log, so that its new rows are read as its old ones were."""
        if name in EVENTS and name not in self._usual:
            whole = self._open(name)[1]
            self._usual[name] = find_usual(lambda added: self._reading(name, whole, {**mapping, **added}))
        return self._usual.get(name, ({}, []))

    def _reading(
        self, name: str, table: RawTable, mapping: Mapping[str, str | None], label: str = ""
    ) -> Reading:
        columns = columns_of(name, table.names, mapping, self._attributes, self._context, table.refusals)
        return Reading(label or self._label(name), table, columns, self.source(name), self._context)

    def _read_rows(self, name: str, reading: Reading) -> Input:
        def groups() -> Input | None:
            return self.get("groups")

        readers: dict[str, Callable[[], Input]] = {
            "choices": lambda: schemas.read_choices(reading),
            "group_choices": lambda: schemas.read_group_choices(reading, groups),
            "ratings": lambda: schemas.read_app_ratings(reading),
            "log": lambda: schemas.read_log(reading),
            "test": lambda: schemas.read_test(reading, groups),
            "groups": lambda: read_groups(reading),
            "items": lambda: schemas.read_items(reading, self._attributes),
            "availability": lambda: schemas.read_availability(reading),
            "scores": lambda: schemas.read_scores(reading),
            "user_factors": lambda: schemas.read_factors(reading, "user_id"),
            "item_factors": lambda: schemas.read_factors(reading, "item_id"),
            "requests": lambda: schemas.read_requests(reading, groups),
            "users": lambda: schemas.read_users(reading),
        }
        return readers[name]()


@contextlib.contextmanager
def _located(label: str) -> Iterator[None]:
    """Also for what Spark cannot read."""
    try:
        with located(label):
            yield
    except InputError:
        raise
    except PySparkException as error:
        cause = unreadable_file(error) or str(error).partition("\n")[0]
        raise InputError(f"{label}: Spark cannot read it. {cause}") from error
    except Exception as error:  # Py4J passes on a damaged file's error without a type of Spark's
        if not (damage := unreadable_file(error)):
            raise
        raise InputError(f"{label}: {damage}") from error
