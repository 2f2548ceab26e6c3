"""A published model version, as the Python API hands it out."""

import contextlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from swayrec import views
from swayrec.catalogue import Catalogue
from swayrec.cluster.shards import in_shards
from swayrec.columns import from_bytes
from swayrec.errors import SettingsError, StoreError
from swayrec.failures import storage_errors
from swayrec.inputs import Input, Inputs
from swayrec.items.book import attribute_columns
from swayrec.profiles import Profiles, shards_of
from swayrec.progress import Progress, Summary
from swayrec.screening import Screening
from swayrec.serving.bulk import check_requests
from swayrec.serving.daily import daily_requests
from swayrec.serving.job import Serving
from swayrec.serving.local import Id, LocalModel
from swayrec.serving.recommender import Recommender
from swayrec.settings import Settings
from swayrec.settings.checks import NO_REQUESTS, check_for
from swayrec.settings.loading import override
from swayrec.settings.recommend import Recommend
from swayrec.shared_model import SharedModel
from swayrec.store.manifest import Version, understanding
from swayrec.store.model_store import Store
from swayrec.store.output import Output, work_store
from swayrec.store.upkeep import clean_up_work, only_warning


class Model:
    """Keyword arguments of its methods override the `recommend:` settings."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        version: Version,
        frames: Mapping[str, Any],
        progress: Progress | None = None,
    ) -> None:
        self._store, self._published, self._frames = store, version, frames
        self._progress = progress or Progress()
        self.settings = settings.as_fitted(version.manifest.settings)
        self.version = version.number

    def __repr__(self) -> str:
        return str(self.summary)

    @property
    def summary(self) -> Summary:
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
        """The lists as a DataFrame, for `requests` or else those in the settings. Nothing is written."""
        screening = Screening(self.settings, self._progress)
        return self._serving(
            requests, batch, options if k is None else {"k": k, **options}, screening
        ).recommendations()

    @storage_errors()
    def write_recommendations(
        self, requests: Any = None, *, batch: str = "default", **options: Any
    ) -> Summary:
        """The recommend job: replace `batch` in the output table."""
        settings = self.settings.model_copy(update={"recommend": override(self.settings.recommend, options)})
        check_for("recommend", settings, [*self._frames, *(["requests"] if requests is not None else [])])
        output = Output(self._store.spark, self.settings.output)
        output.table.exists()  # refuses somebody else's table before the work starts
        work = self._work_store()
        screening = Screening(self.settings, self._progress, work)
        summary = self._serving(requests, batch, options, screening).publish(output, work, screening)
        with only_warning(work, self._progress):
            clean_up_work(work, but=screening.run)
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
    def local(self, users: Iterable[Id] | None = None, **options: Any) -> LocalModel:
        """Bring the catalogue and the profiles of `users`, or of everyone, to the driver."""
        chosen = override(self.settings.recommend, options)
        inputs, catalogue = self._open(chosen, Screening(self.settings, self._progress))
        stored = self._stored
        if users is not None:
            ids = pa.array([str(user) for user in users], pa.string())
            wanted = self._store.spark.createDataFrame(pa.table({"user_id": ids}))
            stored = stored.where(in_shards(shards_of(ids))).join(F.broadcast(wanted), "user_id", "left_semi")
        shared, groups = catalogue.shared, inputs.get("groups")
        profiles = Profiles.from_arrow(stored.toArrow(), shared.preferences.sums_width, len(shared.book))
        return LocalModel(
            Recommender(catalogue, profiles, self._published.manifest),
            self.settings.model_copy(update={"recommend": chosen}),
            self._published,
            groups and groups.rows.toArrow(),
        )

    @property
    def preferences(self) -> DataFrame:
        """user_id, the dimensions, attribute, value, preference"""
        return self._view(views.preferences, "chosen", "relevance_list")

    @property
    def influences(self) -> DataFrame:
        """user_id, the dimensions, influence (Eq. 2), sway, group_choices, credit"""
        return self._view(views.influences, "features", "sums", "chosen", "relevance_list")

    @property
    def relevance_lists(self) -> DataFrame:
        """user_id, the dimensions, rank, item_id, score"""
        return self._view(views.relevance_lists, "chosen")

    @storage_errors()
    def _view(self, rows_of: views.Rows, *unused: str) -> DataFrame:
        catalogue = Catalogue(self._shared, self._items_at_fit)
        return views.view(self._stored.drop(*unused), catalogue, self._published.manifest, rows_of)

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
        return self._shared.book.described_items(self._published.manifest.id_type("item_id"))

    def _open(self, options: Recommend, screening: Screening) -> tuple[Inputs, Catalogue]:
        """Read `items` and `availability` afresh. Where they were DataFrames now out of reach, as at fit."""
        settings, manifest = self.settings, self._published.manifest
        attributes = list(dict.fromkeys([*settings.attributes, *options.max_per]))
        inputs = Inputs(self._store.spark, settings.inputs, settings.context, attributes, self._frames)
        items, availability = screening.items(inputs), screening.availability(inputs)
        if items is None:
            if attributes != settings.attributes:
                raise SettingsError("inputs.items is missing: recommend.max_per names its columns.")
            items = self._items_at_fit
        items = items.select(["item_id", *attribute_columns(items)])
        if availability is None and manifest.has_availability and "availability" not in manifest.sources:
            availability = from_bytes(self._store.get_parts(self._published.run)["availability"])
        return inputs, Catalogue(self._shared, items, availability, attributes)

    def _serving(
        self, requests: Any, batch: str, options: Mapping[str, Any], screening: Screening
    ) -> Serving:
        chosen = override(self.settings.recommend, options)
        with self._progress.step("Reading the model and the requests"):
            inputs, catalogue = self._open(chosen, screening)
            source = self._requests(requests, inputs, chosen)
            screening.groups(inputs, source)
            checked = check_requests(source, screening, catalogue, chosen)
            return Serving(self._store, self._published, self._stored, catalogue, chosen, checked, batch)

    def _requests(self, given: Any, inputs: Inputs, options: Recommend) -> Input:
        if given is None and options.day is not None:
            if (groups := inputs.get("groups")) is None:
                raise SettingsError("inputs.groups is missing: recommend.day asks for each of its groups.")
            given = daily_requests(groups.rows, options.day, self.settings.context)
        source = inputs.get("requests") if given is None else inputs.requests_from(given)
        if source is None:
            raise SettingsError(NO_REQUESTS)
        return source
