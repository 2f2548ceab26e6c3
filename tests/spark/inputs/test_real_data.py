"""The example settings read the public data sets as they are, with no bad row."""

from collections import Counter
from functools import reduce
from pathlib import Path

import pytest
from pyspark.sql import functions as F

from swayrec.settings.loading import load_settings
from swayrec.spark.inputs import Inputs

CONF = Path(__file__).resolve().parents[3] / "conf"
ROWS = {
    "lastfm": {"choices": 92_834, "items": 186_479},
    "movielens": {"choices": 100_836, "items": 9_742},
    "depaulmovie": {"choices": 5_043},
    "south-tyrol": {"choices": 2_534, "items": 2_534},
    "mafengwo": {"choices": 38_011, "group_choices": 2_600, "groups": 995, "test": 995},
    "weeplaces": {"choices": 398_514, "group_choices": 46_948, "test": 6_336},
    "xmltv": {
        "choices": 7,
        "group_choices": 2,
        "items": 1_964,
        "availability": 1_964 - 49,
    },  # 49 last no time
}


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("name", ROWS)
def test_every_row_is_good(spark, name):
    settings = load_settings(CONF / f"{name}.yaml")
    inputs = Inputs(spark, settings, settings.attributes, {})
    expected = {**ROWS[name], "requests": 3}
    verdicts = [inputs.get(kind).checked.select(F.coalesce("problem", F.lit(kind))) for kind in expected]
    assert Counter(reduce(lambda some, more: some.union(more), verdicts).toArrow()[0].to_pylist()) == expected
