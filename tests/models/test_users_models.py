"""The models that users really have."""

import ast
import traceback
from functools import partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import target_permutation_importances as tpi

from ..helpers import (
    BOOSTERS,
    EVERY,
    FRAMEWORKS,
    FUNCTIONS,
    GENERAL,
    QUICK,
    WITH_SHADOWS,
    Correlation,
    chosen,
    each_once,
    small,
)


def fitted_models(entry, X, y, model, fit_params=None, **options):
    """Each run's fitted model and data."""
    seen = []

    def importance(fitted, X, y):
        seen.append((fitted, X))
        return np.ones(X.shape[1])

    if entry == "reordered":
        tpi.compute(model, {}, fit_params or {}, X, y, 3, 1, True, importance=importance, progress=False)
    else:
        chosen(entry, X, y, model(), fit_params, importance=importance, **options)
    return seen


@pytest.mark.filterwarnings("error", "ignore:Possible leak")
@pytest.mark.parametrize(("entry", "framework"), each_once(EVERY, FRAMEWORKS))
@pytest.mark.parametrize("regression", [False, True])
def test_frameworks_work_quietly_and_leave_no_files(data, entry, framework, regression, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert chosen(entry, *data, small(framework, regression)) == ["b"]
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("quiet", [{"silent": True}, {"logging_level": "Silent"}, {"verbose": 100}])
def test_catboost_takes_any_way_of_setting_its_output(data, quiet, capfd):
    assert chosen("compute", *data, small("catboost", **quiet)) == ["b"]
    assert chosen("compute", *data, make_pipeline(StandardScaler(), small("catboost"))) == ["b"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("factory", [LinearRegression, lambda **params: LinearRegression(**params)])
def test_a_model_without_a_seed(data, factory):
    table = tpi.compute(factory, {}, {}, *data, progress=False)
    assert table["feature"][table["importance"].idxmax()] == "b"


@pytest.mark.parametrize(
    ("kind", "params", "alias"),
    [
        (lightgbm.LGBMClassifier, {"colsample_bytree": 0.5}, "seed"),
        (lightgbm.LGBMClassifier, {"colsample_bytree": 0.5}, "random_seed"),
        (xgboost.XGBClassifier, {"subsample": 0.5}, "seed"),
        (catboost.CatBoostClassifier, {}, "random_seed"),
        (RandomForestClassifier, {}, "random_state"),
    ],
)
def test_a_seed_under_any_alias_is_replaced(data, kind, params, alias):
    params = {"n_estimators": 5, **params}
    expected = tpi.compute(kind, params, {}, *data, 3, 1, progress=False)
    assert expected["std_actual_importance"].max() > 0
    for factory, given in ((kind, {**params, alias: 7}), (partial(kind, **{alias: 7}), params)):
        pd.testing.assert_frame_equal(tpi.compute(factory, given, {}, *data, 3, 1, progress=False), expected)


WRAPPED = {
    "pipeline": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "nested pipeline": lambda: make_pipeline(make_pipeline(StandardScaler(), "passthrough"), small("catboost")),
    "function step": lambda: make_pipeline(FunctionTransformer(np.tanh), Ridge()),
    "search": lambda: GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1]}, cv=KFold(2, shuffle=True)
    ),
    "multi-output": lambda: MultiOutputClassifier(small("sklearn")),
}


@pytest.mark.parametrize(("entry", "wrapper"), each_once(FUNCTIONS, WRAPPED))
def test_importances_come_from_the_final_estimator(data, entry, wrapper):
    assert chosen(entry, *data, WRAPPED[wrapper]()) == ["b"]


def test_inner_estimators_get_the_runs_seed(data):
    runs = fitted_models("compute", *data, lambda: make_pipeline(StandardScaler(), small("sklearn")))
    assert [fitted[-1].random_state for fitted, _ in runs] == [0, 0, 1, 2]


def test_weights_reach_the_end_of_a_pipeline(data):
    calls = Correlation.record()
    model = make_pipeline(StandardScaler(), type("Last", (Correlation, BaseEstimator), {})())
    tpi.select(*data, model, sample_weight=np.arange(1, 121), **QUICK)
    np.testing.assert_array_equal(calls[0]["sample_weight"], np.arange(1, 121))


