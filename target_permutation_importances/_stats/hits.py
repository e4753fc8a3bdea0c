"""Boruta's hits, and its binomial test."""

import numpy as np
import scipy  # Its `stats` is slow to load, and so loads on first use.

from .._utils.arrays import Booleans, Floats, Integers
from .significance import TOLERANCE


def boruta_hits(real: Floats, shadows: Floats, percentile: float) -> Booleans:
    bar = np.percentile(shadows, percentile)
    return np.asarray(real > bar + TOLERANCE * abs(bar))


def hits_to_accept(trials: Integers | int, level: float) -> Floats:
    """The fewest hits that a fair coin reaches with a chance below `level`. As many misses reject."""
    hits = scipy.stats.binom.isf(level, trials, 0.5) + 1
    return np.asarray(hits + (scipy.stats.binom.sf(hits - 1, trials, 0.5) >= level))


def decisive_trials(totals: Integers, level: float) -> Integers:
    """From trials x columns of the hits so far: after how many trials each column was decided, or all of them."""
    trials = np.arange(1, len(totals) + 1)
    needed = hits_to_accept(trials, level)[:, np.newaxis]
    is_decided = (totals >= needed) | (trials[:, np.newaxis] - totals >= needed)
    return np.where(is_decided.any(axis=0), is_decided.argmax(axis=0) + 1, len(totals))
