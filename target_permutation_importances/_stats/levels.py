"""p-values against levels."""

import math

import numpy as np
from scipy import stats

from .._utils.arrays import Booleans, Floats

# Differences this small, beside the values compared, are rounding. They count as ties, against the feature.
TOLERANCE = 1e-9


def benjamini_hochberg(p_values: Floats) -> Floats:
    return np.atleast_1d(stats.false_discovery_control(p_values))


def at_most(p_values: Floats, level: float) -> Booleans:
    """Whether p-values reach a level, where 2 / 40 must count as 0.05."""
    return p_values <= level * (1 + TOLERANCE)


def fewest_trials(alpha: float) -> int:
    """The fewest null draws whose smallest p-value reaches `alpha`."""
    return math.ceil(1 / alpha - TOLERANCE) - 1
