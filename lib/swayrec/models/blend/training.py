"""What `blend` learns before the users' profiles: item rates from all rows, the rest from a sample of users."""

import numpy as np

from swayrec.learning.catalogue import Catalogue
from swayrec.learning.sample import Sample
from swayrec.learning.training import Learned, Training
from swayrec.models.blend.links import learn_links
from swayrec.models.blend.model import LINKS, Blend
from swayrec.models.blend.rates import count_exposure, exposure_cells, learn_dislikes, learn_rates
from swayrec.models.blend.tuning import baskets_of, links_in, tune

_NEGLIGIBLE = 0.003  # of a log's largest weight: links below it are not worth their memory


def train(model: Blend, training: Training) -> None:
    shared, settings, habits = training.catalogue.shared, model.settings, training.habits
    model.learned["latest"] = np.array(training.latest_time() if settings.half_life_days else 0)
    sources = {"solo": "choices", "group": "group_choices" if settings.group_taste else ""}
    names = model.component_names([log for log, name in sources.items() if training.rows.get(name)])

    def learn(catalogue: Catalogue, sample: Sample) -> Learned:
        mix, power = tune(catalogue, sample, names, habits)
        log, route = np.array([name.partition(" ")[::2] for name in names]).T
        largest = np.array([mix[log == each].max() for each in log])
        kept = ~np.isin(route, LINKS) | (mix >= _NEGLIGIBLE * largest)
        components = np.array(names)[kept]
        links = learn_links(
            baskets_of(sample.records, len(sample.user_ids), len(catalogue.shared.items)),
            links_in(components.tolist()),
        )
        return links | {"components": components, "mix": mix[kept], "sway_power": np.array(power)}

    learned, likes = training.on_sample(learn, settings.sample_rows), training.likes
    exposure = np.array([[likes], [np.full(len(likes), likes.sum())]])
    if restricted := training.catalogue.availability is not None:
        shape = 2, exposure_cells(shared.contexts, len(likes)), len(likes)
        exposure = training.sum_over_rows(
            lambda catalogue, rows: count_exposure(catalogue, rows, np.maximum(rows["liking"], 0)), shape
        )
    model.learned |= learned | learn_dislikes(likes, training.dislikes)
    model.learned |= learn_rates(
        exposure, model.shares_of_values(shared.values), len(shared.vocabulary), restricted
    )
