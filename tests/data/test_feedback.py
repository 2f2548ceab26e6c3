"""Ratings are told from amounts, and a low one is not a like."""

import numpy as np
import pyarrow as pa
import pytest

import swayrec
from swayrec.data.feedback import look_like_ratings, name_says_ratings, scale_of

RATINGS = {
    "stars": ({1: 6, 2: 11, 3: 27, 4: 34, 5: 22}, (1, 5)),
    "half stars": ({0.5: 1, 2: 8, 3.5: 13, 4: 27, 5: 13}, (0.5, 5)),
    "nobody gave under 3": ({3: 5, 4: 9, 5: 9}, (1, 5)),
    "1 to 10": ({1: 2, 4: 3, 6: 11, 8: 25, 10: 14}, (1, 10)),
    "thumbs": ({0: 30, 1: 70}, (0, 1)),
    "plus or minus 1": ({-1: 80, 1: 20}, (-1, 1)),
    "a slip of the finger": ({1: 60, 3: 270, 5: 220, 55: 1}, (1, 5)),
    **{f"one {odd}": ({1: 60, 3: 270, 5: 220, odd: 1}, (1, 5)) for odd in (-99, -9, -5, 6, 9)},
    **{f"thumbs and one {odd}": ({0: 30, 1: 70, odd: 1}, (0, 1)) for odd in (-1, 2)},
    "one thumb down": ({-1: 1, 1: 500}, (-1, 1)),
    "-1 for not rated": ({-1: 19, 1: 1, 7: 20, 10: 12}, (1, 10)),
    "0 for not rated": ({0: 620, 1: 2, 2: 3, 7: 60, 10: 70}, (1, 10)),
    "0 is the worst": ({0: 12, 1: 10, 2: 15, 5: 40}, (0, 5)),
}
AMOUNTS = {
    "few plays": {1: 70, 2: 18, 3: 7, 4: 3, 5: 2},
    "plays": {1: 30, 2: 18, 5: 9, 10: 4, 17: 3, 101: 5},
    "seconds": {5: 1, 10: 1, 101: 90},
    "share watched": {0: 3, 0.3: 10, 0.9: 20, 1: 60},
    "rare clicks": {0: 95, 1: 5},
    "all the same": {5: 100},
    "plays with a negative slip": {-1: 1, 1: 3, 2: 2, 3: 1},
}


@pytest.mark.parametrize(("rows", "scale"), RATINGS.values(), ids=RATINGS)
def test_ratings_and_their_scale(rows, scale):
    assert look_like_ratings(rows)
    assert scale_of(rows) == scale


@pytest.mark.parametrize("rows", AMOUNTS.values(), ids=AMOUNTS)
def test_amounts(rows):
    assert not look_like_ratings(rows)


def test_a_name_can_settle_it():
    said = {
        "userRating": True,
        "Stars": True,
        "sentiment_rating": True,
        "numPlays": False,
        "play_count": False,
        "ms_played": False,
        "start": None,
        "weight": None,
    }
    assert {name: name_says_ratings(name) for name in said} == said


GENRES = {f"{genre}{number}": genre for genre in ("comedy", "horror", "nature") for number in range(8)}
ITEMS = pa.table({"item_id": [*GENRES, "flop"], "genre": [*GENRES.values(), "comedy"]})
SCALES = {"stars": (1, 5), "ten": (2, 10), "thumbs": ("down", "up"), "signs": (-1, 1)}


def ratings(low, high, column="weight"):
    """Made up. Even users love horror and hate comedy, odd ones the reverse; all love nature and hate the flop."""
    rng, rows = np.random.default_rng(0), []
    for user in range(40):
        loved, hated = ("comedy", "horror") if user % 2 else ("horror", "comedy")
        for genre, count, rating in ((loved, 4, high), (hated, 2, low), ("nature", 2, high)):
            rows += [
                (f"u{user}", f"{genre}{number}", rating) for number in rng.choice(8, count, replace=False)
            ]
        rows += [(f"u{user}", "flop", low)] * (user < 30)
    rows += [("grump", f"horror{number}", low) for number in range(5)]
    return pa.table(list(zip(*rows, strict=True)), names=["user_id", "item_id", column])


def fit(folder, log, **preferences):
    config = {"preferences": {"attributes": ["genre"], **preferences}, "model": {"path": folder}}
    return swayrec.fit(config, choices=log, items=ITEMS)


def listed(local, members, k=30, **options):
    return local.recommend(members, k, **options)["item_id"].to_pylist()


