"""A published model version, as the Python API hands it out."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import from_bytes
from swayrec.data.anchors import anchors_in
from swayrec.data.items import attribute_columns
from swayrec.data.manifest import Version, understanding
from swayrec.data.profiles import shards_of
from swayrec.errors import InputError, SettingsError, StoreError, located
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.shared_model import SharedModel
from swayrec.parsing.cells import spellings
from swayrec.parsing.in_memory import parse_ids
from swayrec.parsing.requests import RequestParser
from swayrec.parsing.user_columns import RawColumns
from swayrec.progress import Progress, Summary
from swayrec.serving import views
from swayrec.serving.directory import InMemory
from swayrec.serving.export.contents import files_of
from swayrec.serving.local import Ids, LocalModel
from swayrec.serving.recommender import Recommender
from swayrec.serving.rows import shown_columns
from swayrec.serving.rule_book import RuleBook, item_columns_of
from swayrec.settings import Settings
from swayrec.settings.checks import NO_REQUESTS, check_for
from swayrec.settings.inputs import Source
from swayrec.settings.loading import override
from swayrec.settings.recommend import Recommend
from swayrec.settings.rules import Rule
from swayrec.spark.export import write_export
from swayrec.spark.failures import storage_errors
from swayrec.spark.inputs import Input, Inputs
from swayrec.spark.inputs.app_ratings import ratings_read
from swayrec.spark.listing import read_listing
from swayrec.spark.recommend.daily import daily_requests
from swayrec.spark.recommend.history import PastBatches
from swayrec.spark.recommend.job import RecommendJob
from swayrec.spark.recommend.requests import check_requests, for_parser, rules_in
from swayrec.spark.releases import from_arrow, to_arrow
from swayrec.spark.shards import in_shards
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.output import Output, work_store
from swayrec.spark.store.upkeep import clean_up_work, only_warning
from swayrec.spark.validator import Validator
from swayrec.spark.views import similar_view, view

NO_HISTORY = (
    "`rotation` and `take_turns` found no batch before {!r} in the output. A batch is not its own history, so give "
    "each run's a new name, such as the date."
)


class Model:
    """One version of a model, from `fit`, `update`, `load` or `rollback`.

    Attributes:
        version: Its number.
        settings: The settings in force: those it was stored with, and yours for the rest.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        version: Version,
        frames: Mapping[str, Any],
        progress: Progress | None,
    ) -> None:
        self._store, self._published, self._frames = store, version, frames
        self._progress = progress or Progress()
        self.settings = settings.as_fitted(version.manifest.settings)
        self.version = version.number

    def __repr__(self) -> str:
        return str(self.summary)

    @property
    def summary(self) -> Summary:
        """Its `counts`, and `notes` on what was made of the logs."""
        manifest = self._published.manifest
        headline = f"Model version {self.version} ({self.settings.preferences.model}) at {self._store.label}."
        tuned = ", ".join(f"{name} {value:.3g}" for name, value in manifest.tuned.items())
        counts = {**manifest.counts, "depth of relevance lists": manifest.depth}
        notes = understanding(manifest.feedback, manifest.habits, self.settings.recommend.exclude_chosen)
        return Summary(
            headline, dict(counts), [*notes, *manifest.notes, *([f"Learned: {tuned}."] if tuned else [])]
        )

    @storage_errors()
    def recommend(
        self, requests: Any = None, k: int | None = None, *, batch: str = "default", **options: Any
    ) -> DataFrame:
        """Lists for many groups, as a DataFrame. The requests are checked at once, and nothing is written.

        Args:
            requests: A Spark, pandas or Arrow table with the columns of the `requests` input. By default, that input.
            k: The length of a list. By default, `recommend.k`.
            batch: The value of the column `batch`.
            **options: Any of the `recommend` settings, such as `method="lm"` or `explain=True`.

        Returns:
            A lazy Spark DataFrame with the output table's columns.

        Raises:
            InputError: The requests lack a column, too many are bad, or a request_id repeats.
            SettingsError: An option is unknown or wrong.
            StoreError: This version has been cleaned up.
        """
        chosen = override(self.settings.recommend, options, k)
        return self._job(requests, batch, chosen, Validator(self.settings, self._progress)).recommendations()

    @storage_errors()
    def write_recommendations(
        self, requests: Any = None, *, batch: str = "default", **options: Any
    ) -> Summary:
        """The recommend job: rank, check the result against the guards, and write it to the output table.

        Args:
            requests: A Spark, pandas or Arrow table with the columns of the `requests` input. By default, that input.
            batch: The batch of the output table that this run replaces. Other batches stay.
            **options: Any of the `recommend` settings, such as `method="lm"` or `explain=True`.

        Returns:
            A summary, with the numbers of requests, rows and unknown members in its `counts`.

        Raises:
            InputError: The requests lack a column, too many are bad, or a request_id repeats.
            SettingsError: An option is unknown or wrong.
            StoreError: This version has been cleaned up, or the output cannot be written.
        """
        settings = self.settings.model_copy(update={"recommend": override(self.settings.recommend, options)})
        check_for("recommend", settings, [*self._frames, *(["requests"] if requests is not None else [])])
        output = Output(self._store.spark, self.settings.output)
        output.table.exists()  # refuses somebody else's table before the work starts
        work = self._work_store()
        validator = Validator(self.settings, self._progress, work)
        summary = self._job(requests, batch, settings.recommend, validator).publish(output, work, validator)
        with only_warning(work, self._progress):
            clean_up_work(work, but=validator.run)
        return summary

    def _work_store(self) -> Store:
        """Beside the output or, for a job that may write to nothing there but the output, in the model."""
        work = work_store(self._store, self.settings.output)
        try:
            work.prepare_scratch()
        except StoreError as error:
            with contextlib.suppress(StoreError):
                if not self.settings.output.work.model_fields_set:
                    self._store.prepare_scratch()
                    return self._store
            raise StoreError(f"{error}\nrecommend works there. Name another place in output.work.") from error
        return work

    @storage_errors()
    def local(self, users: Ids | None = None, **options: Any) -> LocalModel:
        """Bring the model into this process's memory, with the catalogue as it is now.

        Args:
            users: The id or ids of the users to bring. By default, everyone. The others are strangers to it.
            **options: Any of the `recommend` settings, as defaults for its calls. With `rotation` or `take_turns`,
                the groups' last lists are brought from the output table too.

        Returns:
            A model that answers without Spark.

        Raises:
            InputError: `items`, `availability` or `groups` cannot be read, or `users` holds what is no id.
            SettingsError: An option is unknown or wrong.
            StoreError: This version has been cleaned up.
        """
        chosen = override(self.settings.recommend, options)
        inputs = self._inputs()
        catalogue = self._catalogue(inputs, Validator(self.settings, self._progress), None)
        stored = self._stored
        if users is not None:
            ids = spellings(parse_ids(users))
            wanted = from_arrow(self._store.spark, pa.table({"user_id": ids}))
            stored = stored.where(in_shards(shards_of(ids))).join(F.broadcast(wanted), "user_id", "left_semi")
        shared, groups = catalogue.shared, inputs.get("groups")
        profiles = shared.read_profiles(to_arrow(stored))
        recommender = Recommender(catalogue, profiles, self._published.manifest)
        settings = self.settings.model_copy(update={"recommend": chosen})
        past = self._past(chosen, None)
        history = past.in_memory(chosen.lists_remembered) if past else None
        return LocalModel(
            recommender,
            settings,
            self._published,
            InMemory(to_arrow(groups.rows) if groups else None),
            history,
        )

    @storage_errors()
    def export(self, folder: str | PathLike[str], columns: Sequence[str] | str = ()) -> Summary:
        """Write a folder that `load_local` and `swayrec serve` open with no Spark. It replaces one that is there.

        Args:
            folder: A folder that the driver and the executors share, such as a volume.
            columns: Columns of `items` to hold and show, beside the titles and `output.item_columns`. The attributes,
                and the columns that the settings' rules read, are held too, and are not shown.

        Returns:
            A summary, with the numbers of users, items and bytes in its `counts`.

        Raises:
            InputError: `items`, `availability` or `groups` cannot be read.
            SettingsError: A column or a rule is wrong.
            StoreError: This version has been cleaned up, or the folder holds something else or cannot be written.
        """
        settings, manifest, options = self.settings, self._published.manifest, self.settings.recommend
        details = [
            *dict.fromkeys(
                [
                    "title",
                    *settings.output.item_columns,
                    *([columns] if isinstance(columns, str) else columns),
                ]
            )
        ]
        with self._progress.step("Reading the catalogue"):
            inputs, held = (
                self._inputs(),
                {*details, *settings.attributes, *options.max_per, *item_columns_of(options.rules)},
            )
            catalogue = self._catalogue(inputs, Validator(settings, self._progress), held)
            with located("columns", SettingsError):
                [*map(catalogue.cells, details)]
            self._review(catalogue, options.rules)
        with self._progress.step("Writing the export"):
            groups, size = inputs.get("groups"), manifest.counts["profiles"] * (manifest.profile_bytes + 200)
            files = files_of(catalogue, settings, self._published, details, ratings_read(manifest))
            written = write_export(
                str(folder),
                files,
                self._stored,
                groups.rows if groups else None,
                self._store.forgotten_users(),
                size,
            )
        counts = {
            "users at the fit": manifest.counts["users with preferences"],
            "items": len(catalogue),
            "bytes": written,
        }
        return Summary(f"Exported model version {self.version} to {folder}.", dict(counts))

    @storage_errors()
    def similar(self, k: int | None = None, *, rules: Any = None) -> DataFrame:
        """For every item of the catalogue, the items most like it: by who chooses them, and by their attributes.

        Args:
            k: The most items to list for each. By default, `recommend.k`.
            rules: Rules to add to the settings'. Those with `only` or `never` and no `when` apply.

        Returns:
            A lazy Spark DataFrame of source_id, rank, item_id, and a score over 0 and up to 1.

        Raises:
            InputError: `items` cannot be read.
            SettingsError: A rule is wrong.
            StoreError: This version has been cleaned up.
        """
        chosen = override(self.settings.recommend, {"rules": rules}, k)
        kept = [rule for rule in chosen.rules if not rule.request_columns]
        catalogue = self._catalogue(
            self._inputs(), Validator(self.settings, self._progress), item_columns_of(kept)
        )
        self._review(catalogue, kept)
        return similar_view(self._store.spark, catalogue, chosen.k, kept)

    @property
    def preferences(self) -> DataFrame:
        """Each user's profiles: user_id, the dimensions, attribute, value and preference; under `blend` also log."""
        return self._view(views.preferences, "chosen", "relevance_list")

    @property
    def influences(self) -> DataFrame:
        """Each user's say: user_id, the dimensions, influence, sway (before its power), group_choices and credit."""
        return self._view(views.influences, "features", "sums", "chosen", "relevance_list")

    @property
    def relevance_lists(self) -> DataFrame:
        """Each user's stored best items: user_id, the dimensions, rank, item_id and score."""
        return self._view(views.relevance_lists, "chosen")

    @storage_errors()
    def _view(self, rows_of: views.Rows, *unused: str) -> DataFrame:
        catalogue = Catalogue(self._shared, self._items_at_fit)
        return view(self._stored.drop(*unused), catalogue, self._published.manifest, rows_of)

    @property
    def _stored(self) -> DataFrame:
        # Rows that were cleaned up would read as users without preferences.
        return self._store.get(self._store.profiles, self._store.version(self.version).run)

    @cached_property
    def _shared(self) -> SharedModel:
        return SharedModel.from_parts(
            self.settings, self._store.get_parts(self._published.run, but="availability")
        )

    @property
    def _items_at_fit(self) -> pa.Table:
        return self._shared.items.described_items(self._published.manifest.id_type("item_id"))

    def _inputs(self) -> Inputs:
        return Inputs(self._store.spark, self.settings, self.settings.attributes, self._frames)

    def _catalogue(self, inputs: Inputs, validator: Validator, others: Collection[str] | None) -> Catalogue:
        """Read `items` and `availability` afresh. Where they were DataFrames now out of reach, as at fit."""
        manifest, run, source = self._published.manifest, self._published.run, inputs.get("items")
        others = None if others is None else {*others, *self.settings.output.item_columns}
        known = anchors_in(self._store.get_parts(run, only=["anchors"])) if source and source.vectors else {}
        items, availability, columns, anchors = read_listing(validator, inputs, others, known)
        for name in (name for name, each in anchors.items() if each is not known.get(name)):
            raise InputError(
                f"{columns['items'].label}: {name!r} does not hold vectors like those at the fit. Fit again."
            )
        titles = ["title"] * (
            items is not None and "title" in items.column_names and (others is None or "title" in others)
        )
        items = (
            self._items_at_fit
            if items is None
            else items.select(["item_id", *attribute_columns(items), *titles])
        )
        if availability is None and manifest.has_availability and "availability" not in manifest.sources:
            availability = from_bytes(self._store.get_parts(run)["availability"])
            label = "inputs.availability (a DataFrame at the fit)"
            columns["availability"] = RawColumns(
                label, manifest.window_columns, {}, Source(), "Pass it to `load` again."
            )
        shown = self.settings.output.item_columns
        catalogue = Catalogue(
            self._shared, items, availability, columns if others is None or others else None, shown
        )
        with located("output.item_columns", SettingsError):
            shown_columns(catalogue)
        return catalogue

    def _review(self, catalogue: Catalogue, rules: Sequence[Rule]) -> None:
        for message in RuleBook(catalogue, rules).review(rules):
            self._progress.warn(message)

    def _past(self, options: Recommend, batch: str | None) -> PastBatches | None:
        place = self.settings.output
        if not options.lists_remembered or not (place.path or place.table):
            return None
        return PastBatches.before(
            Output(self._store.spark, place), batch, self.version, options.lists_remembered
        )

    def _job(self, requests: Any, batch: str, chosen: Recommend, validator: Validator) -> RecommendJob:
        with self._progress.step("Reading the model and the requests"):
            inputs, parser = (
                self._inputs(),
                RequestParser.of(self.settings, chosen, self._shared.preferences.scale),
            )
            source = for_parser(self._requests(requests, inputs, chosen), parser)
            rules = [*chosen.rules, *rules_in(source)]
            catalogue = self._catalogue(inputs, validator, item_columns_of(rules) | {*chosen.max_per})
            catalogue.caps(chosen.max_per)  # refuses an unknown column here, and not on the executors
            self._review(catalogue, rules)
            validator.groups(inputs, source)
            checked = check_requests(source, parser, validator, catalogue.availability is not None)
            if past := self._past(chosen, batch):
                checked = past.added_to(checked, chosen.lists_remembered)
            if chosen.lists_remembered and "shown" not in checked.schema.names:
                self._progress.warn(NO_HISTORY.format(batch))
            number = past.number if past else None
            return RecommendJob(
                self._store, self._published, self._stored, catalogue, chosen, checked, batch, number
            )

    def _requests(self, given: Any, inputs: Inputs, options: Recommend) -> Input:
        if given is None and options.day is not None:
            if (groups := inputs.get("groups")) is None:
                raise SettingsError("inputs.groups is missing: recommend.day asks for each of its groups.")
            given = daily_requests(groups.rows, options.day, self.settings.context)
        source = inputs.get("requests") if given is None else inputs.requests_from(given)
        if source is None:
            raise SettingsError(NO_REQUESTS)
        return source
