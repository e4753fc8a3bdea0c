"""One search for a list of each size. It starts from the leaders of the signals, and the model adds and drops."""

from dataclasses import dataclass

import numpy as np

from ..._stats.significance import ACCEPTED, REJECTED
from ..._utils.arrays import Floats, Integers
from .fits import Subset
from .overlaps import Overlaps

# Sizes, here, count the units beyond those that must be kept.
_SHORT_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 26, 42)
_GROWTH = 3  # From one longer size to the next
_MOST_COMPARED = 200  # Beyond, importance alone decides.
# On the importance of a unit that `select` does not accept. Where most are related, tentative ones are mostly noise.
_DOUBT = 0.02
_FAVOUR = 2  # On a leader's


def sizes_to_try(n_units: int, n_kept: int, also: list[int]) -> list[int]:
    beyond = list(_SHORT_SIZES)
    while n_kept + _GROWTH * beyond[-1] < n_units:
        beyond.append(_GROWTH * beyond[-1])
    return sorted({min(size, n_units) for size in (*(n_kept + own for own in beyond), *also, n_units)})


@dataclass(frozen=True, kw_only=True)
class Search:
    """It knows only its own rows. Arrays have an entry for each unit."""

    keep: Subset
    leaders: Subset  # Without those that are kept
    decisions: Integers  # `select`'s
    evidence: Floats  # `select`'s score, which breaks ties
    overlaps: Overlaps

    def shorten(self, subset: Subset, importances: Floats, size: int) -> Subset:
        """From a fit of the subset. Units go one at a time, so that two cannot each be dropped for the other."""
        units = np.array(subset)
        worth = self._worth(units, importances, size)
        strongest = np.lexsort((-self.evidence[units], -worth))[: max(size, _MOST_COMPARED)]
        units, worth = units[strongest[::-1]], worth[strongest[::-1]]
        if len(units) == size:
            return tuple(sorted(units.tolist()))

        correlations = self.overlaps.correlations(units)
        while len(units) > size:
            others = np.arange(len(units)) != np.argmin(worth * self.overlaps.own_shares(correlations))
            units, worth, correlations = units[others], worth[others], correlations[np.ix_(others, others)]
        return tuple(sorted(units.tolist()))

    def n_doubted(self, units: list[int]) -> int:
        return int(np.count_nonzero(self.decisions[self._added(units)] != ACCEPTED))

    def bears_out(self, units: list[int]) -> bool:
        """The list is no longer than `select`'s, and has no unit that it rejects."""
        accepted = {*np.flatnonzero(self.decisions == ACCEPTED).tolist(), *self.keep, *self.leaders}
        return len(units) <= len(accepted) and REJECTED not in self.decisions[self._added(units)]

    def _added(self, units: list[int]) -> list[int]:
        return [unit for unit in units if unit not in (*self.keep, *self.leaders)]

    def _worth(self, units: Integers, importances: Floats, size: int) -> Floats:
        """A long list is the leaders and what the model adds. In a short one, they must earn their places."""
        is_leader = np.isin(units, self.leaders)
        worth = importances * np.select([is_leader, self.decisions[units] == ACCEPTED], [_FAVOUR, 1], _DOUBT)
        has_room = size - len(self.keep) >= 2 * len(self.leaders)
        return np.where(np.isin(units, self.keep) | (is_leader & has_room), np.inf, worth)
