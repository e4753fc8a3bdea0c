"""What no column can get the credit for: the levels of one or two categories with many levels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._utils.arrays import Floats, Integers

_MOST_SWEEPS, _SETTLED = 30, 1e-4


@dataclass(frozen=True)
class Strata:
    groups: Integers  # A code per row, like the next
    crossed: Integers | None = None

    def take(self, rows: Integers | slice) -> "Strata":
        crossed = None if self.crossed is None else self.crossed[rows]
        return Strata(self.groups[rows], crossed)

    def remove(self, values: Floats, weights: Floats) -> Floats:
        """From dimensions x rows. The two take turns, until neither has anything left to take."""
        left = centred(values, weights, self.groups)
        for _ in range(0 if self.crossed is None else _MOST_SWEEPS):
            assert self.crossed is not None
            before, left = left, centred(centred(left, weights, self.crossed), weights, self.groups)
            if np.sum((left - before) ** 2 * weights) <= _SETTLED * np.sum(left * left * weights):
                break
        return left

    def leverage(self, weights: Floats) -> Floats:
        """Per row: the share of its noise that the levels take."""
        factors = [self.groups] if self.crossed is None else [self.groups, self.crossed]
        return np.asarray(sum(weights / np.maximum(np.bincount(codes, weights), 1e-30)[codes] for codes in factors))


def centred(values: Floats, weights: Floats, groups: Integers) -> Floats:
    """Dimensions x rows, without the weighted mean of each group of rows."""
    if not groups.any():
        means = np.einsum("ij,j->i", values, weights, dtype=np.float64) / weights.sum(dtype=np.float64)
        return np.asarray(values - means[:, np.newaxis].astype(values.dtype), np.float32)
    sizes, left = np.maximum(np.bincount(groups, weights), 1e-300), np.empty(values.shape, np.float32)
    for place, dimension in enumerate(values):
        left[place] = dimension - (np.bincount(groups, dimension * weights) / sizes)[groups]
    return left


class StrataProjection:
    """Takes the strata's levels out of rows x lanes of weighted errors, in one sweep."""

    def __init__(self, strata: Strata, mass: Floats) -> None:
        rows, self._steps = np.arange(len(mass)), []
        for codes in [strata.groups] if strata.crossed is None else [strata.crossed, strata.groups]:
            sizes = np.maximum(np.bincount(codes, mass), 1e-12)
            gather = sparse.csr_matrix((np.ones(len(mass)), (codes, rows)), dtype=np.float32)
            scatter = sparse.csr_matrix((mass / sizes[codes], (rows, codes)), dtype=np.float32)
            self._steps.append((gather, scatter))

    def apply(self, errors: Floats) -> None:
        for gather, scatter in self._steps:
            errors -= scatter @ (gather @ errors)
