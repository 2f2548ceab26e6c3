from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from swayrec.errors import InputError
from swayrec.models.camf.model import EFFECT_THRESHOLD
from swayrec.models.camf.settings import CamfSettings
from swayrec.models.camf.trained import RatingRows, average
from swayrec.models.camf.training import MAX_RATINGS, check_size, train
from swayrec.simulate.ratings import CATEGORIES, DIMENSIONS, Ratings
from tests.simulate.truth import true_category_effects, true_item_effects

CONDITIONS = [value for values in DIMENSIONS.values() for value in values]
PLAIN = {"attribute_effects": False, "user_effects": False, "shrink_item_means": False}


def encode(user, item, rating, context):
    conditions, count = np.empty(context.shape, np.int16), 0
    for dimension, name in enumerate(context):
        column = pd.Categorical(context[name])
        conditions[:, dimension] = np.where(column.codes < 0, -1, column.codes + count)
        count += len(column.categories)
    user, item = np.asarray(user, np.int32), np.asarray(item, np.int32)
    return RatingRows(user, item, np.asarray(rating, np.float32), conditions, int(user.max()) + 1, count)


def one_hot(items, values, shape):
    return csr_array((np.ones(len(items), np.float32), (items, values)), shape=shape)


def simulated(source):
    log = source.log().to_pandas()
    context = pd.DataFrame({name: pd.Categorical(log[name], values) for name, values in DIMENSIONS.items()})
    category = pd.Categorical(source.items()["category"].to_pylist(), CATEGORIES).codes
    values = one_hot(np.arange(len(category)), category, (len(category), len(CATEGORIES)))
    return encode(log.user_id, log.item_id, log.weight, context), values


def depaul(folder):
    log = pd.read_csv(folder / "depaulmovie" / "ratings.txt")
    user, item = pd.factorize(log.userid)[0], pd.factorize(log.itemid)[0]
    return encode(user, item, log.rating, log[["Time", "Location", "Companion"]]), csr_array(
        (item.max() + 1, 0)
    )


def south_tyrol(folder):
    log = pd.read_csv(folder / "south-tyrol" / "Data_STS.csv", sep="\t")
    pairs = log.melt("itemID", ["category1", "category2", "category3"], value_name="category")
    pairs = pairs[["itemID", "category"]].dropna().astype(int).drop_duplicates()
    values = one_hot(pairs.itemID, pairs.category, (log.itemID.max() + 1, pairs.category.max() + 1))
    return encode(log.userID, log.itemID, log.rating, log.loc[:, "distance":"transport"]), values


def take(rows, which):
    return replace(
        rows, **{name: getattr(rows, name)[which] for name in ("user", "item", "rating", "conditions")}
    )


def folds(rows):
    fold = np.random.default_rng(0).permutation(len(rows.rating)) % 5
    return [(take(rows, fold != number), take(rows, fold == number)) for number in range(5)]


def rmse(model, rows, values):
    return np.sqrt(np.mean((model.predict(rows.user, rows.item, rows.conditions, values) - rows.rating) ** 2))


def cross_validated(rows, values, settings):
    return np.mean([rmse(train(training, values, settings), test, values) for training, test in folds(rows)])


def flagged_share(model, values, k=10):
    """Among each user's k best items in a random context, those with an effect above the threshold."""
    baseline, effects = model.item_terms(values)
    random, users = np.random.default_rng(0), len(model.user_bias)
    context = np.column_stack(
        [random.choice([CONDITIONS.index(name) for name in names], users) for names in DIMENSIONS.values()]
    )
    in_context = effects.T[context]
    scores = model.user_factors @ model.item_factors.T + baseline + in_context.sum(axis=1)
    best = np.argsort(-scores)[:, :k]
    return np.mean(np.take_along_axis(in_context.max(axis=1), best, axis=1) > EFFECT_THRESHOLD)


