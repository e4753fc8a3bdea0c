"""The statistics, on plain arrays. Runs and trials are rows, features are columns."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from .._utils.arrays import Array

# Differences this small, beside the values compared, are rounding. They count as ties, against the feature.
_TOLERANCE = 1e-9


class Centred(NamedTuple):
    """Each feature's score and its null draws, after square roots and centring."""

    score: Array
    null: Array
    tolerance: float
    is_unused: Array  # Zero importance in at least half of its runs


def centre(actual: Array, null: Array, pairing: float = 0) -> Centred:
    """Put all features on one scale, so that the largest null value is a fair bar for each.

    With `pairing`, row t of both arrays comes from one fit, and a null value gives up that many times what
    its feature gained in the fit. That widens the null where a feature and its shadow compete.
    """
    roots, null = _signed_roots(actual), _signed_roots(null)
    mean = roots.mean(axis=0)
    if pairing:
        null -= pairing * (roots - mean)
    middle = (null.sum(axis=0) + mean) / (len(null) + 1)
    tolerance = _TOLERANCE * max(np.abs(roots).max(), np.abs(null).max())
    null -= middle
    return Centred(mean - middle, null, tolerance, (actual == 0).mean(axis=0) >= 0.5)


def _signed_roots(values: Array) -> Array:
    roots: Array = np.abs(values, dtype=np.float64)
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)


def _step_down(centred: Centred) -> tuple[Array, Array]:
    """Features by falling score, and for each rank the largest null value at that rank or below."""
    order = np.argsort(-centred.score, kind="stable")
    rising = centred.null[:, order[::-1]]
    return order, np.maximum.accumulate(rising, axis=1, out=rising)[:, ::-1]


def fwer_p_values(centred: Centred) -> Array:
    """Step-down max-statistic p-values, which bound the chance of any false acceptance."""
    order, maxima = _step_down(centred)
    reached = (maxima >= centred.score[order] - centred.tolerance).sum(axis=0)
    p_values = np.empty(len(order))
    p_values[order] = np.maximum.accumulate((1 + reached) / (len(maxima) + 1))
    return np.where(centred.is_unused, 1.0, p_values)


def fwer_thresholds(centred: Centred, alpha: float) -> Array:
    """The score that each feature had to pass for its step-down p-value to be at most `alpha`."""
    order, maxima = _step_down(centred)
    allowed = math.floor(alpha * (len(maxima) + 1) + _TOLERANCE)
    maxima.sort(axis=0)
    bars = maxima[-allowed]
    failed = centred.score[order] - centred.tolerance <= bars
    if failed.any():  # The test stops at its first failure, so that bar holds for all below.
        bars[failed.argmax() :] = bars[failed.argmax()]
    thresholds = np.empty(len(order))
    thresholds[order] = bars
    return thresholds


def pooled_shares(centred: Centred) -> Array:
    """Each score's place among the null values of all features: the input of Benjamini-Hochberg."""
    pooled = np.sort(centred.null, axis=None)
    reached = len(pooled) - np.searchsorted(pooled, centred.score - centred.tolerance)
    return np.where(centred.is_unused, 1.0, (1 + reached) / (1 + len(pooled)))


def benjamini_hochberg(p_values: Array) -> Array:
    return np.atleast_1d(stats.false_discovery_control(p_values))


def empirical_p_values(actual: Array, null: Array) -> Array:
    mean = actual.mean(axis=0)
    reached = (null >= mean - _TOLERANCE * np.abs(mean)).sum(axis=0)
    return np.asarray((1 + reached) / (len(null) + 1))


def at_most(p_values: Array, level: float) -> Array:
    """Whether p-values reach a level, where 2 / 40 must count as 0.05."""
    return p_values <= level * (1 + _TOLERANCE)


def fewest_trials(alpha: float) -> int:
    """The fewest null draws whose smallest p-value reaches `alpha`."""
    return math.ceil(1 / alpha - _TOLERANCE) - 1


def hit_shares(actual: Array, null: Array) -> Array:
    """The share of (actual run, random run) pairs in which a feature beats that random run's best."""
    centred = centre(actual, null)
    roots = _signed_roots(actual)
    scores = roots - roots.mean(axis=0) + centred.score
    bars = np.sort(centred.null.max(axis=1))
    return np.asarray(np.searchsorted(bars, scores - centred.tolerance).mean(axis=0) / len(bars))


def wasserstein_distances(first: Array, second: Array) -> Array:
    """The area between the two quantile functions, for all columns at once."""
    m, n = len(first), len(second)
    steps = np.union1d(np.arange(m + 1) * n, np.arange(n + 1) * m)  # In units of 1 / (m n)
    gaps = np.sort(first, axis=0)[steps[:-1] // n] - np.sort(second, axis=0)[steps[:-1] // m]
    return np.asarray((np.abs(gaps) * np.diff(steps)[:, np.newaxis]).sum(axis=0) / (m * n))


def boruta_hits(real: Array, shadows: Array, percentile: float) -> Array:
    bar = np.percentile(shadows, percentile)
    return np.asarray(real > bar + _TOLERANCE * abs(bar))


def hits_to_accept(trials: Array | int, level: float) -> Array:
    """The fewest hits that a fair coin reaches with a chance below `level`. As many misses reject."""
    hits = stats.binom.isf(level, trials, 0.5) + 1
    return np.asarray(hits + (stats.binom.sf(hits - 1, trials, 0.5) >= level))
