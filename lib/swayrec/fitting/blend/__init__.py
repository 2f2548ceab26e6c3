"""What `blend` learns before the users' profiles: item rates from all rows, the rest from a sample of users."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from swayrec.cluster.batches import Batches, map_tables, pieces, sum_arrays
from swayrec.columns import from_npz, numbers, to_npz
from swayrec.compiled import Array
from swayrec.fitting.blend.latest import latest_time
from swayrec.fitting.blend.sample import gather_sample, sample_users
from swayrec.fitting.blend.tuning import baskets_of, links_in, tune
from swayrec.fitting.profiles import row_fields
from swayrec.fitting.training import Training
from swayrec.preferences.blend import LINKS, Blend
from swayrec.preferences.blend_links import learn_links
from swayrec.preferences.blend_rates import count_exposure, exposure_cells, learn_dislikes, learn_rates
from swayrec.store.model_store import PARTS, cut, join

_NEGLIGIBLE = 0.003  # of a log's largest weight: links below it are not worth their memory


def train_blend(training: Training) -> None:
    shared, logs = training.catalogue.shared, training.logs
    model, settings = shared.preferences, shared.settings.preferences.blend
    assert isinstance(model, Blend)
    model.learned["latest"] = np.array(latest_time(logs.values()) if settings.half_life_days else 0)
    parcel, habits = training.parcel(), training.habits
    sources = {"solo": "choices", "group": "group_choices" if settings.group_taste else ""}
    names = model.component_names([log for log, name in sources.items() if name in logs and logs[name].count])

    most = min(settings.sample_rows, sum(log.records for log in logs.values()))

    def learn(batches: Batches) -> Iterator[pa.Table]:
        catalogue = parcel.open()
        sample = gather_sample(catalogue.shared, batches, most)
        mix, power = tune(catalogue, sample, names, habits)
        log, route = np.array([name.partition(" ")[::2] for name in names]).T
        largest = np.array([mix[log == each].max() for each in log])
        kept = ~np.isin(route, LINKS) | (mix >= _NEGLIGIBLE * largest)
        components = np.array(names)[kept]
        links = learn_links(
            baskets_of(sample.records, len(sample.user_ids), len(catalogue.shared.book)),
            links_in(components.tolist()),
        )
        yield cut(
            "learned",
            to_npz(links | {"components": components, "mix": mix[kept], "sway_power": np.array(power)}),
        )

    sample = sample_users(logs, settings.sample_rows).repartition(1)
    learned = from_npz(join(map_tables(sample, learn, PARTS))["learned"])
    restricted = training.catalogue.availability is not None
    every = pa.concat_tables(log.items.select(["item_id", "likes", "dislikes"]) for log in logs.values())
    codes = shared.book.codes.find(every["item_id"])
    likes, dislikes = (
        np.bincount(codes, numbers(every[name]), len(shared.book)) for name in ("likes", "dislikes")
    )
    exposure = _exposure(training) if restricted else np.array([[likes], [np.full(len(likes), likes.sum())]])
    model.learned |= learned | learn_dislikes(likes, dislikes)
    model.learned |= learn_rates(
        exposure, model.shares_of_values(shared.values), len(shared.vocabulary), restricted
    )


def _exposure(training: Training) -> Array:
    parcel, shared = training.parcel(), training.catalogue.shared

    def count(batches: Batches) -> Iterator[Array]:
        catalogue = parcel.open()
        shared, windows = catalogue.shared, catalogue.unfiltered.windows
        for rows in pieces(batches, 1 << 21):
            likes = (
                np.maximum(numbers(rows["weight"]), 0)
                if "weight" in rows.column_names
                else np.ones(len(rows))
            )
            fields = row_fields(shared, rows)
            yield count_exposure(
                shared.contexts, len(shared.book), windows, catalogue.book_codes, fields, likes
            ).ravel()

    logs = (
        log.rows.drop("user_id", "members", "rating" if log.feedback.scale else "weight")
        for log in training.logs.values()
    )
    shape = 2, exposure_cells(shared.contexts, len(shared.book)), len(shared.book)
    return sum_arrays(logs, count, math.prod(shape)).reshape(shape)
