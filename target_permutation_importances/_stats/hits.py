"""Boruta's hits, and its binomial test."""

import numpy as np
from scipy import stats

from .._utils.arrays import Booleans, Floats, Integers
from .levels import TOLERANCE


def boruta_hits(real: Floats, shadows: Floats, percentile: float) -> Booleans:
    bar = np.percentile(shadows, percentile)
    return np.asarray(real > bar + TOLERANCE * abs(bar))


def hits_to_accept(trials: Integers | int, level: float) -> Floats:
    """The fewest hits that a fair coin reaches with a chance below `level`. As many misses reject."""
    hits = stats.binom.isf(level, trials, 0.5) + 1
    return np.asarray(hits + (stats.binom.sf(hits - 1, trials, 0.5) >= level))
