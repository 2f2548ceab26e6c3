"""A team's own model and method, from outside the package."""

import json
import shutil
import sys

import pyarrow as pa
import pytest

import swayrec
from swayrec.cli import main
from swayrec.settings.loading import load_settings
from swayrec.simulate.tv import Panel
from swayrec.testing import Contract

SOURCE = """
import numpy as np
import swayrec
from scipy.sparse import csr_array


class Quantile(swayrec.Method):
    class Settings(swayrec.Section):
        share: float = 0.5

    def combine(self, scores, weights):
        return np.quantile(scores, self.settings.share, axis=0)


class Popular(swayrec.PreferenceModel):
    '''Attribute values, scaled by the item's rows and by its users, each counted in its own way.'''

    default_method = "film_club:Quantile"

    class Settings(swayrec.Section):
        power: float = 1

    def train(self, training):
        count = len(self.items)
        rows = training.sum_over_rows(lambda catalogue, rows: np.bincount(rows["item"], minlength=count), (count,))
        self.learned["rows"] = rows
        self.learned |= training.on_sample(lambda catalogue, sample: {"users": np.array(len(sample.user_ids))})

    def item_vectors(self, values, codes):
        rows = np.append(self.learned["rows"], 0)[codes]
        return values.toarray() * ((1 + rows) ** self.settings.power / self.learned["users"])[:, None]


class FalselyAdditive(Popular):
    additive = True


class Forgetful(Popular):
    def train(self, training):
        self.rows, self.learned["sparse"] = training.likes, csr_array((2, 2))


class Misdescribed(swayrec.PreferenceModel):
    def item_vectors(self, values, codes):
        return np.ones((len(codes), 9))

    def describe_features(self):
        return self.value_features()


class Unfinished(swayrec.PreferenceModel):
    pass


class Shapeless(swayrec.Method):
    def combine(self, scores, weights):
        return scores.mean(axis=1)
"""
LOGS = {
    "choices": pa.table(
        {"user_id": ["ann", "ann", "ann", "bob", "cy"], "item_id": ["a", "a", "b", "c", "c"]}
    ),
    "items": pa.table({"item_id": ["a", "b", "c"], "genre": ["spy", "news", "news"]}),
}
REQUESTS = pa.table({"request_id": [1], "members": [["ann", "bob", "cy"]]})


@pytest.fixture(scope="module", autouse=True)
def folder(spark, tmp_path_factory):
    """On the driver's path alone, since Spark has started: one file, and a distribution that names its classes."""
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "film_club.py").write_text(SOURCE)
    (info := folder / "film_club-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: film-club\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[swayrec.models]\npopular = film_club:Popular\n"
        "[swayrec.methods]\nquantile = film_club:Quantile\navg = film_club:Shapeless\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield folder


@pytest.fixture(scope="module")
def config(folder):
    config = {
        "preferences": {
            "model": "film_club:Popular",
            "attributes": "genre",
            "film_club:Popular": {"power": 2},
        },
        "recommend": {"method": "quantile", "quantile": {"share": 1}, "exclude_chosen": False},
        "model": {"path": str(folder / "model")},
    }
    swayrec.fit(config, **LOGS)
    return config


class TestByEntryPoint(Contract):
    preferences = {"model": "popular"}  # noqa: RUF012
    recommend = {"method": "quantile"}  # noqa: RUF012


def test_the_contract_catches_a_false_claim():
    suite = type("Suite", (Contract,), {"preferences": {"model": "film_club:FalselyAdditive"}})
    suite.setup_class()
    with pytest.raises(AssertionError, match="really additive"):
        suite().test_fitting_again_gives_the_same_scores()
    suite.teardown_class()


def test_settings_reach_the_executors_and_the_stored_ones_hold(config):
    model = swayrec.load(config | {"preferences": {"model": "film_club:Popular"}})
    # The vectors are 9/3 on spy, and 4/3 and 9/3 on news. Ann's shares are 18/22 and 4/22, and the others' 0 and 1.
    expected = [("c", pytest.approx(3)), ("a", pytest.approx(3 * 18 / 22)), ("b", pytest.approx(4 / 3))]
    for rows in (model.recommend(REQUESTS).toArrow(), model.local().recommend_batch(REQUESTS)):
        assert [(row["item_id"], row["score"]) for row in rows.sort_by("rank").to_pylist()] == expected
    assert model.local().recommend(["ann", "bob"], 1, quantile={"share": 0})["score"][
        0
    ].as_py() == pytest.approx(3 * 4 / 22)
    by_default = swayrec.load(config | {"recommend": {}})
    assert by_default.recommend(REQUESTS.set_column(1, "members", [[["bob"]]])).count() == 3
    assert {row.attribute for row in model.preferences.collect()} == {"feature"}


def test_a_stored_model_imports_nothing_by_itself(config, monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "film_club")
    unnamed = {"model": config["model"]}
    for job in (swayrec.load, lambda settings: swayrec.rollback(settings, 1)):
        with pytest.raises(swayrec.SettingsError, match="fitted with the plug-in 'film_club:Popular'"):
            job(unnamed)
    assert swayrec.status(unnamed).published == 1
    planted = load_settings({}).fitted() | {"recommend": {"method": "film_club:Quantile"}}
    planted["preferences"]["film_club:Popular"] = {}
    assert load_settings({}).as_fitted(planted).recommend.method == "sway"
    copy = {"model": {"path": shutil.copytree(config["model"]["path"], tmp_path / "copy")}}
    assert "the settings changed: preferences" in str(swayrec.update(copy, **LOGS))
    assert "film_club" not in sys.modules


def test_evaluate_compares_plug_ins_with_the_rest(tmp_path):
    choices, together = Panel(users=40, days=7, channels=6).logs()
    evaluate = {
        "models": "film_club:Popular",
        "methods": "quantile",
        "baselines": [],
        "speed": {"groups": 0},
        "output": {"path": tmp_path},
    }
    found = swayrec.evaluate(
        {"preferences": {"model": "tensor"}, "evaluate": evaluate}, choices=choices, group_choices=together
    )
    assert {(row["model"], row["method"]) for row in found.tables["metrics"].to_pylist()} >= {
        ("film_club:Popular", "quantile"),
        ("tensor", "quantile"),
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"preferences": {"model": "populr"}},
            "preferences.model: there is no model 'populr'. Did you mean 'popular'",
        ),
        (
            {"preferences": {"model": "no_club:Popular"}},
            "cannot import no_club:Popular: No module named 'no_club'",
        ),
        ({"preferences": {"model": "film_club:Quantile"}}, "not a subclass of swayrec.PreferenceModel"),
        ({"preferences": {"model": "film_club:Unfinished"}}, "must define item_vectors"),
        ({"preferences": {"model": "absent", "absent": {}}}, "For a plug-in, install its package"),
        (
            {"recommend": {"quantile": {"shar": 1}}},
            "recommend.quantile: unknown key 'shar'. Did you mean 'share'",
        ),
        (
            {"recommend": {"quantile": {"share": "most"}}},
            "recommend.quantile.share: Input should be a valid number",
        ),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(swayrec.SettingsError, match=message):
        load_settings(given)


