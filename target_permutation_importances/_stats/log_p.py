"""One scale for statistics of any kind: about -log p.

It needs to be accurate only to be fair among columns. The p-values that are reported come from the null draws.
"""

import numpy as np
from scipy import special

from .._utils.arrays import Floats

_NEARLY_ZERO = 1e-3  # Below it, a statistic that no shuffle moves would be rounding error.


def of_chi_squared(squares: Floats, freedom: Floats | float) -> Floats:
    """It rises from 0, and is within 0.35 of the true value in the tail."""
    ratio = squares / freedom
    excess = ratio.clip(1, np.inf)  # Twice as fast as `maximum` with a number
    # Wide tables spend a quarter of their time here, so the steps are taken in place.
    half_deviance = np.log(excess)
    excess -= 1
    half_deviance -= excess
    half_deviance *= -0.5 * freedom
    excess *= (np.pi * freedom) ** 0.5 - 1
    excess += ratio
    excess += 1  # NumPy's `log1p` is several times slower than `log`, unless the processor has AVX-512.
    return np.asarray(np.log(excess) + half_deviance)


def exactly_of_chi_squared(squares: Floats, freedom: Floats | float) -> Floats:
    """Much slower. It is the approximation only where p is too small for a float."""
    squares = squares.astype(np.float64)
    tail = special.chdtrc(freedom, squares)
    return np.where(tail > 0, -np.log(np.maximum(tail, 1e-320)), of_chi_squared(squares, freedom))


def of_sums_by_others(totals: Floats, least_scale: Floats | float) -> Floats:
    """Of columns x lanes of sums of squares, as a shifted chi-squared with the other lanes' mean and variance.

    This is Satterthwaite's (1946) match. A sum's tail is no lighter than that of its heaviest term, whose weight is
    `least_scale`, though no other lane may show it.
    """
    centre = totals[:, 1:].mean(axis=1, keepdims=True)
    centred = (totals - centre).astype(np.float32, copy=False)
    shift = mean_of_others(centred)
    mean = (centre.astype(np.float32) + shift).clip(_NEARLY_ZERO, np.inf)
    variance = mean_of_others(centred * centred) - shift * shift
    scale = np.maximum(variance / (2 * mean), np.maximum(least_scale, _NEARLY_ZERO), dtype=np.float32)
    freedom = (variance / (2 * scale * scale)).clip(1, np.inf)
    return of_chi_squared(((totals - mean) / scale + freedom).clip(0, np.inf), freedom)


def mean_of_others(values: Floats) -> Floats:
    """For each lane of columns x lanes, the mean of the other lanes.

    Judging each lane by the others treats the real target as it treats a shuffled one, which keeps the test exact.
    """
    of_draws = values[:, 1:].sum(axis=1, keepdims=True)
    sums = (of_draws + values[:, :1]) - values
    sums[:, :1] = of_draws  # The real lane may be so large that the others are lost in its rounding.
    sums /= values.shape[1] - 1
    return np.asarray(sums)


def as_score(log_p: Floats) -> Floats:
    """In powers of ten, and never negative: 3 stands for one in a thousand."""
    return np.asarray(np.logaddexp(log_p, 0) / np.log(10))
