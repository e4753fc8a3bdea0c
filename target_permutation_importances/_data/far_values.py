"""Common values that lie far from the rest of a column, such as the codes -9 and -8 beside scores from 300 up."""

import numpy as np

from .._utils.arrays import Booleans, Floats, Integers

_COMMON_SHARE, _FEWEST_ROWS = 0.005, 5
_MOST_AT_AN_END = 4
_NEIGHBOURS = 0.25  # A gap is wide if this share of the other rows, next to it, spans less.


def _fewest_rows(n_rows: Integers | int) -> Integers:
    return np.asarray(np.maximum(_COMMON_SHARE * np.asarray(n_rows), _FEWEST_ROWS), np.int64)


def may_have_far_values(ordered: Floats, n_present: Integers) -> Booleans:
    """Per sorted column, of columns x rows: whether a common value lies at one of its ends."""
    last, steps = np.maximum(n_present - 1, 0), _fewest_rows(n_present) - 1
    places = np.column_stack([0 * last, np.minimum(steps, last), np.maximum(last - steps, 0), last])
    ends = np.take_along_axis(ordered, places, axis=1)
    return np.asarray((ends[:, 0] == ends[:, 1]) | (ends[:, 2] == ends[:, 3]))


def far_values(rising: Floats) -> Floats:
    """Of a sorted column without gaps."""
    rising = rising.astype(np.float64)
    return np.append(_far_below(rising, sign_tells=True), -_far_below(-rising[::-1], sign_tells=False)[::-1])


def _far_below(rising: Floats, *, sign_tells: bool) -> Floats:
    common: list[float] = []
    n_far, rest, fewest = 0, rising, int(_fewest_rows(len(rising)))
    while len(common) < _MOST_AT_AN_END and len(rest) > fewest and rest[0] == rest[fewest - 1]:
        common.append(float(rest[0]))
        rest = rest[np.searchsorted(rest, rest[0], side="right") :]
        others = np.unique(rest[: int(_NEIGHBOURS * len(rest)) + 1])
        if len(others) < _FEWEST_ROWS:  # Among few values, each gap is wide.
            continue
        gap, span = float(others[0]) / 2 - common[-1] / 2, float(others[-1]) / 2 - float(others[0]) / 2
        if gap > span or (sign_tells and common[-1] < 0 <= others[0]):
            n_far = len(common)
    return np.array(common[:n_far])


def set_apart(places: Integers, rising: Floats, *, has_gaps: bool) -> None:
    """Move some of a column's cuts, which are places in its sorted values or -1, so that far values get bins."""
    far = far_values(rising).astype(rising.dtype)
    bounds = np.r_[np.searchsorted(rising, far), np.searchsorted(rising, far, side="right")]
    needed = np.unique(bounds[(bounds > 0) & (bounds < len(rising))])
    cuts = places[int(has_gaps) : -1]  # The first sets off the gaps, and the last is never used.
    for place in np.setdiff1d(needed, cuts).tolist():
        distances = np.where(cuts < 0, -1, np.where(np.isin(cuts, needed), np.inf, np.abs(cuts - place)))
        cuts[distances.argmin()] = place
    cuts[:] = np.r_[np.sort(cuts[cuts >= 0]), cuts[cuts < 0]]
