"""Whether the levels of a category differ, where they are many and a level may have few events."""

import numpy as np

from .._utils.arrays import Floats
from .log_p import exactly_of_chi_squared

_HALF_WEIGHT_ROWS = 3
_LARGEST_TERM = (
    12  # For a normal sum. One level beyond it is a finding by itself, and would spoil the tail of the rest.
)


def log_p_of_levels(
    sums: Floats, squares: Floats, variance: Floats, *, lopsidedness: Floats, fourth_powers: Floats | None
) -> float:
    """-log p, from dimensions x levels of summed residuals and their squares, and each level's variance in rows.

    A level's squared sum less its sum of squares holds only the products of two different rows. So it has mean 0
    whatever the residuals' shape (Zheng, 1996), and the total is matched to a chi-squared by its second and third
    cumulants. `lopsidedness` bounds each dimension's squared skewness. With `fourth_powers`, the levels may differ in
    their spread.
    """
    is_filled = variance > 0
    sums, squares, rows = sums[:, is_filled], squares[:, is_filled], variance[is_filled]
    weights = rows / (rows + _HALF_WEIGHT_ROWS)
    skewed = lopsidedness[:, np.newaxis] / rows
    total = (np.minimum((sums * sums - squares) / rows, _LARGEST_TERM * (1 + skewed)) * weights).sum()
    second = 2 * len(sums) * (weights**2 * rows / (rows + 1)).sum()
    scale = (weights**3 * (8 + 4 * skewed)).sum() / (4 * second)
    if fourth_powers is not None:
        observed = 2 * ((squares * squares - fourth_powers[:, is_filled]) * (weights / rows) ** 2).sum()
        total /= np.sqrt(max(observed / second, 1))
    freedom = max(second / (2 * scale * scale), 1)
    return float(exactly_of_chi_squared(np.array(max(total / scale + freedom, 0)), freedom))
