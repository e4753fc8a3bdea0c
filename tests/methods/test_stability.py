import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import target_permutation_importances as tpi

from ..helpers import Correlation


def stability(X, y, *arguments, n_resamples=4, **options):
    return tpi.stability(X, y, *arguments, n_resamples=n_resamples, progress=False, **options)


@pytest.mark.parametrize(
    ("method", "options"),
    [(tpi.select, {}), (tpi.boruta, {"max_trials": 10}), (tpi.shortlist, {"model": LogisticRegression(), "cv": 2})],
)
def test_a_real_column_is_stable_and_noise_is_not(data, method, options):
    table = stability(*data, method, **options)
    assert list(table) == ["feature", "frequency", "frequency_with_tentative"]
    assert list(table.iloc[0]) == ["b", 1, 1]
    assert table["frequency"][1:].max() <= 0.25


def drawn(y, **options):
    """The rows of each subsample, and the weights that came with them."""
    calls, rows = Correlation.record(), np.arange(len(y), dtype=float)
    table = stability(
        rows[:, None], y, tpi.boruta, model=Correlation(), max_trials=1, sample_weight=rows + 1, **options
    )
    assert list(table.iloc[0, 1:]) == [0, 1]  # One trial decides nothing.
    for call in calls:
        assert any(np.array_equal(column + 1, call["sample_weight"]) for column in call["X"].T)
    return [(call["sample_weight"] - 1).astype(int) for call in calls]


def test_rows_are_drawn_without_replacement_and_evenly_from_each_class():
    y = np.arange(100) % 10 == 0
    samples = drawn(y)
    assert [(len(set(rows)), y[rows].sum()) for rows in samples] == [(80, 8)] * 4
    assert len(set(map(tuple, samples))) == 4


def test_groups_are_drawn_whole_and_a_series_in_one_stretch(rng):
    y, groups = rng.normal(size=100), np.arange(100) % 10
    for rows in drawn(y, shuffle="between_groups", groups=groups, fraction=0.5):
        assert sorted(np.bincount(groups[rows], minlength=10)) == [0] * 5 + [10] * 5
    for rows in drawn(y, shuffle="circular"):
        assert list(rows) == list(range(rows[0], rows[0] + 80))


def test_workers_and_checkpoints_change_nothing(rng, tmp_path):
    X = rng.normal(size=(100, 4))
    y = X @ [0.4, 0.3, 0.1, 0] + rng.normal(size=100)
    expected = stability(X, y, n_resamples=6)
    assert expected["frequency"].between(0.1, 0.9).any()
    stability(X, y, checkpoint=tmp_path)
    pd.testing.assert_frame_equal(stability(X, y, n_resamples=6, n_jobs=2, checkpoint=tmp_path), expected)
    assert len(list(tmp_path.rglob("*.npz"))) == 6


def test_a_warning_comes_once(data):
    with pytest.warns(tpi.DataWarning, match="leak") as caught:
        stability(data[0].assign(copy=data[1]), data[1])
    assert len(caught) == 1


@pytest.mark.parametrize("wrong", [{"fraction": 1}, {"n_resamples": 0}, {"method": "select"}, {"tolerance": 0.1}])
def test_a_bad_option_is_named(data, wrong):
    with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
        stability(*data, **wrong)


def test_what_most_subsamples_warn_of_is_raised_once(data):
    with pytest.warns(tpi.DataWarning, match="learned nothing") as caught:
        table = tpi.stability(*data, tpi.boruta, model=tpi.Forest(min_samples_leaf=99), n_resamples=2, progress=False)
    assert sum("learned nothing" in str(warning.message) for warning in caught) == 1
    assert table.attrs["method"] == "boruta was repeated on 2 subsamples, of 80% each."
