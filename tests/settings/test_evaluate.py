import pytest

import swayrec
from swayrec.evaluation.comparison import Comparison
from swayrec.settings.loading import load_settings
from swayrec.settings.variants import variants_of


def comparison(**evaluate):
    served = {"preferences": {"model": "tags"}, "recommend": {"method": "lm", "k": 10}}
    return Comparison.of(load_settings(served | {"evaluate": evaluate}))


def test_the_configured_method_and_popularity_always_run():
    assert comparison(methods="avg").methods == {"tags": ["lm", "avg", "popularity"]}
    assert comparison(methods=[], models="tensor").recommenders == [
        ("tags", "lm"),
        ("tags", "popularity"),
        ("tensor", "lm"),
    ]


@pytest.mark.parametrize(
    ("k", "ks", "deciding"), [(None, [1, 3, 10], 10), ([5, 2], [2, 5], 5), ([5, 10], [5, 10], 10)]
)
def test_which_k_decides(k, ks, deciding):
    assert (comparison(k=k).ks, comparison(k=k).deciding_k) == (ks, deciding)


def test_a_variant_changes_only_what_it_names():
    variants = {"a": {"preferences.model": "tags", "inputs.choices.columns.weight": None}}
    base = {"inputs": {"choices": {"table": "t", "columns": {"user_id": "u"}}}, "model": {"schema": "s"}}
    base |= {
        "preferences": {"attributes": ["genre"]},
        "recommend": {"k": 4},
        "evaluate": {"variants": variants},
    }
    variant = variants_of(load_settings(base))["a"]
    assert (variant.attributes, variant.recommend.k, variant.recommend.method) == (["genre"], 4, "ctx_infl")
    assert variant.inputs.choices.columns == {"user_id": "u", "weight": None}


def test_results_go_beside_the_model():
    settings = load_settings({"model": {"path": "s3://recs/model"}})
    assert settings.evaluate.place(settings.model).path == "s3://recs/model_evaluation"


@pytest.mark.parametrize(
    ("evaluate", "message"),
    [
        ({}, "evaluate.output: say where"),
        ({"split": {"by": "group", "at": "2013-02-16"}}, "`at` belongs to a split by time"),
        ({"split": {"at": "2013-02-16", "share": 0.1}}, "not both"),
        ({"split": {"at": "last week"}}, "not a time"),
        ({"split": {"by": "user", "count": 2}}, "`count` belongs to  by: last"),
        ({"variants": {"a": {"recommend.kk": 1}}}, "evaluate.variants.a: recommend: unknown key 'kk'"),
        ({"variants": {"a": {"context.timezone": "Asia/Tokyo"}}}, "none can change context.timezone"),
        ({"variants": {"a": {"inputs.choices.path": "other.csv"}}}, "the rows of inputs.choices"),
        ({"variants": {"avg": {}}}, "Give the variant another"),
        ({"k": [0]}, "evaluate.k"),
        ({"folds": 1}, "2 or more"),
        ({"methods": ["best"]}, "evaluate.methods"),
        ({"speed": {"depths": ["deep"]}}, "not a depth"),
    ],
)
def test_wrong_settings(evaluate, message):
    with pytest.raises(swayrec.SettingsError, match=message):
        swayrec.evaluate({"evaluate": evaluate})
