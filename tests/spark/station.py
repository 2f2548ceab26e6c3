"""A tiny simulated TV station that airs one day at a time, and what a model of it must hold."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from deltalake import DeltaTable, QueryBuilder, write_deltalake

# Text that would break out of careless SQL, paths or patterns.
AWKWARD = ["o'neil\" OR 1=1 --", "back`tick\\", "../a/b", "${spark.app.name}", "(.*)"]
USERS = ["ann", "anna", "bob", *AWKWARD]
GROUPS = {"home": USERS[:3], "it's `odd`": USERS[3:6], "${x}/": USERS[5:]}
HOURS = (10, 21)
FIRST_DAY = datetime(2024, 3, 4, tzinfo=UTC)


def programmes(day):
    rng = random.Random(day)
    return [
        {
            "item_id": f"{channel}'{day}/{hour}",
            "channel": channel,
            "genre": rng.choice(["news", "film", f"special {day}"]),
            "start": FIRST_DAY + timedelta(days=day, hours=hour),
            "end": FIRST_DAY + timedelta(days=day, hours=hour + 2),
        }
        for hour in HOURS
        for channel in ("one", "two", "three", "four")
    ]


class Station:
    def __init__(self, folder, delta=False, **settings):
        self.folder, self.delta = folder, delta
        self.choices, self.group_choices, self.items, self.deliveries = [], [], {}, 0
        names = ("choices", "group_choices", "groups", "items", "availability", "requests")
        self.config = {
            "inputs": {name: {"path": str(folder / name)} for name in names} | {"max_bad_share": 0.2},
            "context": {"dimensions": {"slot": {"slots": {"day": "07:00", "night": "20:30"}}, "mood": {}}},
            "preferences": {"model": "tensor", "attributes": ["channel", "genre"]},
            "model": {"path": str(folder / "model")},
            "recommend": {"k": 3, "method": "ctx_infl"},
            "output": {"path": str(folder / "output")},
        } | settings
        self.write("groups", [{"group_id": name, "members": members} for name, members in GROUPS.items()])

    def write(self, name, rows, part=0):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows), self.folder / name / f"{part}.parquet")

    def config_file(self, folder):
        (folder / "config.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))
        return str(folder / "config.yaml")

    def show_guide(self, *days):
        """The guide holds these days alone, and the requests are for the last one's evening."""
        listed = [programme for day in days for programme in programmes(day)]
        self.items |= {programme["item_id"]: programme for programme in listed}
        self.write("items", listed)
        self.write("availability", listed)
        evening = {"time": listed[-1]["start"], "mood": "calm"}
        self.write("requests", [{"request_id": name, "group_id": name, **evening} for name in GROUPS])

    def deliver(self, *days, moods=("calm", "tired"), bad=()):
        """Append viewing on these days to both logs, and a row with no item for each user in `bad`."""
        self.deliveries += 1
        rng = random.Random(self.deliveries)

        def viewing(day):
            programme = rng.choice(programmes(day))
            return {
                "item_id": programme["item_id"],
                "time": programme["start"] + timedelta(minutes=5),
                "weight": rng.randint(1, 3000),
                "mood": rng.choice(moods),
            }

        alone = [{"user_id": user, **viewing(day)} for day in days for user in USERS * 8]
        together = [{"group_id": group, **viewing(day)} for day in days for group in [*GROUPS] * 8]
        self.choices += alone
        self.group_choices += together
        alone = alone + [{**alone[0], "user_id": user, "item_id": None} for user in bad]
        for name, rows in (("choices", alone), ("group_choices", together)):
            if self.delta:
                write_deltalake(self.folder / name, pa.Table.from_pylist(rows), mode="append")
            else:
                self.write(name, rows, self.deliveries)

    def tensor(self, without=(), min_weight=0):
        """§3.3.1, row by row: (user, slot, mood, combination) -> share of the user's weight."""
        sums, totals = Counter(), Counter()
        for row in self.choices:
            if row["user_id"] not in without and row["weight"] >= min_weight:
                item = self.items[row["item_id"]]
                for context in ((None, None), ("day" if row["time"].hour < 20 else "night", row["mood"])):
                    sums[row["user_id"], *context, frozenset((item["channel"], item["genre"]))] += row[
                        "weight"
                    ]
                    totals[row["user_id"], *context] += row["weight"]
        return pytest.approx({key: weight / totals[key[:3]] for key, weight in sums.items()})


def open_station(folder, **options):
    station = Station(folder, **options)
    station.show_guide(0, 1)
    station.deliver(0, bad=["ann", "anna", AWKWARD[0]])
    return station


def preferences(model):
    return {
        (row.user_id, row.slot, row.mood, frozenset(row.value.split(" & "))): row.preference
        for row in model.preferences.collect()
    }


def rows_at(path):
    """A table as the `deltalake` package reads it, with no Spark."""
    query = QueryBuilder().register("rows", DeltaTable(path)).execute("SELECT * FROM rows")
    return pa.table(query.read_all()).to_pylist()


def lists(rows, batch="default"):
    return {
        (row["request_id"], row["rank"]): (row["item_id"], round(row["score"], 9))
        for row in rows
        if row["batch"] == batch
    }


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
