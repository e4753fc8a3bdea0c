"""Data as people really have it gives the clean result, or a message that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression

import target_permutation_importances as tpi
from benchmarks.scenarios import SCENARIOS

from ..helpers import EVERY, QUICK, Correlation, chosen, small

BUILT_IN = ["default", "select", "boruta", "compute"]


def kinds(selection):
    return {notice.kind: notice.columns for notice in selection.warnings}


def with_totals(X, y):
    return pd.concat([X, X.abs().sum().to_frame().T], ignore_index=True), np.r_[y, y.sum()]


SPOILED_TARGETS = {
    "sentinel": lambda X, y, rng: (X, np.r_[-9999, y[1:]]),
    "many sentinels": lambda X, y, rng: (X, y.mask(rng.random(600) < 0.05, 1e12)),
    "Cauchy": lambda X, y, rng: (X, X["x"] + 5 * rng.standard_cauchy(600)),
    "totals row": lambda X, y, rng: with_totals(X, y),
}


@pytest.mark.parametrize("entry", BUILT_IN)
@pytest.mark.parametrize("fault", SPOILED_TARGETS)
def test_outliers_in_the_target_give_the_clean_result(measured, rng, entry, fault):
    assert chosen(entry, *SPOILED_TARGETS[fault](*measured, rng)) == ["x"]


def test_outliers_with_other_models(measured):
    X, y = measured[0], np.r_[-12_345, measured[1][1:]]
    assert tpi.Forest(random_state=0).fit(X, y).feature_importances_[0] > 0.7
    history = tpi.BorutaShap(None, "gini", False).fit(X, y, n_trials=1, normalize=False, verbose=False).history_x
    assert history["x"][1] > 0.6
    with pytest.warns(tpi.DataWarning, match="extreme values"):
        chosen("select", X, y, small("lightgbm", regression=True))


@pytest.mark.parametrize("entry", ["default", "select"])
def test_what_drives_rare_large_targets_is_still_found(rng, entry):
    sample = SCENARIOS["large claims"](rng)
    assert chosen(entry, sample.X[:, :3], sample.y) == [0]


@pytest.mark.parametrize("entry", ["default", "select", "boruta"])
def test_more_rows_do_not_hide_a_rare_class(rng, entry):
    X, y = rng.standard_normal((300_000, 2), np.float32), np.arange(300_000) % 6000 == 0
    X[y, 0] += 2
    X[y, 1] = np.quantile(X[:, 1], (np.arange(50) * 17 % 50 + 0.5) / 50)  # Not even lucky
    assert chosen(entry, X, y) == [0]


@pytest.mark.parametrize("entry", [*EVERY, "default"])
def test_a_target_whose_classes_have_one_row_is_refused(measured, entry):
    X, y = measured
    with pytest.raises(ValueError, match=r"only one row.*to_numeric"):
        chosen(entry, X, "class " + y.round(2).astype(str))


def test_a_classifier_on_quantities_is_refused(measured):
    with pytest.raises(ValueError, match="only one row"):
        chosen("select", *measured, LogisticRegression())


@pytest.mark.parametrize("entry", ["default", "boruta", "compute", "BorutaShap"])
def test_labels_at_other_positions(measured, entry):
    X, y = measured
    with pytest.raises(ValueError, match=r"598 index labels of X sit at other positions in y.*align.*to_numpy"):
        chosen(entry, X.drop(index=0), y.drop(index=599), None if entry == "default" else Correlation())


def test_the_shadow_test_says_where_its_rate_does_not_hold(data, rng):
    sample = SCENARIOS["weighted noise"](rng)
    with pytest.warns(tpi.DataWarning):
        weighted = tpi.select(sample.X, sample.y, sample_weight=sample.weights, **QUICK)
    with pytest.warns(tpi.DataWarning):
        tiny = tpi.select(data[0][:30], data[1][:30], **QUICK)
    assert (kinds(weighted), kinds(tiny)) == ({"weights": [0]}, {"few_rows": []})
    assert "FWER" not in repr(weighted) + repr(tiny)
    assert "weights" not in kinds(tpi.select(*data, sample_weight=1 + 9 * data[1], **QUICK))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: tpi.select(X, y, alpha=1e-320), "alpha must be at least"),
        (lambda X, y: tpi.select(X, y, alpha=1e-9), "alpha must be at least"),
        (lambda X, y: tpi.select(X, y, tpi.Forest(), alpha=1e-9), "alpha must be at least"),
        (lambda X, y: tpi.boruta(X, y, alpha=1e-320), "alpha must be at least"),
        (lambda X, y: tpi.select(X, y, n_trials=10**9), "n_trials must be at most"),
        (lambda X, y: tpi.Forest(n_estimators=10**9).fit(X, y), "n_estimators must be at most"),
        (lambda X, y: tpi.select(X, y, sample_weight=np.full(120, 1e-321)), "Divide it by its maximum"),
    ],
)
def test_sizes_beyond_reason_are_refused_at_once(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(*data)


def test_sizes_that_only_bound_the_work_are_fine(data):
    assert tpi.boruta(*data, tpi.Forest(max_depth=2**70), max_trials=10**9, progress=False).accepted == ["b"]
    with pytest.warns(tpi.DataWarning, match="learned nothing"):
        assert chosen("select", *data, tpi.Forest(min_samples_leaf=2**62)) == []


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_list_column_is_named(data, container):
    with pytest.raises(TypeError, match="'tags' holds lists"):
        tpi.select(container({"b": data[0]["b"].to_numpy(), "tags": [[1, 2]] * 120}), data[1], progress=False)


def test_polars_types_are_kept(data):
    X, y = data
    size = pl.Series(np.where(X["b"] > 0, "large", "small")).cast(pl.Enum(["small", "medium", "large"]))
    frame = pl.DataFrame({"size": size, "huge": pl.Series([2**70 + int(9 * x) for x in X["b"]], dtype=pl.Int128)})
    frame = frame.with_columns(number=X["b"].to_numpy(), noise=X["a"].to_numpy())
    kept = tpi.ShadowSelector().set_output(transform="pandas").fit_transform(frame, y)
    assert list(kept) == ["size", "huge", "number"]
    assert kept["size"].dtype == pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    assert kept["number"].dtype == float
    assert kept["huge"].tolist() == frame["huge"].to_list()


def test_a_totals_row_under_classes_gives_the_clean_result(rng):
    X, y = pd.DataFrame(rng.gamma(2, size=(400, 6))), rng.integers(2, size=400)
    clean, spoiled = (tpi.select(*data, progress=False).table for data in ((X, y), with_totals(X, y)))
    assert spoiled["score"].max() == pytest.approx(clean["score"].max(), abs=0.3)


def test_with_a_users_model_a_category_of_numbers_is_named(measured):
    X, y = measured
    with pytest.warns(tpi.DataWarning, match="Not tested: 'x'"):
        chosen("boruta", X.astype({"x": "category"}), y, small("lightgbm", regression=True))


def test_direction_follows_the_declared_order_of_classes(measured):
    X, y = measured
    classes = pd.cut(y, 2, labels=["low", "high"])
    targets = classes, classes.astype(str), classes.to_numpy("S")
    assert [tpi.select(X, own, progress=False).table["direction"][0] for own in targets] == ["up", "down", "down"]
