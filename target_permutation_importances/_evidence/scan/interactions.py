"""One search for columns that matter only with others, and how what it finds enters the fit.

Pairs are summed over all rows. Triples and trends inside cells see only the sample.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard
from ..._data.strata import centred
from ..._stats import log_p
from ..._utils.arrays import Floats, Integers
from . import regions
from .factors import Factors
from .fit import AdditiveFit
from .pairs import ROUNDING, PairSearch, product_sums, stacked, studentised, with_ones
from .procedure import NO_PARTNER, Products
from .residuals import Residual
from .sums import sheets_of
from .totals import Totals

_MOST_PAIRS_FITTED = 10
_MOST_COLUMNS_FOR_TRIPLES = 20
_MOST_ROWS_FOR_TRIPLES, _MOST_ROWS_FOR_CELLS = 10_000, 30_000
_VALUES_PER_CHUNK = 2**19


@dataclass(frozen=True)
class _PairCells:
    """A code for each combination of the codes that two columns' factors use."""

    factors: Factors
    first: int
    second: int

    def __call__(self, shard: Shard) -> Integers:
        first, second = self.factors.codes(shard.dense, np.array([self.first, self.second]))
        return np.asarray(first.astype(np.intp) * BINS + second)


class InteractionSearch:
    """It is made before anything is fitted. `totals` are of all columns."""

    def __init__(self, fit: AdditiveFit, totals: Totals) -> None:
        self._fit, first = fit, fit.residuals()
        self._sample = first.table.fit_sample
        self._binned = self._sample.dense
        in_sample = first.in_sample(self._sample)
        self._target = stacked([in_sample[number] for number in first.main_scalings])
        self._corner: regions.Corner | None = None
        # A bin's variance is in units of an average row's, and stands in for its number of rows.
        by_sheet = zip(sheets_of(self._binned), totals.by_sheet, strict=True)
        self._factors = Factors(self._binned, [(sheet, sums.mass, sums.variance) for sheet, sums in by_sheet])

    def __call__(self, columns: Integers, found: Integers) -> list[Products]:
        """For the columns that are not in the fit. `found` has those that are, strongest first."""
        residuals, factors = self._fit.residuals(), self._factors
        if not residuals.main_scalings or len(factors.of(columns)) == 0:
            return []
        pairs = PairSearch(residuals, factors, columns, self._corner, has_regions=len(found) > 0)
        # The cells are tried against the target itself: the fit also explains away the relatives of its own columns.
        partitions = regions.partitions(self._binned, self._ranked(found))
        return [
            *pairs(found),
            *triples(factors, self._sample, columns, pairs.in_sample),
            *trends_in_cells(factors, self._sample, columns, self._target, partitions),
        ]

    def fit_corner(self, found: Integers) -> None:
        self._corner = regions.best_corner(self._binned, self._ranked(found), self._target.values[0])
        if self._corner is not None:
            first, second, is_inside = self._corner
            self._fit.main_fits[0].add_term(_PairCells(self._factors, first, second), is_inside)

    def fit_products(self, columns: Integers, partners: Integers) -> None:
        pairs = np.column_stack([columns, partners])[partners != NO_PARTNER][:_MOST_PAIRS_FITTED].tolist()
        for fit, pair in itertools.product(self._fit.main_fits, pairs):
            firsts, seconds = (self._factors.of(np.array([column])) for column in pair)
            if len(firsts) == 0 or len(seconds) == 0:  # A member of a block may have no factor.
                continue
            left, right = (self._factors.values(self._binned, factors) for factors in (firsts, seconds))
            strengths = sum(((left * dimension) @ right.T) ** 2 for dimension in fit.errors.values)
            first, second = np.unravel_index(np.argmax(strengths), (len(left), len(right)))
            fit.add_term(
                _PairCells(self._factors, *pair), self._factors.product_by_codes(firsts[first], seconds[second])
            )

    def _ranked(self, columns: Integers) -> Integers:
        return np.asarray(columns[self._binned.level_slot[columns] < 0])


