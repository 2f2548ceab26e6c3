import pytest

from swayrec.simulate.ratings import DIMENSIONS, Ratings
from tests.simulate import truth


def test_ratings_have_the_asked_shape():
    log = Ratings(users=6_000, per_user=10).log().to_pandas()
    assert len(log) == pytest.approx(60_000, rel=0.03)
    assert sorted(log.user_id.unique()) == list(range(6_000))
    assert sorted(log.weight.unique()) == [1, 2, 3, 4, 5]
    for dimension, values in DIMENSIONS.items():
        assert set(log[dimension].dropna()) == set(values)
        assert log[dimension].isna().mean() == pytest.approx(0.3, abs=0.01)


def test_planted_effects_move_exactly_the_rows_they_name():
    source = Ratings(category_effects=3, item_effects=4, effect=1.0)
    log = source.log().to_pandas().assign(before=Ratings().log()["weight"].to_numpy(), shift=0.0)
    log = log.merge(source.items().to_pandas())
    for key, planted in (
        ("category", truth.true_category_effects(source)),
        ("item_id", truth.true_item_effects(source)),
    ):
        for row in planted.to_pylist():
            log["shift"] += row["effect"] * (
                (log[key] == row[key]) & (log[row["dimension"]] == row["condition"])
            )
    inside = log[log.before.between(2, 4)]
    assert set(inside["shift"]) >= {-1, 0, 1}
    assert (inside.weight == (inside.before + inside["shift"]).clip(1, 5)).all()
