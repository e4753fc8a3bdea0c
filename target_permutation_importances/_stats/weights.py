"""Which part of the rows' weights follows the target."""

import numpy as np

from .._utils.arrays import Floats

_TARGET_BINS = 8
_MOST_CLASSES = 32


def split_weights(weights: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Two factors with mean 1: the mean weight of the rows with a like target (dimensions x rows), and the rest."""
    weights = weights / weights.max()
    mixed = np.sqrt(np.arange(2, len(target) + 2)) @ target  # Equal only where all dimensions are
    distinct, codes = np.unique(mixed, return_inverse=True)
    if len(distinct) > _MOST_CLASSES:
        edges = np.quantile(mixed, np.linspace(0, 1, _TARGET_BINS + 1)[1:-1])
        codes = np.unique(np.searchsorted(edges, mixed), return_inverse=True)[1]
    explained = np.maximum(np.bincount(codes, weights) / np.bincount(codes), 1e-30)[codes]
    rest = weights / explained
    return explained / explained.mean(), rest / rest.mean()
