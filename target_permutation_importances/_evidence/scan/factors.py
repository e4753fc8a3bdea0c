"""What the pairs multiply: a column's centred ranks, and flags for the commonest levels of a category."""

from collections.abc import Iterable
from typing import cast

import numpy as np

from ..._data.binned import BINS, Binned
from ..._stats.contrasts import mid_ranks, standardised
from ..._utils.arrays import Array, Booleans, Floats, Integers
from ..._utils.jit import kernel
from .procedure import NO_PARTNER, Products
from .sums import Sheet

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
            sheet_masses, sheet_counts = cast(list[Array], by_bin)
            if sheet.width > BINS:
                order = np.argsort(-sheet_counts[0], kind="stable")
                codes = np.minimum(np.argsort(order), _MOST_LEVELS)
                self._commonest[int(sheet.columns[0])] = codes.astype(np.uint8)
                sheet_masses = np.bincount(codes, sheet_masses[0])[np.newaxis]
                sheet_counts = sheet_counts[:, order[: _MOST_LEVELS + 1]] * (np.arange(_MOST_LEVELS + 1) < _MOST_LEVELS)
            masses[sheet.columns, : sheet_masses.shape[1]] = sheet_masses
            counts[sheet.columns, : sheet_counts.shape[1]] = sheet_counts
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

    def codes(self, binned: Binned, columns: Integers, rows: slice = slice(None)) -> Integers:
        """Columns x rows of the codes that their factors look up."""
        codes = np.ascontiguousarray(binned.codes[:, rows][columns])
        for column, code_of_level in self._commonest.items():
            if (is_own := columns == column).any():
                codes[is_own] = code_of_level[binned.column(column)[0][rows]]
        return codes

    def values(
        self, binned: Binned, factors: Integers, rows: slice = slice(None), above: Booleans | None = None
    ) -> Floats:
        """Factors x rows, under the flags `above`."""
        codes, n_above = self.codes(binned, self.owners[factors], rows), 0 if above is None else len(above)
        values = np.empty((n_above + len(codes), codes.shape[1]), np.float32)
        if above is not None:
            values[:n_above] = above
        _look_up(self._tables[factors], codes, values[n_above:])
        return values

    def product_by_codes(self, first: int, second: int) -> Floats:
        """BINS x BINS, of two factors."""
        return np.outer(self._tables[first], self._tables[second])

    def best_by_column(
        self, kind: str, columns: Integers, scores: Floats, n_tests: float, partners: Integers | None = None
    ) -> Products:
        """Each column's best, from a score and a partner for each of the columns' factors."""
        owners = np.searchsorted(columns, self.owners[self.of(columns)])
        falling = np.argsort(-scores, kind="stable")
        places, firsts = np.unique(owners[falling], return_index=True)
        best, best_partners = np.zeros(len(columns)), np.full(len(columns), NO_PARTNER)
        best[places] = scores[falling[firsts]]
        if partners is not None:
            best_partners[places] = partners[falling[firsts]]
        return Products(kind, best, n_tests, best_partners)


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
