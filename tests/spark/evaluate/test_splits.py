from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from swayrec import InputError, SettingsError
from swayrec.settings.loading import load_settings
from swayrec.simulate.tv import Panel
from swayrec.spark.evaluate.experiment import open_inputs, set_up
from swayrec.spark.evaluate.job import measure
from swayrec.spark.evaluate.splits import split
from swayrec.spark.validator import Validator
from tests.spark.evaluate.conftest import NO_EXTRAS, TV, tables_of

PANEL = Panel(users=40, days=14, channels=6)
LATE = pc.field("time") >= pa.scalar(datetime(2012, 12, 12, tzinfo=UTC), pa.timestamp("s", "UTC"))


def parts_of(spark, asked, seed=0, **frames):
    settings = load_settings({"evaluate": {"split": asked, "seed": seed}})
    inputs = open_inputs(spark, settings, frames)
    return split({name: inputs.get(name) for name in frames}, None, Validator(settings))


def changed(log, mood):
    """Other items, weights and context values in the test period."""
    early, late = log.filter(~LATE), log.filter(LATE)
    if mood != "calm":
        late = late.set_column(1, "item_id", late["item_id"][::-1]).set_column(
            3, "weight", pc.add(late["weight"], 999)
        )
        late = pa.concat_tables([late, late.slice(0, 50)])
    return pa.concat_tables(
        [
            part.append_column("mood", pa.repeat(value, len(part)))
            for part, value in ((early, "calm"), (late, mood))
        ]
    )


def test_nothing_of_the_test_period_reaches_the_model(fitted):
    """`blend` has it all: idf, popularity, influences and tuned weights."""
    config = TV | {
        "context": {"dimensions": {"day": {"from_time": "weekend"}, "mood": {}}},
        "preferences": {"model": "blend", "attributes": ["channel", "genre"]},
        "evaluate": {"split": {"at": "2012-12-12"}},
    }
    trials = []
    for mood in ("calm", "merry"):
        tables = tables_of(PANEL)
        tables |= {name: changed(tables[name], mood) for name in ("choices", "group_choices")}
        if mood == "merry":
            item = {"item_id": [10**6], "channel": ["ch001"], "genre": ["opera"], "title": ["Premiere"]}
            window = tables["availability"][-1:].set_column(0, "item_id", [item["item_id"]])
            tables["items"] = pa.concat_tables([tables["items"], pa.table(item)])
            tables["availability"] = pa.concat_tables(
                [tables["availability"], window], promote_options="permissive"
            )
        trials.append(fitted(config, **tables)[0].trials["blend"])
    one, other = (trial.catalogue.shared for trial in trials)
    assert (one.items.table, one.vocabulary.table) == (other.items.table, other.vocabulary.table)
    assert one.contexts.values == other.contexts.values
    np.testing.assert_equal(one.preferences.learned, other.preferences.learned)
    profiles = [trial.profiles.orderBy("user_id", "context").toArrow() for trial in trials]
    assert profiles[0] == profiles[1]
    assert trials[0].manifest.mean_influence == pytest.approx(trials[1].manifest.mean_influence)
    assert len(trials[1].catalogue) == len(trials[0].catalogue) + 1


def test_a_share_by_time_cuts_both_logs_at_one_moment(spark):
    solo, together = PANEL.logs()
    parts = parts_of(spark, {"share": 0.3}, choices=solo, group_choices=together)
    test = parts.test.rows.toArrow()
    assert len(test) / len(together) == pytest.approx(0.3, abs=0.005)
    for log in parts.training.values():
        assert log.rows.agg({"time": "max"}).first()[0] < pc.min(test["time"]).as_py()


