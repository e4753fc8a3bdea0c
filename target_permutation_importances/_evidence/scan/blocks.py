"""A block of columns as one hypothesis."""

from dataclasses import replace

import numpy as np

from ..._data.units import Units
from ..._stats import log_p
from ..._utils.arrays import Floats, Integers
from .procedure import Products, Scan, Search

_PRIOR_OF_THE_SUM = 0.8  # The rest is that of the best member.


class BlockSearch:
    """A search whose columns are units. In every lane, a block has its best member's score or that of their sum."""

    def __init__(self, search: Search, units: Units, tested: Integers) -> None:
        self.has_pairs = search.has_pairs
        self._search, self._units = search, units
        self._is_tested = np.isin(np.arange(len(units.of_column)), tested)

    def shares_explained(self) -> Floats:
        return self._search.shares_explained()

    def scan(self, columns: Integers) -> Scan | None:
        members, places = self._members(columns)
        scan = self._search.scan(members)
        if scan is None:
            return None
        best = _best_members(places, scan.lanes[:, 0])
        lanes, found_by, signs = scan.lanes[best], scan.found_by[best], scan.signs[best]
        sizes = np.bincount(places)
        by_unit, starts = np.argsort(places, kind="stable"), sizes.cumsum() - sizes
        # Twice -log p is a chi-squared, as in Fisher's method.
        summands = 2 * np.maximum(scan.lanes if scan.summands is None else scan.summands, 0)
        is_block = sizes > 1
        totals = np.add.reduceat(summands[by_unit], starts)[is_block]
        of_sum = log_p.of_sums_by_others(totals, 1) + np.log(_PRIOR_OF_THE_SUM)
        of_best = np.maximum.reduceat(scan.lanes[by_unit], starts)[is_block]
        of_best += np.log((1 - _PRIOR_OF_THE_SUM) / sizes[is_block, np.newaxis])
        lanes[is_block], found_by[is_block], signs[is_block] = np.maximum(of_best, of_sum), "block", 0
        return replace(scan, columns=columns, lanes=lanes, found_by=found_by, signs=signs, summands=None)

    def pairs(self, columns: Integers) -> list[Products]:
        members, places = self._members(columns)
        kinds = [(kind, _best_members(places, kind.log_p)) for kind in self._search.pairs(members)]
        return [kind._replace(log_p=kind.log_p[best], partners=kind.partners[best]) for kind, best in kinds]

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        members = self._units.columns_of(columns.tolist())
        sizes = [len(self._units.members[unit]) for unit in columns.tolist()]
        is_tested = self._is_tested[members]
        return self._search.explain(members[is_tested], None if partners is None else partners.repeat(sizes)[is_tested])

    def _members(self, units: Integers) -> tuple[Integers, Integers]:
        """Their columns, rising, and each column's place among the units."""
        members = np.flatnonzero(np.isin(self._units.of_column, units) & self._is_tested)
        return members, np.searchsorted(units, self._units.of_column[members])


def _best_members(places: Integers, scores: Floats) -> Integers:
    falling = np.argsort(-scores, kind="stable")
    return np.asarray(falling[np.unique(places[falling], return_index=True)[1]])
