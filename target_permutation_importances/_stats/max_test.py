"""The step-down test of Westfall and Young (1993). Null draws are rows, features are columns."""

import math
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Booleans, Floats, Integers
from .levels import TOLERANCE


class Centred(NamedTuple):
    """Each feature's score and its null draws, after square roots and centring."""

    score: Floats
    null: Floats
    tolerance: float
    is_unused: Booleans  # Zero importance in at least half of its runs


def centre(actual: Floats, null: Floats, pairing: float = 0) -> Centred:
    """Put all features on one scale, so that the largest null value is a fair bar for each.

    With `pairing`, row t of both arrays comes from one fit, and a null value gives up that many times what
    its feature gained in the fit. That widens the null where a feature and its shadow compete.
    """
    roots, null = signed_roots(actual), signed_roots(null)
    mean = roots.mean(axis=0)
    if pairing:
        null -= pairing * (roots - mean)
    middle = (null.sum(axis=0) + mean) / (len(null) + 1)
    tolerance = TOLERANCE * max(np.abs(roots).max(), np.abs(null).max())
    null -= middle
    return Centred(mean - middle, null, tolerance, (actual == 0).mean(axis=0) >= 0.5)


def signed_roots(values: Floats) -> Floats:
    roots: Floats = np.abs(values, dtype=np.float64)
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)


def _step_down(centred: Centred) -> tuple[Integers, Floats]:
    """Features by falling score, and for each rank the largest null value at that rank or below."""
    order = np.argsort(-centred.score, kind="stable")
    rising = np.take(centred.null, order[::-1], axis=1)
    return order, np.maximum.accumulate(rising, axis=1, out=rising)[:, ::-1]


def fwer_p_values(centred: Centred) -> Floats:
    """Step-down max-statistic p-values, which bound the chance of any false acceptance."""
    order, maxima = _step_down(centred)
    reached = (maxima >= centred.score[order] - centred.tolerance).sum(axis=0)
    p_values = np.empty(len(order))
    p_values[order] = np.maximum.accumulate((1 + reached) / (len(maxima) + 1))
    return np.where(centred.is_unused, 1.0, p_values)


def smallest_p_value(centred: Centred) -> float:
    """That of the best feature, which needs no stepping down."""
    reached = np.count_nonzero(centred.null.max(axis=1) >= centred.score.max() - centred.tolerance)
    return float((1 + reached) / (len(centred.null) + 1))


def fwer_thresholds(centred: Centred, alpha: float) -> Floats:
    """The score that each feature had to pass for its step-down p-value to be at most `alpha`."""
    order, maxima = _step_down(centred)
    allowed = math.floor(alpha * (len(maxima) + 1) + TOLERANCE)
    maxima.sort(axis=0)
    bars = maxima[-max(allowed, 1)]
    failed = centred.score[order] - centred.tolerance <= bars
    if failed.any():  # The test stops at its first failure, so that bar holds for all below.
        bars[failed.argmax() :] = bars[failed.argmax()]
    thresholds = np.empty(len(order))
    thresholds[order] = bars
    return thresholds


def pooled_shares(centred: Centred, most_draws: int | None = None) -> Floats:
    """Each score's place among the null values of all features: the input of Benjamini-Hochberg."""
    pooled = np.sort(centred.null[:most_draws], axis=None)
    reached = len(pooled) - np.searchsorted(pooled, (centred.score - centred.tolerance).astype(pooled.dtype))
    return np.where(centred.is_unused, 1.0, (1 + reached) / (1 + len(pooled)))
