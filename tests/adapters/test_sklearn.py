"""The two selectors and the wrapper, inside scikit-learn."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import target_permutation_importances as tpi

from ..helpers import Correlation, small

SELECTORS = [tpi.ShadowSelector, tpi.BorutaSelector]


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks(
    [tpi.ShadowSelector(), tpi.BorutaSelector(), tpi.ShortlistSelector(Ridge(), cv=2, min_features=1)]
)
def test_scikit_learns_checks(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        pytest.xfail("A repeated row is not a weighted one: a shuffle takes its copies for independent evidence.")
    check(estimator)


@pytest.mark.parametrize("selector", SELECTORS)
def test_in_a_pipeline_and_a_search(data, selector):
    X, y = data
    X = X.assign(text="same", b=X["b"].astype("Float64"))
    pipeline = Pipeline([("select", selector(tpi.Forest())), ("model", LogisticRegression())])
    assert cross_val_score(pipeline, X, y, cv=2, error_score="raise").min() > 0.8
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"select__model__max_depth": [2, 3]}, cv=2).fit(X, y)
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert "b" in restored[-1].feature_names_in_
    np.testing.assert_array_equal(restored.predict(X), search.predict(X))


@pytest.mark.parametrize("selector", SELECTORS)
def test_output_containers(data, selector):
    X, y = data
    X = X[["b"]].assign(b=pd.Categorical(np.where(X["b"] > 0, "up", "down")), constant=1).set_axis(range(5, 125))
    fitted = selector().fit(X, y)
    assert isinstance(fitted.transform(X), np.ndarray)
    pd.testing.assert_frame_equal(fitted.set_output(transform="pandas").transform(X), X[["b"]])
    numbers = pl.DataFrame({"b": data[0]["b"].to_numpy(), "constant": np.ones(120)})
    assert selector().set_output(transform="polars").fit_transform(numbers, y).equals(numbers.select("b"))
    assert list(selector().set_output(transform="pandas").fit_transform(numbers.to_numpy(), y)) == ["x0"]
    assert list(selector().set_output(transform="pandas").fit_transform(numbers, y)) == ["b"]


def test_which_columns_are_kept(data):
    X, y = data
    with pytest.warns(UserWarning, match="No features"):
        assert not tpi.BorutaSelector(max_trials=2).fit(X, y).get_support().any()
    assert tpi.BorutaSelector(max_trials=2, keep_tentative=True).fit(X, y).get_support().all()
    topped_up = tpi.ShadowSelector(min_features=3).fit(X, y)
    assert list(topped_up.get_feature_names_out()) == sorted(topped_up.selection_.table["feature"][:3])


def wrapper(**options):
    return tpi.TargetPermutationImportancesWrapper(
        type(small("sklearn")), {"n_estimators": 5}, progress=False, **options
    )


def test_the_wrappers_attributes(data):
    X, y = data
    X = X[["d", "b", "a", "c"]]
    fitted = clone(wrapper()).fit(X, y)
    raw = tpi.compute(fitted.model_cls, fitted.model_cls_params, {}, X, y, progress=False).set_index("feature")[
        "importance"
    ]
    table = fitted.feature_importances_df
    assert list(table["feature"]) == list(fitted.feature_names_in_) == list(X)
    np.testing.assert_array_equal(table["raw_importance"], raw[X.columns])
    np.testing.assert_allclose([table["importance"], fitted.feature_importances_], [raw[X.columns] - raw.min()] * 2)
    assert list(wrapper().fit(X.to_numpy(), y).feature_names_in_) == [0, 1, 2, 3]


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("prefit", [False, True])
def test_the_wrapper_in_select_from_model(data, as_array, prefit):
    X, y = data
    X = X.to_numpy() if as_array else X
    selector = SelectFromModel(wrapper().fit(X, y) if prefit else wrapper(), prefit=prefit).fit(X, y)
    np.testing.assert_array_equal(selector.transform(X), data[0][["b"]])
    assert list(selector.get_feature_names_out()) == [1 if as_array else "b"]


def test_with_metadata_routing_the_wrapper_gets_the_weights(data):
    calls, weights = Correlation.record(), np.arange(120.0)
    with config_context(enable_metadata_routing=True):
        SelectFromModel(wrapper().set_params(model_cls=Correlation, model_cls_params={})).fit(
            *data, sample_weight=weights
        )
    np.testing.assert_array_equal(calls[0]["sample_weight"], weights)


@pytest.mark.parametrize("step", [SelectFromModel(tpi.Forest()), tpi.BorutaShap(tpi.Forest(), "gini")])
def test_the_other_classes_in_a_pipeline(data, step):
    assert Pipeline([("select", step), ("model", LogisticRegression())]).fit(*data).score(*data) > 0.9


def test_saturated_importances_rank_by_the_difference(data):
    X, _ = data
    hits = wrapper(permutation_importance_calculator=tpi.compute_permutation_importance_by_boruta_hits)
    hits.set_params(model_cls=LogisticRegression, model_cls_params={})
    selector = SelectFromModel(hits, max_features=1).fit(X, X["a"] + 1.5 * X["c"] > 0)
    assert list(selector.estimator_.feature_importances_df["importance"][[0, 2]]) == pytest.approx([1, 1])
    assert list(selector.get_feature_names_out()) == ["c"]


@pytest.mark.parametrize("name", ["subtraction", "division", "boruta_hits"])
def test_the_wrappers_importances_equal_its_tables_also_where_they_tie(data, name):
    X, y = data[0].assign(one=1, two=2), data[1]
    fitted = wrapper(permutation_importance_calculator=getattr(tpi, f"compute_permutation_importance_by_{name}")).fit(
        X, y
    )
    table = fitted.feature_importances_df
    np.testing.assert_array_equal(fitted.feature_importances_, table["importance"])
    if name != "boruta_hits":
        np.testing.assert_array_equal(
            table["importance"], table["raw_importance"] - min(table["raw_importance"].min(), 0)
        )


def test_groups_in_cross_validation_work_as_the_error_says(data):
    groups = np.arange(120) % 12
    selector = tpi.ShadowSelector(shuffle="between_groups")
    pipeline = Pipeline([("select", selector), ("model", LogisticRegression())])
    score = partial(cross_val_score, pipeline, *data, cv=GroupKFold(2), error_score="raise")
    with pytest.raises(ValueError, match=r"params=\{'stepname__groups': groups\}.*set_fit_request"):
        score(groups=groups)
    assert score(groups=groups, params={"select__groups": groups}).min() > 0.8
    with config_context(enable_metadata_routing=True):
        selector.set_fit_request(groups=True)
        assert score(params={"groups": groups}).min() > 0.8
