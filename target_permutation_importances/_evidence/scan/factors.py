"""What the pairs multiply: a column's centred ranks, and flags for the commonest levels of a category."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from ..._data.binned import BINS, Binned
from ..._stats.contrasts import mid_ranks, standardised
from ..._utils.arrays import Array, Booleans, Floats, Integers
from ..._utils.jit import kernel
from ..._utils.threads import Spread
from .sums import Sheet, sheets_of

_MOST_LEVELS = 8  # Numbers with at most so many values may be the codes of a category, and get flags too.
_FEWEST_ROWS_OF_A_LEVEL = 10
_MOST_FLAGS = 1000


class Factors:
    """Each has mean 0 and variance 1 over the rows' mass, and is 0 for a missing value. It holds no rows."""

    def __init__(self, binned: Binned, sizes: Iterable[tuple[Sheet, Floats, Floats]]) -> None:
        """`sizes` has each sheet, with columns x bins of its mass and of its number of rows."""
        self._n_columns = len(binned.n_bins)
        masses, counts = np.zeros((2, self._n_columns, BINS))
        self._commonest: dict[int, Integers] = {}  # A code by level, for columns with too many for `binned.codes`
        for sheet, *by_bin in sizes:
            own_masses, own_counts = cast(list[Array], by_bin)
            if sheet.width > BINS:
                order = np.argsort(-own_counts[0], kind="stable")
                codes = np.minimum(np.argsort(order), _MOST_LEVELS)
                self._commonest[int(sheet.columns[0])] = codes.astype(np.uint8)
                own_masses = np.bincount(codes, own_masses[0])[np.newaxis]
                own_counts = own_counts[:, order[: _MOST_LEVELS + 1]] * (np.arange(_MOST_LEVELS + 1) < _MOST_LEVELS)
            masses[sheet.columns, : own_masses.shape[1]] = own_masses
            counts[sheet.columns, : own_counts.shape[1]] = own_counts
        masses /= masses[0].sum()
        masses[binned.has_missing, 0] = counts[binned.has_missing, 0] = 0

        is_category, n_values = binned.level_slot >= 0, np.count_nonzero(masses, axis=1)
        ranked = np.flatnonzero(~is_category & (n_values > 1))
        flagged, levels = _levels_to_flag(counts, is_category, n_values)
        self.owners: Integers = np.r_[ranked, flagged]
        self.is_flag: Booleans = np.arange(len(self.owners)) >= len(ranked)
        values = np.vstack([mid_ranks(masses[ranked]), np.eye(BINS)[levels]])
        self._tables = standardised(values, masses[self.owners], masses[self.owners]).astype(np.float32)

    def of(self, columns: Integers) -> Integers:
        """The columns' factors, in their order."""
        place = np.full(self._n_columns, -1)
        place[columns] = np.arange(len(columns))
        factors = np.flatnonzero(place[self.owners] >= 0)
        return np.asarray(factors[np.argsort(place[self.owners[factors]], kind="stable")])

    def values(self, binned: Binned, factors: Integers, rows: slice = slice(None)) -> Floats:
        """Factors x rows."""
        codes = np.ascontiguousarray(binned.codes[:, rows][self.owners[factors]])
        for column, code_of_level in self._commonest.items():
            codes[self.owners[factors] == column] = code_of_level[binned.column(column)[0][rows]]
        values = np.empty(codes.shape, np.float32)
        _look_up(self._tables[factors], codes, values)
        return values

    def product_by_codes(self, pair: Integers) -> Floats | None:
        """BINS x BINS, of two factors. `None` if a column has too many levels for such codes."""
        has_many_levels = any(column in self._commonest for column in self.owners[pair].tolist())
        return None if has_many_levels else np.outer(*self._tables[pair])


def factors_of(binned: Binned, mass: Floats, spread: Spread) -> Factors:
    per_row = [mass, np.ones(len(mass), np.float32)]
    sums = ((sheet, sheet.sum_by_bin(per_row, spread)) for sheet in sheets_of(binned))
    return Factors(binned, ((sheet, own[0], own[1]) for sheet, own in sums))


@kernel
def _look_up(tables: Floats, codes: Integers, values: Floats) -> None:
    for factor in range(len(codes)):
        for row in range(codes.shape[1]):
            values[factor, row] = tables[factor, codes[factor, row]]


def _levels_to_flag(counts: Floats, is_category: Booleans, n_values: Integers) -> tuple[Integers, Integers]:
    """Columns and their levels. Where there are too many, categories come before numbers."""
    columns = np.r_[
        np.flatnonzero(is_category), np.flatnonzero(~is_category & (n_values > 2) & (n_values <= _MOST_LEVELS))
    ]
    commonest = np.argsort(-counts[columns], axis=1, kind="stable")[:, :_MOST_LEVELS]
    places, ranks = np.nonzero(np.take_along_axis(counts[columns], commonest, axis=1) >= _FEWEST_ROWS_OF_A_LEVEL)
    return columns[places][:_MOST_FLAGS], commonest[places, ranks][:_MOST_FLAGS]
