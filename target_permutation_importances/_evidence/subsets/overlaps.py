"""What one unit of a list adds to the others, judged without a fit."""

from dataclasses import dataclass, field

import numpy as np

from ..._data.binned import Binned
from ..._data.features import column_of
from ..._data.ordered_values import as_floats
from ..._utils.arrays import Floats, Integers, Table
from .association import ranked, standardised

_LEFT_OF_A_COPY = 1e-12
_LEFT_OF_A_MIXTURE = 0.02  # A tree gains from the sum of two columns that it has.


@dataclass(frozen=True, kw_only=True)
class Overlaps:
    """What units have in common in some rows: by their ranks or, for a linear model, by their values."""

    table: Table
    binned: Binned
    firsts: Integers  # Each unit's first column
    rows: Integers
    is_linear: bool
    _read: dict[int, Floats] = field(default_factory=dict)

    def correlations(self, units: Integers) -> Floats:
        if unread := [unit for unit in units.tolist() if unit not in self._read]:
            self._read.update(zip(unread, self._standard_values(self.firsts[unread]), strict=True))
        values = np.array([self._read[unit] for unit in units.tolist()])
        return np.asarray(values @ values.T / len(self.rows))

    def own_shares(self, correlations: Floats) -> Floats:
        """For each unit, 1 - R² on the others."""
        identity = np.eye(len(correlations))
        ridge = _LEFT_OF_A_COPY if self.is_linear else _LEFT_OF_A_MIXTURE
        beside_all = 1 / np.abs(np.linalg.inv(correlations + ridge * identity).diagonal())
        beside_closest = 1 - np.square(correlations * (1 - identity)).max(axis=1)
        return np.asarray(np.maximum(np.minimum(beside_all, beside_closest), _LEFT_OF_A_COPY))

    def _standard_values(self, positions: Integers) -> Floats:
        values = np.array([self._values(position) for position in positions.tolist()], np.float64)
        needs_ranks = ~np.isfinite(values).all(axis=1) | (not self.is_linear)
        values[needs_ranks] = ranked(values[needs_ranks])
        largest = np.abs(values).max(axis=1, keepdims=True)
        return standardised(values / np.where(largest > 0, largest, 1))

    def _values(self, position: int) -> Floats:
        """Bins would hide what little tells two near-copies apart."""
        column = column_of(self.table, position)
        is_number = column.dtype.kind in "fiu" and self.binned.level_slot[position] < 0
        return np.asarray((as_floats(column) if is_number else self.binned.column(position)[0])[self.rows])