@pytest.fixture(scope="module")
def planted():
    source = Ratings(items=100, category_effects=6, item_effects=10)
    rows, values = simulated(source)
    return source, rows, values, train(rows, values, CamfSettings())


@pytest.fixture(scope="module")
def small():
    return simulated(Ratings(users=200, items=40, per_user=30, category_effects=6))


def test_depaul_movie_error(real_data):
    assert cross_validated(*depaul(real_data), CamfSettings()) <= 0.88


def test_south_tyrol_beats_the_item_mean_and_is_no_worse_than_without_context(real_data):
    rows, values = south_tyrol(real_data)
    by_item_mean = []
    for training, test in folds(rows):
        means = pd.Series(training.rating).groupby(training.item).mean()
        predicted = means.reindex(test.item).fillna(training.rating.mean()).to_numpy()
        by_item_mean.append(np.sqrt(np.mean((predicted - test.rating) ** 2)))
    error = cross_validated(rows, values, CamfSettings())
    assert error < np.mean(by_item_mean)
    assert error <= cross_validated(rows, values, CamfSettings(context=False))


def test_planted_effects_are_recovered(planted):
    source, _, values, model = planted
    truth = np.zeros(model.item_effects.shape)
    for row in true_category_effects(source).to_pylist():
        in_category = values.toarray()[:, CATEGORIES.index(row["category"])] > 0
        truth[in_category, CONDITIONS.index(row["condition"])] += row["effect"]
    for row in true_item_effects(source).to_pylist():
        truth[row["item_id"], CONDITIONS.index(row["condition"])] += row["effect"]
    effects = model.item_terms(values)[1]
    assert np.corrcoef(effects.ravel(), truth.ravel())[0, 1] > 0.95
    assert np.mean(effects[truth > 0] > EFFECT_THRESHOLD) > 0.95
    assert np.mean(effects[truth <= 0] > EFFECT_THRESHOLD) < 0.01
    assert effects[truth > 0].mean() == pytest.approx(source.effect, abs=0.15)
    assert flagged_share(model, values) > 0.1


@pytest.mark.parametrize(("users", "items", "per_user"), [(100, 50, 30), (300, 200, 10), (2000, 200, 50)])
def test_little_is_flagged_when_nothing_is_planted(users, items, per_user):
    shares = []
    for seed in range(3):
        rows, values = simulated(Ratings(users, items, per_user, seed=seed))
        shares.append(flagged_share(train(rows, values, CamfSettings()), values))
    assert np.mean(shares) < 0.05


def test_factors_and_context_each_lower_the_error(planted):
    _, rows, values, model = planted
    for settings in (CamfSettings(rank=0), CamfSettings(context=False)):
        assert model.validation_rmse < train(rows, values, settings).validation_rmse - 0.03


def test_prediction_is_the_sum_of_its_terms(planted):
    _, rows, values, model = planted
    some = take(rows, slice(None, None, 997))
    expected = []
    for user, item, conditions in zip(some.user, some.item, some.conditions, strict=True):
        (value,), known = values[[item]].indices, conditions[conditions >= 0]
        effects = model.item_effects[item] + model.value_effects[value] + model.user_effects[user]
        mean = model.global_mean + model.item_baseline[item] + model.value_baseline[value]
        taste = model.user_factors[user] @ model.item_factors[item]
        expected.append(taste + mean + model.user_bias[user] + effects[known].sum())
    predicted = model.predict(rows.user, rows.item, rows.conditions, values)[::997]
    np.testing.assert_allclose(predicted, expected, rtol=1e-5)


def test_unrated_and_new_items_take_their_values_terms(small):
    rows, values = small
    model = train(take(rows, rows.item != 0), values, CamfSettings())
    (value,) = values[[0]].indices
    for code in (0, -1):
        baseline, effects = model.item_terms(values[[0]], np.array([code]))
        assert baseline[0] == pytest.approx(model.global_mean + model.value_baseline[value])
        np.testing.assert_array_equal(effects[0], model.value_effects[value])
    with_a_copy, conditions = values[[*range(40), 0]], np.array([[0, -1, 9]] * 3)
    unrated, new, by_stranger = model.predict(
        np.array([5, 5, -1]), np.array([0, 40, 40]), conditions, with_a_copy
    )
    assert unrated == new
    assert by_stranger == pytest.approx(baseline[0] + effects[0, [0, 9]].sum())


