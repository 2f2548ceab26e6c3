"""The logs that the default model is judged on, each split as its makers or the literature split it.

With `validation`, the test rows are dropped, and the training rows are split again in the same way. Design on those.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

import swayrec
from swayrec.simulate.tv import TIMEZONE, Panel
from tests.benchmarks.logs import TV_CONTEXT
from tests.conftest import SHARED_DATA
from tests.spark.evaluate.mafengwo import published_test

SLOTS = {"morning": "05:00", "noon": "11:00", "afternoon": "15:00", "evening": "18:00", "night": "22:00"}
DAY_AND_SLOT = {"dimensions": {"day": {"from_time": "weekend"}, "slot": {"slots": SLOTS}}}


@dataclass
class Task:
    inputs: dict  # pandas frames, as `fit` takes them
    requests: pd.DataFrame  # members, perhaps time and candidates, and `wanted`: the items that were chosen
    measure: str
    k: int
    attributes: list = field(default_factory=list)
    context: dict = field(default_factory=dict)
    excludes: bool = False  # whether the protocol ranks only what the member has not chosen

    def fit(self, folder, **blend):
        config = {"context": self.context, "preferences": {"attributes": self.attributes, "blend": blend}}
        return swayrec.fit(config | {"model": {"path": folder}}, **self.inputs)

    def lists(self, model, **options):
        requests = self.requests.drop(columns="wanted").assign(request_id=range(len(self.requests)))
        options |= {"exclude_chosen": True} if self.excludes else {}
        return model.local().recommend_batch(requests, self.k, **options).to_pandas()

    def score(self, lists):
        """`lists` has request_id, rank and item_id. The mean is over requests."""
        wanted = self.requests.wanted.reset_index(drop=True)
        chosen = wanted.explode().astype(str).rename_axis("request_id").reset_index(name="item_id")
        hits, sizes = lists.astype({"item_id": str}).merge(chosen), wanted.map(len).to_numpy()
        if self.measure == "Recall":
            return np.sum(1 / sizes[hits.request_id]) / len(sizes)
        ideal = np.cumsum(1 / np.log2(np.arange(2, self.k + 2)))[np.minimum(sizes, self.k) - 1]
        return np.sum(1 / np.log2(hits["rank"] + 1) / ideal[hits.request_id]) / len(sizes)


def one_each(rows):
    return rows.assign(wanted=[[item] for item in rows.item_id]).drop(columns="item_id")


def for_each_user(rows):
    wanted = rows.groupby("user_id").item_id.agg(list)
    return pd.DataFrame({"members": [[user] for user in wanted.index], "wanted": wanted.to_numpy()})


def timed_groups(name, items, attributes, validation=False):
    """The last fifth of the group rows is the test, each a request at its time over all items."""
    solo, groups = (
        pd.read_csv(SHARED_DATA / name / file, parse_dates=["time"]) for file in ("solo.csv.gz", "groups.csv")
    )
    groups["members"] = [[*map(int, cell.split("|"))] for cell in groups.members]
    for _ in range(1 + validation):
        cut = groups.time.sort_values().iloc[len(groups) * 4 // 5]
        solo, groups, test = solo[solo.time < cut], groups[groups.time < cut], groups[groups.time >= cut]
    items = pd.read_csv(SHARED_DATA / name / items, usecols=["item_id", *attributes])
    inputs = {"choices": solo, "group_choices": groups, "items": items}
    return Task(inputs, one_each(test), "NDCG", 10, attributes, DAY_AND_SLOT)


def mafengwo(validation=False):
    """Each choice is ranked among 100 other items."""
    folder, rng = SHARED_DATA / "mafengwo", np.random.default_rng(0)
    members = pd.read_csv(
        folder / "groupMember.txt", sep=" ", names=["group_id", "members"], index_col=0
    ).members
    members = members.map(lambda cell: [*map(int, cell.split(","))])
    solo = pd.read_csv(folder / "userRatingTrain.txt", sep=" ", names=["user_id", "item_id"])
    groups = pd.read_csv(folder / "groupRatingTrain.txt", sep=" ", names=["group_id", "item_id"])
    test = published_test(folder).to_pandas().astype({"group_id": int})
    if validation:
        drawn = groups.sample(frac=1, random_state=0)
        test = drawn[drawn.duplicated("group_id")].drop_duplicates("group_id")
        groups, items = groups.drop(test.index), solo.item_id.unique()
        test = test.assign(
            candidates=[[item, *rng.choice(items, 100, replace=False)] for item in test.item_id]
        )
    groups, test = (
        rows.assign(members=rows.group_id.map(members)).drop(columns="group_id") for rows in (groups, test)
    )
    return Task({"choices": solo, "group_choices": groups}, one_each(test), "NDCG", 10)


def weeplaces(validation=False):
    """The groups of the test have no training rows."""

    def read(name):
        return pd.read_csv(SHARED_DATA / "weeplaces" / name).rename(
            columns={"user": "user_id", "item": "item_id"}
        )

    members, groups, test = (
        read("members.csv").groupby("group").user_id.agg(list),
        read("group_train.csv"),
        read("group_validation.csv"),
    )
    if validation:
        groups, test = groups[groups.group % 8 > 0], groups[groups.group % 8 == 0]
    groups, test = (
        rows.assign(members=rows.group.map(members)).drop(columns="group") for rows in (groups, test)
    )
    return Task({"choices": read("solo.csv"), "group_choices": groups}, one_each(test), "Recall", 20)


def lightgcn_gowalla(validation=False):
    train, test = (
        pd.read_csv(SHARED_DATA / "lightgcn-gowalla" / f"{name}.csv.gz") for name in ("train", "test")
    )
    if validation:
        held = np.random.default_rng(0).random(len(train)) < 0.1
        train, test = train[~held], train[held]
    return Task({"choices": train}, for_each_user(test), "Recall", 20, excludes=True)


def amazon_beauty(validation=False):
    """Purchases are a day apart, with everyone's last on the same day. That one is the test."""
    rows = pd.read_csv(SHARED_DATA / "amazon-beauty" / "choices.csv.gz")
    days = rows.pop("position").groupby(rows.user_id).transform("rank", ascending=False) - 1 - validation
    rows["time"] = pd.Timestamp("2014-07-01") - pd.to_timedelta(days, "D")
    inputs = {"choices": rows[days > 0], "items": pd.read_csv(SHARED_DATA / "amazon-beauty" / "items.csv")}
    return Task(inputs, for_each_user(rows[days == 0]), "NDCG", 10, ["attributes"], excludes=True)


