import numpy as np
import pyarrow.compute as pc
import pytest

from tests.simulate.music import Library


def test_the_default_has_the_papers_shape():
    tags = Library().items()["tags"]
    assert len(tags) == 361_533
    assert pc.count_distinct(pc.list_flatten(tags)).as_py() == 300
    assert pc.mean(pc.list_value_length(tags)).as_py() == pytest.approx(6, abs=0.2)
    assert 1 - pc.count_distinct(pc.binary_join(tags, "|")).as_py() / len(tags) == pytest.approx(
        0.29, abs=0.02
    )
    plays = Library().plays(1).to_pandas()
    assert plays.groupby("user_id").size().mean() == pytest.approx(48, abs=1)
    assert not plays.duplicated(["user_id", "item_id"]).any()
    assert plays.item_id.value_counts().head(3_615).sum() > 0.15 * len(plays)


def test_blocks_cover_every_user_once():
    library = Library(items=500, users=20_010)
    users = [pc.unique(library.plays(block)["user_id"]).to_numpy() for block in range(library.blocks)]
    assert np.concatenate(users).tolist() == list(range(20_010))


def test_requests_draw_different_members_uniformly():
    members = np.array(Library(items=10, users=5).requests(5_000)["members"].to_pylist())
    assert (np.diff(members) > 0).all()
    np.testing.assert_allclose(np.bincount(members.ravel()), 3_000, rtol=0.05)


def test_groups_choose_by_their_members_tastes():
    library = Library(items=5_000, users=1_000)
    plays, rows = library.plays(0), library.group_choices(5_000)
    played = np.zeros((1_000, 5_000), bool)
    played[plays["user_id"], plays["item_id"]] = True
    members, item = np.array(rows["members"].to_pylist()), rows["item_id"].to_numpy()[:, None]
    assert played[members, item].mean() > 3 * played[members[::-1], item].mean()
