import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import target_permutation_importances as tpi
from target_permutation_importances._data import binning
from target_permutation_importances._forest import fitting, trees
from target_permutation_importances._forest.columns import copy_columns
from target_permutation_importances._forest.sizes import Sizes, resolve_sizes
from target_permutation_importances._utils.jit import new_random_state


def plain_gains(X, targets, weights, min_leaf):
    """Each column's largest decrease in weighted squared error per unit of weight, by trying every cut."""

    def error(rows):
        return (weights[rows] * (targets[:, rows].T - np.average(targets[:, rows], 1, weights[rows])).T ** 2).sum()

    gains = np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        for cut in np.unique(column):
            left = column <= cut
            if min_leaf <= left.sum() <= len(left) - min_leaf:
                gains[j] = max(gains[j], error(left | ~left) - error(left) - error(~left))
    return gains / weights.sum()


@given(st.integers(0, 9999), st.integers(1, 20), st.integers(1, 3), st.integers(1, 12), st.booleans())
def test_the_split_search_agrees_with_a_plain_one(seed, n_columns, n_targets, min_leaf, is_weighted):
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.integers(2, 31, n_columns), size=(70, n_columns)).astype(float)
    X[rng.random(X.shape) < 0.1] = np.nan
    targets, weights = rng.normal(size=(n_targets, 70)).astype(np.float32), rng.uniform(0.2, 3, 70 * is_weighted)
    columns = copy_columns(binning.bin_columns(X), np.arange(n_columns))
    drawable = fitting.as_rows(targets, weights if is_weighted else None)
    limits = trees.Limits(max_depth=1, n_candidates=n_columns, min_leaf=min_leaf, will_predict=False)
    space = trees.new_workspace(columns, drawable, limits, new_random_state(rng))
    trees.grow_trees(
        columns, drawable, limits, space._replace(search=space.search._replace(pool=np.arange(n_columns))), 1
    )
    bag, decreases = space.bag, space.decreases

    rows = np.flatnonzero(bag.draws)
    drawn = bag.draws[rows] * (weights[rows] if is_weighted else 1.0)
    expected = plain_gains(np.nan_to_num(X[rows], nan=-1), targets[:, rows].astype(float), drawn, min_leaf)
    tolerance = 5e-3 if is_weighted else 1e-4  # Weights are rounded to whole numbers.
    assert np.count_nonzero(decreases) == 1
    assert decreases.max() == pytest.approx(expected.max(), rel=tolerance)
    assert expected[decreases.argmax()] == pytest.approx(expected.max(), rel=tolerance)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "multi-output"])
def test_importances_are_close_to_scikit_learns(rng, task):
    X = rng.integers(20, size=(600, 6))
    signal = (X[:, :3] @ [3, 2, 1] + rng.normal(0, 8, 600)) / 25
    y = {
        "binary": signal > 2.3,
        "multiclass": np.digitize(signal, [1.5, 2.3, 3]),
        "regression": signal,
        "multi-output": np.c_[signal / signal.std(), X[:, 4] / X[:, 4].std()],
    }[task]
    sizes = {"n_estimators": 300, "max_depth": 5, "max_features": 3, "min_samples_leaf": 4, "random_state": 0}
    theirs = RandomForestClassifier if task in ("binary", "multiclass") else RandomForestRegressor
    np.testing.assert_allclose(
        tpi.Forest(**sizes).fit(X, y).feature_importances_, theirs(**sizes).fit(X, y).feature_importances_, atol=0.03
    )


def test_out_of_bag_predictions_learn_the_signal_and_not_the_noise(rng):
    X = rng.normal(size=(1000, 2))
    targets = np.array([np.sign(X[:, 0]), rng.normal(size=1000)], np.float32)
    columns = copy_columns(binning.bin_columns(X), np.arange(2))
    predicted = fitting.out_of_bag_predictions(columns, fitting.as_rows(targets, None), Sizes(50, 7, 2, 5, 99), rng)
    assert np.corrcoef(predicted[0], targets[0])[0, 1] > 0.95
    assert abs(np.corrcoef(predicted[1], targets[1])[0, 1]) < 0.1


def test_many_rows_heavy_weights_and_outliers_do_not_overflow(rng):
    X = rng.normal(size=(150_000, 2))
    y = np.r_[300, X[1:, 1] > 0]
    for weights in (None, np.exp(2 * rng.normal(size=len(y)))):
        importances = tpi.Forest("regression", 5, 3, None, 2000, random_state=0).fit(X, y, weights).feature_importances_
        assert importances[1] > 0.9


def test_weights_decide_whose_signal_counts(data):
    X, _ = data
    first_half = np.arange(120) < 60
    y = np.where(first_half, X["a"], X["c"])
    for weights, best in ((np.where(first_half, 50, 1), 0), (np.where(first_half, 1, 50), 2)):
        assert tpi.Forest(random_state=0).fit(X, y, weights).feature_importances_[best] > 0.5


def test_many_classes(rng):
    X = rng.random((2000, 3))
    importances = tpi.Forest(random_state=0).fit(X, (X[:, 1] * 40).astype(int).astype(str)).feature_importances_
    assert importances[1] > 0.7
    assert importances.sum() == pytest.approx(1)


def test_nothing_to_split(data):
    X, y = data
    assert not tpi.Forest().fit(X * 0, y).feature_importances_.any()
    assert not tpi.Forest(min_samples_leaf=61).fit(X, y).feature_importances_.any()


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(120) % 10, "classification"),
        (np.arange(120.0) % 3, "classification"),
        (np.arange(120) % 11, "regression"),
        (np.arange(120) % 2 / 2, "regression"),
        (pd.to_timedelta(np.arange(120), "D"), "regression"),
    ],
)
def test_the_inferred_task(data, y, task):
    assert f"Forest ({task})" in repr(tpi.boruta(data[0], y, max_trials=1, progress=False))


@pytest.mark.parametrize(
    ("params", "shape", "expected"),
    [
        ({}, (300, 80), (100, 7, 27, 5)),
        ({}, (72, 14_400), (10_000, 7, 48, 5)),
        ({}, (50_000, 200), (50, 7, 48, 5)),
        ({"max_depth": None, "max_features": "sqrt", "min_samples_leaf": 0.1}, (95, 50), (100, -1, 7, 10)),
        ({"n_estimators": 3, "max_features": 1.0, "min_samples_leaf": 1}, (95, 50), (3, 7, 50, 1)),
    ],
)
def test_sizes(params, shape, expected):
    assert resolve_sizes(tpi.Forest(**params), *shape)[:4] == expected


@pytest.mark.parametrize(
    "wrong", [{"task": "ranking"}, {"n_estimators": 0}, {"max_features": 1.5}, {"max_depth": "deep"}]
)
def test_a_bad_parameter_is_named(data, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        tpi.Forest(**wrong).fit(*data)


def test_parameters():
    forest = clone(tpi.Forest(max_depth=3)).set_params(random_state=1)
    assert repr(forest) == "Forest(max_depth=3, random_state=1)"
    with pytest.raises(ValueError, match="depth"):
        forest.set_params(depth=1)
