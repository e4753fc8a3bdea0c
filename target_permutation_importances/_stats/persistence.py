"""How much of an effect is still there on later rows, and how far a distribution has moved."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._utils.arrays import Array, Floats

_Z = 1.959964
_MOST_LUCK = 50.0  # Deviations, which is as good as no bound


class Projection(NamedTuple):
    """Old and new effects, each projected on the old ones."""

    old: float  # Less what its noise adds on average
    old_deviation: float
    old_noise: float  # The deviation along the old effects' own direction, in which luck gets a column accepted
    new: float
    new_deviation: float


def stability_index(old: Array, new: Array, n_old: float, n_new: float) -> float:
    """The population stability index of two sets of weights by bin. An empty bin counts as half a row."""
    is_used = (old > 0) | (new > 0)
    before, after = (np.where(own > 0, own / own.sum(), 0.5 / n)[is_used] for own, n in ((old, n_old), (new, n_new)))
    return float((after - before) @ np.log(after / before))


def project(
    old: Floats, old_covariance: Floats, new: Floats, new_covariance: Floats, weights: Floats, nuisance: Floats
) -> Projection:
    """By weighted least squares over the bins, apart from bins x terms of `nuisance`, such as a common level."""
    weighted = nuisance.T * weights
    metric = np.diag(weights) - weighted.T @ np.linalg.pinv(weighted @ nuisance, rcond=1e-10) @ weighted
    old, new = old - np.average(old, weights=weights), new - np.average(new, weights=weights)
    direction, noise = metric @ old, metric @ old_covariance
    along, across = float(direction @ old_covariance @ direction), float(np.sum(noise * noise.T))
    return Projection(
        old=float(direction @ old - np.trace(noise)),
        old_deviation=np.sqrt(max(along - across, 0) + 2 * max(across, 0)),
        old_noise=np.sqrt(max(along, 0)),
        new=float(direction @ new),
        new_deviation=np.sqrt(max(float(direction @ new_covariance @ direction), 0)),
    )


def luck(score: float, threshold: float) -> tuple[float, float]:
    """By how many deviations a z that had to pass a threshold is too high: as an estimate, and at its lower bound.

    The bound is that of a truncated normal (Lee, Sun, Sun and Taylor, 2016), beyond the usual one.
    """
    z, bar = (-special.ndtri_exp(-own * np.log(10) - np.log(2)) for own in (score, threshold))
    margin = max(z - bar, 0)
    shortfalls = np.linspace(_Z, _Z + _MOST_LUCK, 1001)
    is_too_low = special.log_ndtr(-shortfalls) - special.log_ndtr(margin - shortfalls) <= np.log(0.0251)
    extra = shortfalls[is_too_low.argmax()] - _Z if is_too_low.any() else _MOST_LUCK
    return float(np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi) / special.ndtr(margin)), float(extra)


def share_kept(parts: list[Projection], score: float, threshold: float) -> tuple[float, float, float]:
    """The slope of the new effects on the old, and its 95% interval (Zou and Donner's, 2010, form of Fieller's).

    The dimensions of a target are correlated in an unknown way, so their deviations add up in full.
    """
    old, old_deviation, old_noise, new, new_deviation = np.sum(parts, axis=0).tolist()
    expected_luck, most_luck = luck(score, threshold)
    estimate = max(old - expected_luck * old_noise, old / 2)
    if not estimate > 0:
        return np.nan, -np.inf, np.inf
    below = estimate - (old - _Z * old_deviation - most_luck * old_noise)
    above, half = old + _Z * old_deviation - estimate, _Z * new_deviation

    def upper_end(top: float) -> float:
        """The ratio r at which top - r x estimate is just significantly below 0."""
        margin = below if top + half > 0 else above
        if margin >= estimate:
            return np.inf if top + half > 0 else (top + half) / (estimate + above)
        root = np.sqrt((top * margin) ** 2 + half**2 * (estimate**2 - margin**2))
        return float((top * estimate + root) / (estimate**2 - margin**2))

    return new / estimate, -upper_end(-new), upper_end(new)


def verdict(kept: float, low: float, high: float) -> str:
    if high < 0 and kept < -0.25:
        return "reversed"
    if high < 0.25:
        return "gone"
    if high < 0.8:
        return "weaker"
    return "holds" if low > 0.5 else "unclear"
