"""What no column can get the credit for: the level of each group of rows and, in a panel, of each period."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._utils.arrays import Floats, Integers

_MOST_SWEEPS, _SETTLED = 30, 1e-4
_MOST_COMMON_SERIES = 3


@dataclass(frozen=True)
class Strata:
    groups: Integers  # A code per row, like the next
    periods: Integers | None = None
    # Per row: the target's course over time, which each group follows in its own measure
    common: tuple[Floats, ...] = ()

    @classmethod
    def of_panel(cls, groups: Integers, periods: Integers, target: Floats, weights: Floats) -> "Strata":
        """A period with one row has no level to tell apart from that row's, so all such periods share one."""
        shared = np.where(np.bincount(periods)[periods] > 1, periods, periods.max() + 1)
        strata = cls(groups, shared)
        courses = strata.courses(target[:_MOST_COMMON_SERIES], weights)[:, shared]
        return replace(strata, common=tuple(centred(courses, weights, groups)))

    def take(self, rows: Integers | slice) -> "Strata":
        periods = None if self.periods is None else self.periods[rows]
        return Strata(self.groups[rows], periods, tuple(course[rows] for course in self.common))

    def remove(self, values: Floats, weights: Floats) -> Floats:
        """From dimensions x rows. Groups and periods take turns, until neither has anything left to take."""
        left = centred(values, weights, self.groups)
        for _ in range(0 if self.periods is None else _MOST_SWEEPS):
            assert self.periods is not None
            before, left = left, centred(centred(left, weights, self.periods), weights, self.groups)
            for course in self.common:
                sums = np.array([np.bincount(self.groups, dimension * course * weights) for dimension in left])
                slopes = sums / np.maximum(np.bincount(self.groups, course * course * weights), 1e-12)
                left = (left - slopes[:, self.groups] * course).astype(np.float32)
            if np.sum((left - before) ** 2 * weights) <= _SETTLED * np.sum(left * left * weights):
                break
        return left

    def leverage(self, weights: Floats) -> Floats:
        """Per row: the share of its noise that the levels take."""
        factors = [self.groups] if self.periods is None else [self.groups, self.periods]
        return np.asarray(sum(weights / np.maximum(np.bincount(codes, weights), 1e-30)[codes] for codes in factors))

    def courses(self, values: Floats, weights: Floats) -> Floats:
        """Dimensions x periods: each period's level, apart from those of the groups that it has."""
        assert self.periods is not None
        levels = centred(values, weights, self.groups) - replace(self, common=()).remove(values, weights)
        sums = np.array([np.bincount(self.periods, dimension * weights) for dimension in levels])
        return np.asarray(sums / np.maximum(np.bincount(self.periods, weights), 1e-30))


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
        ones, rows = np.ones(len(mass), np.float32), np.arange(len(mass))
        terms = [] if strata.periods is None else [(strata.periods, ones)]
        terms += [(strata.groups, course) for course in (ones, *strata.common)]
        self._steps = []
        for codes, values in terms:
            sizes = np.maximum(np.bincount(codes, values * values * mass), 1e-12)
            gather = sparse.csr_matrix((values, (codes, rows)), dtype=np.float32)
            scatter = sparse.csr_matrix((values * mass / sizes[codes], (rows, codes)), dtype=np.float32)
            self._steps.append((gather, scatter))

    def apply(self, errors: Floats) -> None:
        for gather, scatter in self._steps:
            errors -= scatter @ (gather @ errors)
