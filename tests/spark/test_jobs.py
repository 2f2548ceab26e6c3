"""The fit and recommend commands on small text files: what they count, what they refuse, what they keep."""

import json
import shutil

import pyarrow as pa
import pytest
from deltalake import DeltaTable

import swayrec
from swayrec import limits
from swayrec.cli import main
from tests.conftest import SET_BY_DELTA

pytestmark = pytest.mark.quick

FILES = {
    "config.yaml": """
inputs:
  choices: {path: plays.csv, columns: {user_id: userID}}
  group_choices: {path: together.csv}
  items: {path: items.csv}
  requests: {path: requests.csv}
  max_bad_share: 0.2
context: {dimensions: {mood: {}}}
preferences: {model: tensor, attributes: [genre]}
model: {path: model}
output: {path: output}
recommend: {k: 2}
""",
    "items.csv": "item_id,genre\n007,spy\n10,news\n9,news\nquiz,quiz\n",
    "plays.csv": "userID,item_id,weight,mood\n"
    "ann,007,3,Happy\nann,10,1,sad\nbob,9,1,happy\ncy,quiz,2,happy\ndi,quiz,2,\ncy,gone,1,sad\ncy,007,0,sad\ncy,9,-1,sad\n",
    "together.csv": "members,item_id,mood\nann|bob,007,happy\nbob|cy,007,happy\n",
    "requests.csv": "request_id,members,mood,exclude\n"
    "follows ann,ann|bob|ann,HAPPY,\nequal,bob|cy,happy,\nnewcomer,ann|di|zed,happy,\n"
    "strangers,zed,angry,007\nnothing left,ann,,007|10|9|quiz\n",
}


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def rows_of(table):
    return pa.table(DeltaTable(table).to_pyarrow_table()).to_pylist()


