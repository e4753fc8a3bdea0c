"""From scores and their null distribution to p-values and decisions. Null draws are rows, features are columns.

The family-wise test is the step-down of Westfall and Young (1993), and the FDR is Benjamini and Hochberg's (1995).
"""

import math
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Booleans, Floats, Integers

# Differences this small, beside the values compared, are rounding. They count as ties, against the feature.
TOLERANCE = 1e-9
# What can be said of a column, as the codes that results store
ACCEPTED, TENTATIVE, REJECTED, GIVEN = range(4)
DECISIONS = ("accepted", "tentative", "rejected", "given")


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjusted p-values. SciPy has them too, but loading `scipy.stats` takes longer than most scans."""
    order = np.argsort(p_values)
    scaled = p_values[order] * (len(order) / np.arange(1, len(order) + 1))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def at_most(p_values: Floats, level: float) -> Booleans:
    """Whether p-values reach a level, where 2 / 40 must count as 0.05."""
    return p_values <= level * (1 + TOLERANCE)


def fewest_trials(alpha: float) -> int:
    """The fewest null draws whose smallest p-value reaches `alpha`."""
    return math.ceil(1 / alpha - TOLERANCE) - 1


class Scores(NamedTuple):
    """Each feature's score and its null draws, on a scale that all features share."""

    score: Floats
    null: Floats
    tolerance: float
    is_unused: Booleans  # Zero importance in at least half of its runs


def centre(actual: Floats, null: Floats, pairing: float = 0) -> Scores:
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
    return Scores(mean - middle, null, tolerance, (actual == 0).mean(axis=0) >= 0.5)


def signed_roots(values: Floats) -> Floats:
    roots: Floats = np.abs(values, dtype=np.float64)
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)


class StepDown:
    """Features by falling score, each against the largest null value at its rank or below."""

    def __init__(self, scores: Scores) -> None:
        self._is_unused = scores.is_unused
        self._order = np.argsort(-scores.score, kind="stable")
        rising = np.take(scores.null, self._order[::-1], axis=1)
        self._maxima = np.maximum.accumulate(rising, axis=1, out=rising)[:, ::-1]
        self._reached = (self._maxima >= scores.score[self._order] - scores.tolerance).sum(axis=0)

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


def fwer_p_values(scores: Scores) -> Floats:
    """Step-down max-statistic p-values, which bound the chance of any false acceptance."""
    return StepDown(scores).p_values()


def pooled_shares(scores: Scores, most_draws: int | None = None) -> Floats:
    """Each score's place among the null values of all features: the input of Benjamini-Hochberg."""
    pooled = np.sort(scores.null[:most_draws], axis=None)
    reached = len(pooled) - np.searchsorted(pooled, (scores.score - scores.tolerance).astype(pooled.dtype))
    return np.where(scores.is_unused, 1.0, (1 + reached) / (1 + len(pooled)))


def decide(p_fwer: Floats, p_fdr: Floats, *, alpha: float, fdr: float) -> Integers:
    return np.select([at_most(p_fwer, alpha), at_most(p_fdr, fdr)], [ACCEPTED, TENTATIVE], REJECTED)
