"""The error rates of the step-down test, on thousands of simulated sets of importances."""

import numpy as np
import pytest
from scipy import stats

from target_permutation_importances._evidence.shadows.shadow_test import PAIRING
from target_permutation_importances._stats.significance import (
    at_most,
    benjamini_hochberg,
    centre,
    fwer_p_values,
    pooled_shares,
)

REPEATS = 3000  # The bounds below are 3.5 standard errors wide, so a rate of 7% in place of 5% fails.


@pytest.mark.parametrize("n_strong", [0, 3])
def test_the_family_wise_rate_is_alpha(rng, n_strong):
    errors = found = 0
    for _ in range(REPEATS):
        draws = (np.linspace(5, 9, 8) + rng.normal(size=(40, 8)) + 0.5 * rng.normal(size=(40, 1))) ** 2
        draws[0, :n_strong] *= 9
        accepted = at_most(fwer_p_values(centre(draws[:1], draws[1:])), 0.05)
        errors += accepted[n_strong:].any()
        found += accepted[:n_strong].sum()
    assert 0.036 < errors / REPEATS < 0.064
    assert found >= 0.99 * n_strong * REPEATS


@pytest.mark.parametrize("n_values", [1, 2, 7, 500])
def test_adjusted_p_values_equal_scipys(rng, n_values):
    p_values = rng.integers(1, 41, n_values) / 40  # With ties
    np.testing.assert_allclose(benjamini_hochberg(p_values), stats.false_discovery_control(p_values), rtol=1e-15)


def test_the_false_discovery_rate_of_pure_noise_is_at_most_its_level(rng):
    errors = 0
    for _ in range(REPEATS // 2):
        draws = (7 + rng.normal(size=(40, 8))) ** 2
        errors += at_most(benjamini_hochberg(pooled_shares(centre(draws[:1], draws[1:]))), 0.1).any()
    assert 0.07 < errors / (REPEATS // 2) < 0.128


@pytest.mark.parametrize("shuffle", ["within_groups", "between_groups", "circular"])
def test_pairing_mends_a_null_that_competition_narrows(rng, shuffle):
    """In a fit, a column loses part of what its shadow gains, and the shadow's luck shows only in part."""
    errors = {0: 0, PAIRING[shuffle]: 0}
    for _ in range(1000):
        luck, shadow_luck = rng.normal(size=8), rng.normal(size=(39, 8))
        real, shadow = 9 + luck - 0.3 * shadow_luck, 9 + 0.7 * shadow_luck
        for pairing in errors:
            errors[pairing] += at_most(fwer_p_values(centre(real**2, shadow**2, pairing)), 0.05).any()
    assert errors[0] > 150
    assert errors[PAIRING[shuffle]] < 75