@pytest.fixture(scope="module")
def served(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    conf = spark.conf.getAll
    fitted, recommended = (
        swayrec.fit(folder / "config.yaml").summary,
        swayrec.recommend(folder / "config.yaml"),
    )
    assert {key for key, _ in spark.conf.getAll.items() ^ conf.items()} <= SET_BY_DELTA
    return folder, fitted, recommended


@pytest.fixture
def folder(served, tmp_path):
    return shutil.copytree(served[0], tmp_path / "copy")


def test_the_lists_follow_the_seven_rules(served):
    rows = sorted(rows_of(served[0] / "output"), key=lambda row: (row["request_id"], row["rank"]))
    assert [
        (row["request_id"], row["item_id"], round(row["score"], 4), row["basis"], row["mood"]) for row in rows
    ] == [
        # Both influences are 0. Three items tie: the one with most rows, then "10" before "9" as text.
        ("equal", "quiz", 0.5, "context", "happy"),
        ("equal", "10", 0.5, "context", "happy"),
        ("follows ann", "007", 1, "context", "happy"),
        ("follows ann", "quiz", 0, "context", "happy"),
        # di has no group choice, and so the mean influence, a third; zed is left out.
        ("newcomer", "007", 0.5625, "universal", "happy"),
        ("newcomer", "quiz", 0.25, "universal", "happy"),
        ("strangers", "quiz", 2, "popularity", "angry"),
        ("strangers", "10", 1, "popularity", "angry"),
    ]


def test_the_summaries_count_everything(served):
    _, fitted, recommended = served
    assert fitted.counts.items() >= {
        "choices": 6, "choices skipped as too light": 1, "bad rows in choices": 1,
        "log rows with an item outside items": 1, "users with preferences": 4,
    }.items()  # fmt: skip
    assert recommended.counts.items() >= {
        "requests": 5, "rows": 8, "unknown members": 2, "members with weight 0": 1,
        "requests on basis context": 2, "requests on basis universal": 2, "requests on basis popularity": 1,
        "requests with equal weights, as influences sum to 0": 1, "requests with nothing eligible": 1,
    }.items()  # fmt: skip


def test_a_bad_row_is_kept_with_its_source_and_reason(served):
    (row,) = rows_of(served[0] / "model" / "rejects")
    assert (row["input"], row["source"].rpartition("/")[2]) == ("choices", "plays.csv")
    assert "negative" in row["reason"]
    assert json.loads(row["row"])["weight"] == "-1"


STRANGERS = "request_id,members\n" + "".join(f"{number},u{number}\n" for number in range(30))
OTHER_ITEMS = "userID,item_id,mood\n" + "".join(f"ann,tt{number},\n" for number in range(30))


@pytest.mark.parametrize(
    ("job", "name", "text", "message"),
    [
        ("fit", "plays.csv", "user,item_id,mood\nann,9,\n", "no column 'userID'"),
        ("fit", "plays.csv", "userID,item_id,mood\nann,9,\n,9,\n", "over inputs.max_bad_share"),
        ("fit", "plays.csv", OTHER_ITEMS, "(plays.csv) have an item that is not in `items`, such as 'tt0'"),
        ("recommend", "requests.csv", "request_id,members\n1,ann\n1,bob\n", "request_id '1' occurs more than once"),
        ("recommend", "requests.csv", STRANGERS, "30 of 30 members are unknown to the model, such as 'u"),
    ],
)  # fmt: skip
def test_wrong_input_stops_the_job_and_changes_nothing(folder, capsys, job, name, text, message):
    (folder / name).write_text(text)
    before = [rows_of(folder / table) for table in ("output", "model/versions")]
    assert run(job, folder / "config.yaml") == 2
    assert message in capsys.readouterr().err
    assert [rows_of(folder / table) for table in ("output", "model/versions")] == before


def test_a_run_replaces_its_own_batch_only(folder, capsys):
    assert (
        run(
            "recommend", folder / "config.yaml", "--batch", "late", "--set", "recommend={k: 1, explain: true}"
        )
        == 0
    )
    printed = capsys.readouterr()
    assert printed.out.startswith("Wrote batch 'late'")
    assert "The model never saw `mood` = 'angry'" in printed.err
    rows = rows_of(folder / "output")
    assert (
        sorted((row["batch"], row["explanation"] is None) for row in rows)
        == [("default", True)] * 8 + [("late", False)] * 4
    )


def test_a_dry_run_projects_sizes_and_a_depth_past_the_budget_is_refused(folder, capsys):
    assert run("fit", folder / "config.yaml", "--dry-run", "--set", "model.path=elsewhere") == 0
    assert "relevance lists 36 B" in capsys.readouterr().out  # 8 lists, with 9 positive scores in all
    assert not (folder / "elsewhere").exists()
    assert run("fit", folder / "config.yaml", "--set", "relevance_lists.budget_gb=1e-8") == 2
    assert "about 8 lists of depth 100 would take 36 B" in capsys.readouterr().err


def test_the_driver_model_starts_no_spark_job_and_refuses_bad_requests(spark, served):
    local = swayrec.load(served[0] / "config.yaml").local(users=["ann", "bob"])
    jobs = spark.sparkContext.statusTracker().getJobIdsForGroup()
    assert local.recommend(["ann", "bob"], 1, context={"Mood": "happy"}).to_pylist() == [
        {"rank": 1, "item_id": "007", "score": 1.0, "basis": "context"}
    ]
    assert local.recommend(["cy"], 1)["basis"].to_pylist() == ["popularity"]  # was not brought along
    assert local.recommend_batch({"Request_ID": [1], "members": ["ann | bob"]})["item_id"].to_pylist() == [
        "007",
        "10",
    ]
    assert spark.sparkContext.statusTracker().getJobIdsForGroup() == jobs
    for call, message in [
        (lambda: local.recommend(["ann"], context={"mod": "sad"}), "Did you mean 'mood'"),
        (lambda: local.recommend(["ann"], methd="lm"), "Did you mean 'method'"),
        (lambda: local.recommend(["ann"], time="1/2/2024"), "may have the day or the month first"),
        (lambda: local.recommend(range(limits.GROUP_SIZE + 1)), "more than 10,000 members"),
        (lambda: local.recommend_batch({"request_id": [1, 1], "members": [["a"], ["b"]]}), "more than once"),
        (lambda: local.recommend_batch({"request_id": [1], "group_id": [1]}), "inputs.groups must list"),
    ]:
        with pytest.raises(swayrec.SwayrecError, match=message):
            call()