def trends_in_cells(
    factors: Factors, sample: Shard, columns: Integers, residual: Residual, partitions: list[Integers]
) -> list[Products]:
    """A column's trends inside cells that share no rows are independent, so their squares do add up."""
    if not partitions:
        return []
    tested, rows = factors.of(columns), slice(None, None, math.ceil(sample.n_rows / _MOST_ROWS_FOR_CELLS))
    values, mass, variance = (
        residual.values[:, rows],
        np.maximum(residual.weights[rows], 1e-30),
        residual.variance[rows],
    )
    cells = [_cells_of(codes[rows], values, mass, variance) for codes in partitions]
    log_p_values = []
    for part in np.array_split(tested, math.ceil(len(tested) * len(mass) / _VALUES_PER_CHUNK)):
        trends = factors.values(sample.dense, part, rows).T.copy()
        squares = [np.sum([_squared_trends(trends, cell) for cell in partition], axis=0) for partition in cells]
        by_partition = zip(squares, map(len, cells), strict=True)
        log_p_values.append([log_p.exactly_of_chi_squared(square.max(axis=0), size) for square, size in by_partition])
    n_tests = len(partitions) * len(tested) * len(values)
    return [factors.best_by_column("cells", columns, np.hstack(log_p_values).max(axis=0), n_tests)]


class _Cell(NamedTuple):
    rows: Integers
    errors: Floats  # Dimensions x rows, around the cell's own level
    weights: Floats  # The mass, the variance, and each dimension's squared errors


def _cells_of(codes: Integers, values: Floats, mass: Floats, variance: Floats) -> list[_Cell]:
    errors = (centred(values / mass, mass, codes) * mass).astype(np.float32)
    weights = np.vstack([mass, variance, errors * errors], dtype=np.float32)
    by_cell = (np.flatnonzero(codes == code) for code in np.flatnonzero(np.bincount(codes)))
    return [_Cell(rows, errors.take(rows, axis=1), weights.take(rows, axis=1)) for rows in by_cell]


def _squared_trends(trends: Floats, cell: _Cell) -> Floats:
    """Dimensions x factors, from rows x factors."""
    inside, sizes = trends.take(cell.rows, axis=0), cell.weights.sum(axis=1, keepdims=True, dtype=np.float64)
    totals, firsts = cell.errors @ inside, cell.weights @ inside
    seconds = cell.weights @ np.square(inside, out=inside)
    means = firsts[0] / sizes[0]
    spreads = seconds - 2 * means * firsts + means * means * sizes  # Around the cell's own mean
    variances = np.maximum(spreads[2:], spreads[1] * sizes[2:] / np.maximum(sizes[1], 1e-30))
    # The second term is what rounding leaves where a factor is constant in the cell.
    return np.asarray(totals**2 / (variances + 1e-4 * seconds[2:] + ROUNDING))


def triples(factors: Factors, sample: Shard, columns: Integers, residual: Residual) -> list[Products]:
    """For each of a few columns, its best product with two others."""
    tested = factors.of(columns)
    is_ranked = ~factors.is_flag[tested]
    n_ranked = int(is_ranked.sum())
    if not 3 <= n_ranked <= _MOST_COLUMNS_FOR_TRIPLES:
        return []
    rows = slice(None, None, math.ceil(sample.n_rows / _MOST_ROWS_FOR_TRIPLES))
    ranks, values = factors.values(sample.dense, tested[is_ranked], rows), residual.values[:, rows]
    first, second = np.triu_indices(n_ranked, 1)
    # Without its straight-line part. Else two correlated noise columns would borrow the effect of a third.
    design = np.vstack([np.ones(ranks.shape[1], np.float32), ranks])
    weighted = design * residual.mass[rows]
    values = values - values @ design.T @ np.linalg.pinv(weighted @ design.T, rcond=1e-5) @ weighted
    sums = product_sums(with_ones(ranks[first] * ranks[second]), with_ones(ranks), values, residual.variance[rows])
    squares = studentised(sums).max(axis=0)
    squares[np.arange(len(first)), first] = squares[np.arange(len(first)), second] = 0
    scores = np.zeros(len(tested))
    scores[is_ranked] = log_p.exactly_of_chi_squared(squares.max(axis=0), 1)
    return [factors.best_by_column("triples", columns, scores, math.comb(n_ranked, 3) * len(values))]
