import hashlib
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from swayrec.errors import InputError, SettingsError
from swayrec.simulate.tv import SLOTS, Panel
from tests.simulate import paper_method, truth

TINY = Panel(users=60, days=14, channels=8)


@pytest.fixture(scope="module")
def planted():
    return paper_method.run(Panel())


def test_the_panel_is_frozen():
    """Published figures are measured on it: a change here makes them all stale."""
    digest = hashlib.sha256()
    for panel in (TINY, Panel(users=520, days=6, seed=1)):
        influences = truth.true_influences(panel)
        influences = influences.set_column(3, "influence", pc.round(influences["influence"], 4))
        for table in (panel.items(), panel.availability(), panel.users_table(), influences, *panel.logs()):
            for column in table.columns:
                plain = column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column
                digest.update(repr(plain.to_pylist()).encode())
    assert digest.hexdigest()[:16] == "2ae744e6465c9c34"


def test_the_default_has_the_papers_size():
    choices, group_choices = Panel().logs()
    assert len(choices) == pytest.approx(3_519_167, rel=0.02)
    assert len(group_choices) == pytest.approx(1_449_064, rel=0.02)
    assert len(Panel().items()) == pytest.approx(21_194, rel=0.02)
    assert pc.mean(pc.list_value_length(group_choices["members"])).as_py() == pytest.approx(2.26, abs=0.02)


def test_the_guide_is_gapless_and_mostly_new():
    windows = Panel().availability().to_pandas().merge(Panel().items().to_pandas())
    for _, channel in windows.sort_values("start").groupby("channel"):
        assert channel.start.iloc[0] == pd.Timestamp("2012-12-03", tz="Europe/Rome")
        assert channel.end.iloc[-1] == pd.Timestamp("2013-03-03", tz="Europe/Rome")
        assert (channel.start.values[1:] == channel.end.values[:-1]).all()
    late = windows.start >= pd.Timestamp("2013-02-16", tz="Europe/Rome")
    assert 0.1 < np.isin(windows.item_id[late].unique(), windows.item_id[~late]).mean() < 0.5


@pytest.mark.parametrize("panel", [TINY, Panel(users=501, days=2, channels=3), Panel(2, 1, 1)])
def test_viewings_are_in_order_and_of_what_is_on_air(panel):
    for block in range(panel.blocks):
        for table in pickle.loads(pickle.dumps(panel)).viewings(block):
            times = table["time"].to_numpy()
            assert table["time"].type == pa.timestamp("us", "UTC")
            assert (times[1:] >= times[:-1]).all()
            assert (table["weight"].to_numpy() >= 180).all()
            assert (
                (paper_method.on_air(panel, times) == table["item_id"].to_numpy()[:, None]).any(axis=1).all()
            )


def test_groups_are_households_with_a_rare_guest():
    panel = Panel(users=700, days=3, channels=8)
    household = panel.users_table()["household"].to_numpy()
    for home in panel.groups().to_pylist():
        assert home["members"] == np.flatnonzero(household == home["group_id"]).tolist()
    groups = panel.logs()[1]["members"].to_pylist()
    assert all(len(group) > 1 and group == sorted(set(group)) for group in groups)
    assert 0.01 < np.mean([len(set(household[group])) > 1 for group in groups]) < 0.06


def test_true_probabilities_are_those_of_the_choices():
    panel = Panel(users=200, channels=8)
    rows = panel.logs()[1]
    items = paper_method.on_air(panel, rows["time"].to_numpy())
    chances = np.column_stack(
        [truth.true_probabilities(panel, rows.set_column(1, "item_id", [c])) for c in items.T]
    )
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (truth.best_guess(panel, rows) == items[np.arange(len(rows)), chances.argmax(axis=1)]).all()
    was_chosen = items == rows["item_id"].to_numpy()[:, None]
    for low in (0, 0.2, 0.4, 0.6):
        band = (low <= chances) & (chances < low + 0.2)
        assert was_chosen[band].mean() == pytest.approx(chances[band].mean(), abs=0.015)


def test_it_is_about_as_hard_as_the_papers_log(planted):
    assert 0.3 < planted.avg < 0.4
    assert 0.05 < planted.lacking < 0.15
    assert planted.best > planted.ctx_infl


def test_eq_2_recovers_the_order_within_households(planted):
    panel = Panel(users=500)
    true = truth.true_influences(panel)
    assert true["time_slot"].to_pylist()[:8] == list(SLOTS)
    true = true["influence"].to_numpy().reshape(500, -1)
    household = panel.users_table()["household"].to_numpy()
    one, other = np.nonzero(np.triu(household[:, None] == household, 1))
    observed = np.minimum(planted.rows[one], planted.rows[other]) >= 30
    agree = (planted.influence[one] > planted.influence[other]) == (true[one] > true[other])
    clear = np.abs(np.log2(true[one] / true[other])) > 1
    assert agree[observed].mean() > 0.7
    assert agree[observed & clear].mean() > 0.75


def test_the_lead_of_eq_3_comes_mostly_from_planted_influence(planted):
    """With none planted, Eq. 2 still favours the members whose preferences are better estimated."""
    assert pc.unique(truth.true_influences(Panel(60, influence=0))["influence"]).to_pylist() == [1]
    equal = paper_method.run(Panel(influence=0))
    assert planted.ctx_infl > planted.infl > planted.avg
    assert planted.ctx_infl - planted.avg > 0.03
    assert equal.ctx_infl - equal.avg < (planted.ctx_infl - planted.avg) / 3


def test_wrong_use_is_refused():
    with pytest.raises(SettingsError, match="at least 2 users"):
        Panel(users=0)
    with pytest.raises(SettingsError, match="no block 1"):
        TINY.viewings(1)
    with pytest.raises(InputError, match="one block"):
        truth.best_guess(TINY, TINY.logs()[1].slice(0, 1).set_column(0, "members", pa.array([[1, 60]])))
