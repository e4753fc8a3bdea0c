"""The generalised covariance measure (Shah and Peters, 2020), with allowances for leverage and for heavy tails."""

import numpy as np

from ..._stats.contrasts import damped_square
from ..._utils.arrays import Floats
from ..scan.targets import Residual


def studentised(
    features: Floats, errors: Floats, residual: Residual, leverage: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each feature's z, its square on the scale of a chi-squared, and the deviation that the fit expects."""
    skew = residual.skews[0]
    n_free = float((1 - leverage).sum())
    variance = residual.variance * np.float32(len(errors) / n_free)
    squares = features * features
    sums, expected = features @ errors, np.maximum(squares @ variance, 1e-30).astype(np.float64)
    # An effect of correlation r itself adds 2 r² to the observed variance.
    observed = squares @ ((errors * errors - skew * errors) / (1 - leverage)) / (1 + 2 * sums**2 / expected / n_free)
    z = sums / np.sqrt(np.maximum(expected, observed))
    third, fourth = (squares * features) @ variance / expected**1.5, (squares * squares) @ variance / expected**2
    real = damped_square(z, skew * third, residual.kurtoses[0] * np.maximum(fourth - 3 / len(errors), 0))
    # The errors' variance includes the effect, so z² is n r², whose tail is that of a beta variable.
    return z, -(n_free - 1.5) * np.log1p(-np.minimum(real / n_free, 0.99)), np.sqrt(expected)