def test_without_the_extensions_it_is_plain_eq_1(small):
    rows, values = small
    model = train(rows, values, CamfSettings(**PLAIN))
    means = pd.Series(rows.rating).groupby(rows.item).mean()
    np.testing.assert_allclose(model.item_terms(values)[0][means.index], means, rtol=1e-5)
    assert model.item_effects.max() > EFFECT_THRESHOLD
    assert not any(table.any() for table in (model.user_effects, model.value_effects, model.value_baseline))


def test_the_control_has_no_effects(small):
    model = train(*small, CamfSettings(context=False))
    assert not any(table.any() for table in (model.user_effects, model.value_effects, model.item_effects))


def test_the_seed_matters_and_the_order_of_rows_does_not(small):
    rows, values = small
    model = train(rows, values, CamfSettings())
    shuffled = train(take(rows, np.random.default_rng(1).permutation(len(rows.user))), values, CamfSettings())
    for field in fields(model):
        np.testing.assert_array_equal(getattr(model, field.name), getattr(shuffled, field.name))
    assert train(rows, values, CamfSettings(seed=1)).validation_rmse != model.validation_rmse


def test_the_scale_of_ratings_does_not_matter(small):
    rows, values = small
    percent = train(replace(rows, rating=rows.rating * 20), values, CamfSettings())
    in_percent = percent.predict(rows.user, rows.item, rows.conditions, values)
    in_stars = train(rows, values, CamfSettings()).predict(rows.user, rows.item, rows.conditions, values)
    assert np.abs(in_percent / 20 - in_stars).mean() < 0.2  # the held-out rows differ


@pytest.mark.parametrize("count", [1, 3, 500])
def test_equal_ratings_are_predicted_as_they_are(small, count):
    rows, values = small
    rows = replace(take(rows, slice(count)), rating=np.full(count, 4, np.float32))
    model = train(rows, values, CamfSettings())
    assert rmse(model, rows, values) < 1e-4
    assert (model.validation_rmse is None) == (count < 500)


def test_what_one_task_cannot_hold_is_refused():
    check_size(20_000_000, 400_000, 50_000, 1_000, 60, CamfSettings())
    with pytest.raises(InputError, match="30,000,001"):
        check_size(MAX_RATINGS + 1, 10, 10, 0, 0, CamfSettings())
    with pytest.raises(InputError, match="Lower the rank"):
        check_size(1_000, 1_000, 100_000, 0, 5_000, CamfSettings())


def test_bad_rows_are_refused(small):
    rows, values = small
    with pytest.raises(InputError, match="there are 0"):
        train(take(rows, slice(0)), values, CamfSettings())
    with pytest.raises(InputError, match="finite"):
        train(replace(rows, rating=rows.rating * np.nan), values, CamfSettings())
    with pytest.raises(ValueError, match="item codes"):
        train(rows, values[:5], CamfSettings())


@pytest.mark.parametrize("users", [1, 30])
def test_an_average_of_models_predicts_their_mean(small, users):
    rows, values = small
    rows = replace(take(rows, rows.user < users), user_count=users)
    one = train(rows, values, CamfSettings(rank=4))
    other = replace(
        one, item_factors=one.item_factors[::-1] + 1, user_bias=one.user_bias + 1, global_mean=2.0
    )
    first, second, mean = (
        model.predict(rows.user, rows.item, rows.conditions, values)
        for model in (one, other, average([one, other]))
    )
    np.testing.assert_allclose(mean, (first + second) / 2, atol=1e-4)
