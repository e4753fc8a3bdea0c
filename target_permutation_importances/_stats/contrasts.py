"""Weighted sums over a column's bins that have mean 0 and variance 1 under the null. Arrays are columns x bins.

A bin has a `mass`, its share of what the target's mean rests on, and the `variance` of its sum. Where all rows count
alike, both are its number of rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._utils.arrays import Floats

N_SMOOTH = 3  # A trend, a bend, and a wave
_NOTHING = 1e-9


class Shape(NamedTuple):
    """Skewness and excess kurtosis: of each dimension of a residual, or of a contrast if the residual's are 1."""

    skew: Floats
    kurtosis: Floats


class PartAgainstRest(NamedTuple):
    """The contrast is `scale` x (the part's sum - `share` x the whole's sum)."""

    share: Floats
    scale: Floats  # 0 where the part is nothing or everything
    shape: Shape


def part_against_rest(mass: Floats, variance: Floats, whole_mass: Floats, whole_variance: Floats) -> PartAgainstRest:
    share = mass / np.maximum(whole_mass, _NOTHING)
    rest = 1 - share
    inside, outside = variance * rest * rest, (whole_variance - variance) * share * share
    scale = inverse_root(inside + outside)
    weight = scale * scale
    skew = (inside * rest - outside * share) * weight * scale
    fourth = (inside * rest * rest + outside * share * share) * weight * weight
    return PartAgainstRest(share, scale, Shape(skew, _excess(fourth, whole_variance)))


def shape_of(contrasts: Floats, variance: Floats) -> Shape:
    squares = contrasts * contrasts
    third = (squares * contrasts * variance).sum(axis=-1)
    fourth = (squares * squares * variance).sum(axis=-1)
    return Shape(third, _excess(fourth, variance.sum(axis=-1)))


def _excess(fourth: Floats, whole_variance: Floats) -> Floats:
    return np.asarray(np.maximum(fourth - 3 / np.maximum(whole_variance, _NOTHING), 0))


def damped_square(z: Floats, skew: Floats, kurtosis: Floats) -> Floats:
    """z², made smaller until its tail is no heavier than chi-squared's, for a sum of this skewness and kurtosis.

    The first term is Bernstein's bound on the side of the skew. The root does the same for tails that the skew does
    not account for: it matches the cumulant expansion for small z, and makes the square grow as z for large ones.
    """
    unexplained = np.maximum(kurtosis - skew * skew, 0)
    return np.asarray(z * z / (np.maximum(skew * z, 0) / 3 + np.sqrt(1 + unexplained * z * z / 6)))


def mid_ranks(mass: Floats) -> Floats:
    """The rank of each bin's middle row, between 0 and 1."""
    ranks = (mass.cumsum(axis=1) - mass / 2) / np.maximum(mass.sum(axis=1, keepdims=True), _NOTHING)
    return np.asarray(np.clip(ranks, 1e-7, 1 - 1e-7))


def standardised(values: Floats, mass: Floats, variance: Floats) -> Floats:
    """Values of bins as a contrast. Empty bins get 0."""
    mean = (values * mass).sum(axis=1, keepdims=True) / np.maximum(mass.sum(axis=1, keepdims=True), _NOTHING)
    centred = (values - mean) * (mass > 0)
    return np.asarray(centred * inverse_root((centred * centred * variance).sum(axis=1, keepdims=True)))


def smooth_contrasts(mass: Floats, variance: Floats) -> Floats:
    """N_SMOOTH x columns x bins, uncorrelated. A column with too few bins for one has zeros there."""
    ranks = mid_ranks(mass)
    normal = special.ndtri(ranks)
    n_bins = np.count_nonzero(mass, axis=1, keepdims=True)
    contrasts: list[Floats] = []
    for shape in (normal, normal**2, np.cos(3 * np.pi * ranks)):
        contrast = standardised(shape, mass, variance)
        for earlier in contrasts:
            contrast = contrast - earlier * (contrast * earlier * variance).sum(axis=1, keepdims=True)
        contrasts.append(standardised(contrast, mass, variance) * (n_bins > len(contrasts) + 1))
    return np.array(contrasts)


def inverse_root(variance: Floats) -> Floats:
    return np.asarray((variance > _NOTHING) / np.sqrt(np.maximum(variance, _NOTHING)))
