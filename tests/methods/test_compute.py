import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from beartype.roar import BeartypeCallHintParamViolation
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

import target_permutation_importances as tpi

from ..helpers import SUBTRACTION, Correlation, native_lightgbm


def test_the_figures_of_release_2_1_0():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    table = tpi.compute(RandomForestClassifier, {"n_estimators": 1}, {}, X, y, 2, 10, progress=False)
    importance = table.set_index("feature")["importance"]
    assert importance["mean concave points"] == pytest.approx(0.361908, abs=1e-6)
    assert importance["mean concavity"] == pytest.approx(0.294092, abs=1e-6)


def test_what_each_run_gets(data):
    X, y = data
    calls = Correlation.record()
    tpi.compute(Correlation, {}, lambda names: {"names": names}, X, y, 2, 3, True, progress=False)
    assert [call["seed"] for call in calls] == [0, 1, 0, 1, 2]
    for position, call in enumerate(calls):
        seed = call["seed"]
        np.testing.assert_array_equal(call["y"], y if position < 2 else np.random.default_rng(seed).permutation(y))
        assert call["names"] == list(call["X"]) == list(np.random.default_rng(seed).permutation(X.columns))


def test_an_array_has_no_names(data):
    calls = Correlation.record()
    table = tpi.compute(Correlation, {}, lambda names: {"names": names}, data[0].to_numpy(), data[1], progress=False)
    assert calls[0]["names"] is None
    assert list(table["feature"]) == [0, 1, 2, 3]


def test_other_random_states_share_no_seed(data):
    seeds = []
    for random_state in (0, 1, np.int64(2), 2**70, None, None):
        calls = Correlation.record()
        tpi.compute(Correlation, {}, {}, *data, 1, 10, random_state=random_state, progress=False)
        seeds += {call["seed"] for call in calls}
    assert len(set(seeds)) == 60
    assert max(seeds) < 2**31


def test_a_list_of_calculators_shares_one_set_of_runs(data):
    def vandal(actual, random):
        actual[0]["importance"] = 0.0
        return actual[0]

    calls = Correlation.record()
    _, table = tpi.compute(Correlation, {}, {}, *data, 2, 3, False, [vandal, SUBTRACTION], progress=False)
    assert len(calls) == 5
    pd.testing.assert_frame_equal(table, tpi.compute(Correlation, {}, {}, *data, 2, 3, progress=False))


def test_progress(data, capsys):
    tpi.compute(tpi.Forest, {}, {}, *data, 2, 3)
    shown = capsys.readouterr()
    assert shown.out == "Running 2 actual runs and 3 random runs\n"
    assert "5/5" in shown.err


@pytest.mark.parametrize(
    "wrong",
    [
        {"num_actual_runs": 0},
        {"num_random_runs": 1.5},
        {"X": "table"},
        {"y": 1.5},
        {"model_cls_params": []},
        {"model_fit_params": 1},
        {"shuffle_feature_order": "yes"},
        {"permutation_importance_calculator": [SUBTRACTION, 1]},
    ],
)
def test_arguments_of_the_wrong_type(data, wrong):
    arguments = {"model_cls": tpi.Forest, "model_cls_params": {}, "model_fit_params": {}, "X": data[0], "y": data[1]}
    with pytest.raises(BeartypeCallHintParamViolation):
        tpi.compute(**arguments | wrong)


def test_memory_does_not_grow_with_the_runs(data):
    alive, counts = weakref.WeakSet(), []

    def importance(model, X, y):
        alive.add(model)
        gc.collect(0)
        counts.append(len(alive))
        return model.feature_importances_

    tpi.compute(tpi.Forest, {}, {}, *data, importance=importance, progress=False)
    tpi.select(*data, importance=importance, progress=False)
    assert max(counts) == 1


def test_generic_compute_with_a_native_interface(data):
    log = []
    table = native_lightgbm(*data, log, num_random_runs=3)
    assert log == [(False, 0), (False, 1), (True, 0), (True, 1), (True, 2)]
    assert list(table["feature"][table["importance"] > 10]) == ["b"]


def test_generic_compute_checks_its_data(data):
    with pytest.raises(ValueError, match="length 119"):
        native_lightgbm(data[0], data[1][1:])


@pytest.mark.parametrize(("features", "value", "message"), [("ab", np.nan, "NaN"), ("ac", 1.0, "differ")])
def test_generic_compute_names_a_broken_run(data, features, value, message):
    def read(run, X, y):
        is_broken = run == (True, 1)
        return pd.DataFrame(
            {"feature": list(features if is_broken else "ab"), "importance": value if is_broken else 1.0}
        )

    with pytest.raises(ValueError, match=rf"(?s)(?=.*{message})(?=.*random run 1)"):
        tpi.generic_compute(
            lambda is_random_run, run_idx: (is_random_run, run_idx),
            lambda run, X, y: run,
            read,
            SUBTRACTION,
            lambda **_: data[0],
            lambda **_: data[1],
            progress=False,
        )
