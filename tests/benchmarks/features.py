"""Every feature through each interface, on simulated shapes that no other benchmark uses."""

import subprocess
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import swayrec
from swayrec.plugins import METHODS
from swayrec.simulate.tv import Panel
from swayrec.spark.session import spark_session
from tests.benchmarks.logs import TV_CONTEXT
from tests.benchmarks.timing import duration, time_each, timed
from tests.simulate.music import Library

REQUESTS, K = 20_000, 10


@dataclass(eq=False)
class Shape:
    name: str
    tables: dict
    settings: dict
    attributes: list
    models: list

    def write(self, folder):
        for name, table in self.tables.items():
            (folder / name).mkdir(parents=True)
            pq.write_table(table, folder / name / "first.parquet", row_group_size=200_000)

    def config(self, folder, model):
        return self.settings | {
            "inputs": {name: {"path": folder / name} for name in self.tables},
            "preferences": {"model": model, "attributes": self.attributes},
            "model": {"path": folder / model},
            "recommend": {"k": K, "exclude_chosen": False},  # which has a row of its own
            "output": {"path": folder / f"{model}-output"},
        }


def television():
    panel = Panel(users=2000, days=60, channels=60, seed=7)
    choices, group_choices = panel.logs()
    requests = group_choices.select(["members", "time"])[-REQUESTS:]
    tables = {
        "choices": choices,
        "group_choices": group_choices,
        "items": panel.items(),
        "availability": panel.availability(),
        "requests": requests.append_column("request_id", [np.arange(REQUESTS)]),
    }
    models = ["tensor", "tags", "naive_bayes", "camf", "blend"]
    return Shape("TV", tables, {"context": TV_CONTEXT}, ["channel", "genre"], models)


def music():
    library = Library(items=100_000, tags=1000, users=20_000, seed=5)
    tables = {
        "choices": library.plays(0),
        "group_choices": library.group_choices(50_000),
        "items": library.items(),
        "requests": library.requests(REQUESTS),
    }
    return Shape("music", tables, {}, ["tags"], ["tags", "naive_bayes", "camf", "blend"])


def with_text_ids(shape):
    def spelled(ids):
        return pc.binary_join_element_wise("3f2a9c1e-77b0-4d5e-a1c3-", ids.cast(pa.string()), "")

    def respelled(name, column):
        if name == "members":
            lists = column.combine_chunks()
            return pa.ListArray.from_arrays(lists.offsets, spelled(lists.values))
        return spelled(column) if name.endswith("_id") else column

    tables = {
        name: pa.table({column: respelled(column, table[column]) for column in table.column_names})
        for name, table in shape.tables.items()
    }
    return Shape(f"{shape.name}, text ids", tables, shape.settings, shape.attributes, shape.models[:1])


def with_scores(shape):
    scores = shape.tables["choices"].rename_columns({"weight": "score"})
    tables = {name: table for name, table in shape.tables.items() if name != "choices"} | {"scores": scores}
    return Shape(shape.name, tables, shape.settings, [], ["given"])


def one_by_one(local, requests):
    for request in requests.drop_columns("request_id").to_pylist():
        local.recommend(**request)


def interfaces(config, requests):
    fit, model = timed(lambda: swayrec.fit(config))
    load, local = timed(model.local)
    return local, {
        "fit": fit,
        "job": timed(model.write_recommendations)[0],
        "DataFrame": timed(lambda: model.recommend().write.format("noop").mode("overwrite").save())[0],
        "local()": load,
        "in a batch": time_each(local.recommend_batch, requests),
        "alone": time_each(partial(one_by_one, local), requests),
    }


def variations(shape):
    """Requests and options, by name."""
    requests, rng = shape.tables["requests"], np.random.default_rng(0)

    def drawn(column, size):
        ids = pc.unique(column)
        values = ids.take(rng.integers(len(ids), size=size * REQUESTS))
        return pa.ListArray.from_arrays(np.arange(REQUESTS + 1) * size, values)

    users, items = shape.tables["choices"]["user_id"], shape.tables["items"]["item_id"]
    others = requests.drop_columns("members")
    return {
        **{method: (requests, {"method": method}) for method in METHODS.built_in},
        **{f"groups of {n}": (others.append_column("members", drawn(users, n)), {}) for n in (2, 100)},
        **{
            f"100 {name}": (requests.append_column(name, drawn(items, 100)), {})
            for name in ("candidates", "exclude")
        },
        "exclude_chosen": (requests, {"exclude_chosen": True}),
        "max_per": (requests, {"max_per": {shape.attributes[0]: 2}}),
        "explain": (requests, {"explain": True}),
    }


def on_the_driver(local, shape):
    return {
        name: time_each(partial(local.recommend_batch, **options), requests)
        for name, (requests, options) in variations(shape).items()
    }


def other_jobs(shape, folder):
    config = shape.config(folder, shape.models[0])
    pq.write_table(shape.tables["choices"][:10_000], folder / "choices" / "added.parquet")
    evaluate = {"split": {"share": 0.05}, "methods": ["ctx_infl", "avg"], "baselines": []}
    return {
        "update": timed(lambda: swayrec.update(config))[0],
        "evaluate": timed(lambda: swayrec.evaluate(config | {"evaluate": evaluate}))[0],
    }


def commands(folder):
    """Each in a process of its own, with Spark's start."""
    config = str(folder / "config.yaml")
    lines = [["demo", str(folder)], ["fit", config], ["recommend", config], ["status", config]]
    run = partial(subprocess.run, check=True, capture_output=True)
    return {line[0]: timed(partial(run, [sys.executable, "-m", "swayrec", *line]))[0] for line in lines}


def describe(what, seconds):
    return f"{what}: " + ", ".join(f"{name} {duration(spent)}" for name, spent in seconds.items())


def run(folder):
    yield describe("commands", commands(folder / "demo"))
    spark_session()
    tv, library = television(), music()
    for number, shape in enumerate(
        [tv, with_text_ids(tv), library, with_text_ids(library), with_scores(library)]
    ):
        place = folder / str(number)
        shape.write(place)
        for model in shape.models:
            local, seconds = interfaces(shape.config(place, model), shape.tables["requests"])
            yield describe(f"{shape.name}, {model}", seconds)
            if model in (shape.models[0], "blend") and shape in (tv, library):
                yield describe("  a request in a batch", on_the_driver(local, shape))
        if shape in (tv, library):
            yield describe(f"{shape.name}, {shape.models[0]}", other_jobs(shape, place))
