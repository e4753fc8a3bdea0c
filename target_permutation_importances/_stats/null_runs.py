"""Actual runs against random runs. Runs are rows, features are columns."""

import numpy as np

from .._utils.arrays import Floats
from .significance import TOLERANCE, centre, signed_roots


def empirical_p_values(actual: Floats, null: Floats) -> Floats:
    mean = actual.mean(axis=0)
    reached = (null >= mean - TOLERANCE * np.abs(mean)).sum(axis=0)
    return np.asarray((1 + reached) / (len(null) + 1))


def hit_shares(actual: Floats, null: Floats) -> Floats:
    """The share of (actual run, random run) pairs in which a feature beats that random run's best."""
    centred = centre(actual, null)
    roots = signed_roots(actual)
    scores = roots - roots.mean(axis=0) + centred.score
    bars = np.sort(centred.null.max(axis=1))
    return np.asarray(np.searchsorted(bars, scores - centred.tolerance).mean(axis=0) / len(bars))


def wasserstein_distances(first: Floats, second: Floats) -> Floats:
    """The area between the two quantile functions, for all columns at once."""
    m, n = len(first), len(second)
    steps = np.union1d(np.arange(m + 1) * n, np.arange(n + 1) * m)  # In units of 1 / (m n)
    gaps = np.sort(first, axis=0)[steps[:-1] // n] - np.sort(second, axis=0)[steps[:-1] // m]
    return np.asarray((np.abs(gaps) * np.diff(steps)[:, np.newaxis]).sum(axis=0) / (m * n))
