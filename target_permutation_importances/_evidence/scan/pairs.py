"""Columns that matter only together: products of factors, scored by matrix multiplication.

A product's sum with the residual is divided by the largest of its own deviation and those under shuffles of the
residual or of either factor, which makes the normal tail safe for rare values. Each dimension of the residual is a
test of its own: inside a region they are correlated, so their squares do not add up to a chi-squared.
"""

import itertools
import math

import numpy as np

from ..._data.binned import Binned
from ..._data.strata import centred
from ..._stats import log_p
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import Spread
from .factors import Factors
from .procedure import NO_PARTNER, Products
from .targets import Residual

MOST_COLUMNS_FOR_ALL_PAIRS = 3000
MOST_DIMENSIONS = 4
_MOST_COLUMNS_FOR_TRIPLES = 20
_MOST_ROWS_FOR_TRIPLES, _MOST_ROWS_FOR_CELLS = 10_000, 30_000
_MOST_PRODUCTS = 2e10  # Rows x factors². Beyond it, the pairs see every second row, or third, and so on.
_FEWEST_ROWS_KEPT = 5000
_VALUES_PER_CHUNK = 2**20
_MOST_FOUND_PARTNERS = 30
_ROUNDING = 1e-6  # A smaller variance is none: that of one row is 1.


