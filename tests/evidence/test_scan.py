"""The scan's arithmetic against plain calculations, and each statistic's null on arrays."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from target_permutation_importances._data.binning import bin_columns
from target_permutation_importances._data.sparse_binning import bin_sparse
from target_permutation_importances._evidence.plan import null_for
from target_permutation_importances._evidence.scan import statistics
from target_permutation_importances._evidence.scan.null import Null
from target_permutation_importances._evidence.scan.regions import best_corner
from target_permutation_importances._evidence.scan.scanner import Scanner
from target_permutation_importances._evidence.scan.search import TableSearch
from target_permutation_importances._evidence.scan.sums import sheets_of
from target_permutation_importances._evidence.scan.totals import sum_all_rows, sums_of
from target_permutation_importances._stats.contrasts import Shape
from target_permutation_importances._stats.log_p import of_chi_squared
from target_permutation_importances._utils.threads import in_turn

from .arrays import fit_of, residual_of


def contrasts_of(sheet, sums):
    return statistics.make_contrasts(sums.mass, sums.variance, sheet.has_missing, sheet.is_ordered)


def scan(fit, n_lanes=64, seed=0):
    table = fit.residuals().table
    null = null_for(table, n_lanes, seed)
    result = TableSearch(fit, Scanner(null, in_turn)).scan(np.arange(len(table.examples.binned.n_bins)))
    return result.lanes


def plain_squares(codes, has_missing, residual):
    """The trend, the best cut and the missing values, each as n x a squared correlation."""

    def square(values):
        return len(values) * np.corrcoef(values, residual)[0, 1] ** 2

    def among_present(values):
        return np.where(is_present, values - values[is_present].mean(), 0)

    is_present = (codes > 0) | (not has_missing)
    ranks = pd.Series(codes).where(is_present).rank().to_numpy()
    trend = square(among_present(stats.norm.ppf((ranks - 0.5) / is_present.sum())))
    step = max(square(among_present(1.0 * (codes <= cut))) for cut in np.unique(codes[is_present])[:-1])
    return trend, step, square(~is_present) if has_missing else None


@given(st.integers(0, 9999), st.booleans())
def test_the_statistics_are_plain_correlations(seed, has_missing):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(200, 2)) * [2, 50])
    X[: 9 * has_missing] = np.nan
    binned, residual = bin_columns(X), residual_of(fit_of(X, rng.normal(size=200)))
    (sheet,) = sheets_of(binned)
    sums = sums_of(sheet, residual)
    squares, _ = statistics.real_squares(contrasts_of(sheet, sums), sums, Shape(np.zeros(1), np.zeros(1)))
    for column in range(2):
        trend, step, missing = plain_squares(binned.codes[column], has_missing, residual.values[0])
        got = squares[:, column]
        assert (got[statistics.TREND], got[statistics.STEP]) == pytest.approx((trend, step), rel=1e-3, abs=1e-4)
        assert missing is None or got[statistics.MISSING] == pytest.approx(missing, rel=1e-3, abs=1e-4)


@given(st.integers(0, 9999), st.sampled_from([60, 500]), st.booleans())
def test_every_lane_is_the_real_statistic_of_a_shuffled_target(seed, n_rows, is_sparse):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": np.where(rng.random(n_rows) < 0.1, np.nan, rng.poisson(1, n_rows))})
    X["rare"] = (np.arange(n_rows) < 5) * rng.random(n_rows)
    levels = {"few": rng.integers(5, size=n_rows).astype(str), "many": rng.integers(50, size=n_rows).astype(str)}
    binned = bin_sparse(sparse.csc_matrix(X)) if is_sparse else bin_columns(X.assign(**levels))
    fit = fit_of(binned, rng.lognormal(size=n_rows), rng.standard_t(2, n_rows))
    residual, shape = residual_of(fit), sum_all_rows(fit.residuals(), np.arange(4), None)[0].shape
    null = Null(fit.residuals().table.examples, 64, seed)
    draw = null.draw(residual, shape)
    shuffled = null._block(0, draw).by_row(null._row_at)
    for sheet in sheets_of(binned):
        sums = sums_of(sheet, residual)
        contrasts = contrasts_of(sheet, sums)
        squares = np.zeros((len(sheet.columns), len(statistics.NAMES), 64), np.float32)
        for piece, lanes in null.lane_sums(draw, sheet, sums).of_block(0):
            statistics.lane_squares(contrasts.take(piece), lanes, shape, squares[piece])
        for lane in (0, 1, 63):
            np.testing.assert_array_equal(np.sort(shuffled[..., lane]), np.sort(residual.values))
            assert np.array_equal(shuffled[..., lane], residual.values) == (lane == 0)
            real = sums_of(sheet, residual._replace(values=shuffled[..., lane]))
            expected, _ = statistics.real_squares(contrasts, real, shape)
            is_used = np.isfinite(contrasts.log_priors)
            np.testing.assert_allclose(squares[..., lane][is_used], expected.T[is_used], rtol=2e-3, atol=1e-3)


def test_the_sums_of_two_sets_of_rows_add_up(rng):
    binned = bin_columns(rng.normal(size=(40_000, 3)))
    residual = residual_of(fit_of(binned, rng.normal(size=40_000), is_about_mean=True))

    def sums(rows):
        own = {name: getattr(residual, name)[..., rows] for name in ("values", "mass", "variance", "floor")}
        return sums_of(sheets_of(binned.take_rows(rows))[0], residual._replace(**own))

    whole, parts = sums(np.arange(40_000)), sums(np.arange(999)) + sums(np.arange(999, 40_000))
    np.testing.assert_allclose(whole.residuals[0, 2], np.bincount(binned.codes[2], residual.values[0]), atol=1e-6)
    for name in ("mass", "variance", "residuals", "squares", "floor"):
        np.testing.assert_allclose(getattr(parts, name), getattr(whole, name), atol=1e-6)


@pytest.mark.parametrize("freedom", [1, 3, 30])
def test_log_p_is_close_to_the_true_one(freedom):
    p_values = np.array([1e-2, 1e-4, 1e-9])
    np.testing.assert_allclose(of_chi_squared(stats.chi2.isf(p_values, freedom), freedom), -np.log(p_values), atol=0.35)


TARGETS = {
    "normal": lambda rng, n: [rng.normal(size=n)],
    "1% events": lambda rng, n: [np.arange(n) < n // 100],
    "rare on both sides": lambda rng, n: [rng.normal(size=n) * (rng.random(n) < 0.02)],
    "rare classes": lambda rng, n: [np.arange(n) % 100 == k for k in range(3)],
}
COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "rare amounts": lambda rng, n: (np.arange(n) < 8) * rng.random(n),
    "rare gaps": lambda rng, n: np.where(np.arange(n) < 4, np.nan, rng.poisson(1, n)),
    "rare levels": lambda rng, n: rng.zipf(1.5, n).astype(str),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("column", COLUMNS)
def test_a_score_of_three_is_about_one_in_a_thousand_for_any_shape(rng, target, column):
    X = pd.DataFrame({place: rng.permutation(COLUMNS[column](rng, 1000)) for place in range(30)})
    null = scan(fit_of(X, *TARGETS[target](rng, 1000)), n_lanes=1280)[:, 1:] / np.log(10)
    assert (null > 3).mean() < 2.5e-3
    assert null.max() < 7
    assert (null > 3).mean() > 3e-4 or {target, column} != {"normal"}


@pytest.mark.parametrize("n_rows", [30, 400])
def test_the_real_target_is_one_lane_among_others(rng, n_rows):
    """So the test is exact, for skewed targets, rare values and many levels too."""
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "rare": np.arange(n_rows) < 4, "row": np.arange(n_rows)})
    X["level"] = rng.zipf(1.3, n_rows).astype(str)
    binned, p_values = bin_columns(X), []
    for seed in range(400):
        best = scan(fit_of(binned, rng.lognormal(size=n_rows)), seed=seed).max(axis=0)
        p_values.append((best >= best[0] - 1e-3).mean())
    assert stats.kstest(np.array(p_values) - rng.random(400) / 64, "uniform").pvalue > 0.01


@pytest.mark.parametrize("noise", [lambda rng, n: rng.normal(size=n), lambda rng, n: rng.exponential(size=n) - 1])
def test_about_the_mean_a_column_that_sets_the_spread_scores_as_noise(rng, noise):
    x, scores = rng.normal(size=(600, 1)), []
    for _ in range(250):
        errors = np.exp(0.7 * x[:, 0]) * noise(rng, 600)
        scores.append(scan(fit_of(x, errors, is_about_mean=True))[0, 0])
    assert (np.array(scores) > -np.log(0.02)).mean() <= 0.035


def test_the_fit_takes_the_signal_and_leaves_the_noise(rng):
    X = pd.DataFrame({"x": rng.normal(size=2000), "level": rng.integers(50, size=2000).astype(str)})
    noise = rng.normal(size=2000)
    fit = fit_of(X, np.sin(2 * X["x"]) + X["x"] + rng.normal(size=50)[X["level"].astype(int)] + noise)
    fit.add_columns(np.arange(2), np.arange(2))
    assert np.corrcoef(residual_of(fit).values[0], noise)[0, 1] > 0.95


def test_a_corner_is_found_only_where_two_effects_do_not_add_up(rng):
    X = rng.integers(10, size=(1000, 3)).astype(float)
    binned, corner, noise = bin_columns(X), (X[:, 0] < 4) & (X[:, 2] > 5), rng.normal(size=1000)
    np.testing.assert_array_equal(best_corner(binned, np.arange(3), 3 * corner + noise)(binned), corner)
    assert best_corner(binned, np.arange(3), X.sum(axis=1) + noise) is None