@pytest.mark.parametrize(
    ("model", "scale"),
    [*(("blend", scale) for scale in SCALES), ("camf", "signs"), ("tags", "stars"), ("tensor", "ten")],
)
def test_a_low_rating_counts_against_the_item_and_its_like(spark, tmp_path, model, scale):
    fitted = fit(tmp_path, ratings(*SCALES[scale]), model=model)
    assert "ratings of" in str(fitted)
    local = fitted.local()
    assert listed(local, ["stranger"])[-1] == "flop"
    genres = [GENRES.get(item) for item in listed(local, ["u34"])]
    assert sorted(genres[:10]) == ["horror"] * 4 + ["nature"] * 6
    assert "horror" not in {GENRES.get(item) for item in listed(local, ["grump"], 8)}
    if model in ("blend", "camf"):  # the others know an item by its genre alone
        assert "flop" in listed(local, ["u35"])[-7:]
    for method in ("lm", "avg_without_misery"):
        # Three would enjoy horror, and one would hate it.
        horror_night = listed(local, ["u30", "u32", "u34", "u35"], method=method, exclude_chosen=False)
        assert {GENRES[item] for item in horror_night[:6]} == {"nature"}
    request = pa.table({"request_id": [1], "members": [["u30", "grump"]], "exclude": [["nature0"]]})
    in_bulk = (
        fitted.recommend(request, 30, method="lm", exclude_chosen=False).toArrow()["item_id"].to_pylist()
    )
    assert {*in_bulk} == {*listed(local, ["u30", "grump"], method="lm", exclude_chosen=False)} - {"nature0"}
    assert {item for item in in_bulk if "horror" in item} == {"horror5", "horror6", "horror7"}


def test_naive_bayes_takes_no_dislike_for_a_like(spark, tmp_path):
    local = fit(tmp_path, ratings(1, 5), model="naive_bayes").local()
    scores = local.recommend(["u34"], candidates=["comedy0", "horror0"], exclude_chosen=False)["score"]
    assert scores.to_pylist() == pytest.approx([(4 + 1) / (6 + 3), 1 / (6 + 3)])


def test_the_settings_overrule_the_weights(spark, tmp_path):
    as_amounts = fit(tmp_path / "amounts", ratings(1, 5, "rating"), model="tensor", feedback="choices")
    assert "weights from 'rating', taken as amounts" in str(as_amounts)
    assert listed(as_amounts.local(), ["stranger"])[0] == "flop"
    wider = fit(tmp_path / "wider", ratings(1, 5), model="tensor", rating_scale=[1, 10])
    assert set(wider.local().recommend(["stranger"], 30)["score"].to_numpy() < 0) == {True}
    with pytest.raises(swayrec.InputError, match="no log has any"):
        fit(tmp_path / "none", ratings(1, 5, "opinion"), feedback="ratings")


def test_an_update_keeps_the_scale_or_refits(spark, tmp_path):
    (tmp_path / "log").mkdir()
    config = {
        "inputs": {"choices": {"path": tmp_path / "log"}},
        "preferences": {"model": "tensor"},
        "model": {"path": tmp_path / "model"},
    }

    def night(name, rows):
        (tmp_path / "log" / name).write_text("user_id,item_id,weight\n" + rows)
        return swayrec.update(config)

    night("1.csv", "ann,a,1\nbob,a,1\nbob,b,1\n")
    assert "now has no times; ratings of -1 to 1" in str(night("2.csv", "ann,b,-1\n"))
    model = night("3.csv", "ann,c,-1\nann,d,\n")  # alone, these rows would be bad
    assert model.summary.counts["new choices"] == 2
    found = {row.value: row.preference for row in model.preferences.where("user_id = 'ann'").collect()}
    assert found == pytest.approx({"a": 1 / 3.25, "b": -1 / 3.25, "c": -1 / 3.25, "d": 0.25 / 3.25})


def test_evaluate_counts_likes_and_reports_dislikes_apart(spark, tmp_path):
    test = {
        "user_id": ["u34"] * 4,
        "item_id": ["horror0", "horror1", "flop", "nature0"],
        "rating": [5, 4, 1, 3],
    }
    config = {
        "preferences": {"attributes": ["genre"]},
        "recommend": {"exclude_chosen": False},
        "evaluate": {
            "methods": [], "k": [16, 25], "synthetic_size": 0, "speed": {"groups": 0}, "output": {"path": tmp_path},
            "baselines": [], "examples": 0,
        },
    }  # fmt: skip
    evaluation = swayrec.evaluate(config, choices=ratings(1, 5), items=ITEMS, test=pa.table(test))
    by_k = evaluation.findings.standings("logged")["sway"]
    assert [(by_k[k]["choices"], by_k[k]["recall"], by_k[k]["disliked"]) for k in (16, 25)] == [
        (2, 1, 0),
        (2, 1, 1),
    ]
    assert evaluation.findings.counts["test dislikes"] == 1
    assert "disliked" in str(evaluation)
    assert "<th>disliked, %</th>" in evaluation.html


def test_watching_together_does_not_cancel_a_low_rating(spark, tmp_path):
    together = pa.table({"members": [["grump", "u30"]], "item_id": ["horror0"]})
    config = {"preferences": {"model": "tensor"}, "model": {"path": tmp_path}}
    local = swayrec.fit(config, choices=ratings(1, 5), group_choices=together).local()
    assert listed(local, ["grump"], method="lm", candidates=["horror0", "flop"], exclude_chosen=False) == [
        "flop"
    ]


def test_an_explanation_says_liked_only_of_a_rated_item(spark, tmp_path):
    more = pa.table({"user_id": ["rater", "watcher"], "item_id": ["horror0"] * 2, "rating": [5, None]})
    fitted = fit(tmp_path, pa.concat_tables([ratings(1, 5, "rating"), more]), attributes=[])
    requests = pa.table({"request_id": [0, 1], "members": [["rater"], ["watcher"]]})
    rows = fitted.recommend(requests, 1, explain=True).orderBy("request_id").collect()
    assert [row.explanation for row in rows] == [
        "Because you liked horror0.",
        "Because you chose horror0.",
    ]