def tv_panel(validation=False, panel=None):
    """Simulated, at the paper's size, and split as in its §5.2.1."""
    panel = panel or Panel()
    solo, groups = (log.to_pandas() for log in panel.logs())
    for day in ("2013-02-16", "2013-02-06")[: 1 + validation]:
        cut = pd.Timestamp(day, tz=TIMEZONE)
        solo, groups, test = solo[solo.time < cut], groups[groups.time < cut], groups[groups.time >= cut]
    inputs = {
        "choices": solo,
        "group_choices": groups,
        "items": panel.items(),
        "availability": panel.availability(),
    }
    return Task(
        inputs, one_each(test[["members", "time", "item_id"]]), "Recall", 1, ["channel", "genre"], TV_CONTEXT
    )


TIMED_GROUPS = {
    "kualalumpur": partial(timed_groups, "foursquare-kualalumpur", "items.csv", ["category"]),
    "saopaulo": partial(timed_groups, "foursquare-saopaulo", "items.csv", ["category"]),
    "gowalla-1000": partial(timed_groups, "gowalla-1000", "items.csv.gz", ["cell", "region"]),
}
TASKS = TIMED_GROUPS | {
    "mafengwo": mafengwo,
    "weeplaces": weeplaces,
    "lightgcn-gowalla": lightgcn_gowalla,
    "amazon-beauty": amazon_beauty,
    "tv": tv_panel,
}
