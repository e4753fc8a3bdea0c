"""The step-down test of Westfall and Young (1993). Null draws are rows, features are columns."""

import math
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Booleans, Floats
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


class StepDown:
    """Features by falling score, each against the largest null value at its rank or below."""

    def __init__(self, centred: Centred) -> None:
        self._is_unused = centred.is_unused
        self._order = np.argsort(-centred.score, kind="stable")
        rising = np.take(centred.null, self._order[::-1], axis=1)
        self._maxima = np.maximum.accumulate(rising, axis=1, out=rising)[:, ::-1]
        self._reached = (self._maxima >= centred.score[self._order] - centred.tolerance).sum(axis=0)

    def p_values(self) -> Floats:
        p_values = np.empty(len(self._order))
        p_values[self._order] = np.maximum.accumulate((1 + self._reached) / (len(self._maxima) + 1))
        return np.where(self._is_unused, 1.0, p_values)

    def thresholds(self, alpha: float) -> Floats:
        """The score that each feature had to pass for its p-value to be at most `alpha`."""
        allowed = max(math.floor(alpha * (len(self._maxima) + 1) + TOLERANCE), 1)
        failed = self._reached >= allowed
        n_tested = int(failed.argmax()) + 1 if failed.any() else len(failed)
        bars = np.sort(self._maxima[:, :n_tested], axis=0)[-allowed]
        # The test stops at its first failure, so that bar holds for all below.
        thresholds = np.full(len(failed), bars[-1], np.float64)
        thresholds[self._order[:n_tested]] = bars
        return thresholds


def fwer_p_values(centred: Centred) -> Floats:
    """Step-down max-statistic p-values, which bound the chance of any false acceptance."""
    return StepDown(centred).p_values()


def smallest_p_value(centred: Centred) -> float:
    """That of the best feature, which needs no stepping down."""
    reached = np.count_nonzero(centred.null.max(axis=1) >= centred.score.max() - centred.tolerance)
    return float((1 + reached) / (len(centred.null) + 1))


def pooled_shares(centred: Centred, most_draws: int | None = None) -> Floats:
    """Each score's place among the null values of all features: the input of Benjamini-Hochberg."""
    pooled = np.sort(centred.null[:most_draws], axis=None)
    reached = len(pooled) - np.searchsorted(pooled, (centred.score - centred.tolerance).astype(pooled.dtype))
    return np.where(centred.is_unused, 1.0, (1 + reached) / (1 + len(pooled)))