class PairSearch:
    """One search, for the columns that are not in the fit."""

    def __init__(
        self, factors: Factors, binned: Binned, columns: Integers, residuals: list[Residual], spread: Spread
    ) -> None:
        self._factors, self._binned, self._columns, self._spread = factors, binned, columns, spread
        self._tested = factors.of(columns)
        self._values = np.vstack([residual.values for residual in residuals])[:MOST_DIMENSIONS]
        self._mass, self._weights, self._variance = residuals[0].mass, residuals[0].weights, residuals[0].variance

    def __call__(self, found: Integers, regions: Booleans, *, tries_all: bool) -> list[Products]:
        """`found` has the columns of the fit, strongest first."""
        if len(self._tested) == 0:
            return []
        known = self._factors.of(found)
        n_strongest = np.isin(self._factors.owners[known], found[:_MOST_FOUND_PARTNERS]).sum()
        partners = np.r_[known, self._tested] if tries_all else known[:n_strongest]
        kinds = []
        if len(partners) + len(regions):
            squares = self._squares(partners, regions, self._values).max(axis=0)
            kinds.append(self._best("regions", squares[: len(regions)]))
            kinds += self._of_partners(squares[len(regions) :], partners, int(n_strongest))
        kinds.append(self._of_triples())
        return [kind for kind in kinds if kind is not None]

    def _of_partners(self, squares: Floats, partners: Integers, n_strongest: int) -> list[Products | None]:
        owners, is_flag = self._factors.owners, self._factors.is_flag
        is_pair = owners[partners, np.newaxis] != owners[self._tested]
        is_strongest = (np.arange(len(partners)) < n_strongest)[:, np.newaxis]
        has_flag = is_flag[partners, np.newaxis] | is_flag[self._tested]
        # A product of two tested factors is in the matrix twice.
        times_counted = np.where(np.isin(partners, self._tested), 0.5, 1)
        kinds = {"found": is_strongest, "any": ~is_strongest & ~has_flag, "levels": ~is_strongest & has_flag}
        return [
            self._best(
                kind,
                squares * (is_pair & is_member),
                owners[partners],
                n_tests=float(np.count_nonzero(is_pair & is_member, axis=1) @ times_counted),
            )
            for kind, is_member in kinds.items()
        ]

    def in_cells(self, partitions: list[Integers]) -> list[Products]:
        """A column's trends inside cells that share no rows are independent, so their squares do add up."""
        if len(self._tested) == 0 or not partitions:
            return []
        rows = slice(None, None, math.ceil(len(self._mass) / _MOST_ROWS_FOR_CELLS))
        values, mass, variance = self._values[:, rows], np.maximum(self._weights[rows], 1e-30), self._variance[rows]
        flags = [np.flatnonzero(np.bincount(cells[rows]))[:, np.newaxis] == cells[rows] for cells in partitions]
        errors = [centred(values / mass, mass, cells[rows]) * mass for cells in partitions]
        log_p_values = []
        for part in np.array_split(self._tested, math.ceil(len(self._tested) * len(mass) / _VALUES_PER_CHUNK)):
            factors = self._factors.values(self._binned, part, rows)
            powers = factors, factors * factors
            squares = [_cell_squares(powers, *own, mass, variance) for own in zip(flags, errors, strict=True)]
            log_p_values.append(
                [log_p.exactly_of_chi_squared(square, len(own)) for square, own in zip(squares, flags, strict=True)]
            )
        return [self._by_column("cells", np.hstack(log_p_values).max(axis=0), len(partitions) * len(self._tested))]

    def _of_triples(self) -> Products | None:
        is_ranked = ~self._factors.is_flag[self._tested]
        n_ranked = int(is_ranked.sum())
        if not 3 <= n_ranked <= _MOST_COLUMNS_FOR_TRIPLES:
            return None
        rows = slice(None, None, math.ceil(len(self._mass) / _MOST_ROWS_FOR_TRIPLES))
        ranks = self._factors.values(self._binned, self._tested[is_ranked], rows)
        squares = np.zeros((1, len(self._tested)))
        squares[0, is_ranked] = _triple_squares(ranks, self._values[:, rows], self._mass[rows], self._variance[rows])
        return self._best("triples", squares, n_tests=math.comb(n_ranked, 3))

    def _best(
        self, kind: str, squares: Floats, partners: Integers | None = None, *, n_tests: float | None = None
    ) -> Products | None:
        """From partners x tested factors."""
        n_tests = squares.size if n_tests is None else n_tests
        if n_tests == 0:
            return None
        best_partners = None if partners is None else partners[squares.argmax(axis=0)]
        return self._by_column(kind, log_p.exactly_of_chi_squared(squares.max(axis=0), 1), n_tests, best_partners)

    def _by_column(self, kind: str, scores: Floats, n_tests: float, partners: Integers | None = None) -> Products:
        """From a value for each tested factor, each column's best."""
        owners = np.searchsorted(self._columns, self._factors.owners[self._tested])
        falling = np.argsort(-scores, kind="stable")
        places, firsts = np.unique(owners[falling], return_index=True)
        best, best_partners = np.zeros(len(self._columns)), np.full(len(self._columns), NO_PARTNER)
        best[places] = scores[falling[firsts]]
        if partners is not None:
            best_partners[places] = partners[falling[firsts]]
        return Products(kind, best, n_tests * len(self._values), best_partners)

    def _squares(self, partners: Integers, regions: Booleans, values: Floats) -> Floats:
        """Dimensions x (regions, then partners) x tested factors."""
        tested, n_rows, n_partners = self._tested, values.shape[1], len(regions) + len(partners)
        step = step_between_rows(n_rows, n_partners * len(tested))
        means = values[:, ::step].sum(axis=1, keepdims=True, dtype=np.float64) / self._mass[::step].sum(
            dtype=np.float64
        )
        values = values - means.astype(np.float32) * self._mass
        span = step * max(_VALUES_PER_CHUNK // max(n_partners, len(tested)), 256)
        n_tasks = 1 if n_partners * len(tested) > _VALUES_PER_CHUNK else 8  # Each task holds sums of its own.
        ends_in_tested = np.array_equal(partners[-len(tested) :], tested)

        def add_up(starts: Integers) -> Floats:
            sums = np.zeros((1 + 2 * len(values), n_partners + 1, len(tested) + 1), np.float32)
            for start in starts:
                rows = slice(start, start + span, step)
                left = with_ones(regions[:, rows], self._factors.values(self._binned, partners, rows))
                right = (
                    left[-len(tested) - 1 :]
                    if ends_in_tested
                    else with_ones(self._factors.values(self._binned, tested, rows))
                )
                sums += product_sums(left, right, values[:, rows], self._variance[rows])
            return sums

        starts = np.arange(0, n_rows, span)
        return studentised(np.asarray(sum(self._spread(add_up, np.array_split(starts, min(n_tasks, len(starts)))))))


def step_between_rows(n_rows: int, n_pairs: int) -> int:
    return math.ceil(n_rows / max(_MOST_PRODUCTS / n_pairs, _FEWEST_ROWS_KEPT))


def best_product(factors: Factors, binned: Binned, pair: list[int], errors: Floats) -> Integers | None:
    """A factor of each column, whose product goes most with dimensions x rows of errors."""
    firsts, seconds = (factors.of(np.array([column])) for column in pair)
    if len(firsts) == 0 or len(seconds) == 0:  # A member of a block may have no factor.
        return None
    left, right = factors.values(binned, firsts), factors.values(binned, seconds)
    strengths = sum(((left * dimension) @ right.T) ** 2 for dimension in errors)
    row, column = np.unravel_index(np.argmax(strengths), (len(left), len(right)))
    return np.array([firsts[row], seconds[column]])


def _cell_squares(
    powers: tuple[Floats, Floats], flags: Booleans, errors: Floats, mass: Floats, variance: Floats
) -> Floats:
    """For each factor, the sum over cells x rows of flags of its squared trend there, in its best dimension.

    `powers` has the factors and their squares.
    """
    weights = np.vstack([mass, variance, errors * errors])[:, np.newaxis] * flags
    sizes = weights.sum(axis=2, keepdims=True, dtype=np.float64)
    flat = weights.reshape(-1, len(mass))
    firsts, seconds = ((flat @ power.T).reshape(*sizes.shape[:2], -1) for power in powers)
    means = firsts[0] / sizes[0]
    spreads = seconds - 2 * means * firsts + means * means * sizes  # Around each cell's own mean
    variances = np.maximum(spreads[2:], spreads[1] * sizes[2:] / np.maximum(sizes[1], 1e-30))
    totals = (errors[:, np.newaxis] * flags) @ powers[0].T
    # The second term is what rounding leaves where a factor is constant in a cell.
    return np.asarray((totals**2 / (variances + 1e-4 * seconds[2:] + _ROUNDING)).sum(axis=1).max(axis=0))


def with_ones(*factors: Floats | Booleans) -> Floats:
    """A last factor of ones, whose products give the sums of each other factor by itself."""
    return np.concatenate([*factors, np.ones((1, factors[0].shape[1]), np.float32)])


def product_sums(left: Floats, right: Floats, values: Floats, variance: Floats) -> Floats:
    """Sums over rows: the products' expected variance, then for each dimension products x residual, and its square."""
    left_squares, right_squares = left * left, (right * right).T
    sums = [(left_squares * variance) @ right_squares]
    for dimension in values:
        sums += [(left * dimension) @ right.T, (left_squares * dimension**2) @ right_squares]
    return np.array(sums)


def studentised(sums: Floats) -> Floats:
    """For each dimension, the squares of the products' sums over their variances, less the factors of ones."""
    expected, totals, own = sums[0], sums[1::2], sums[2::2]
    whole = max(expected[-1, -1], 1e-30)
    variances = np.maximum(own, expected * (own[:, -1:, -1:] / whole))
    # A nearly constant factor makes the product a small copy of the other, whose effect it would else borrow.
    np.maximum(variances, own[:, :, -1:] * (expected[-1:] / whole), out=variances)
    np.maximum(variances, own[:, -1:] * (expected[:, -1:] / whole), out=variances)
    return np.asarray((totals**2 / np.maximum(variances, _ROUNDING))[:, :-1, :-1])


def _triple_squares(ranks: Floats, values: Floats, mass: Floats, variance: Floats) -> Floats:
    """For each column, its best product with two others."""
    first, second = np.array(list(itertools.combinations(range(len(ranks)), 2))).T
    # Without its straight-line part. Else two correlated noise columns would borrow the effect of a third.
    design = np.vstack([np.ones(ranks.shape[1], np.float32), ranks])
    weighted = design * mass
    values = values - values @ design.T @ np.linalg.pinv(weighted @ design.T, rcond=1e-5) @ weighted
    sums = product_sums(with_ones(ranks[first] * ranks[second]), with_ones(ranks), values, variance)
    squares = studentised(sums).max(axis=0)
    squares[np.arange(len(first)), first] = squares[np.arange(len(first)), second] = 0
    return np.asarray(squares.max(axis=0))
