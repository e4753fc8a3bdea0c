"""SHAP, permutation and users' own importances."""

import sys
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss, mean_squared_error, zero_one_loss
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier

import target_permutation_importances as tpi
from target_permutation_importances._models.permutation import permutation_importances

from ..helpers import BOOSTERS, FRAMEWORKS, FUNCTIONS, chosen, each_once, small


def first_run(factory, X, y, importance):
    table = tpi.compute(factory, {}, {}, X, y, 1, 1, importance=importance, progress=False)
    return table["mean_actual_importance"].to_numpy()


def from_tree_explainer(model, X, y):
    values = np.abs(shap.TreeExplainer(model).shap_values(X))
    return values.mean(axis=(0, 2) if values.ndim == 3 else 0)


@pytest.mark.filterwarnings("ignore:LightGBM binary classifier")
@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    ("rows", "columns", "classes"),
    [(60, 5, 0), (60, 5, 2), (60, 5, 3), (60, 2, 2), (60, 3, 3), (60, 3, 4), (12, 12, 0), (6, 6, 6)],
)
def test_shap_agrees_with_the_tree_explainer(rng, framework, rows, columns, classes):
    X = rng.normal(size=(rows, columns))
    signal = X[:, 0] + 0.5 * X[:, 1]
    y = signal.argsort().argsort() * classes // rows if classes else signal
    tiny = {
        "lightgbm": {"min_child_samples": 1, "min_data_in_bin": 1},
        "xgboost": {"min_child_weight": 0, "enable_categorical": False},
    }
    factory = partial(small, framework, not classes, **tiny.get(framework, {}))
    expected = first_run(factory, X, y, from_tree_explainer)
    assert len(set(expected)) > 1
    np.testing.assert_allclose(first_run(factory, X, y, "shap"), expected, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression])
def test_shap_of_a_linear_model(data, kind):
    X, _ = data
    y = np.digitize(X["b"], [-0.5, 0.5])
    expected = np.abs(np.atleast_2d(kind().fit(X, y).coef_)).mean(axis=0) * (X - X.mean()).abs().mean()
    np.testing.assert_allclose(first_run(kind, X, y, "shap"), expected, rtol=1e-5)


@pytest.mark.parametrize(("entry", "framework"), each_once(FUNCTIONS, FRAMEWORKS))
@pytest.mark.parametrize("importance", ["shap", "permutation"])
@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_matrix])
def test_importances_find_the_signal(data, entry, importance, framework, container):
    X, _ = data
    y = np.digitize(X["b"], [-0.5, 0.5])
    assert chosen(entry, container(X.to_numpy()), y, small(framework), importance=importance) == [1]


@pytest.mark.parametrize("importance", ["shap", "permutation"])
@pytest.mark.parametrize("framework", BOOSTERS)
def test_importances_of_categories(data, importance, framework):
    X, y = data
    X = X.assign(b=pd.Categorical(np.where(X["b"] > 0, "up", "down")))
    model = small(framework, **({"cat_features": ["b"]} if framework == "catboost" else {}))
    assert chosen("select", X, y, model, importance=importance) == ["b"]


def test_shap_explains_at_most_512_rows(rng):
    explained = []

    class Watched(lightgbm.LGBMRegressor):
        def predict(self, X, **options):
            explained.append(set(X[:, 0]))
            return super().predict(X, **options)

    X = rng.normal(size=(900, 2))
    first_run(partial(Watched, n_estimators=2), X, X[:, 0], "shap")
    assert [len(rows) for rows in explained] == [512, 512]
    assert explained[0] != explained[1]


@pytest.mark.parametrize(
    ("model", "loss", "method"),
    [
        (LogisticRegression(), log_loss, "predict_proba"),
        (RidgeClassifier(), zero_one_loss, "predict"),
        (LinearRegression(), mean_squared_error, "predict"),
    ],
)
@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_matrix])
def test_permutation_against_a_plain_calculation(data, rng, model, loss, method, container):
    X, y = data[0].to_numpy(), data[1] * 4 + 1
    order, weights, predict = rng.permutation(120), rng.random(120), getattr(model.fit(X, y), method)
    losses = [loss(y, predict(np.where(np.arange(4) == j, X[order], X)), sample_weight=weights) for j in range(5)]
    got = permutation_importances(model, container(X), y, weights, order)
    np.testing.assert_allclose(got, np.array(losses[:4]) - losses[4], atol=1e-12)


def test_permutation_is_measured_on_held_out_rows_and_keeps_its_sign(rng):
    X, y = rng.normal(size=(400, 8)), rng.integers(2, size=400)
    values = first_run(partial(small, "sklearn", max_depth=None, n_estimators=40), X, y, "permutation")
    assert values.min() < 0
    assert values.max() < 0.05


@pytest.mark.parametrize("model", [small("sklearn"), small("xgboost"), MultiOutputClassifier(small("lightgbm"))])
@pytest.mark.parametrize("importance", ["shap", "permutation"])
def test_several_labels(data, model, importance):
    X, y = data
    assert chosen("select", X, np.c_[y, X["d"] > 0], model, importance=importance) == ["b", "d"]


def test_a_function_may_return_a_series_in_any_order(data):
    values = first_run(tpi.Forest, *data, lambda model, X, y: pd.Series({"d": 4, "c": 3, "b": 2, "a": 1}))
    assert list(values) == [1, 2, 3, 4]


@pytest.mark.parametrize(("entry", "importance"), each_once(FUNCTIONS, ["shap", "permutation"]))
def test_the_forest_cannot_predict(data, entry, importance):
    with pytest.raises(ValueError, match="Pass a model"):
        chosen(entry, *data, importance=importance)


def test_shap_for_other_models(data):
    assert chosen("compute", *data, HistGradientBoostingClassifier(max_iter=5), importance="shap") == ["b"]
    with pytest.raises(ValueError, match="importance='permutation'"):
        chosen("compute", *data, KNeighborsClassifier(), importance="shap")


@pytest.mark.parametrize("framework", BOOSTERS)
def test_the_boosters_shap_needs_no_shap_package(data, framework, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    assert chosen("compute", *data, small(framework), importance="shap") == ["b"]
