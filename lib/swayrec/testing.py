"""The contract that every preference model and method must keep, as tests to run on a plug-in."""

import tempfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from swayrec import api
from swayrec.simulate.tv import SLOTS, TIMEZONE, Panel


class Contract:
    """Subclass it in a pytest file, under a name that starts with `Test`. It needs a local Spark.

    It fits a small simulated TV panel, whose items have a `channel` and a `genre`, through the real jobs.

    Attributes:
        preferences: The `preferences` settings, which name the model under test.
        recommend: The `recommend` settings, which name the method under test.
    """

    preferences: ClassVar[dict[str, Any]] = {"model": "tags"}
    recommend: ClassVar[dict[str, Any]] = {}
    _fitted: ClassVar[tuple[Any, ...]]

    @classmethod
    def setup_class(cls) -> None:
        panel, folder = Panel(users=40, days=7, channels=6), tempfile.TemporaryDirectory()
        choices, together = panel.logs()
        logs = {"choices": choices, "group_choices": together}
        scores = choices.group_by(["user_id", "item_id"]).aggregate([([], "count_all")])
        logs["scores"] = scores.rename_columns({"count_all": "score"})
        config = {
            "inputs": {name: {"path": Path(folder.name, f"{name}-*.parquet")} for name in logs},
            "context": {"timezone": TIMEZONE, "dimensions": {"slot": {"slots": dict(SLOTS)}}},
            "preferences": {"attributes": ["channel", "genre"]} | cls.preferences,
            "recommend": {"k": 5, "exclude_chosen": False} | cls.recommend,
            "model": {"path": Path(folder.name, "model")},
        }
        for half, job in enumerate((api.fit, api.update)):
            for name, log in logs.items():
                pq.write_table(
                    log.take(np.arange(half, len(log), 2)), Path(folder.name, f"{name}-{half}.parquet")
                )
            model = job(config, items=panel.items())
        requests = together.select(["members", "time"])[:40].append_column("request_id", [np.arange(40)])
        cls._fitted = model, model.local(), requests, panel.items(), config, folder

    @classmethod
    def teardown_class(cls) -> None:
        cls._fitted[-1].cleanup()

    def test_the_route_and_the_batch_never_change_a_list(self) -> None:
        _, local, requests, *_ = self._fitted
        rows = local.recommend_batch(requests, search="scan")
        assert len(rows) == len(requests) * pc.max(rows["rank"]).as_py(), "some lists are too short"
        assert local.recommend_batch(requests, search="ta") == rows, "search: ta gives other lists than scan"
        alone = pa.concat_tables(
            local.recommend(row["members"], time=row["time"]) for row in requests.to_pylist()
        )
        assert alone == rows.select(alone.column_names), "a list depends on the other requests in its batch"

    def test_executors_give_what_the_driver_gives(self) -> None:
        model, local, requests, *_ = self._fitted
        from swayrec.spark.releases import to_arrow

        rows = to_arrow(model.recommend(requests, explain=True).orderBy("request_id", "rank")).to_pylist()
        assert rows == local.recommend_batch(requests, explain=True).to_pylist(), "executors give other rows"

    def test_explanations_change_nothing(self) -> None:
        _, local, requests, *_ = self._fitted
        plain, explained = (local.recommend_batch(requests, explain=each) for each in (False, True))
        assert explained.select(plain.column_names) == plain, "explain: true gives other lists"

    def test_strangers_and_empty_requests(self) -> None:
        _, local, requests, *_ = self._fitted
        assert local.recommend([1, 2, "stranger", 1]) == local.recommend([1, 2]), "a stranger changes a list"
        assert {*local.recommend("stranger")["basis"].to_pylist()} == {"popularity"}
        assert len(local.recommend([1], candidates=[])) == len(local.recommend_batch(requests[:0])) == 0
        assert np.isfinite(local.recommend([1], candidates=[0])["score"]).all()

    def test_a_new_item_is_scored_and_changes_no_other_score(self) -> None:
        _, local, _, items, config, _ = self._fitted
        more = pa.concat_tables([items, items[:1].set_column(0, "item_id", [[-1]])])
        before, after = (
            each.recommend([1], len(more), method="avg")
            for each in (local, api.load(config, items=more).local())
        )
        _assert_same_scores(
            before, after.filter(pc.field("item_id") >= 0), "a new item changes other items' scores"
        )
        assert len(after) == len(more), "a new item is not listed"

    def test_fitting_again_gives_the_same_scores(self) -> None:
        """An additive model's update must also give those of a fit."""
        model, local, _, items, config, _ = self._fitted
        first = (
            local if model.settings.preferences.model_class.additive else api.fit(config, items=items).local()
        )
        one, other = (
            each.recommend([1], len(items), method="avg")
            for each in (first, api.fit(config, items=items).local())
        )
        _assert_same_scores(
            one, other, "a new fit differs: is the model seeded, and if so marked, really additive?"
        )


def _assert_same_scores(one: pa.Table, other: pa.Table, message: str) -> None:
    found, expected = (table.sort_by("item_id")["score"].to_numpy() for table in (one, other))
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-9, err_msg=message)
