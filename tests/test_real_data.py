"""Each of conf/'s settings, from the files as they are to recommendations."""

from pathlib import Path

import pandas as pd
import pytest
from deltalake import DeltaTable

import swayrec
from swayrec.settings.loading import load_settings
from tests.benchmarks import defaults

CONF = Path(__file__).parents[1] / "conf"
SLOWER = ["depaulmovie", "south-tyrol", "mafengwo", "weeplaces", "xmltv"]
# The log, its separator, and its user and item columns.
PLAYS = {
    "lastfm": ("lastfm-2k/user_artists.dat", "\t", "userID", "artistID"),
    "movielens": ("movielens-small/ratings.csv", ",", "userId", "movieId"),
}


@pytest.mark.parametrize(
    "name", [*PLAYS, *(pytest.param(name, marks=pytest.mark.deployment) for name in SLOWER)]
)
def test_to_recommendations(spark, real_data, tmp_path, name):
    settings = load_settings(
        CONF / f"{name}.yaml", [f"model.path={tmp_path}/model", f"output.path={tmp_path}/output"]
    )
    assert not [count for count in swayrec.fit(settings).summary.counts if count.startswith("bad rows")]
    swayrec.recommend(settings)
    rows = DeltaTable(tmp_path / "output").to_pandas().sort_values("rank")
    requests = pd.read_csv(settings.inputs.requests.path, dtype=str).set_index("request_id")
    assert set(rows.request_id) == set(requests.index)
    for request, listed in rows.groupby("request_id"):
        assert listed["rank"].tolist() == list(range(1, len(listed) + 1))
        assert listed.score.is_monotonic_decreasing
        assert listed.score.iloc[0] > 0
        assert listed.item_id.is_unique
        if name in PLAYS:
            file, separator, user, item = PLAYS[name]
            log = pd.read_csv(real_data / file, sep=separator, dtype=str)
            assert len(listed) == 10
            assert not set(listed.item_id) & set(
                log[item][log[user].isin(requests.members[request].split("|"))]
            )
    assert (rows.basis != "popularity").any()


@pytest.mark.parametrize(("model", "most_flukes"), [("blend", 0.01), ("camf", 0.05)])
def test_film_nights_get_nothing_seen_and_few_flukes(spark, real_data, tmp_path, model, most_flukes):
    ratings = defaults.film_ratings()
    fitted = defaults.fit_films(tmp_path, ratings, model=model)
    assert "times from 'timestamp'; ratings of 0.5 to 5 from 'rating'" in str(fitted)
    slots = defaults.film_slots(fitted.local(), defaults.random_groups(ratings.user_id.unique()))
    assert len(slots.drop_duplicates(["request_id", "rank"])) == 4000
    assert slots.merge(ratings, on=["user_id", "item_id"]).empty
    raters = slots.item_id.map(ratings.item_id.value_counts()).fillna(0)
    assert (raters <= 3).mean() <= most_flukes
    if model == "camf":
        margins = 2 * fitted._published.manifest.tuned["validation RMSE"] / (1 + raters) ** 0.5
        assert (slots.predicted_rating - slots.score).tolist() == pytest.approx(margins.tolist())


@pytest.mark.deployment
def test_lists_hold_the_films_that_are_loved_and_not_those_that_are_hated(spark, real_data, tmp_path):
    found = defaults.loved_and_hated(tmp_path)
    (loved, hated), (blindly_loved, blindly_hated) = (
        found[label, "alone", "sway"] for label in ("default", "blind")
    )
    assert loved >= blindly_loved
    assert hated <= blindly_hated / 2
