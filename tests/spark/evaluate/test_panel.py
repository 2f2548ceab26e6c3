"""The whole job on a simulated TV panel, split by time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import swayrec
from swayrec.data.manifest import Version
from swayrec.data.profiles import Profiles
from swayrec.serving import views
from swayrec.serving.directory import InMemory
from swayrec.serving.local import LocalModel
from swayrec.serving.recommender import Recommender
from swayrec.settings.learning import ModelStore
from swayrec.simulate.tv import SLOTS, Panel
from swayrec.spark.evaluate.job import measure
from swayrec.spark.evaluate.results import Results
from swayrec.spark.views import view
from tests.simulate import paper_method, truth
from tests.spark.evaluate.conftest import TV, tables_of

PLANTED, EQUAL = Panel(users=500), Panel(users=500, influence=0)
CUT = pa.scalar(int(paper_method.CUT.astype("M8[s]").astype(int)), pa.timestamp("s", "UTC"))
EVALUATE = {"split": {"at": "2013-02-16"}, "k": [1, 2, 3], "baselines": []}


def recall(findings, method, k=1):
    return findings.rows("metrics", method=method, k=k, slice="all", feedback="any")[0]["recall"]


@pytest.fixture(scope="module")
def planted(fitted):
    """With a cap, which leaves the first item of a list as it is."""
    config = TV | {"evaluate": EVALUATE, "recommend": {"method": "ctx_infl", "max_per": {"genre": 1}}}
    users = PLANTED.users_table()
    experiment, validator = fitted(config, **tables_of(PLANTED), users=users)
    return experiment.trials["tensor"], measure(experiment, validator)


@pytest.fixture(scope="module")
def plain():
    return paper_method.run(PLANTED)


@pytest.fixture(scope="module")
def held_out():
    return PLANTED.logs()[1].filter(pc.field("time") >= CUT)


@pytest.fixture(scope="module")
def equal(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("equal")
    asked = EVALUATE | {"methods": ["avg"], "speed": {"groups": 0}}
    config = TV | {"evaluate": asked, "model": {"path": folder / "model"}}
    return swayrec.evaluate(config, **tables_of(EQUAL)), folder


def test_recall_is_that_of_a_plain_implementation_of_the_paper(planted, plain):
    for method in ("ctx_infl", "infl", "avg"):
        assert recall(planted[1], method) == pytest.approx(getattr(plain, method), abs=0.001)  # ties differ
    lacking = planted[1].rows("metrics", slice="all", feedback="not all members")[0]["choices"]
    assert lacking / planted[1].counts["test choices"] == pytest.approx(plain.lacking)


def test_metrics_score_the_lists_that_recommend_serves(planted, held_out):
    trial, findings = planted
    shared = trial.catalogue.shared
    profiles = Profiles.from_arrow(trial.profiles.toArrow(), shared.preferences.sums_width, len(shared.items))
    recommender = Recommender(trial.catalogue, profiles, trial.manifest)
    local = LocalModel(recommender, shared.settings, Version(1, 1, "", None, trial.manifest), InMemory(None))
    requests = held_out.select(["members", "time"]).append_column("request_id", [np.arange(len(held_out))])
    for row in findings.rows("metrics", slice="all", feedback="any"):
        served = local.recommend_batch(requests, row["k"], method=row["method"])
        items = served["item_id"].cast(pa.int64())
        ranks = (
            served["rank"].filter(pc.equal(items, held_out["item_id"].take(served["request_id"]))).to_numpy()
        )
        assert row["recall"] == pytest.approx(len(ranks) / len(held_out)), row
        assert row["mrr"] == pytest.approx(np.sum(1 / ranks) / len(held_out)), row
        assert row["coverage"] == len(items.unique()) / len(PLANTED.items())


def test_slices_hold_the_right_choices(planted, held_out):
    rows = planted[1].rows("metrics", method="avg", k=1, feedback="any")
    sizes = {(row["slice"], row["value"]): row["choices"] for row in rows}
    groups, (solo, together) = (
        held_out["members"].to_pylist(),
        (log.filter(pc.field("time") < CUT) for log in PLANTED.logs()),
    )
    known = {tuple(members) for members in together["members"].to_pylist()}
    chosen = {*zip(solo["user_id"].to_pylist(), solo["item_id"].to_pylist(), strict=True)}
    chosen |= {(user, row["item_id"]) for row in together.to_pylist() for user in row["members"]}
    items, gender = held_out["item_id"].to_pylist(), PLANTED.users_table()["gender"].to_pylist()
    logged = {item for _, item in chosen}
    expected = {
        ("all", "all"): len(groups),
        ("group size", "3"): sum(len(group) == 3 for group in groups),
        ("group", "new"): sum(tuple(group) not in known for group in groups),
        ("item", "new"): sum(item not in logged for item in items),
        ("shared gender", "female"): sum(all(gender[user] == "female" for user in group) for group in groups),
        ("choice", "already in a member's training rows"): sum(
            any((user, item) in chosen for user in group) for group, item in zip(groups, items, strict=True)
        ),
    }
    assert {cell: sizes[cell] for cell in expected} == expected
    assert rows[0]["distinct_groups"] == len({tuple(group) for group in groups})
    assert "shared household" not in {name for name, _ in sizes}


def test_eq_2_recovers_the_planted_order_within_households(planted, plain):
    trial = planted[0]
    learned = view(trial.profiles, trial.catalogue, trial.manifest, views.influences).toArrow().to_pandas()
    learned = learned[learned.group_choices >= 20].merge(PLANTED.users_table().to_pandas())
    learned = learned.merge(
        truth.true_influences(PLANTED).to_pandas().rename(columns={"influence": "planted"})
    )
    contexts = (learned.day == "weekend") * len(SLOTS) + learned.time_slot.map(list(SLOTS).index)
    assert learned.influence.to_numpy() == pytest.approx(plain.influence[learned.user_id, contexts], abs=1e-6)
    pairs = learned.merge(learned, on=["household", "day", "time_slot"])
    pairs = pairs[pairs.planted_x > 2 * pairs.planted_y]
    assert len(pairs) > 300
    assert np.mean(pairs.influence_x > pairs.influence_y) > 0.7  # chance would give under a half


def test_the_lead_of_ctx_infl_comes_mostly_from_planted_influence(planted, equal):
    """With none planted, Eq. 2 still favours the members whose preferences are better estimated."""
    pair = planted[1].rows("comparisons", k=1, method="ctx_infl", other_method="avg")[0]
    assert pair["significant"]
    assert pair["lead"] > 0.03
    assert recall(equal[0].findings, "ctx_infl") - recall(equal[0].findings, "avg") < pair["lead"] / 3


def test_deeper_lists_store_more_and_spare_scans(planted):
    rows = planted[1].rows("speed", k=3)
    assert (rows[0]["depth"], rows[0]["bytes"], rows[0]["share_by_lists"]) == (0, 0, 0)
    assert 0 < rows[1]["bytes"] <= rows[-1]["bytes"]
    assert rows[-1]["share_by_lists"] > 0.9
    assert rows[-1]["items_processed"] < rows[0]["items_processed"] / 10


def test_results_are_written_and_nothing_about_a_user_is_left(spark, equal):
    evaluation, folder = equal
    assert [path.name for path in folder.iterdir()] == ["model_evaluation"]
    folder /= "model_evaluation"
    stored, report = (
        spark.read.format("delta").load(str(folder / name)).toArrow() for name in ("metrics", "report")
    )
    assert stored.drop_columns("run").to_pylist() == evaluation.tables["metrics"].to_pylist()
    assert report["html"].to_pylist() == [evaluation._repr_html_()]
    assert (folder / "report.html").read_text().endswith(evaluation.html)
    assert " ".join(str(evaluation).split()).startswith(evaluation.verdict)
    assert (folder / "work_profiles").exists()
    assert not list(folder.glob("work_*/run=*/*.parquet"))


def test_somebody_elses_report_is_left_alone(spark, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(swayrec.StoreError, match="did not write"):
        Results(spark, ModelStore(path=str(tmp_path))).prepare()
    assert (tmp_path / "report.html").read_text() == "mine"
