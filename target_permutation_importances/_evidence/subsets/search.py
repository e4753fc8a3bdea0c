"""One search for a list of each size. It starts from the leaders of the signals, and the model adds and drops."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Booleans, Floats, Integers
from .fits import Subset

# Sizes, here, count the units beyond those that must be kept.
_SHORT_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16)
_GROWTH, _GROWTH_OF_LONG_LISTS, _LONG = 1.6, 3, 40
_SMALLEST_FIRST_STEP = 1.2
_MOST_COMPARED = 200  # Beyond, importance alone decides.
_DOUBT, _FAVOUR = 0.1, 2  # On the importance of a unit that `select` rejects, and on a leader's
_LEAST_SHARE_LEFT = 1e-12  # Of an exact copy


def sizes_to_try(n_units: int, n_kept: int, also: list[int]) -> list[int]:
    beyond = list(_SHORT_SIZES)
    while True:
        longer = round(beyond[-1] * (_GROWTH if beyond[-1] < _LONG else _GROWTH_OF_LONG_LISTS))
        if n_kept + longer * _SMALLEST_FIRST_STEP >= n_units:
            break
        beyond.append(longer)
    return sorted({min(size, n_units) for size in (*(n_kept + own for own in beyond), *also, n_units)})


@dataclass(frozen=True, kw_only=True)
class Search:
    """It knows only its own rows. Arrays have an entry for each unit."""

    keep: Subset
    leaders: Subset  # Without those that are kept
    is_related: Booleans  # `select` accepts it, or finds it tentative.
    evidence: Floats  # `select`'s score, which breaks ties
    values_of: Callable[[Integers], Floats]  # Units x some rows, standardised. Ranks, unless the model is linear.

    def shorten(self, subset: Subset, importances: Floats, size: int) -> Subset:
        """From a fit of the subset. Units go one at a time, so that two cannot each be dropped for the other."""
        units = np.array(subset)
        worth = self._worth(units, importances, size)
        strongest = np.lexsort((-self.evidence[units], -worth))[: max(size, _MOST_COMPARED)]
        units, worth = units[strongest[::-1]], worth[strongest[::-1]]
        if len(units) == size:
            return tuple(sorted(units.tolist()))

        values = self.values_of(units)
        correlations = values @ values.T / values.shape[1] + _LEAST_SHARE_LEFT * np.eye(len(units))
        while len(units) > size:
            own_shares = 1 / np.abs(np.linalg.inv(correlations).diagonal())  # 1 - R², of a unit on the others
            others = np.arange(len(units)) != np.argmin(worth * own_shares)
            units, worth, correlations = units[others], worth[others], correlations[np.ix_(others, others)]
        return tuple(sorted(units.tolist()))

    def n_doubted(self, units: list[int]) -> int:
        return sum(not self.is_related[unit] and unit not in (*self.keep, *self.leaders) for unit in units)

    def _worth(self, units: Integers, importances: Floats, size: int) -> Floats:
        """A long list is the leaders and what the model adds. In a short one, they must earn their places."""
        is_leader = np.isin(units, self.leaders)
        worth = importances * np.select([is_leader, self.is_related[units]], [_FAVOUR, 1], _DOUBT)
        has_room = size - len(self.keep) >= 2 * len(self.leaders)
        return np.where(np.isin(units, self.keep) | (is_leader & has_room), np.inf, worth)
