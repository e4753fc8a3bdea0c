"""What no column can get the credit for: the level of each block of rows and, in a panel, of each period."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._utils.arrays import Floats, Integers

_MOST_SWEEPS, _SETTLED = 30, 1e-4
_MOST_COMMON_SERIES = 3


@dataclass(frozen=True)
class Strata:
    blocks: Integers  # A code per row
    periods: Integers | None = None
    common: tuple[
        Floats, ...
    ] = ()  # Per row: the target's course over time, which each group follows in its own measure

    @classmethod
    def of_panel(cls, groups: Integers, periods: Integers, target: Floats, weights: Floats) -> "Strata":
        """A period with one row has no level to tell apart from that row's, so all such periods share one."""
        shared = np.where(np.bincount(periods)[periods] > 1, periods, periods.max() + 1)
        baseline = cls(groups, shared)
        courses = baseline.courses(target[:_MOST_COMMON_SERIES], weights)[:, shared]
        return replace(baseline, common=tuple(centred(courses, weights, groups)))

    def take(self, rows: Integers) -> "Strata":
        periods = None if self.periods is None else self.periods[rows]
        return Strata(self.blocks[rows], periods, tuple(course[rows] for course in self.common))

    def remove(self, values: Floats, weights: Floats) -> Floats:
        """From dimensions x rows. Groups and periods take turns, until neither has anything left to take."""
        left = centred(values, weights, self.blocks)
        for _ in range(0 if self.periods is None else _MOST_SWEEPS):
            assert self.periods is not None
            before, left = left, centred(centred(left, weights, self.periods), weights, self.blocks)
            for course in self.common:
                sums = np.array([np.bincount(self.blocks, dimension * course * weights) for dimension in left])
                slopes = sums / np.maximum(np.bincount(self.blocks, course * course * weights), 1e-12)
                left = (left - slopes[:, self.blocks] * course).astype(np.float32)
            if np.sum((left - before) ** 2 * weights) <= _SETTLED * np.sum(left * left * weights):
                break
        return left

    def courses(self, values: Floats, weights: Floats) -> Floats:
        """Dimensions x periods: each period's level, apart from those of the groups that it has."""
        assert self.periods is not None
        levels = centred(values, weights, self.blocks) - replace(self, common=()).remove(values, weights)
        sums = np.array([np.bincount(self.periods, dimension * weights) for dimension in levels])
        return np.asarray(sums / np.maximum(np.bincount(self.periods, weights), 1e-30))


def centred(values: Floats, weights: Floats, blocks: Integers) -> Floats:
    """Dimensions x rows, without the weighted mean of each block of rows."""
    if not blocks.any():
        means = np.einsum("ij,j->i", values, weights, dtype=np.float64) / weights.sum(dtype=np.float64)
        return np.asarray(values - means[:, np.newaxis].astype(values.dtype), np.float32)
    sizes, left = np.maximum(np.bincount(blocks, weights), 1e-300), np.empty(values.shape, np.float32)
    for own, dimension in zip(left, values, strict=True):
        own[:] = dimension - (np.bincount(blocks, dimension * weights) / sizes)[blocks]
    return left


class Projection:
    """One sweep of a baseline over rows x lanes of weighted errors."""

    def __init__(self, baseline: Strata, mass: Floats) -> None:
        ones, rows = np.ones(len(mass), np.float32), np.arange(len(mass))
        terms = [] if baseline.periods is None else [(baseline.periods, ones)]
        terms += [(baseline.blocks, course) for course in (ones, *baseline.common)]
        self._steps = []
        for codes, values in terms:
            sizes = np.maximum(np.bincount(codes, values * values * mass), 1e-12)
            gather = sparse.csr_matrix((values, (codes, rows)), dtype=np.float32)
            scatter = sparse.csr_matrix((values * mass / sizes[codes], (rows, codes)), dtype=np.float32)
            self._steps.append((gather, scatter))

    def apply(self, errors: Floats) -> None:
        for gather, scatter in self._steps:
            errors -= scatter @ (gather @ errors)
