"""Warnings that the data breaks the method. The calibration benchmark measures their rates."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import target_permutation_importances as tpi
from benchmarks.traps import TRAPS
from target_permutation_importances._data.dataset import make_dataset
from target_permutation_importances._methods.caveats import trap_notices

from ..helpers import Correlation


def found(X, y, shuffle="rows"):
    return {notice.kind: set(notice.columns) for notice in trap_notices(make_dataset(X, y), None, shuffle)}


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
        selection = tpi.select(data.X, data.y, progress=False)
    (notice,) = pickle.loads(pickle.dumps(selection)).warnings
    assert [(str(warning.message), warning.filename) for warning in caught] == [(notice.message, __file__)]
    assert notice.message in repr(selection)
    assert "Warning: " in selection._repr_html_()
    assert ("FWER" in repr(selection)) == (notice.kind in ("leak", "row_order"))
    assert notice.kind != "leak" or "late" in selection.accepted


def test_boruta_warns_before_its_first_fit(rng):
    data, calls = TRAPS["leak"](rng, False), Correlation.record()
    with warnings.catch_warnings(action="error"), pytest.raises(tpi.DataWarning, match="'late'"):
        tpi.boruta(data.X, data.y, Correlation(), progress=False)
    assert calls == []


@pytest.mark.parametrize(("trap", "shuffle"), [("time order", "circular"), ("groups", "between_groups")])
def test_the_right_shuffle_needs_no_warning(rng, trap, shuffle):
    data = TRAPS[trap](rng, False)
    assert found(data.X, data.y, shuffle) == {}


def test_traps_in_many_rows(rng):
    X = pd.DataFrame(rng.normal(size=(120_000, 2)), columns=["a", "b"])
    y = rng.random(len(X)) < 0.0005
    assert found(X.assign(paid=np.where(y, rng.random(len(X)), np.nan)), y) == {"leak": {"paid"}}
    rows = rng.integers(len(X), size=len(X))
    assert found(X.iloc[rows], y[rows]) == {"repeated_rows": set()}


def test_rows_that_agree_by_chance_are_no_copies(rng):
    X = rng.random((3000, 30)) < 0.03
    assert found(X, rng.random(3000) < 0.3) == {}


@pytest.mark.parametrize("name", ["madelon", "ozone", "compas-two-years"])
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
