"""A given test table with candidates, on real groups."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pyspark.sql import functions as F

from swayrec.spark.evaluate.job import measure
from tests.spark.evaluate.mafengwo import published_test


@pytest.fixture(scope="module")
def by_group_rows(fitted, real_data):
    """With no solo log, popularity is the number of group training rows."""
    folder = real_data / "mafengwo"
    config = {
        "inputs": {
            "group_choices": {"path": folder / "groupRatingTrain.txt", "names": ["group_id", "item_id"]},
            "groups": {
                "path": folder / "groupMember.txt",
                "names": ["group_id", "members"],
                "list_separator": ",",
            },
        },
        "preferences": {"model": "blend"},
        "recommend": {"method": "popularity"},
        "evaluate": {"k": [5, 10], "speed": {"groups": 0}},
    }
    experiment, validator = fitted(config, test=published_test(folder))
    return experiment, validator, measure(experiment, validator)


def test_popularity_gives_the_known_figures(by_group_rows, real_data):
    """The known figures count a candidate twice where the file repeats it. A list holds an item once."""
    folder = real_data / "mafengwo"
    rows = Counter((folder / "groupRatingTrain.txt").read_text().split()[1::2])

    def figures(collect):
        ranks = np.array(
            [
                sorted(collect(row["candidates"]), key=lambda item: (-rows[item], item)).index(row["item_id"])
                + 1
                for row in published_test(folder).to_pylist()
            ]
        )
        return np.mean(ranks <= 10), np.mean((ranks <= 10) / np.log2(ranks + 1))

    row = by_group_rows[2].standings("logged")["popularity"][10]
    assert np.round(figures(list), 2).tolist() == [0.62, 0.40]
    assert (row["recall"], row["ndcg"]) == pytest.approx(figures(set))
    assert (row["recall"], row["ndcg"]) == pytest.approx((0.62, 0.40), abs=0.01)


def test_the_chosen_items_place_among_the_candidates_changes_nothing(by_group_rows):
    experiment, validator, chosen_first = by_group_rows
    [test] = experiment.tests.values()
    batch = test.batch
    assert batch.rows.where(F.col("candidates")[0] != F.col("item_id")).isEmpty()
    turned = replace(batch, rows=batch.rows.withColumn("candidates", F.reverse("candidates")))
    chosen_last = measure(
        replace(experiment, tests=dict.fromkeys(experiment.tests, replace(test, batch=turned))), validator
    )
    assert chosen_last.tables["comparisons"] == chosen_first.tables["comparisons"]
    assert chosen_last.tables["metrics"]["mrr"].to_pylist() == pytest.approx(
        chosen_first.tables["metrics"]["mrr"].to_pylist()
    )
