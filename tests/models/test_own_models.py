"""A team's own factors and embeddings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.recommendation import ALS

import swayrec
from swayrec.data.anchors import Anchors

USERS, ITEMS, SCENES = 60, 120, 4


@pytest.fixture(scope="module")
def plays():
    """Each user keeps to one scene. Nobody has chosen the last 20 items."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(USERS), 12)
    return pd.DataFrame(
        {"user_id": user, "item_id": SCENES * rng.integers(25, size=len(user)) + user % SCENES}
    ).drop_duplicates()


def test_lists_from_spark_mls_factors_are_numpys(spark, plays, tmp_path):
    trained = ALS(
        rank=4,
        maxIter=3,
        numUserBlocks=1,
        numItemBlocks=1,
        implicitPrefs=True,
        userCol="user_id",
        itemCol="item_id",
        seed=0,
    ).fit(spark.createDataFrame(plays.assign(rating=1.0)))
    config = {"preferences": {"model": "given"}, "model": {"path": tmp_path / "model"}}
    for name, factors in (("user_factors", trained.userFactors), ("item_factors", trained.itemFactors)):
        factors.coalesce(1).write.parquet(str(tmp_path / name))
        config.setdefault("inputs", {})[name] = {"path": tmp_path / name}
    users, items = (pd.read_parquet(tmp_path / name).set_index("id").features for name in config["inputs"])
    scores = pd.DataFrame(np.stack(users).astype(float) @ np.stack(items).T, users.index, items.index)
    model, groups = swayrec.fit(config), np.random.default_rng(0).permutation(USERS).reshape(-1, 3).tolist()
    local, requests = model.local(), pa.table({"request_id": range(len(groups)), "members": groups})
    for method, combine in (("avg", np.mean), ("lm", np.min)):
        rows = model.recommend(requests, 5, method=method).orderBy("request_id", "rank").toArrow()
        assert rows.to_pylist() == local.recommend_batch(requests, 5, method=method).to_pylist()
        best = [
            pd.Series(combine(scores.loc[group].to_numpy(), axis=0), items.index).nlargest(5)
            for group in groups
        ]
        assert rows["item_id"].to_pylist() == [item for each in best for item in each.index]
        assert rows["score"].to_pylist() == pytest.approx([score for each in best for score in each])

    for scene in range(SCENES):
        favourites = items.index[items.index % SCENES == scene][:3].tolist()
        assert {
            item % SCENES
            for item in local.recommend(["guest"], 5, recent={"guest": favourites})["item_id"].to_pylist()
        } == {scene}
        assert {item % SCENES for item in local.similar(favourites[0], 5)["item_id"].to_pylist()} == {scene}

    swayrec.forget(config, [0])
    updated = swayrec.update(config, choices=plays)
    assert "Fitted in full, because factors are read whole." in updated.summary.notes
    assert updated.summary.counts["users with preferences"] == USERS - 1
    listed = updated.local().recommend([1], 100)["item_id"].to_pylist()
    assert {*listed} == {*items.index} - {*plays.item_id[plays.user_id == 1]}


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ({"user_id": [1, 1], "factors": [[1.0, 2], [3, 4]]}, "1 has several rows of factors"),
        ({"user_id": [1], "factors": [[1.0, 2, 3]]}, r"factors of length \[3\], and .* of \[2\]"),
        ({"user_id": [1], "factors": ["[1, nan]"]}, "factors is not a list of finite numbers"),
    ],
)
def test_wrong_factors_are_refused(spark, tmp_path, users, message):
    config = {"preferences": {"model": "given"}, "model": {"path": tmp_path}}
    with pytest.raises(swayrec.InputError, match=message):
        swayrec.dry_run(
            config, user_factors=pa.table(users), item_factors=pa.table({"id": [5], "features": [[1.0, 0]]})
        )


def embeddings(count, width=16):
    """Around one point for each scene, and far from the origin, as text embeddings are."""
    rng = np.random.default_rng(1)
    return (
        2
        + rng.normal(size=(SCENES, width))[np.arange(count) % SCENES]
        + 0.3 * rng.normal(size=(count, width))
    )


@pytest.mark.parametrize("many", [True, False])
def test_anchors_join_neighbours_alone(many):
    cells = pa.array([*embeddings(ITEMS), None, [], [0.0] * 16])
    anchors = Anchors.learn(cells[:ITEMS], pa.array(map(str, range(ITEMS))), many)
    values = anchors.values(cells).to_pylist()
    assert values[ITEMS:] == [[], [], []]
    assert {len(each) for each in values[:ITEMS]} == {4 if many else 1}
    assert all(
        int(value.removeprefix("like ")) % SCENES == item % SCENES
        for item in range(ITEMS)
        for value in values[item]
    )
    assert anchors.values(cells[7:8]).to_pylist() == values[7:8]


def test_a_vector_gives_a_new_item_its_neighbours(spark, plays, tmp_path):
    items = pd.DataFrame({"item_id": range(ITEMS), "plot": [*embeddings(ITEMS).astype(np.float32)]})
    items[:110].to_csv(tmp_path / "items.csv", index=False)  # as NumPy prints them, over several lines
    plays.to_csv(tmp_path / "plays.csv", index=False)
    config = {
        "inputs": {"choices": {"path": tmp_path / "plays.csv"}, "items": {"path": tmp_path / "items.csv"}},
        "preferences": {"attributes": ["plot"]},
        "model": {"path": tmp_path / "model"},
    }
    swayrec.fit(config)
    for model in (swayrec.load(config, items=items), swayrec.update(config, items=items)):
        requests = {
            "request_id": range(USERS),
            "members": range(USERS),
            "candidates": [[*range(100, ITEMS)]] * USERS,
        }
        rows = model.local().recommend_batch(requests, 3, explain=True).to_pandas()
        assert (rows.item_id % SCENES == rows.request_id % SCENES).all()
        assert (rows.item_id >= 110).mean() > 0.2
        assert rows.explanation.str.contains("taste for plot like").any()
    assert "Added the new rows to version 1." in model.summary.notes

    with pytest.raises(swayrec.InputError, match="'plot' does not hold vectors like those at the fit"):
        swayrec.load(config, items=items.assign(plot=[*embeddings(ITEMS, 8)])).local()
    with pytest.raises(swayrec.InputError, match="plot does not have 16 numbers in 1 row"):
        swayrec.load(config, items=items.assign(plot=[*embeddings(ITEMS - 1), np.ones(3)])).local()
