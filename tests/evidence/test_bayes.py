"""The Bayes factors of `signals`, against the density of a multivariate t."""

import numpy as np
import pytest
from scipy import special

from target_permutation_importances._evidence.signals import bayes


def log_density(y, covariance):
    """With the noise's variance integrated out, up to a constant."""
    return -np.linalg.slogdet(covariance)[1] / 2 - len(y) / 2 * np.log(y @ np.linalg.solve(covariance, y))


@pytest.mark.parametrize("effect", [0, 0.5, 5])
def test_a_factor_is_the_ratio_of_two_marginal_likelihoods(rng, effect):
    terms, shapes, chances = rng.normal(size=(3, 60)), np.array([[1, 0, 0], [0.5, 0.3, 0.2]]) / 60, np.array([0.4, 0.6])
    y = effect * terms[0] + rng.normal(size=60)
    priors = bayes.Priors(np.array([0, 3]), np.array([0, 2]), shapes, np.log(chances), np.array([0, 9]))
    factors = bayes.bayes_factors(priors, (terms @ terms.T).ravel(), (terms @ y)[:, np.newaxis], y @ y, 60)

    of_sizes = 0.5 ** np.arange(len(bayes.SIZES))
    logs = [[log_density(y, np.eye(60) + size * (terms.T * own) @ terms) for size in bayes.SIZES] for own in shapes]
    expected = special.logsumexp(logs, b=np.outer(chances, of_sizes / of_sizes.sum())) - log_density(y, np.eye(60))
    assert factors.logs[0] == pytest.approx(expected, abs=0.05)
