"""What the pairs multiply: a column's centred ranks, and flags for the commonest levels of a category."""

import numpy as np

from ..._data.binned import BINS, Binned
from ..._stats.contrasts import mid_ranks, standardised
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import Spread
from .sums import sheets_of

_MOST_LEVELS = 8  # Numbers with at most so many values may be the codes of a category, and get flags too.
_FEWEST_ROWS_OF_A_LEVEL = 10
_MOST_FLAGS = 1000


class Factors:
    """Each has mean 0 and variance 1 over the rows' mass, and is 0 for a missing value."""

    def __init__(self, binned: Binned, mass: Floats, spread: Spread) -> None:
        self._binned = binned
        n_columns = len(binned.n_bins)
        masses, counts = np.zeros((2, n_columns, BINS))
        self._commonest: dict[int, Integers] = {}  # Codes for the columns that have too many levels for `binned.codes`
        for sheet in sheets_of(binned):
            own_masses, own_counts = sheet.sum_by_bin([mass, np.ones(len(mass), np.float32)], spread)
            if sheet.width > BINS:
                order = np.argsort(-own_counts[0], kind="stable")
                codes = np.minimum(np.argsort(order), _MOST_LEVELS)
                self._commonest[int(sheet.columns[0])] = codes.astype(np.uint8)[sheet.codes]
                own_masses = np.bincount(codes, own_masses[0])[np.newaxis]
                own_counts = own_counts[:, order[: _MOST_LEVELS + 1]] * (np.arange(_MOST_LEVELS + 1) < _MOST_LEVELS)
            masses[sheet.columns, : own_masses.shape[1]] = own_masses
            counts[sheet.columns, : own_counts.shape[1]] = own_counts
        masses[binned.has_missing, 0] = counts[binned.has_missing, 0] = 0
        masses /= mass.sum(dtype=np.float64)

        is_category, n_values = binned.level_slot >= 0, np.count_nonzero(masses, axis=1)
        ranked = np.flatnonzero(~is_category & (n_values > 1))
        flagged, levels = _levels_to_flag(counts, is_category, n_values)
        self.owners: Integers = np.r_[ranked, flagged]
        self.is_flag: Booleans = np.arange(len(self.owners)) >= len(ranked)
        values = np.vstack([mid_ranks(masses[ranked]), np.eye(BINS)[levels]])
        self._tables = standardised(values, masses[self.owners], masses[self.owners]).astype(np.float32)

    def of(self, columns: Integers) -> Integers:
        """The columns' factors, in their order."""
        place = np.full(len(self._binned.n_bins), -1)
        place[columns] = np.arange(len(columns))
        factors = np.flatnonzero(place[self.owners] >= 0)
        return np.asarray(factors[np.argsort(place[self.owners[factors]], kind="stable")])

    def values(self, factors: Integers, rows: slice = slice(None)) -> Floats:
        """Factors x rows."""
        codes = self._binned.codes[:, rows][self.owners[factors]]
        for column, own in self._commonest.items():
            codes[self.owners[factors] == column] = own[rows]
        return np.asarray(np.take(self._tables, codes + (factors * BINS)[:, np.newaxis]))


def _levels_to_flag(counts: Floats, is_category: Booleans, n_values: Integers) -> tuple[Integers, Integers]:
    """Columns and their levels. Where there are too many, categories come before numbers."""
    columns = np.r_[
        np.flatnonzero(is_category), np.flatnonzero(~is_category & (n_values > 2) & (n_values <= _MOST_LEVELS))
    ]
    commonest = np.argsort(-counts[columns], axis=1, kind="stable")[:, :_MOST_LEVELS]
    places, ranks = np.nonzero(np.take_along_axis(counts[columns], commonest, axis=1) >= _FEWEST_ROWS_OF_A_LEVEL)
    return columns[places][:_MOST_FLAGS], commonest[places, ranks][:_MOST_FLAGS]
