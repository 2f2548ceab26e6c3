"""What only a large catalogue or many users reach: the prefilter for one group, and reading a few members' pages."""

import numpy as np
import pyarrow as pa
import pytest

import swayrec
from swayrec.serving.one_request import OneRequest
from tests.benchmarks.watching import bytes_read, spy_on
from tests.simulate.music import Library

LIBRARY = Library(items=20_000, users=20_000, seed=3)


@pytest.fixture(scope="module")
def config(spark, tmp_path_factory):
    config = {
        "preferences": {"model": "tags", "attributes": ["tags"]},
        "relevance_lists": {"depth": 400},
        "model": {"path": tmp_path_factory.mktemp("large")},
    }
    swayrec.fit(
        config, choices=LIBRARY.plays(0), group_choices=LIBRARY.group_choices(5000), items=LIBRARY.items()
    )
    return config


@pytest.fixture(scope="module")
def local(config):
    return swayrec.load(config).local(range(600))


@pytest.mark.parametrize(
    ("method", "k", "excludes"),
    [("ctx_infl", 1, False), ("sway", 20, True), ("exp", 200, False), ("popularity", 5, False)],
)
def test_a_lone_group_gets_what_a_batch_gets(local, method, k, excludes):
    options = {"method": method, "search": "scan", "exclude_chosen": excludes}
    groups = [*np.random.default_rng(k).integers(600, size=(60, 3)).tolist(), [7, 7, -1], [-1]]
    exclude = [*range(0, 40, 2)] if excludes else None
    batch = local.recommend_batch(
        {"request_id": range(62), "members": groups, "exclude": [exclude] * 62}, k, **options
    )
    with spy_on(OneRequest, "recommend") as answers:
        alone = pa.concat_tables(local.recommend(group, k, exclude=exclude, **options) for group in groups)
    assert alone == batch.select(["rank", "item_id", "score", "basis"])
    served = sum(answer is not None for answer in answers)
    assert served == 0 if method == "popularity" else served > 50


def test_one_user_in_every_request(config, local):
    requests = pa.table({"request_id": range(5000), "members": [[0, 1 + n % 599] for n in range(5000)]})
    rows = swayrec.load(config).recommend(requests, 2).toArrow()
    rows = rows.sort_by([("request_id", "ascending"), ("rank", "ascending")])
    assert rows["item_id"].to_pylist() == local.recommend_batch(requests, 2)["item_id"].to_pylist()


def test_a_few_members_are_read_without_the_rest(config):
    model = swayrec.load(config)

    def read(users):
        with bytes_read() as counted:
            model.local(users)
        return counted.total

    read(range(12))  # loads Java's classes
    assert read(range(12)) - read([]) < swayrec.status(config).versions[0].bytes / 5
