"""Weighted sums over a column's bins that have mean 0 and variance 1 when the target is shuffled.

Arrays are columns x bins. Rows may carry a factor, so a bin is described by the sums of its factors' first three
powers; without factors, all three are its number of rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._utils.arrays import Booleans, Floats

N_SMOOTH = 3  # A trend, a bend, and a wave
_NOTHING = 1e-9


class BinSizes(NamedTuple):
    mass: Floats
    variance: Floats
    third: Floats

    def where(self, is_used: Booleans) -> "BinSizes":
        return BinSizes(*(power * is_used for power in self))

    def running(self) -> "BinSizes":
        return BinSizes(*(power.cumsum(axis=1) for power in self))

    def total(self) -> "BinSizes":
        return BinSizes(*(power.sum(axis=1, keepdims=True) for power in self))


class PartAgainstRest(NamedTuple):
    """The contrast is `scale` x (the part's sum - `share` x the whole's sum)."""

    share: Floats
    scale: Floats  # 0 where the part is nothing or everything
    skew: Floats  # For a target of skewness 1


def part_against_rest(part: BinSizes, whole: BinSizes) -> PartAgainstRest:
    share = part.mass / np.maximum(whole.mass, _NOTHING)
    variance = part.variance * (1 - share) ** 2 + (whole.variance - part.variance) * share**2
    third = part.third * (1 - share) ** 3 - (whole.third - part.third) * share**3
    scale = _inverse_root(variance)
    return PartAgainstRest(share, scale, third * scale**3)


def mid_ranks(mass: Floats) -> Floats:
    """The rank of each bin's middle row, between 0 and 1."""
    ranks = (mass.cumsum(axis=1) - mass / 2) / np.maximum(mass.sum(axis=1, keepdims=True), _NOTHING)
    return np.asarray(np.clip(ranks, 1e-7, 1 - 1e-7))


def standardised(values: Floats, sizes: BinSizes) -> Floats:
    """Values of bins as a contrast. Empty bins get 0."""
    mean = (values * sizes.mass).sum(axis=1, keepdims=True) / np.maximum(sizes.total().mass, _NOTHING)
    centred = (values - mean) * (sizes.mass > 0)
    return np.asarray(centred * _inverse_root((centred**2 * sizes.variance).sum(axis=1, keepdims=True)))


def smooth_contrasts(sizes: BinSizes) -> Floats:
    """N_SMOOTH x columns x bins, uncorrelated. A column with too few bins for one has zeros there."""
    ranks = mid_ranks(sizes.mass)
    normal = special.ndtri(ranks)
    n_bins = np.count_nonzero(sizes.mass, axis=1, keepdims=True)
    contrasts: list[Floats] = []
    for shape in (normal, normal**2, np.cos(3 * np.pi * ranks)):
        contrast = standardised(shape, sizes)
        for earlier in contrasts:
            contrast = contrast - earlier * (contrast * earlier * sizes.variance).sum(axis=1, keepdims=True)
        contrasts.append(standardised(contrast, sizes) * (n_bins > len(contrasts) + 1))
    return np.array(contrasts)


def _inverse_root(variance: Floats) -> Floats:
    return np.where(variance > _NOTHING, np.maximum(variance, _NOTHING) ** -0.5, 0)