def test_a_split_by_group_keeps_each_group_on_one_side(spark):
    pairs = [[user, user + 1] for user in range(500)]
    log = pa.table({"members": pairs + [pair[::-1] for pair in pairs], "item_id": np.arange(1000)})

    def sides(log, seed):
        parts = parts_of(spark, {}, seed, group_choices=log)
        return [
            {min(row.members) for row in side.rows.collect()}
            for side in (parts.training["group_choices"], parts.test)
        ]

    training, test = sides(log, 0)
    assert (training & test, len(training | test)) == (set(), 500)
    assert len(test) == pytest.approx(100, abs=25)
    assert sides(log[::-1], 0)[1] == test != sides(log, 1)[1]


def test_a_split_that_the_inputs_do_not_allow_is_refused(spark):
    untimed = pa.table({"user_id": [1], "item_id": [1]})
    with pytest.raises(InputError, match="it has no times"):
        parts_of(spark, {"by": "time"}, choices=untimed)
    with pytest.raises(SettingsError, match=r"inputs\.test is missing"):
        parts_of(spark, {"by": "table"}, choices=untimed)


def test_a_solo_log_is_scored_alone_and_in_synthetic_groups(spark, work):
    """Each user keeps to one of six genres. User 0 has been forgotten."""

    class Forgetful:
        def forgotten_users(self):
            return spark.createDataFrame([["0"]], "user_id string")

    user, item = np.divmod(np.arange(31 * 20), 20)
    choices = pa.table({"user_id": user, "item_id": item * 6 + user % 6})
    items = pa.table({"item_id": np.arange(120), "genre": np.arange(120) % 6})
    config = {
        "preferences": {"model": "tags", "attributes": ["genre"]},
        "model": {"path": work.label},
        "recommend": {"method": "avg", "k": 20, "exclude_chosen": True},
        "evaluate": NO_EXTRAS | {"methods": [], "models": ["tensor"], "k": [20], "speed": {"groups": 0}},
    }
    validator = Validator(load_settings(config))
    inputs = open_inputs(spark, validator.settings, {"choices": choices, "items": items})
    findings = measure(set_up(validator, inputs, Forgetful(), work), validator)

    assert findings.counts["test choices"] + findings.counts["training choices"] == 30 * 20
    assert findings.counts["test choices already in a member's training rows"] == 0
    alone = findings.standings("single")
    assert alone["tags/avg"][20]["recall"] == alone["tensor/avg"][20]["recall"] == 1
    assert alone["popularity"][20]["recall"] < 0.3
    assert findings.against_leader("single", 20)["tensor/avg"]["losses"] == 0
    sizes = findings.rows("metrics", groups="synthetic", slice="group size", method="popularity")
    assert max(sizes, key=lambda row: row["choices"])["value"] == "3"
    assert "synthetic groups" in findings.verdict


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"by": "last"}, {"ann": "jj", "bob": "b"}),
        ({"by": "last", "count": 3}, {"ann": "hijj", "bob": "b"}),
        ({"by": "last", "share": 0.4}, {"ann": "ghijj", "bob": "b"}),
    ],
)
def test_each_users_last_choices(spark, asked, expected):
    """Ann's last row is there twice, one of Bob's has no time, and Cy has a single one."""
    log = pa.table(
        {
            "user_id": ["ann"] * 11 + ["bob"] * 3 + ["cy"],
            "item_id": [*"abcdefghijj", *"abc", "a"],
            "time": [*range(10), 9, 50, 60, None, 70],
        }
    )
    parts = parts_of(spark, asked, choices=log)
    test = parts.test.rows.toPandas().sort_values("item_id")
    assert test.groupby("user_id").item_id.sum().to_dict() == expected
    assert parts.training["choices"].rows.count() == len(log) - len(test)


def test_a_share_of_each_users_items_goes_with_all_their_repeats(spark):
    user, item = np.divmod(np.arange(30 * 20), 20)
    parts = parts_of(
        spark, {"by": "user", "share": 0.3}, choices=pa.table({"user_id": user, "item_id": item // 2})
    )
    training, test = (side.rows.toPandas() for side in (parts.training["choices"], parts.test))
    assert {*test.groupby("user_id").size()} == {6}
    assert training.merge(test, on=["user_id", "item_id"]).empty
    assert test.item_id.nunique() == 10
