"""The paper's running example, through the real jobs."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

import swayrec

DAY, NIGHT = "daytime", "night"
# Table 1, with each member's favourite from Example 3.1. Three programmes are on at each time.
LOG = [
    (DAY, 1, {"a": 2, "b": 1, "m": 2}),
    (DAY, 5, {"a": 5, "m": 5, "s": 4}),
    (DAY, 8, {"b": 8, "s": 9}),
    (DAY, 11, {"a": 11, "m": 10}),
    (NIGHT, 15, {"a": 15, "b": 13, "s": 14}),
    (NIGHT, 16, {"b": 16, "s": 16}),
    (NIGHT, 21, {"a": 21, "b": 20}),
]
# Example 3.2: scores from the first programme named onward.
SCORES = [
    ("b", DAY, 22, [0.8, 0.3, 0.4, 0.2, 0.1]),
    ("m", DAY, 22, [0.2, 0.6, 0.9, 0.1, 0.5]),
    ("a", None, 27, [0.9, 0.1, 0.6]),
    ("b", None, 27, [0.2, 0.9, 0.3]),
    ("m", None, 27, [0.3, 0.7, 0.5]),
    ("a", NIGHT, 27, [0.4, 0.3, 0.5]),
    ("b", NIGHT, 27, [0.4, 0.5, 0.6]),
]
FAVOURITE = 0.01  # the only score above 0 at its time, and below all of Figure 4's


def instant(number):
    return datetime(2013, 1, 1, tzinfo=UTC) + timedelta(hours=number)


def on_air(programme):
    return (programme + 2) // 3 if programme <= 21 else 8 if programme <= 26 else 9


@pytest.fixture(scope="module")
def model(spark, tmp_path_factory):
    scores = [
        (user, slot, first + at, score) for user, slot, first, row in SCORES for at, score in enumerate(row)
    ]
    scores += [
        (user, context, item, FAVOURITE)
        for slot, _, members in LOG
        for user, item in members.items()
        for context in (slot, None)
    ]
    folder = tmp_path_factory.mktemp("paper")
    return swayrec.fit(
        {
            "context": {"dimensions": {"time_slot": {}}},
            "preferences": {"model": "given"},
            "relevance_lists": {"depth": 3},
            "model": {"path": folder / "model"},
            "output": {"path": folder / "output"},
        },
        scores=pa.Table.from_pylist(
            [
                {"user_id": u, "time_slot": slot, "item_id": f"p{item}", "score": score}
                for u, slot, item, score in scores
            ]
        ),
        group_choices=pa.Table.from_pylist(
            [
                {
                    "members": [*members],
                    "item_id": f"p{item}",
                    "time_slot": slot,
                    "time": instant(on_air(item)),
                }
                for slot, item, members in LOG
            ]
        ),
        availability=pa.Table.from_pylist(
            [
                {"item_id": f"p{i}", "start": instant(on_air(i)), "end": instant(on_air(i) + 1)}
                for i in range(1, 30)
            ]
        ),
    )


def request(members, number, slot):
    return pa.table(
        {"request_id": [number], "members": [members], "time": [instant(number)], "time_slot": [slot]}
    )


def test_example_3_1_influences(model):
    found = {
        (row.user_id, row.time_slot): row.influence
        for row in model.influences.collect()
        if row.user_id != "s"
    }
    assert found == pytest.approx(
        {
            ("a", DAY): 2 / 3,
            ("b", DAY): 1,
            ("m", DAY): 1 / 3,
            ("a", NIGHT): 1,
            ("b", NIGHT): 1 / 3,
            ("a", None): 0.8,
            ("b", None): 0.6,
            ("m", None): 1 / 3,
        }
    )


@pytest.mark.parametrize(
    ("method", "night_basis", "night"),
    [
        ("ctx_infl", "universal", {"p27": 0.542, "p28": 0.492, "p29": 0.477}),
        ("ctx_infl_mix", "mixed", {"p29": 0.520, "p28": 0.420, "p27": 0.380}),
    ],
)
def test_example_3_2_scores(model, method, night_basis, night):
    requests = pa.concat_tables([request(["b", "m"], 8, DAY), request(["a", "b", "m"], 9, NIGHT)])
    rows = model.recommend(requests, method=method).orderBy("request_id", "rank").collect()
    day = {"p22": 0.650, "p24": 0.525, "p23": 0.375, "p26": 0.200, "p25": 0.175}
    assert [(row.item_id, round(row.score, 3)) for row in rows] == [*day.items(), *night.items()]
    assert [row.basis for row in rows] == ["context"] * 5 + [night_basis] * 3


def test_figure_4_relevance_lists(model):
    rows = model.relevance_lists.where("time_slot = 'daytime' AND user_id IN ('b', 'm')").orderBy(
        "user_id", "rank"
    )
    assert [(row.item_id, row.score) for row in rows.collect()] == [
        *[("p22", 0.8), ("p24", 0.4), ("p23", 0.3)],
        *[("p24", 0.9), ("p23", 0.6), ("p26", 0.5)],
    ]


def test_example_4_1_processes_three_of_five_items(spark, model):
    for search, route, processed in [("ta", "threshold algorithm", 3), ("scan", "scan", 5)]:
        summary = model.write_recommendations(request(["b", "m"], 8, DAY), k=1, search=search)
        assert (summary.counts[f"requests by {route}"], summary.counts["mean items processed"]) == (
            1,
            processed,
        )
        (row,) = spark.read.format("delta").load(model.settings.output.path).collect()
        assert (row.item_id, row.score, row.rank, row.batch, row.model_version) == (
            "p22",
            0.65,
            1,
            "default",
            1,
        )
