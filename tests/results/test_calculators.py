"""Each calculator against a plain calculation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import target_permutation_importances as tpi

from .. import plain_statistics

EXTRA = {
    "subtraction": [],
    "division": [],
    "wasserstein_distance": ["wasserstein_distance"],
    "boruta_hits": ["decision"],
    "p_value": ["p_value", "p_fwer", "p_fdr"],
}
pytestmark = pytest.mark.filterwarnings("ignore:With .* random runs")


def calculator(name):
    return getattr(tpi, f"compute_permutation_importance_by_{name}")


def frames(runs):
    return [pd.DataFrame({"feature": [f"f{j}" for j in range(len(run))], "importance": run}) for run in runs]


@pytest.fixture
def runs(rng):
    return rng.normal(size=(3, 8)) + np.linspace(0, 7, 8), rng.normal(size=(20, 8))


def table_of(name, runs):
    return calculator(name)(*map(frames, runs))


@pytest.mark.parametrize("name", EXTRA)
def test_the_shared_columns(runs, name):
    table = table_of(name, runs)
    summaries = [f"{kind}_{side}_importance" for kind in ("mean", "std") for side in ("actual", "random")]
    assert list(table) == ["feature", "importance", *summaries, *EXTRA[name]]
    expected = [getattr(pd.DataFrame(side), kind)() for kind in ("mean", "std") for side in runs]
    np.testing.assert_allclose(table[summaries].T, expected)


def test_subtraction_and_division(runs):
    actual, random = (side.mean(axis=0) for side in runs)
    np.testing.assert_allclose(table_of("subtraction", runs)["importance"], actual - random)
    np.testing.assert_allclose(table_of("division", runs)["importance"], actual / (random + 1))


@given(st.integers(1, 7), st.integers(1, 12), st.integers(0, 99))
def test_wasserstein_agrees_with_scipy(m, n, seed):
    actual, random = (np.random.default_rng([seed, size]).integers(5, size=(size, 3)) for size in (m, n))
    expected = [stats.wasserstein_distance(actual[:, j], random[:, j]) for j in range(3)]
    np.testing.assert_allclose(table_of("wasserstein_distance", (actual, random))["importance"], expected)


def test_boruta_hits(runs):
    actual, random = (plain_statistics.roots(side) for side in runs)
    middle = (random.sum(axis=0) + actual.mean(axis=0)) / 21
    shares = [np.mean([a[j] - middle[j] > max(r - middle) for a in actual for r in random]) for j in range(8)]
    table = table_of("boruta_hits", runs)
    np.testing.assert_allclose(table["importance"], shares)
    assert list(table["decision"]) == [
        "accepted" if s >= 0.95 else "rejected" if s < 0.5 else "tentative" for s in shares
    ]
    assert table["decision"].nunique() == 3


def test_p_value(runs):
    actual, random = runs
    expected = [(1 + sum(run[j] >= actual[:, j].mean() for run in random)) / 21 for j in range(8)]
    table = table_of("p_value", runs)
    np.testing.assert_allclose(table["p_value"], expected)
    np.testing.assert_allclose(table["importance"], -np.log10(expected), atol=1e-12)
    np.testing.assert_allclose(table["p_fdr"], plain_statistics.benjamini_hochberg(expected))
    np.testing.assert_allclose(table["p_fwer"], plain_statistics.shadow_test(actual, random)["p_fwer"])


def test_too_few_runs_for_a_p_value(runs):
    with pytest.warns(UserWarning, match="num_random_runs=19"):
        table_of("p_value", (runs[0], runs[1][:18]))


def test_ties_count_against_a_feature():
    same = np.full((20, 2), 0.1)
    assert list(table_of("p_value", (same[:3], same))["p_value"]) == [1, 1]
    assert list(table_of("boruta_hits", (same[:3], same))["importance"]) == [0, 0]


@given(st.sampled_from(list(EXTRA)), st.integers(0, 99))
def test_calculators_ignore_row_order_and_change_nothing(name, seed):
    rng = np.random.default_rng(seed)
    ordered = frames(rng.poisson(2, size=(8, 6)))
    mixed = [frame.sample(frac=1, random_state=rng) for frame in ordered]
    before = [frame.copy() for frame in mixed]
    pd.testing.assert_frame_equal(calculator(name)(mixed[:2], mixed[2:]), calculator(name)(ordered[:2], ordered[2:]))
    assert all(map(pd.DataFrame.equals, mixed, before))


@given(st.integers(0, 999))
def test_p_values_are_in_range_and_adjusting_keeps_their_order(seed):
    values = np.random.default_rng(seed).poisson(np.linspace(0.1, 9, 7), size=(12, 7))
    table = table_of("p_value", (values[:2] * 2, values[2:])).sort_values("p_value")
    assert table[EXTRA["p_value"]].stack().between(0, 1, inclusive="right").all()
    assert table["p_fdr"].is_monotonic_increasing
    assert (table["p_fdr"] >= table["p_value"] - 1e-12).all()
