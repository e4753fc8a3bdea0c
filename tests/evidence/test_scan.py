"""The scan's arithmetic, against plain calculations, and its error rate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from target_permutation_importances._data.binning import bin_columns
from target_permutation_importances._data.shuffles import Shuffle
from target_permutation_importances._evidence.scan import kernels
from target_permutation_importances._evidence.scan.corners import best_corner
from target_permutation_importances._evidence.scan.entries import entries_of
from target_permutation_importances._evidence.scan.lanes import Lanes
from target_permutation_importances._evidence.scan.pairs import PairSearch
from target_permutation_importances._evidence.scan.residuals import Explanation, Residual
from target_permutation_importances._evidence.scan.scanner import Scanner
from target_permutation_importances._evidence.scan.targets import RowWeights, View
from target_permutation_importances._stats.significance import smallest_p_value
from target_permutation_importances._stats.surprise import surprise
from target_permutation_importances._utils.threads import in_turn


def standard(values):
    return (values - values.mean(axis=-1, keepdims=True)) / values.std(axis=-1, keepdims=True)


def scanner_of(X, n_lanes=64, seed=0):
    binned = bin_columns(X)
    lanes = Lanes(Shuffle("rows", len(X)), n_lanes, np.ones(len(X)), seed)
    return binned, lanes, Scanner(binned, lanes, in_turn, rows_are_free=True)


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


@given(st.integers(0, 9999), st.sampled_from([60, 500]), st.booleans())
def test_the_kernel_agrees_with_plain_correlations_in_every_lane(seed, n_rows, has_missing):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(n_rows, 2)) * [2, 50])
    X[: 9 * has_missing] = np.nan
    residual = standard(rng.normal(size=(1, n_rows)))
    binned, lanes, scanner = scanner_of(X, seed=seed)
    assert lanes.slides == (n_rows == 500)
    columns, arranged, no_skew = np.arange(2), lanes.arrange(residual), np.zeros(1, np.float32)
    squares = scanner._squares(
        columns, entries_of(binned, columns, lanes, in_turn), scanner._recipes, arranged, no_skew, 0
    )

    block = lanes.block(0, arranged, no_skew)
    for lane in (0, 1, 63):
        shuffled = np.empty(n_rows)
        shuffled[lanes.row_at] = block.values[0, np.arange(n_rows) * block.stride + lane]
        np.testing.assert_allclose(np.sort(shuffled), np.sort(residual[0]), atol=1e-6)
        assert np.allclose(shuffled, residual[0], atol=1e-6) == (lane == 0)
        for column in columns:
            trend, step, missing = plain_squares(binned.codes[column], has_missing, shuffled)
            got = squares[:, column, lane]
            assert (got[kernels.TREND], got[kernels.STEP]) == pytest.approx((trend, step), rel=1e-3, abs=1e-4)
            assert missing is None or got[kernels.MISSING] == pytest.approx(missing, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("freedom", [1, 3, 30])
def test_surprise_is_close_to_the_log_of_the_p_value(freedom):
    p_values = np.array([1e-2, 1e-4, 1e-9])
    np.testing.assert_allclose(surprise(stats.chi2.isf(p_values, freedom), freedom), -np.log(p_values), atol=0.35)


@pytest.mark.parametrize("n_rows", [30, 400])
def test_the_real_target_is_one_lane_among_others(rng, n_rows):
    """So the test is exact, for skewed targets, rare values and many levels too."""
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "rare": np.arange(n_rows) < 4, "row": np.arange(n_rows)})
    X["level"] = rng.zipf(1.3, n_rows).astype(str)
    p_values = []
    for seed in range(10):
        _, _, scanner = scanner_of(X, seed=seed)
        for _ in range(40):
            values = standard(rng.lognormal(size=(1, n_rows)))
            residual = Residual(values, (values**3).mean(axis=1).astype(np.float32), 1, 1, True)
            p_values.append(smallest_p_value(scanner(np.arange(4), [residual]).surprises))
    assert stats.kstest(np.array(p_values) - rng.random(400) / 64, "uniform").pvalue > 0.01


def test_pairs_against_a_plain_calculation(rng):
    X = rng.integers(9, size=(300, 25)).astype(float)
    ranks = standard(stats.rankdata(X.T, axis=1))
    residual = standard(0.4 * ranks[3] * ranks[7] + rng.normal(size=(1, 300)))
    binned, _, scanner = scanner_of(X)
    pairs = PairSearch(binned, scanner.sizes, in_turn)(np.arange(25), np.arange(0), residual, 0 * residual, None)
    product = ranks[3] * ranks[7]
    terms = [product * residual[0], product, ranks[3] * residual[0], ranks[7] * residual[0]]
    z = terms[0].sum() / max(map(np.linalg.norm, terms))
    assert list(pairs.partners[[3, 7]]) == [7, 3]
    assert pairs.p_family[3] == pytest.approx(300 * 2 * stats.norm.sf(z), rel=1e-3)
    assert np.delete(pairs.p_family, [3, 7]).min() > 0.01


def test_explaining_takes_the_signal_and_leaves_the_noise(rng):
    X = pd.DataFrame({"x": rng.normal(size=2000), "level": rng.integers(50, size=2000).astype(str)})
    noise = rng.normal(size=2000)
    y = np.sin(2 * X["x"]) + X["x"] + rng.normal(size=50)[X["level"].astype(int)] + noise
    explanation = Explanation(
        View(standard(y.to_numpy()[None]), 1, True), RowWeights(*np.ones((2, 2000))), np.zeros(2000, int)
    )
    explanation.fit_columns(bin_columns(X), np.array([0, 1, 0, 1]))
    assert np.corrcoef(explanation.residual().values[0], noise)[0, 1] > 0.95


def test_a_corner_is_found_only_where_two_effects_do_not_add_up(rng):
    X = rng.integers(10, size=(1000, 3)).astype(float)
    binned, corner, noise = bin_columns(X), (X[:, 0] < 4) & (X[:, 2] > 5), rng.normal(size=1000)
    np.testing.assert_array_equal(best_corner(binned, np.arange(3), 3 * corner + noise), corner)
    assert best_corner(binned, np.arange(3), X.sum(axis=1) + noise) is None


def test_the_better_of_two_scans_is_taken_in_every_lane(rng):
    X = rng.normal(size=(200, 5))
    _, _, scanner = scanner_of(X)
    targets = X[:, 1] + rng.normal(size=200), rng.normal(size=200) - X[:, 4]
    first, last = ([Residual(standard(values[None]), np.zeros(1, np.float32), 1, 1, 1)] for values in targets)
    columns = np.array([1, 3, 4])
    earlier, own, both = scanner(columns, first), scanner(columns, last), scanner(columns, last)
    both.take_better_of(scanner(np.arange(5), first), prior=0.5)
    for part in ("score", "null"):
        expected = np.maximum(getattr(own.surprises, part), getattr(earlier.surprises, part) - np.log(2))
        np.testing.assert_allclose(getattr(both.surprises, part), expected, atol=1e-5)
    assert list(both.signs[[0, 2]]) == [1, -1]
