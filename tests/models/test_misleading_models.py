"""Models and settings that would give a wrong answer without an error."""

from functools import partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import target_permutation_importances as tpi

from ..helpers import QUICK, chosen, small


@pytest.mark.parametrize("factor", [1e-6, 1e4])
@pytest.mark.parametrize(
    ("entry", "model"), [("select", Ridge()), ("boruta", LinearRegression()), ("BorutaShap", Ridge())]
)
def test_with_shadows_a_columns_units_do_not_matter(data, entry, model, factor):
    X, y = data
    assert chosen(entry, X.assign(b=factor * X["b"]), y, model) == ["b"]


@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(), LinearSVC()])
def test_a_column_of_timestamps_does_not_stall_a_linear_model(data, rng, model):
    X, y = data
    assert chosen("select", X.assign(time=1.6e9 + rng.uniform(0, 1e5, len(y))), y, model) == ["b"]


def test_units_behind_an_imputer_and_in_sparse_data(data):
    X, y = data[0].assign(b=1e4 * data[0]["b"]), data[1]
    assert chosen("select", X, y, make_pipeline(SimpleImputer(), Ridge())) == ["b"]
    assert chosen("select", sparse.csr_matrix(X.to_numpy() * 1e-7), y, Ridge()) == [1]


def test_compute_keeps_plain_coefficients(data):
    table = tpi.compute(Ridge, {}, {}, *data, 1, 1, progress=False)
    np.testing.assert_allclose(table["mean_actual_importance"], np.abs(Ridge().fit(*data).coef_))


def test_with_shadows_lightgbm_is_read_by_gain(rng):
    X = pd.DataFrame({"kind": pd.Categorical(rng.integers(4, size=600)), "noise": rng.normal(size=600)})
    y = 0.6 * X["kind"].cat.codes + rng.normal(size=600)
    model = lightgbm.LGBMRegressor(n_estimators=30, n_jobs=1)
    assert chosen("boruta", X, y, model) == ["kind"]
    assert model.importance_type == "split"


@pytest.mark.parametrize("entry", ["select", "boruta", "compute", "BorutaShap"])
def test_a_model_that_never_splits(data, entry):
    with pytest.warns(tpi.DataWarning) as caught:
        chosen(entry, data[0][:20], data[1][:20], lightgbm.LGBMClassifier(n_estimators=2, n_jobs=1))
    assert sum("learned nothing" in str(warning.message) for warning in caught) == 1


def raw_logistic(y, scores):
    probability = 1 / (1 + np.exp(-scores))
    return probability - y, probability * (1 - probability)


@pytest.mark.filterwarnings("ignore:Cannot compute class")
@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRegressor(objective="survival:cox"),
        xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=np.array([0.1, 0.9])),
        lightgbm.LGBMRegressor(objective="quantile", alpha=0.9),
        catboost.CatBoostRegressor(loss_function="MultiQuantile:alpha=0.1,0.9"),
        GradientBoostingRegressor(loss="quantile"),
        small("lightgbm", objective=raw_logistic),
        small("xgboost", regression=True, objective=raw_logistic, n_estimators=20),
    ],
)
def test_permutation_importance_needs_predictions_of_the_target(data, model):
    with pytest.raises(ValueError, match="not on its scale"):
        chosen("select", *data, model, importance="permutation")


def test_a_custom_objective_on_the_targets_scale_is_fine(data):
    model = small("xgboost", regression=True, objective=lambda y, predicted: (predicted - y, np.ones(len(y))))
    assert chosen("select", *data, model, importance="permutation") == ["b"]


def test_parameters_that_no_shuffle_can_follow(data):
    with pytest.raises(ValueError, match="pairs ties rows"):
        chosen("compute", *data, catboost.CatBoostRanker(), {"pairs": [[0, 1]], "group_id": np.zeros(120, int)})
    forced = small("lightgbm", forcedsplits_filename="splits.json")
    quantised = small("catboost", per_float_feature_quantization=["0:border_count=4"])
    for model, name in ((forced, "forcedsplits_filename"), (quantised, "per_float_feature_quantization")):
        for entry, options in (("select", {}), ("compute", {"shuffle_feature_order": True})):
            with pytest.raises(ValueError, match=name):
                chosen(entry, *data, model, **options)


def test_shap_with_embeddings(data, rng):
    X = data[0].assign(vector=list(rng.normal(size=(120, 3))))
    with pytest.raises(ValueError, match="embedding_features"):
        chosen("select", X, data[1], small("catboost", embedding_features=["vector"]), importance="shap")


@pytest.mark.parametrize(
    "factory",
    [
        partial(HistGradientBoostingRegressor, early_stopping=True, max_iter=2),
        partial(GradientBoostingRegressor, n_iter_no_change=2, n_estimators=2),
        partial(small, "catboost", eval_fraction=0.2),
    ],
)
def test_a_models_own_early_stopping_gets_the_warning(data, factory):
    with pytest.warns(UserWarning, match="Fix the number of trees"):
        tpi.compute(factory, {}, {}, *data, 1, 1, importance="permutation", progress=False)


def test_a_models_error_gets_the_users_own_names(data):
    with pytest.raises(ValueError, match=r"(?s)column2 is 'c'.*not numbers: 'c'"):
        tpi.select(data[0].assign(c=["x", "y"] * 60), data[1], small("lightgbm"), **QUICK)
