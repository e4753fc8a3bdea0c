"""A target whose variance lies in a few outliers, as a model with squared error must get it.

Checkpoints hold these numbers, so they cannot follow the scan's own taming.
"""

import numpy as np

from .._utils.arrays import Floats

_CUT = 1.5  # Interquartile ranges beyond a quartile: Tukey's inner fence
# Outliers dominate if those this many interquartile ranges out hold this share of the variance.
_WILD, _DOMINATING_SHARE = 5, 0.75
_FEWEST_DISTINCT = 5
_ROWS_OF_A_TAIL = 5


def without_dominating_outliers(values: Floats) -> Floats | None:
    """Dimensions x rows that stand in for values whose variance a few of them hold; `None` for ordinary values.

    The first is the values, cut off at the fences. Each heavy tail follows, so that its cause is still found.
    """
    values = np.ldexp(values, -np.frexp(np.abs(values).max())[1])  # Exact, and keeps the squares finite.
    distinct = np.unique(values)
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75])
    if len(distinct) < _FEWEST_DISTINCT:
        return None
    is_wild = (values < low - _WILD * (high - low)) | (values > high + _WILD * (high - low))
    squares = (values - np.median(values)) ** 2
    if squares[is_wild].sum() <= _DOMINATING_SHARE * squares.sum():
        return None
    cut = np.clip(values, low - _CUT * (high - low), high + _CUT * (high - low))
    cut = (cut - cut.mean()) / np.ptp(cut)
    tails = [
        is_far
        for is_far in (is_wild & (values < middle), is_wild & (values > middle))
        if is_far.sum() >= _ROWS_OF_A_TAIL
    ]
    return np.array([cut / cut.std(), *((is_far - is_far.mean()) / is_far.std() for is_far in tails)])


def clipped_if_dominated(values: Floats) -> Floats | None:
    """The values in their own units, cut off where they turn wild; `None` for ordinary values."""
    if without_dominating_outliers(values) is None:
        return None
    low, high = np.quantile(np.unique(values), [0.25, 0.75])
    return np.asarray(np.clip(values, low - _WILD * (high - low), high + _WILD * (high - low)))