def test_a_method_that_gives_the_wrong_shape_is_named_and_cannot_replace_ours(config):
    local = swayrec.load(config).local()
    with pytest.raises(
        swayrec.SettingsError, match=r"Shapeless.combine must give one finite number for each item"
    ):
        local.recommend(["ann"], method="film_club:Shapeless")
    assert len(local.recommend(["ann"], method="avg")) == 3


def test_the_schema_covers_installed_plug_ins(capsys):
    with pytest.raises(SystemExit):
        main(["schema"])
    assert "quantile" in json.loads(capsys.readouterr().out)["$defs"]["Recommend"]["properties"]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"weights": "sways"}, "Mine.weights is 'sways'. Choose from: influence, sway"),
        ({"context": "every"}, "Mine.context is 'every'"),
        ({"monotone": True}, "`combine` would not be called"),
    ],
)
def test_a_method_with_a_wrong_attribute_is_refused(attributes, message):
    with pytest.raises(swayrec.SettingsError, match=message):
        type("Mine", (swayrec.Method,), {"combine": lambda self, scores, weights: scores[0]} | attributes)


def test_what_could_not_be_stored_is_named_before_the_executors_miss_it(tmp_path):
    with pytest.raises(
        swayrec.SettingsError, match=r"Forgetful: self.rows, learned\['sparse'\] cannot be stored"
    ):
        swayrec.fit({"preferences": {"model": "film_club:Forgetful"}, "model": {"path": tmp_path}}, **LOGS)


def test_a_hook_that_gives_the_wrong_shape_never_reaches_a_kernel(tmp_path):
    config = {"preferences": {"model": "film_club:Misdescribed"}, "model": {"path": tmp_path}}
    with pytest.raises(swayrec.SettingsError, match=r"describe_features must .* \(9, 3\). It gave \(3, 3\)"):
        swayrec.fit(config, **LOGS).local().recommend("ann", explain=True)


def test_a_class_in_a_script_or_notebook_reaches_the_executors(config, monkeypatch):
    exec(
        "import swayrec\nclass First(swayrec.Method):\n def combine(self, s, w): return s[0]",
        names := {"__name__": "__main__"},
    )
    monkeypatch.setattr(sys.modules["__main__"], "First", names["First"], raising=False)
    assert swayrec.load(config).recommend(REQUESTS, 1, method="__main__:First").collect()[0].item_id == "a"
