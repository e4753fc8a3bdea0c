"""Warnings that the data breaks the method. The calibration benchmark measures their rates."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import target_permutation_importances as tpi
from benchmarks.traps import TRAPS
from target_permutation_importances._data.dataset import make_dataset
from target_permutation_importances._methods.caveats import find_structure, shadow_notices, unaware_notices

from ..helpers import Correlation


def found(X, y, shuffle="rows", groups=None):
    """What Boruta, which looks for no structure, would warn of."""
    dataset = make_dataset(X, y, groups=groups)
    if shuffle == "rows":
        notices = unaware_notices(dataset, None)
    else:
        notices = shadow_notices(find_structure(dataset, None, shuffle), None, states_a_rate=False)
    return {notice.kind: set(notice.columns) for notice in notices}


@pytest.mark.parametrize("is_classification", [True, False])
@pytest.mark.parametrize("trap", TRAPS)
def test_each_trap_gets_its_own_warning_and_no_other(trap, is_classification):
    for seed in range(6):
        data = TRAPS[trap](np.random.default_rng([seed, 5]), is_classification)
        assert found(data.X, data.y) == ({data.kind: data.columns} if data.kind else {})


@pytest.mark.parametrize("trap", ["leak", "row number in a sorted file", "repeated rows", "time order", "groups"])
def test_a_warning_is_raised_once_and_shown(rng, trap):
    data = TRAPS[trap](rng, True)
    with pytest.warns(tpi.DataWarning) as caught:
        selection = tpi.boruta(data.X, data.y, max_trials=2, progress=False)
    (notice,) = pickle.loads(pickle.dumps(selection)).warnings
    assert [(str(warning.message), warning.filename) for warning in caught] == [(notice.message, __file__)]
    assert notice.message in repr(selection)
    assert "Warning: " in selection._repr_html_()


@pytest.mark.parametrize("trap", TRAPS)
def test_select_allows_for_every_trap_but_a_leak(rng, trap):
    data = TRAPS[trap](rng, True)
    with warnings.catch_warnings(action="ignore"):
        selection = tpi.select(data.X, data.y, progress=False)
    assert [notice.kind for notice in selection.warnings] == ["leak"] * (trap == "leak")
    assert "FWER" in repr(selection)
    assert set(selection.accepted) & data.columns == data.columns & {"late", "patient"}


def test_boruta_warns_before_its_first_fit(rng):
    data, calls = TRAPS["leak"](rng, False), Correlation.record()
    with warnings.catch_warnings(action="error"), pytest.raises(tpi.DataWarning, match="'late'"):
        tpi.boruta(data.X, data.y, Correlation(), progress=False)
    assert calls == []


@pytest.mark.parametrize(("trap", "shuffle"), [("time order", "circular"), ("groups", "between_groups")])
def test_the_right_shuffle_needs_no_warning(rng, trap, shuffle):
    data = TRAPS[trap](rng, False)
    assert found(data.X, data.y, shuffle, data.X.get("patient")) == {}


def test_traps_in_many_rows(rng):
    X = pd.DataFrame(rng.normal(size=(120_000, 2)), columns=["a", "b"])
    y = rng.random(len(X)) < 0.0005
    assert found(X.assign(paid=np.where(y, rng.random(len(X)), np.nan)), y) == {"leak": {"paid"}}
    rows = rng.integers(len(X), size=len(X))
    assert found(X.iloc[rows], y[rows]) == {"repeated_rows": set()}


def test_rows_that_agree_by_chance_are_no_copies(rng):
    X = rng.random((3000, 30)) < 0.03
    assert found(X, rng.random(3000) < 0.3) == {}


@pytest.mark.parametrize("name", ["madelon", "cpu_act", "compas-two-years"])
def test_shuffled_real_data_gets_no_warning(real_data, rng, name):
    X, y = real_data(name)
    order = rng.permutation(len(X))
    assert found(X.iloc[order], y.iloc[order]) == {}


def test_breast_cancer_gets_no_warning():
    assert found(*tpi.load_data()) == {}


@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_rating_stored_as_text_is_no_id(rng, dtype):
    quality = rng.normal(size=900)
    rating = pd.Series(np.round(2 * quality + rng.normal(size=900))).astype(str).astype(dtype)
    X = pd.DataFrame({"rating": rating, "price": quality + rng.normal(size=900)})
    assert tpi.select(X, quality + rng.normal(size=900), progress=False).warnings == []


def noise(rng, n_rows, n_columns=6):
    return pd.DataFrame(rng.gamma(2, size=(n_rows, n_columns)))


def test_a_rare_class_makes_no_column_a_leak(rng):
    X, y = noise(rng, 9000), np.arange(9000) % 260 == 0
    assert found(X.assign(copy=y), y) == {"leak": {"copy"}}


@pytest.mark.parametrize("is_classification", [True, False])
def test_a_copy_with_gaps_is_a_leak_and_noise_with_gaps_is_none(rng, is_classification):
    y = rng.normal(size=800)
    y = (y > 0).astype(int) if is_classification else y
    X = noise(rng, 800, 3).assign(copy=y)
    assert found(X.mask(rng.random(X.shape) < 0.3), y) == {"leak": {"copy"}}


def test_traps_in_sparse_data(rng):
    X, y = sparse.random(1500, 1000, density=0.05, format="csr", random_state=0), rng.random(1500) < 0.03
    assert found(sparse.hstack([X, y[:, None]]), y) == {"leak": {1000}}
    X, rows = X.multiply(X > 0.9).tocsr(), rng.integers(500, size=1500)
    assert found(X, y) == {}
    assert found(X[rows], y[rows]) == {"repeated_rows": set()}


def test_other_kinds_of_copies(rng):
    X, y = noise(rng, 80_000, 2), rng.normal(size=80_000)
    assert found(pd.concat([X, X]), np.r_[y, y]) == {"repeated_rows": set()}
    X, rows = noise(rng, 300), rng.integers(300, size=1500)
    joined = X.iloc[rows].assign(item=rng.integers(5, size=1500))
    assert found(joined, y[rows]) == found(X.iloc[rows], y[rows], "within_groups", rows % 2) == {"repeated_rows": set()}


@pytest.mark.parametrize("form", ["trend", "running total", "change of regime", "second output"])
def test_other_kinds_of_series(rng, form):
    X, steps = pd.DataFrame(rng.normal(size=(1000, 6)).cumsum(axis=0)), rng.normal(size=1000)
    y = {
        "trend": (steps + 0.5).cumsum(),
        "running total": np.abs(steps).cumsum(),
        "change of regime": np.arange(1000) > 400,
        "second output": np.column_stack([rng.normal(size=1000), steps.cumsum()]),
    }[form]
    kinds = found(X.assign(date=pd.date_range("2020", periods=1000)), y)
    assert len(kinds.pop("time_order") - {"date"}) >= 3
    assert kinds == {}


def test_an_id_with_gaps_still_shows_groups(rng):
    data = TRAPS["groups"](rng, False)
    X = data.X.assign(patient=data.X["patient"].mask(rng.random(len(data.y)) < 0.1))
    assert found(X, data.y) == {"groups": data.columns}


@pytest.mark.parametrize("kind", ["random walks", "seasons"])
def test_a_series_of_a_few_long_swings_gets_a_warning_and_its_changes_none(kind, rng):
    values = rng.normal(size=(600, 11))
    seasons = 2 * np.sin(2 * np.pi * (np.arange(600)[:, None] / 52 + rng.random(11)))
    values, lag = (values.cumsum(axis=0), 1) if kind == "random walks" else (values + seasons, 52)
    changes, order = values[lag:] - values[:-lag], rng.permutation(600)
    assert found(changes[:, 1:], changes[:, 0], "circular") == {}
    with pytest.warns(tpi.DataWarning, match="long swings"):
        tpi.select(values[order, 1:], values[order, 0], n_trials=19, shuffle="circular", order=order, progress=False)