@pytest.mark.parametrize("entry", FUNCTIONS)
def test_importances_that_no_longer_match_the_columns(data, entry):
    model = make_pipeline(PCA(), LogisticRegression())  # As many as before, but other ones
    with pytest.raises(ValueError, match="importance='permutation'"):
        chosen(entry, *data, model)
    assert chosen(entry, *data, model, importance="permutation") == ["b"]


@pytest.mark.parametrize("importance", ["model", "shap"])
def test_compute_follows_columns_that_a_pipeline_picks_by_name(data, importance):
    X, y = data
    X = X.rename(columns={"b": "b[0]"})
    picker = ColumnTransformer([("scale", StandardScaler(), ["d", "b[0]"])], remainder="passthrough")
    table = tpi.compute(
        lambda: make_pipeline(clone(picker), small("xgboost")),
        {},
        {},
        X,
        y,
        2,
        2,
        True,
        importance=importance,
        progress=False,
    )
    assert table["feature"][table["importance"].idxmax()] == "b[0]"


@pytest.mark.parametrize("entry", WITH_SHADOWS)
@pytest.mark.parametrize(
    "picker",
    [
        ColumnTransformer([("scale", StandardScaler(), ["a", "b"])]),
        ColumnTransformer([("scale", StandardScaler(), [0, 1])], remainder="passthrough"),
        ColumnTransformer([("scale", StandardScaler(), make_column_selector("a|b"))]),
        FunctionTransformer(lambda X: X[["a", "b"]]),
        FunctionTransformer(lambda X: X.iloc[:, :4]),
    ],
)
def test_a_pipeline_that_would_drop_the_shadows_is_refused(data, entry, picker):
    with pytest.raises(ValueError, match="Preprocess first"):
        chosen(entry, *data, make_pipeline(picker, LogisticRegression()), importance="permutation")


