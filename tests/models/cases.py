"""Every model, fitted once on inputs with every awkward case."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa
import pytest

import swayrec
from swayrec.plugins import MODELS
from tests.models.oracles import given_scores
from tests.models.reference import ATTRIBUTES, Reference
from tests.models.world import CONTEXT, World, random_world

# model, availability, depth, and settings that the reference takes too
CASES = {
    "tensor": ("tensor", True, 5, {}),
    "tags": ("tags", False, 8, {"top_k": 3, "smoothing": 2}),
    "tags without cosine": ("tags", True, "100%", {"cosine": False, "top_k": 2}),
    "naive_bayes": ("naive_bayes", False, "auto", {}),
}
WITH_REFERENCE = list(CASES)
CASES |= {model: (model, model == "blend", 20, {}) for model in MODELS.built_in if model not in CASES}
CASES |= {"blend without availability": ("blend", False, 20, {})}


@dataclass
class Fitted:
    world: World
    model: object
    local: object
    requests: pa.Table
    reference: Reference | None


@pytest.fixture(scope="session")
def fitted_cases():
    return {}


@pytest.fixture
def case(request, fitted_cases, spark, tmp_path_factory):
    name = request.param
    if name not in fitted_cases:
        model, with_availability, depth, extra = CASES[name]
        world = random_world(list(CASES).index(name), with_availability)
        config = {
            "context": CONTEXT,
            "min_weight": 2,
            "preferences": {"model": model, "attributes": ATTRIBUTES, "cosine": extra.get("cosine", True)},
            "influence": {key: value for key, value in extra.items() if key != "cosine"},
            "relevance_lists": {"depth": depth},
            "model": {"path": tmp_path_factory.mktemp("model")},
        }
        frames = world.at_fit()
        if model == "given":
            frames["scores"] = pa.Table.from_pylist(given_scores(world))
        swayrec.fit(config, **frames)
        loaded = swayrec.load({"model": config["model"]}, **world.now())
        reference = Reference(world, model, **extra) if name in WITH_REFERENCE else None
        local = loaded.local()
        fitted_cases[name] = Fitted(world, loaded, local, pa.Table.from_pylist(world.requests), reference)
    return fitted_cases[name]


every_model = pytest.mark.parametrize("case", CASES, indirect=True)
referenced_models = pytest.mark.parametrize("case", WITH_REFERENCE, indirect=True)


def by_request(rows):
    lists = defaultdict(list)
    for row in rows.sort_by([("request_id", "ascending"), ("rank", "ascending")]).to_pylist():
        lists[row["request_id"]].append((row["item_id"], row["score"], row["basis"]))
        assert row["rank"] == len(lists[row["request_id"]])
    return lists
