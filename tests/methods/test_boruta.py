import numpy as np
import pytest

import target_permutation_importances as tpi

from .. import plain_statistics
from ..helpers import Correlation


@pytest.mark.parametrize("percentile", [100, 80])
def test_decisions_against_a_plain_calculation(rng, percentile):
    X = rng.normal(size=(150, 14))
    y = X[:, :7] @ np.linspace(1, 0.1, 7) + rng.normal(size=150)
    selection = tpi.boruta(X, y, max_trials=30, percentile=percentile, progress=False)
    history, table = selection.history, selection.table.sort_values("feature")
    assert history.notna().sum(axis=1).min() >= 5  # So that no extra shadow is hidden from this test
    hits = history.gt(np.nanpercentile(selection.shadow_history, percentile, axis=1), axis=0)
    decisions = [plain_statistics.boruta_decision(hits[j][history[j].notna()], 0.05 / 14) for j in history]
    assert list(table["decision"]) == decisions
    assert {"accepted", "rejected"} <= set(decisions)
    np.testing.assert_array_equal(table[["hits", "trials"]].T, [hits.sum(), history.count()])
    np.testing.assert_allclose(table["score"], hits.sum() / history.count())
    assert history[selection.accepted].notna().all(axis=None)
    assert history[selection.rejected].iloc[-1].isna().any()


def test_shadows_are_shuffled_apart_and_at_least_five(rng):
    rows, calls = np.arange(50.0), Correlation.record()
    selection = tpi.boruta(np.c_[rows, rows], rows, Correlation(), progress=False)
    assert calls[0]["X"].shape == (50, 8)
    assert len(set(map(tuple, calls[0]["X"].T))) == 7
    assert len(selection.history) == len(calls) == 6  # The first t with 2**-t < 0.05 / 2


def test_what_is_left_at_the_end_is_tentative(data):
    assert tpi.boruta(*data, max_trials=1, progress=False).tentative == list("abcd")


@pytest.mark.parametrize("wrong", [{"alpha": 0}, {"max_trials": 0}, {"percentile": 101}])
def test_a_bad_option_is_named(data, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        tpi.boruta(*data, **wrong)
