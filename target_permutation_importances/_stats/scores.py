"""A numeric target on two scales: one where no outlier can dominate, and one of its extremes alone."""

import numpy as np
from scipy import special

from .._utils.arrays import Floats

_FENCE = 3  # Interquartile ranges beyond a quartile: Tukey's "far out"
_CUT = 1.5  # His inner fence
_MOST_SKEW = 0.75
_FEWEST_EXTREMES = 3
# With a heavy tail, the outer ranks are mostly noise, and their normal scores are capped.
_CAP_WITH_HEAVY_TAIL = 1.3


def quartiles(values: Floats) -> tuple[float, float]:
    """Those of the distinct values, if one value fills the middle half, as the zeros of an amount may."""
    low, high = np.quantile(values, [0.25, 0.75])
    if low == high:
        low, high = np.quantile(np.unique(values), [0.25, 0.75])
    return float(low), float(high)


def extremes(values: Floats) -> tuple[Floats | None, Floats | None]:
    """For the lower and the upper tail, if it is heavy: 0 inside the fence, and a slowly growing size beyond it."""
    low, high = quartiles(values)

    def beyond(excess: Floats) -> Floats | None:
        excess = excess / (high - low) - _FENCE
        is_far = excess > 0
        return is_far * (1 + np.log1p(excess * is_far)) if np.count_nonzero(is_far) >= _FEWEST_EXTREMES else None

    if low == high:
        return None, None
    lower = beyond(low - values)
    return None if lower is None else -lower, beyond(values - high)


def tamed(values: Floats, *, has_lower_tail: bool, has_upper_tail: bool) -> Floats:
    """Values on which no outlier can dominate: cut off at the fences if that leaves them even, else by rank.

    Ranks would bend the sum of several effects, and so are not used where they are not needed.
    """
    low, high = quartiles(values)
    cut = np.clip(values, low - _CUT * (high - low), high + _CUT * (high - low))
    if has_lower_tail or has_upper_tail or low == high or abs(_skewness(cut)) > _MOST_SKEW:
        return _normal_scores(values, caps_lower=has_lower_tail, caps_upper=has_upper_tail)
    return cut


def _skewness(values: Floats) -> float:
    standard = (values - values.mean()) / np.ptp(values)
    squares = standard * standard
    return float((squares * standard).mean() / squares.mean() ** 1.5)


def _normal_scores(values: Floats, *, caps_lower: bool, caps_upper: bool) -> Floats:
    """The normal quantile of each value's rank. Equal values share their middle rank."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = special.ndtri((counts.cumsum() - counts / 2) / len(values))
    is_spread = counts.max() < len(values) / 2  # Else all but the common value might lie beyond a cap.
    lowest = -_CAP_WITH_HEAVY_TAIL if caps_lower and is_spread else -np.inf
    highest = _CAP_WITH_HEAVY_TAIL if caps_upper and is_spread else np.inf
    return np.asarray(np.clip(scores, lowest, highest)[codes])
