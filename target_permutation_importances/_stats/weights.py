"""Which part of the rows' weights follows the target."""

import numpy as np

from .._utils.arrays import Floats

_TARGET_BINS = 8
_MOST_CLASSES = 32


def split_weights(weights: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Two factors with mean 1: the mean weight of the rows with a like target (dimensions x rows), and the rest."""
    weights = weights / weights.max()
    mixed = mixed_target(target)
    codes = np.searchsorted(edges_of_like_targets(mixed), mixed)
    explained = np.maximum(np.bincount(codes, weights) / np.maximum(np.bincount(codes), 1), 1e-30)[codes]
    rest = weights / explained
    return explained / explained.mean(), rest / rest.mean()


def mixed_target(target: Floats) -> Floats:
    """One number per row, equal only where all dimensions are."""
    return np.asarray(np.sqrt(np.arange(2, len(target) + 2)) @ target)


def edges_of_like_targets(mixed: Floats) -> Floats:
    distinct = np.unique(mixed)
    if len(distinct) > _MOST_CLASSES:
        return np.asarray(np.quantile(mixed, np.linspace(0, 1, _TARGET_BINS + 1)[1:-1]))
    return np.asarray((distinct[1:] + distinct[:-1]) / 2)
