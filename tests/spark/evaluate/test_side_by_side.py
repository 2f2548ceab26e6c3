"""Variants, baselines and example lists in one run."""

import re

import numpy as np
import pyarrow as pa
import pytest

import swayrec

USERS, GENRES = 60, 6


@pytest.fixture(scope="module")
def evaluation(spark, tmp_path_factory):
    """Each user keeps to 8 of the 12 films of one genre when calm, and of the next genre when merry."""
    rng = np.random.default_rng(0)
    user, is_merry = np.repeat(np.arange(USERS), 80), rng.random(80 * USERS) < 0.5
    film = (user // GENRES + rng.integers(8, size=len(user))) % 12
    log = {
        "user_id": [f"person-{each}" for each in user],
        "item_id": film * GENRES + (user + is_merry) % GENRES,
        "time": np.tile(np.arange(80), USERS) * 86_400 + 10**9,
        "mood": np.where(is_merry, "merry", "calm"),
    }
    ids = np.arange(12 * GENRES)
    items = {"item_id": ids, "genre": ids % GENRES, "title": [f"<Film> {each}" for each in ids]}
    variants = {
        "by mood": {"context.dimensions": {"mood": {}}},
        "no genre 0": {"recommend": {"rules": [{"never": {"genre": [0]}}]}},
    }
    asked = {"methods": [], "variants": variants, "k": [12, 24], "synthetic_size": 0, "speed": {"groups": 0}}
    config = {
        "preferences": {"model": "tensor", "attributes": ["genre"]},
        "recommend": {"k": 12},
        "evaluate": asked | {"split": {"by": "last", "count": 5}, "als": {"rank": 8}, "examples": 3},
        "model": {"path": tmp_path_factory.mktemp("sides") / "model"},
    }
    return swayrec.evaluate(config, choices=pa.table(log), items=pa.table(items))


def recalls(evaluation, k):
    return {name: by_k[k]["recall"] for name, by_k in evaluation.findings.standings("single").items()}


def test_variants_take_the_same_test(evaluation):
    assert evaluation.findings.counts["test choices"] == 5 * USERS
    assert recalls(evaluation, 12)["by mood"] == recalls(evaluation, 24)["ctx_infl"] == 1
    assert recalls(evaluation, 12)["ctx_infl"] == pytest.approx(0.5, abs=0.1)
    assert recalls(evaluation, 24)["no genre 0"] == pytest.approx(5 / 6, abs=0.06)
    assert evaluation.findings.against_leader("single", 12)["ctx_infl"]["losses"] == 0
    assert evaluation.verdict.startswith("by mood won")


def test_the_baselines_learn_what_popularity_cannot(evaluation):
    at_24 = recalls(evaluation, 24)
    assert min(at_24["favourites"], at_24["als"]) > 0.95
    assert at_24["popularity"] < 0.5


def test_the_report_has_lists_by_title_and_names_nobody(evaluation):
    examples = evaluation.tables["examples"].to_pylist()
    assert [len(row["listed"]) for row in examples] == [12] * 3
    for row in examples:
        assert row["hits"] == [title in row["chosen"] for title in row["listed"]]
        assert len({int(title.split()[1]) % GENRES for title in row["listed"]}) == 1
    assert re.search(r'<li class="best">&lt;Film&gt; \d+</li>', evaluation.html)
    assert "person-" not in evaluation.html
