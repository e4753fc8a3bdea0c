"""One scale for statistics of any kind: surprise, which is about -log of a p-value.

It needs to be accurate only to be fair among columns. The p-values that are reported come from shuffles.
"""

import numpy as np

from .._utils.arrays import Floats

_SMALLEST_WIDTH = 1e-3  # Below it, a statistic that no shuffle moves would be rounding error.


def surprise(squares: Floats, freedom: Floats | float) -> Floats:
    """Of a chi-squared statistic. It rises from 0, and is within 0.3 of the true value in the tail."""
    ratio = squares / freedom
    beyond = ratio.clip(1, np.inf)  # Twice as fast as `maximum` with a number
    excess = beyond - 1
    deviance = freedom * (excess - np.log(beyond))
    # NumPy's `log1p` is several times slower than `log`, unless the processor has AVX-512.
    return np.asarray(deviance / 2 + np.log(1 + ratio.clip(-np.inf, 1) + excess * (np.pi * freedom) ** 0.5))


def as_score(surprises: Floats) -> Floats:
    """In powers of ten, and never negative: 3 stands for one in a thousand."""
    return np.asarray(np.logaddexp(surprises, 0) / np.log(10))


def mean_of_others(values: Floats) -> Floats:
    """For each lane of columns x lanes, the mean of the other lanes.

    Judging each lane by the others treats the real target as it treats a shuffled one, which keeps the test exact.
    """
    wide = values.astype(np.float64)
    return np.asarray((wide.sum(axis=1, keepdims=True) - wide) / (values.shape[1] - 1))


def width_by_others(squares: Floats, freedom: Floats | float) -> Floats:
    """How many times larger than chi-squared a column's statistic runs in the other lanes."""
    return np.asarray(np.maximum(mean_of_others(squares) / freedom, _SMALLEST_WIDTH), np.float32)


def surprise_by_others(squares: Floats, most_freedom: Floats) -> Floats:
    """Of a sum of squares, taken as the scaled chi-squared with the other lanes' mean and variance."""
    mean = np.maximum(mean_of_others(squares), _SMALLEST_WIDTH)
    variance = np.maximum(mean_of_others(np.square(squares, dtype=np.float64)) - mean**2, _SMALLEST_WIDTH**2)
    freedom = np.clip(2 * mean**2 / variance, 0.5, most_freedom)
    return surprise((squares * freedom / mean).astype(np.float32), freedom.astype(np.float32))
