"""The pairs' arithmetic, and their null where it is hardest to keep."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from target_permutation_importances._data.binning import bin_columns
from target_permutation_importances._evidence.scan.factors import factors_of
from target_permutation_importances._evidence.scan.pairs import PairSearch
from target_permutation_importances._utils.threads import in_turn

from .arrays import residual_of, standard

NONE = np.arange(0)


def search(X, residual):
    binned = bin_columns(X)
    return PairSearch(factors_of(binned, residual.mass, in_turn), binned, np.arange(X.shape[1]), [residual], in_turn)


def products(X, residual, regions=None):
    regions = np.empty((0, len(X)), bool) if regions is None else regions
    return {kind.kind: kind for kind in search(X, residual)(NONE, regions, tries_all=True)}


def test_a_product_against_a_plain_calculation(rng):
    X = rng.integers(9, size=(300, 25)).astype(float)
    ranks = standard(stats.rankdata(X.T, axis=1))
    residual = residual_of(0.4 * ranks[3] * ranks[7] + rng.normal(size=300))
    pairs = products(X, residual)["any"]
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
    residual = residual_of(*np.where(is_inside, 2 * noise[0], noise))
    regions = products(rng.normal(size=(1000, 1000)), residual, is_inside[np.newaxis])["regions"]
    assert regions.n_tests == 4 * 1000
    assert 0.01 < (4 * np.exp(-regions.log_p) < 0.1).mean() < 0.1


def test_trends_in_cells_are_chi_squared_with_a_degree_for_each(rng):
    cells = rng.integers(8, size=1000)
    X = rng.normal(size=(1000, 1000)) + cells[:, np.newaxis]  # The cells' own levels count for nothing.
    X[:, 0] = rng.normal(size=1000)
    residual = residual_of(cells + (1 + cells) * rng.normal(size=1000) + 2 * (-1) ** cells * X[:, 0])
    (kind,) = search(X, residual).in_cells([cells])
    assert kind.log_p[0] > 20
    assert 0.015 < (np.exp(-kind.log_p[1:]) < 0.05).mean() < 0.065


def test_correlated_noise_does_not_borrow_a_trend_in_a_triple(rng):
    shared, real = rng.normal(size=(2, 2000))
    X = np.column_stack([shared, shared + 0.2 * rng.normal(size=2000), real])
    assert products(X, residual_of(0.5 * real + rng.normal(size=2000)))["triples"].log_p.max() < 6


def test_a_category_with_more_levels_than_bins_takes_part(rng):
    levels, x = np.minimum(rng.zipf(1.4, 2000), 80), rng.normal(size=2000)
    X = pd.DataFrame({"level": levels.astype(str), "x": x, "noise": rng.normal(size=2000)})
    pairs = products(X, residual_of((levels == 2) * x + 0.5 * rng.normal(size=2000)))["levels"]
    assert list(pairs.partners[:2]) == [1, 0]
    assert pairs.log_p[0] > 20 > pairs.log_p[2]
