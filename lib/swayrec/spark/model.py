"""A published model version, as the Python API hands it out."""

import contextlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec.arrays.arrow import from_bytes
from swayrec.data.items import attribute_columns
from swayrec.data.manifest import Version, understanding
from swayrec.data.profiles import shards_of
from swayrec.errors import SettingsError, StoreError
from swayrec.learning.catalogue import Catalogue
from swayrec.learning.shared_model import SharedModel
from swayrec.parsing.cells import spellings
from swayrec.parsing.in_memory import parse_user_ids
from swayrec.parsing.requests import RequestParser
from swayrec.progress import Progress, Summary
from swayrec.serving import views
from swayrec.serving.local import Ids, LocalModel
from swayrec.serving.recommender import Recommender
from swayrec.settings import Settings
from swayrec.settings.checks import NO_REQUESTS, check_for
from swayrec.settings.loading import override
from swayrec.settings.recommend import Recommend
from swayrec.spark.failures import storage_errors
from swayrec.spark.inputs import Input, Inputs
from swayrec.spark.recommend.daily import daily_requests
from swayrec.spark.recommend.job import RecommendJob
from swayrec.spark.recommend.requests import check_requests
from swayrec.spark.shards import in_shards
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.output import Output, work_store
from swayrec.spark.store.upkeep import clean_up_work, only_warning
from swayrec.spark.validator import Validator
from swayrec.spark.views import view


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
            **options: Any of the `recommend` settings, as defaults for its calls. To cap by an attribute that the
                model did not learn from, name it here, as in `max_per={"artist": 2}`.

        Returns:
            A model that answers without Spark.

        Raises:
            InputError: `items`, `availability` or `groups` cannot be read, or `users` holds what is no id.
            SettingsError: An option is unknown or wrong.
            StoreError: This version has been cleaned up.
        """
        chosen = override(self.settings.recommend, options)
        inputs, catalogue = self._open(chosen, Validator(self.settings, self._progress))
        stored = self._stored
        if users is not None:
            ids = spellings(parse_user_ids(users))
            wanted = self._store.spark.createDataFrame(pa.table({"user_id": ids}))
            stored = stored.where(in_shards(shards_of(ids))).join(F.broadcast(wanted), "user_id", "left_semi")
        shared, groups = catalogue.shared, inputs.get("groups")
        profiles = shared.read_profiles(stored.toArrow())
        recommender = Recommender(catalogue, profiles, self._published.manifest)
        settings = self.settings.model_copy(update={"recommend": chosen})
        return LocalModel(recommender, settings, self._published, groups and groups.rows.toArrow())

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

    def _open(self, options: Recommend, validator: Validator) -> tuple[Inputs, Catalogue]:
        """Read `items` and `availability` afresh. Where they were DataFrames now out of reach, as at fit."""
        settings, manifest = self.settings, self._published.manifest
        attributes = list(dict.fromkeys([*settings.attributes, *options.max_per]))
        inputs = Inputs(self._store.spark, settings, attributes, self._frames)
        items, availability = validator.items(inputs), validator.availability(inputs)
        if items is None:
            if attributes != settings.attributes:
                raise SettingsError("inputs.items is missing: recommend.max_per names its columns.")
            items = self._items_at_fit
        items = items.select(["item_id", *attribute_columns(items)])
        if availability is None and manifest.has_availability and "availability" not in manifest.sources:
            availability = from_bytes(self._store.get_parts(self._published.run)["availability"])
        return inputs, Catalogue(self._shared, items, availability, attributes)

    def _job(self, requests: Any, batch: str, chosen: Recommend, validator: Validator) -> RecommendJob:
        with self._progress.step("Reading the model and the requests"):
            inputs, catalogue = self._open(chosen, validator)
            source = self._requests(requests, inputs, chosen)
            validator.groups(inputs, source)
            checked = check_requests(
                source, RequestParser.of(self.settings, chosen), validator, catalogue.availability is not None
            )
            return RecommendJob(self._store, self._published, self._stored, catalogue, chosen, checked, batch)

    def _requests(self, given: Any, inputs: Inputs, options: Recommend) -> Input:
        if given is None and options.day is not None:
            if (groups := inputs.get("groups")) is None:
                raise SettingsError("inputs.groups is missing: recommend.day asks for each of its groups.")
            given = daily_requests(groups.rows, options.day, self.settings.context)
        source = inputs.get("requests") if given is None else inputs.requests_from(given)
        if source is None:
            raise SettingsError(NO_REQUESTS)
        return source
