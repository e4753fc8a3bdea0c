"""p-values against levels."""

import math

import numpy as np

from .._utils.arrays import Booleans, Floats

# Differences this small, beside the values compared, are rounding. They count as ties, against the feature.
TOLERANCE = 1e-9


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
