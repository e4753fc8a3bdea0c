"""How well one column can stand in for another."""

from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from ..._data.binned import Binned
from ..._data.features import column_of
from ..._data.ordered_values import as_floats
from ..._utils.arrays import Floats, Integers, Table

_SHARED_ROWS = 0.25  # A column stands in for another only if it is present in this share of the other's rows.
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
        for unit in set(units.tolist()) - set(self._read):
            self._read[unit] = self._standard_values(int(self.firsts[unit]))
        values = np.array([self._read[unit] for unit in units.tolist()])
        return np.asarray(values @ values.T / len(self.rows))

    def own_shares(self, correlations: Floats) -> Floats:
        """For each unit, 1 - R² on the others."""
        identity = np.eye(len(correlations))
        ridge = _LEFT_OF_A_COPY if self.is_linear else _LEFT_OF_A_MIXTURE
        beside_all = 1 / np.abs(np.linalg.inv(correlations + ridge * identity).diagonal())
        beside_closest = 1 - np.square(correlations * (1 - identity)).max(axis=1)
        return np.asarray(np.maximum(np.minimum(beside_all, beside_closest), _LEFT_OF_A_COPY))

    def _standard_values(self, position: int) -> Floats:
        """Bins would hide what little tells two near-copies apart."""
        column = column_of(self.table, position)
        is_number = column.dtype.kind in "fiu" and self.binned.level_slot[position] < 0
        values = (as_floats(column) if is_number else self.binned.column(position)[0])[self.rows].astype(np.float64)
        if self.is_linear and np.isfinite(values).all():
            return _standardised(values / (np.abs(values).max() or 1))
        return _standard_ranks(np.where(np.isnan(values), -np.inf, values))


def _ranks_of_bins(binned: Binned) -> Floats:
    """A category's levels are in no meaningful order."""
    codes = binned.codes.astype(np.float32)
    codes[binned.level_slot >= 0] = binned.levels
    return _standard_ranks(codes).astype(np.float32)


def _standard_ranks(values: Floats) -> Floats:
    return _standardised(stats.rankdata(values, axis=-1))


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-12))


def associations(binned: Binned, kept: Integers) -> Floats:
    """Kept x all columns, from 0 to 1: the absolute rank correlation or, with a category, the correlation ratio."""
    is_category = binned.level_slot >= 0
    # A gap is no value, unless a column has little else to tell.
    has_gaps = binned.has_missing & ~is_category & (binned.n_bins > 2)
    is_present = ((binned.codes > 0) | ~has_gaps[:, np.newaxis]).astype(np.float32)
    ranks = _ranks_of_bins(binned)
    means = (ranks * is_present).sum(axis=1, keepdims=True) / np.maximum(is_present.sum(axis=1, keepdims=True), 1)
    ranks = (ranks - means) * is_present
    ranks /= np.maximum(ranks.std(axis=1, keepdims=True), 1e-12)

    shared_squares = (ranks[kept] ** 2 @ is_present.T) * (is_present[kept] @ ranks.T**2)
    result = np.abs(ranks[kept] @ ranks.T) / np.sqrt(np.maximum(shared_squares, 1e-12))
    result *= is_present[kept] @ is_present.T >= _SHARED_ROWS * is_present.sum(axis=1)
    for column in np.flatnonzero(is_category).tolist():
        result[:, column] = _correlation_ratio(binned.column(column)[0], ranks[kept])
    for place in np.flatnonzero(is_category[kept]):
        result[place] = _correlation_ratio(binned.column(kept[place])[0], ranks)
    return np.asarray(np.clip(result, 0, 1), np.float64)


def _correlation_ratio(levels: Integers, ranks: Floats) -> Floats:
    """Corrected for the number of levels, which would otherwise explain anything."""
    sizes = np.bincount(levels)
    explained = np.array([np.bincount(levels, row) ** 2 @ (1 / np.maximum(sizes, 1)) for row in ranks]) / len(levels)
    unexplained = (1 - explained) * (len(levels) - 1) / max(len(levels) - np.count_nonzero(sizes), 1)
    return np.asarray(np.sqrt(np.maximum(1 - unexplained, 0)))
