"""Planted effects, through camf's real fit, to the sentences that name them. The ratings are simulated."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import swayrec
from swayrec.serving.explanations.sentences import sentences
from swayrec.serving.explanations.templates import _SHIPPED, KINDS, shipped
from swayrec.simulate.ratings import DIMENSIONS, Ratings
from tests.simulate import truth

PLANTED, NONE = Ratings(users=1200, category_effects=10), Ratings(users=1200)
FAR_AWAY = -1.0  # what distance does to every rating


def fit(ratings, folder):
    log = ratings.log()
    far = np.random.default_rng(0).random(log.num_rows) < 0.5
    log = log.set_column(2, "weight", [log["weight"].to_numpy() + FAR_AWAY * far])
    config = {
        "context": {"dimensions": {**{name: {} for name in DIMENSIONS}, "distance": {"per_item": True}}},
        "preferences": {"model": "camf", "attributes": ["category"]},
        "relevance_lists": {"depth": 0},
        "model": {"path": folder},
    }
    choices = log.append_column("distance", [np.where(far, "far away", "near by")])
    return swayrec.fit(config, choices=choices, items=ratings.items())


@pytest.fixture(scope="module")
def planted(spark, tmp_path_factory):
    return fit(PLANTED, tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def local(planted):
    return planted.local(explain=True)


def test_planted_effects_are_named_and_others_are_not(local):
    category = PLANTED.items()["category"].to_pylist()
    effects = truth.true_category_effects(PLANTED).to_pylist()
    for dimension, values in DIMENSIONS.items():
        for value in values:
            raised = {
                e["category"]
                for e in effects
                if (e["dimension"], e["condition"]) == (dimension, value) and e["effect"] > 0
            }
            rows = local.recommend([5, 6], 200, context={dimension: value}).to_pylist()
            flagged = [row for row in rows if row["suited_to_context"]]
            wanted = {item for item, kind in enumerate(category) if kind in raised}
            assert len(wanted ^ {row["item_id"] for row in flagged}) <= 10
            assert {(row["condition"], row["explanation"]) for row in flagged} <= {
                (f"{dimension}={value}", shipped(dimension, value))
            }
    assert sum(effect["effect"] > 0 for effect in effects) >= 3


def test_with_nothing_planted_under_5_percent_of_rows_are_flagged(spark, tmp_path):
    rng = np.random.default_rng(1)
    requests = {"request_id": np.arange(1000), "members": rng.integers(1200, size=(1000, 2)).tolist()}
    requests |= {name: rng.choice(values, 1000) for name, values in DIMENSIONS.items()}
    rows = fit(NONE, tmp_path).local().recommend_batch(requests, 6, explain=True)
    assert rows.num_rows == 6000
    assert pc.mean(rows["suited_to_context"]).as_py() < 0.05


@pytest.mark.parametrize("method", ["avg", "lm"])
def test_a_per_item_dimension_takes_a_value_for_each_candidate(spark, planted, local, method):
    def scores(distances):
        rows = local.recommend([5, 6], candidates=[7, 3, 9], context={"distance": distances}, method=method)
        return np.array(rows.sort_by("item_id")["score"])

    near, mixed = scores(["near by"] * 3), scores(["far away", "near by", "near by"])
    assert mixed - near == pytest.approx([0, FAR_AWAY, 0], abs=0.2)
    assert mixed[[0, 2]].tolist() == near[[0, 2]].tolist()
    request = pa.table(
        {
            "request_id": [1],
            "members": [[5, 6]],
            "candidates": [[7, 3, 9]],
            "distance": [["far away", "near by", "near by"]],
        }
    )
    assert (
        planted.recommend(request, method=method).toArrow().sort_by("item_id")["score"].to_pylist()
        == mixed.tolist()
    )
    with pytest.raises(swayrec.InputError, match="one value for each candidate"):
        scores(["near by", "far away"])


def test_every_condition_of_rerex_has_its_own_sentence():
    conditions = _SHIPPED["conditions"]
    texts = {text for templates in conditions.values() for text in templates.values()}
    assert (len(conditions), len(texts)) == (14, 54)
    assert (
        shipped("travelGoal", "Scenic / landscape")
        == "It is a good choice when you have come for the scenery."
    )
    assert shipped("fridge", "empty") is None


def test_templates_can_be_replaced_and_values_stay_text():
    named = [[("weather", "rainy")], [("tide", "{low}")], [("day", "weekend"), ("time_slot", "prime_time")]]
    fields = {
        name: (pa.array([value]), np.array([0, 0, 0, 0, -1, -1]))
        for name, value in [("attribute", "genre"), ("value", "{item}")]
    }
    fields |= {name: (pa.array([7]), np.zeros(6, int)) for name in ("item", "member")}
    fields["source"] = pa.array(["{member}"]), np.zeros(6, int)
    kinds = np.array([KINDS.index(kind) for kind in ["taste"] * 4 + ["item", "popularity"]])
    asked = named, np.array([0, 1, 2, -1, -1, -1]), kinds, np.arange(6) == 3
    assert sentences({}, fields, *asked).to_pylist() == [
        "It is a good choice for a rainy day.",
        "It is a particularly good choice when tide is {low}.",
        "It is a particularly good choice for this occasion: weekend, prime time.",
        "It matches your taste for genre {item}.",
        "Because user 7 chose {member}.",
        "It is a popular choice.",
    ]
    own = {
        "condition": "Ideale: {condition}",
        "Tide": "Marea",
        "taste": "{item}: {value}",
        "member": "Per {member}",
        "popularity": "Popolare",
    }
    assert sentences(own, fields, *asked).to_pylist() == [
        "Ideale: rainy",
        "Marea",
        "Ideale: weekend, prime time",
        "7: {item}",
        "Per 7",
        "Popolare",
    ]
