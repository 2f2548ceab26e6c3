"""Reading a `blend` of store format 1, whose scores are those of one mixture of today's."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from swayrec.data.profiles import Profiles
from swayrec.learning.training import Learned
from swayrec.models.blend.links import link_matrix, to_link_arrays
from swayrec.models.blend.mixture import FACTORS, ITEM_ROUTES, SOLO_IN_CONTEXT, VIEWS, Mixture, to_arrays
from swayrec.models.blend.profiles import LOGS, PRIOR_ROWS

_TABLE_OF_LOG = {"solo": "near", "group": "company"}  # it weighed three kinds of links, for each log apart


def migrated(old: Learned, attributes: list[str], dimensions: int) -> Learned:
    items, routes = len(old["boost"]), [*ITEM_ROUTES, *(f"attribute {name}" for name in attributes)]
    mix = dict(zip(old["components"].tolist(), old["mix"], strict=True))
    weights, popularity = np.zeros((len(VIEWS), len(routes))), np.full(2, mix.pop("popularity"))
    links = dict.fromkeys(_TABLE_OF_LOG.values(), csr_array((items, items)))
    for name, weight in mix.items():
        log, _, route = name.partition(" ")
        if f"{route}_starts" in old:
            links[_TABLE_OF_LOG[log]] += weight * link_matrix(old, route, items).astype(float)
            route, weight = _TABLE_OF_LOG[log], 1
        weights[SOLO_IN_CONTEXT + LOGS.index(log), routes.index(route)] = weight
    mixture = Mixture(weights, popularity, np.zeros(len(FACTORS) + dimensions))
    kept = {name: old[name] for name in ("base_rate", "log_ratio", "boost", "seen", "lift", "sway_power")}
    marks = {"prior_rows": 0 * PRIOR_ROWS, "format_1": np.array(True)}
    return kept | marks | to_arrays(mixture, mixture) | to_link_arrays(links)


def stored_width(items: int, values: int) -> int:
    """For each log, the items and then the attribute values; then a constant."""
    return len(LOGS) * (items + values) + 1


def with_todays_sums(profiles: Profiles, items: int, values: int) -> Profiles:
    return replace(
        profiles, sums=profiles.sums[:, np.add.outer(np.arange(items), [0, items + values]).ravel()]
    )
