"""The pairs' arithmetic, and their null where it is hardest to keep."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from target_permutation_importances._evidence.scan import pairs as pair_sums
from target_permutation_importances._evidence.scan.interactions import InteractionSearch, trends_in_cells
from target_permutation_importances._evidence.scan.totals import sum_all_rows

from .arrays import fit_of, residual_of, standard


def search(fit):
    columns = np.arange(len(fit.residuals().table.examples.binned.n_bins))
    return InteractionSearch(fit, sum_all_rows(fit.residuals(), columns, None)[0]), columns


def products(fit):
    interactions, columns = search(fit)
    return {kind.kind: kind for kind in interactions(columns, columns[:0])}


def test_a_product_against_a_plain_calculation(rng):
    X = rng.integers(9, size=(300, 25)).astype(float)
    ranks = standard(stats.rankdata(X.T, axis=1))
    fit = fit_of(X, 0.4 * ranks[3] * ranks[7] + rng.normal(size=300))
    pairs, residual = products(fit)["any"], residual_of(fit)
    product, values = ranks[3] * ranks[7], residual.values[0]
    terms = [product * values, product, ranks[3] * values, ranks[7] * values]
    z = terms[0].sum() / max(map(np.linalg.norm, terms))
    assert list(pairs.partners[[3, 7]]) == [7, 3]
    assert pairs.n_tests == math.comb(25, 2)
    assert pairs.log_p[3] == pytest.approx(-np.log(2 * stats.norm.sf(z)), rel=1e-3)
    assert np.delete(pairs.log_p, [3, 7]).max() < np.log(300 / 0.01)


def test_dimensions_that_are_correlated_inside_a_region_are_each_paid_for(rng):
    is_inside = np.arange(1000) < 200
    noise = rng.normal(size=(4, 1000))
    residual = residual_of(fit_of(is_inside[:, np.newaxis], *np.where(is_inside, 2 * noise[0], noise)))
    left, right = pair_sums.with_ones(is_inside[np.newaxis]), pair_sums.with_ones(rng.normal(size=(1000, 1000)))
    squares = pair_sums.studentised(pair_sums.product_sums(left, right, residual.values, residual.variance))
    assert 0.01 < (4 * stats.chi2.sf(squares.max(axis=0), 1) < 0.1).mean() < 0.1
    assert products(fit_of(rng.normal(size=(1000, 30)), *noise))["any"].n_tests == 4 * math.comb(30, 2)


@pytest.mark.parametrize("n_columns", [2, 7])
def test_every_product_is_seen_from_both_of_its_columns(rng, n_columns):
    X = rng.normal(size=(500, n_columns))
    pairs = products(fit_of(X, X[:, 0] * X[:, -1] + rng.normal(size=500)))["any"]
    assert list(pairs.partners[[0, -1]]) == [n_columns - 1, 0]
    assert pairs.log_p[0] == pytest.approx(pairs.log_p[-1], rel=1e-4)


def test_trends_in_cells_are_chi_squared_with_a_degree_for_each(rng):
    cells = rng.integers(8, size=1000)
    X = rng.normal(size=(1000, 1000)) + cells[:, np.newaxis]  # The cells' own levels count for nothing.
    X[:, 0] = rng.normal(size=1000)
    fit = fit_of(X, cells + (1 + cells) * rng.normal(size=1000) + 2 * (-1) ** cells * X[:, 0])
    interactions, columns = search(fit)
    (kind,) = trends_in_cells(interactions._factors, interactions._sample, columns, residual_of(fit), [cells])
    assert kind.log_p[0] > 20
    assert 0.015 < (np.exp(-kind.log_p[1:]) < 0.05).mean() < 0.065


def test_correlated_noise_does_not_borrow_a_trend_in_a_triple(rng):
    shared, real = rng.normal(size=(2, 2000))
    X = np.column_stack([shared, shared + 0.2 * rng.normal(size=2000), real])
    assert products(fit_of(X, 0.5 * real + rng.normal(size=2000)))["triples"].log_p.max() < 6


def test_a_category_with_more_levels_than_bins_takes_part(rng):
    levels, x = np.minimum(rng.zipf(1.4, 2000), 80), rng.normal(size=2000)
    X = pd.DataFrame({"level": levels.astype(str), "x": x, "noise": rng.normal(size=2000)})
    pairs = products(fit_of(X, (levels == 2) * x + 0.5 * rng.normal(size=2000)))["levels"]
    assert list(pairs.partners[:2]) == [1, 0]
    assert pairs.log_p[0] > 20 > pairs.log_p[2]