def test_a_pipeline_that_picks_by_dtype_sees_the_shadows(data):
    X, y = data
    encoder = ColumnTransformer(
        [("text", OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number"))],
        remainder="passthrough",
    )
    X = X.assign(b=np.where(X["b"] > 0, "up", "down"))
    assert chosen("select", X, y, make_pipeline(encoder, LogisticRegression()), importance="permutation") == ["b"]


def declared(fitted, X):
    if isinstance(fitted, catboost.CatBoost):
        return sorted(fitted.get_cat_feature_indices())
    if isinstance(fitted, HistGradientBoostingClassifier):
        return np.flatnonzero(fitted.is_categorical_).tolist()
    if isinstance(fitted, xgboost.XGBModel):
        return [position for position, kind in enumerate(fitted.get_booster().feature_types) if kind == "c"]
    infos = fitted.booster_.dump_model()["feature_infos"]
    return [position for position, name in enumerate(fitted.feature_name_) if infos[name]["values"]]


DECLARATIONS = {
    "catboost, name": (partial(small, "catboost", cat_features=["kind [1]"]), {}),
    "catboost, position": (partial(small, "catboost", cat_features=[2]), {}),
    "catboost, in fit": (partial(small, "catboost"), {"cat_features": np.array([2])}),
    "lightgbm, name": (partial(small, "lightgbm"), {"categorical_feature": ["kind [1]"]}),
    "lightgbm, position": (partial(small, "lightgbm"), {"categorical_feature": [2]}),
    "xgboost": (partial(small, "xgboost", feature_types=["q", "q", "c", "q"]), {}),
    "sklearn, mask": (
        partial(HistGradientBoostingClassifier, max_iter=2, categorical_features=[False, False, True, False]),
        {},
    ),
    "sklearn, name": (partial(HistGradientBoostingClassifier, max_iter=2, categorical_features=["kind [1]"]), {}),
}


@pytest.mark.parametrize("entry", ["reordered", "select", "boruta"])
@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_categorical_declarations_follow_columns_and_cover_shadows(data, entry, declaration):
    X, y = data
    X = X.assign(c=np.arange(120) % 5).rename(columns={"c": "kind [1]"})
    for fitted, seen in fitted_models(entry, X, y, *DECLARATIONS[declaration]):
        integers = [position for position, dtype in enumerate(seen.dtypes) if dtype.kind == "i"]
        assert len(integers) >= (1 if entry == "reordered" else 2)
        assert declared(fitted, seen) == integers


def test_positions_from_a_function_are_those_of_the_run(data):
    X, y = data
    X = X.assign(c=np.arange(120) % 5)
    runs = fitted_models(
        "reordered", X, y, partial(small, "catboost"), lambda names: {"cat_features": [names.index("c")]}
    )
    assert [seen.columns[declared(fitted, seen)].item() for fitted, seen in runs] == ["c"] * 4


PER_COLUMN = [
    ("sklearn", "monotonic_cst", [0, 1, 0, 0]),
    ("lightgbm", "monotone_constraints", [0, 1, 0, 0]),
    ("xgboost", "monotone_constraints", "(0,1,0,0)"),
    ("xgboost", "feature_weights", [1, 2, 1, 1]),
    ("catboost", "feature_weights", [1, 2, 1, 1]),
]


@pytest.mark.parametrize("entry", [*WITH_SHADOWS, "BorutaShap"])
@pytest.mark.parametrize(("framework", "name", "value"), PER_COLUMN)
def test_other_per_column_parameters_are_refused_with_shadows(data, entry, framework, name, value):
    with pytest.raises(ValueError, match=name):
        chosen(entry, *data, small(framework, **{name: value}))


@pytest.mark.parametrize(("framework", "name", "value"), PER_COLUMN)
def test_per_column_parameters_follow_a_shuffled_order(data, framework, name, value):
    for fitted, seen in fitted_models("reordered", *data, partial(small, framework, **{name: value})):
        followed = ast.literal_eval(str(fitted.get_params()[name]))
        assert seen.columns[np.argmax(followed)] == "b"


@pytest.mark.parametrize("name", ["sample_weight", "init_score", "base_margin", "baseline", "step__sample_weight"])
def test_per_row_parameters_move_with_the_target(data, name):
    calls, y = Correlation.record(), np.arange(120.0)
    tpi.compute(Correlation, {}, {name: y + 1, "as_long": y + 1}, data[0], y, 1, 2, progress=False)
    assert not np.array_equal(calls[1]["y"], y)
    for call in calls:
        np.testing.assert_array_equal(call[name], call["y"] + 1)
        np.testing.assert_array_equal(call["as_long"], y + 1)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize(("framework", "key"), [*((name, "eval_set") for name in BOOSTERS), ("lightgbm", "eval_X")])
def test_validation_data_in_compute(data, framework, key):
    X, y = data
    X = X.rename(columns={"a": "a[0]"})
    fit_params = (
        {"eval_X": X, "eval_y": y} if key == "eval_X" else {key: (X, y) if framework == "catboost" else [(X, y)]}
    )
    with pytest.warns(UserWarning, match="Fix the number of trees") as caught:
        tpi.compute(partial(small, framework), {}, fit_params, X, y, 2, 2, True, progress=False)
    assert [warning.filename for warning in caught if "number of trees" in str(warning.message)] == [__file__]


@pytest.mark.filterwarnings("ignore:With validation data")
@pytest.mark.parametrize("as_array", [False, True])
def test_validation_data_is_in_the_runs_column_order(data, as_array):
    X, y = data
    X, calls = X.to_numpy() if as_array else X, Correlation.record()
    tpi.compute(Correlation, {}, {"eval_set": [(X, y)]}, X, y, 3, 1, True, progress=False)
    for call in calls:
        np.testing.assert_array_equal(call["eval_set"][0][0], call["X"])


@pytest.mark.parametrize("entry", WITH_SHADOWS)
@pytest.mark.parametrize("key", ["eval_set", "eval_X", "X_val"])
def test_validation_data_is_refused_with_shadows(data, entry, key):
    with pytest.raises(ValueError, match="Fix the number of trees"):
        chosen(entry, *data, small("lightgbm"), {key: [data]})


QUERIES = np.arange(120) // 10
RANKERS = {
    "lightgbm": (partial(lightgbm.LGBMRanker, min_child_samples=3, importance_type="gain"), {"group": [10] * 12}),
    "xgboost": (
        partial(xgboost.XGBRanker, importance_type="total_gain"),
        {"qid": QUERIES, "sample_weight": np.ones(12)},
    ),
    "catboost": (partial(catboost.CatBoostRanker, learning_rate=0.3), {"group_id": QUERIES}),
}


@pytest.mark.parametrize("entry", ["compute", "select"])
@pytest.mark.parametrize("ranker", RANKERS)
def test_rankers(data, entry, ranker):
    kind, fit_params = RANKERS[ranker]
    assert chosen(entry, *data, kind(n_estimators=6, max_depth=3), fit_params) == ["b"]
    assert len(chosen(entry, *data, kind(n_estimators=2), fit_params, importance="permutation")) <= 4


@pytest.mark.parametrize("fit_params", [{"group": [10] * 12}, {"qid": QUERIES}, {"group_id": QUERIES}])
def test_a_rankers_rows_are_shuffled_within_each_query(fit_params):
    calls, rows = Correlation.record(), np.arange(120.0)
    tpi.compute(Correlation, {}, fit_params, rows[:, None], rows, 1, 1, progress=False)
    tpi.select(rows[:, None], rows, Correlation(), fit_params=fit_params, **QUICK)
    for shuffled in (calls[1]["y"], calls[2]["X"].sum(axis=1) - rows):
        assert not np.array_equal(shuffled, rows)
        np.testing.assert_array_equal(shuffled // 10, QUERIES)


@pytest.mark.parametrize("entry", GENERAL)
@pytest.mark.parametrize("value", [np.nan, np.inf, None])
def test_a_broken_importance_names_its_run(data, entry, value):
    def importance(model, X, y):
        return [1.0] if value is None else np.full(X.shape[1], value)

    with pytest.raises(ValueError, match=r"(?s)(NaN or infinite|wrong length).*(actual run|trial) 0"):
        chosen(entry, *data, importance=importance)


@pytest.mark.parametrize(("entry", "framework"), each_once(FUNCTIONS, FRAMEWORKS))
@pytest.mark.parametrize("importance", ["model", "shap"])
def test_a_fit_without_a_split_counts_as_zeros(data, entry, framework, importance):
    assert chosen(entry, np.ones((120, 2)), data[1], small(framework), importance=importance) == []


@pytest.mark.parametrize("entry", EVERY)
def test_a_model_without_importances_is_refused_after_one_fit(data, entry):
    fits = []

    class Neighbours(KNeighborsClassifier):
        def fit(self, X, y):
            fits.append(1)
            return super().fit(X, y)

    with pytest.raises(ValueError, match=r"'permutation'.*'shap'.*function"):
        chosen(entry, *data, Neighbours())
    assert fits == [1]


@pytest.mark.parametrize("entry", EVERY)
def test_a_models_refusal_keeps_its_type_and_traceback(data, entry):
    X, y = data
    with pytest.raises(ValueError, match=r"(?s)could not convert.*(actual run|trial) 0") as caught:
        chosen(entry, X.assign(a="text"), y, small("sklearn"))
    assert any("sklearn" in frame.filename for frame in traceback.extract_tb(caught.tb))


def test_a_fitted_warm_start_model_is_fitted_afresh(data):
    X, y = data
    used = small("sklearn", warm_start=True).fit(np.tile(X, 2), X["d"] > 0)
    pd.testing.assert_frame_equal(
        tpi.select(X, y, used, **QUICK).table, tpi.select(X, y, small("sklearn"), **QUICK).table
    )


def test_xgboost_with_shadows(data):
    X, y = data
    for given, used in ((None, "total_gain"), ("weight", "weight")):
        runs = fitted_models("select", X, np.array(["no", "yes"])[y], partial(small, "xgboost", importance_type=given))
        assert runs[0][0].importance_type == used


def test_a_model_that_cannot_see_the_second_half_is_refused(data):
    def first_four(model, X, y):
        return np.r_[np.abs(model.feature_importances_[:4]), np.zeros(X.shape[1] - 4)]

    with pytest.raises(ValueError, match="Preprocess first"):
        tpi.select(*data, Correlation(), importance=first_four, progress=False)


def test_a_model_that_a_factory_hands_out_again_is_not_changed(data):
    def table(factory):
        return tpi.compute(factory, {}, {}, *data, 3, 2, shuffle_feature_order=True, progress=False)

    constrained = partial(small, "lightgbm", monotone_constraints=[0, -1, 0, 0])
    kept = constrained()
    pd.testing.assert_frame_equal(table(lambda: make_pipeline(kept)), table(lambda: make_pipeline(constrained())))
    assert kept.get_params() == constrained().get_params()
    assert not kept.__sklearn_is_fitted__()


def test_a_model_that_works_in_place_leaves_the_data_alone(data):
    X = np.array(data[0])
    tpi.compute(Ridge, {"copy_X": False}, {}, X, data[1], progress=False)
    np.testing.assert_array_equal(X, data[0])


def test_a_fitted_pipeline_keeps_its_output_setting(data):
    pipeline = make_pipeline(StandardScaler(), FunctionTransformer(pd.DataFrame.abs), Ridge())
    X, y = data[0], data[0]["b"].abs() + np.sin(np.arange(120)) / 9
    assert chosen("select", X, y, pipeline.set_output(transform="pandas").fit(X, y), importance="permutation") == ["b"]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_step_that_reorders_columns_and_drops_their_names(data, is_shuffled):
    step = FunctionTransformer(lambda frame: np.tanh(frame[list("dcab")].to_numpy()))
    assert chosen("compute", *data, make_pipeline(step, Ridge()), shuffle_feature_order=is_shuffled) == ["b"]


@pytest.mark.parametrize(
    ("framework", "params"),
    [
        ("catboost", {"monotone_constraints": [0, -1, 0, 0]}),
        ("catboost", {"monotone_constraints": "(0,-1,0,0)"}),
        ("lightgbm", {"monotone_constraints": "0,-1,0,0", "interaction_constraints": "[0,1],[2,3]"}),
        ("xgboost", {"monotone_constraints": (0, -1, 0, 0), "interaction_constraints": "[[0, 1], [2, 3]]"}),
    ],
)
def test_constraints_in_each_boosters_spelling_follow_their_columns(data, framework, params):
    table = tpi.compute(lambda: small(framework, **params), {}, {}, *data, 4, 1, True, progress=False)
    assert table["mean_actual_importance"].idxmax() != 1  # The constraint forbids b's true effect.


def test_constraints_that_cannot_follow_are_refused(data):
    search = GridSearchCV(small("lightgbm"), {"monotone_constraints": [[0, -1, 0, 0]]}, cv=2)
    pipeline = make_pipeline(FunctionTransformer(np.tanh), small("lightgbm", monotone_constraints=[0, -1, 0, 0]))
    for model in (search, pipeline):
        for entry, options in (("select", {}), ("compute", {"shuffle_feature_order": True})):
            with pytest.raises(ValueError, match="monotone_constraints"):
                chosen(entry, *data, model, **options)


def test_catboost_with_a_seed_beside_an_empty_alias(data):
    params = {"iterations": 3, "random_seed": 3, "random_state": None}
    table = tpi.compute(catboost.CatBoostClassifier, params, {}, *data, 1, 1, progress=False)
    assert table["importance"].idxmax() == 1


def test_importances_that_would_be_wrong_are_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="leave out init_score"):
        chosen("select", X, y, small("lightgbm"), {"init_score": X["a"]}, importance="permutation")
    with pytest.raises(ValueError, match="categorical columns"):
        chosen(
            "select", X.assign(e=pd.Categorical(y)), y, HistGradientBoostingClassifier(max_iter=2), importance="shap"
        )


def test_shap_takes_the_missing_values_that_the_model_takes(data):
    X = data[0].assign(e=pd.array([1, None, 2] * 40, "Int64"))
    assert chosen("compute", X, data[1], small("sklearn"), importance="shap") == ["b"]
