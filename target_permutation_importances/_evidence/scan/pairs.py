"""Columns that matter only together: products of factors, scored by matrix multiplication.

One cheap sum of every product finds candidates, and the full test judges those. All products count as tried, so passing
over some raises no error rate.

A product's sum with the residual is divided by the largest of its own deviation and those under shuffles of the
residual or of either factor, which makes the normal tail safe for rare values. Each dimension of the residual is a
test of its own: inside a region they are correlated, so their squares do not add up to a chi-squared.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from ..._data.sharded.shards import Shard
from ..._stats import log_p
from ..._utils.arrays import Booleans, Floats, Integers
from .factors import Factors
from .procedure import Products
from .regions import Corner, Regions
from .residuals import Residual, Residuals, Scaling
from .targets import Errors

MOST_COLUMNS_FOR_ALL_PAIRS = 3000
ROUNDING = 1e-6  # A smaller variance is none: that of one row is 1.
_MOST_DIMENSIONS = 4
_MOST_FOUND_PARTNERS = 30
_MOST_PRODUCTS = 2e10  # Rows x factors². Beyond it, the candidates come from every second row, or third, and so on.
_FEWEST_ROWS_KEPT = 5000
_PRODUCTS_PER_ROW = 20_000  # So many cost little beside reading the row, however many rows there are.
_VALUES_PER_CHUNK, _FEWEST_ROWS_PER_CHUNK = 120_000, 512
_ROWS_FOR_VARIANCES = 4096
_MOST_CANDIDATES, _MOST_CANDIDATES_OF_SOME_ROWS = 200, 40  # On some of the rows, noise fills any list.
_HOPELESS = 0.2  # A product whose p-value, times the number of its kind, is above this could not count.


def stacked(residuals: list[Residual]) -> Residual:
    """The first few dimensions of several residuals as one."""
    return residuals[0]._replace(values=np.vstack([residual.values for residual in residuals])[:_MOST_DIMENSIONS])


@dataclass(frozen=True, kw_only=True)
class _ProductSums:
    """What a shard sums: the regions' flags and then the partners, times the tested factors."""

    factors: Factors
    scalings: dict[int, Scaling]
    regions: Regions | None
    partners: Integers
    tested: Integers

    def totals(self, step: int, shard: Shard, errors: list[Errors], fitted: list[Floats]) -> Floats:
        """Dimensions x left x right, over every `step`th row."""
        values, flags = self.residual(errors).values, self.flags(shard, fitted)
        n_tested = len(self.tested)
        n_left = len(flags) + len(self.partners)
        # The products of the tested factors with one another are symmetric, so each stripe starts at the diagonal.
        is_symmetric = np.array_equal(self.partners[-n_tested:], self.tested)
        n_before = n_left - n_tested if is_symmetric else n_left
        height = _stripe_height(n_tested) if is_symmetric else n_left
        totals = np.zeros((len(values), n_left, n_tested), np.float32)
        for rows in self._chunks(shard.n_rows, step):
            left = self.factors.values(shard.dense, self.partners, rows, above=flags[:, rows])
            right = left[-n_tested:] if is_symmetric else self.factors.values(shard.dense, self.tested, rows)
            for total, dimension in zip(totals, values[:, rows], strict=True):
                weighted = right * dimension
                for top in range(0, n_left, height):
                    first = max(top - n_before, 0)
                    total[top : top + height, first:] += left[top : top + height] @ weighted[first:].T
        if is_symmetric:
            totals[:, n_before:] = np.triu(totals[:, n_before:]) + np.triu(totals[:, n_before:], 1).transpose(0, 2, 1)
        return totals

    def all_sums(self, shard: Shard, errors: list[Errors], fitted: list[Floats]) -> Floats:
        residual, flags = self.residual(errors), self.flags(shard, fitted)
        sums = np.zeros((1 + 2 * len(residual.values), len(flags) + len(self.partners) + 1, len(self.tested) + 1))
        for rows in self._chunks(shard.n_rows, 1):
            left = with_ones(flags[:, rows], self.factors.values(shard.dense, self.partners, rows))
            right = with_ones(self.factors.values(shard.dense, self.tested, rows))
            sums += product_sums(left, right, residual.values[:, rows], residual.variance[rows])
        return sums

    def residual(self, errors: list[Errors]) -> Residual:
        return stacked([scaling(errors[number]) for number, scaling in self.scalings.items()])

    def flags(self, shard: Shard, fitted: list[Floats]) -> Booleans:
        if self.regions is None:
            return np.empty((0, shard.n_rows), bool)
        return self.regions.flags(shard.dense, _main_dimensions(fitted, self.scalings))

    def _chunks(self, n_rows: int, step: int) -> list[slice]:
        span = step * max(_VALUES_PER_CHUNK // max(len(self.partners), len(self.tested)), _FEWEST_ROWS_PER_CHUNK)
        return [slice(start, start + span, step) for start in range(0, n_rows, span)]


def _stripe_height(n_factors: int) -> int:
    """BLAS multiplies small matrices without first copying them, and large ones best in tall stripes."""
    return 8 if n_factors <= 128 else n_factors // 4


def _main_dimensions(fitted: list[Floats], scalings: dict[int, Scaling]) -> Floats:
    return np.vstack([fitted[number] for number in scalings])[:_MOST_DIMENSIONS]


class PairSearch:
    """One search, for some columns that are not in the fit."""

    def __init__(
        self, residuals: Residuals, factors: Factors, columns: Integers, corner: Corner | None, *, has_regions: bool
    ) -> None:
        self._residuals, self._factors, self._columns = residuals, factors, columns
        self._sample, scalings = residuals.table.fit_sample, residuals.main_scalings
        fitted = residuals.fitted_in(self._sample)
        regions = Regions.of(_main_dimensions(fitted, scalings), corner) if has_regions else None
        self._tested = tested = factors.of(columns)
        self._sums = _ProductSums(factors=factors, scalings=scalings, regions=regions, partners=tested, tested=tested)
        self._flags = self._sums.flags(self._sample, fitted)
        self.in_sample = self._sums.residual(residuals.errors_in(self._sample))

    def __call__(self, found: Integers) -> list[Products]:
        """`found` has the columns of the fit, strongest first."""
        factors, tested, n_regions = self._factors, self._tested, len(self._flags)
        known = factors.of(found)
        n_strongest = np.isin(factors.owners[known], found[:_MOST_FOUND_PARTNERS]).sum()
        tries_all = len(self._sample.binned.n_bins) <= MOST_COLUMNS_FOR_ALL_PAIRS
        partners = np.r_[known, tested] if tries_all else known[:n_strongest]
        if len(partners) + n_regions == 0:
            return []
        squares = self._squares(partners)
        kinds = [self._best("regions", squares[:n_regions], None, squares[:n_regions].size)]

        is_pair = factors.owners[partners, np.newaxis] != factors.owners[tested]
        is_strongest = (np.arange(len(partners)) < n_strongest)[:, np.newaxis]
        has_flag = factors.is_flag[partners, np.newaxis] | factors.is_flag[tested]
        # A product of two tested factors is in the matrix twice.
        times_counted = np.where(np.isin(partners, tested), 0.5, 1)
        members = {"found": is_strongest, "any": ~is_strongest & ~has_flag, "levels": ~is_strongest & has_flag}
        for kind, is_member in members.items():
            is_counted = is_pair & is_member
            n_tests = float(np.count_nonzero(is_counted, axis=1) @ times_counted)
            kinds.append(self._best(kind, squares[n_regions:] * is_counted, factors.owners[partners], n_tests))
        return [kind for kind in kinds if kind is not None]

    def _best(self, kind: str, squares: Floats, partners: Integers | None, n_tests: float) -> Products | None:
        """From partners x tested factors."""
        if n_tests == 0:
            return None
        scores = log_p.exactly_of_chi_squared(squares.max(axis=0), 1)
        best_partners = None if partners is None else partners[squares.argmax(axis=0)]
        n_tests *= len(self.in_sample.values)
        return self._factors.best_by_column(kind, self._columns, scores, n_tests, best_partners)

    def _squares(self, partners: Integers) -> Floats:
        """(Regions, then partners) x tested factors, in the best dimension. A hopeless product has 0."""
        table, n_regions = self._residuals.table, len(self._flags)
        sums, per_shard = replace(self._sums, partners=partners), (self._residuals.errors, self._residuals.fitted)
        n_products = (n_regions + len(partners)) * len(self._tested)
        step = math.ceil(table.n_rows / max(_MOST_PRODUCTS / n_products, _FEWEST_ROWS_KEPT))
        step = min(step, math.ceil(n_products / _PRODUCTS_PER_ROW))
        totals = table.shards.total(partial(sums.totals, step), *per_shard, activity="Searching for pairs")
        as_on_all_rows = np.square(totals).max(axis=0) * np.float32(step**2 / table.n_rows)
        most = _MOST_CANDIDATES if step == 1 else _MOST_CANDIDATES_OF_SOME_ROWS
        left, right = self._candidates(as_on_all_rows, partners, most)

        squares = np.zeros(totals.shape[1:], np.float32)
        if len(right):
            rows = np.union1d(left, np.arange(n_regions)).astype(np.int64)
            chosen = replace(sums, partners=partners[rows[n_regions:] - n_regions], tested=self._tested[right])
            confirmed = table.shards.total(chosen.all_sums, *per_shard, activity="Confirming pairs")
            squares[rows[:, np.newaxis], right] = studentised(confirmed).max(axis=0)
        return squares

    def _candidates(self, squares: Floats, partners: Integers, most: int) -> tuple[Integers, Integers]:
        """The rows and the columns of the most hopeful products, from their squared sums per row."""
        owners, tested, n_regions = self._factors.owners, self._tested, len(self._flags)
        rows = slice(None, None, self._sample.n_rows // _ROWS_FOR_VARIANCES + 1)
        weights = self.in_sample.variance[rows] / self.in_sample.variance[rows].sum()
        is_open = np.r_[np.zeros(n_regions, bool), np.isin(partners, tested)]
        bars = special.chdtri(1, _HOPELESS / (np.where(is_open, is_open.sum() / 2, 1) * len(tested)))
        # A product varies no less than if its factors were independent, and most fail even by that measure.
        least = np.r_[np.maximum(self._flags[:, rows] @ weights, 1e-4), np.ones(len(partners))]
        is_hopeful = squares > (bars * least)[:, np.newaxis]
        is_hopeful[n_regions:] &= owners[partners, np.newaxis] != owners[tested]
        left, right = np.flatnonzero(is_hopeful.any(axis=1)), np.flatnonzero(is_hopeful.any(axis=0))

        binned, flags = self._sample.dense, self._flags[left[left < n_regions]][:, rows]
        of_left = self._factors.values(binned, partners[left[left >= n_regions] - n_regions], rows, above=flags)
        variances = (of_left**2 * weights) @ (self._factors.values(binned, tested[right], rows) ** 2).T
        margins = squares[np.ix_(left, right)] / np.maximum(variances, least[left, np.newaxis]) - bars[left, np.newaxis]
        hopeful = np.flatnonzero((margins > 0) & is_hopeful[np.ix_(left, right)])
        best = np.unravel_index(hopeful[np.argsort(-margins.ravel()[hopeful], kind="stable")[:most]], margins.shape)
        return np.unique(left[best[0]]), np.unique(right[best[1]])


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
    expected, totals, observed = sums[0], sums[1::2], sums[2::2]
    whole = max(expected[-1, -1], 1e-30)
    variances = np.maximum(observed, expected * (observed[:, -1:, -1:] / whole))
    # A nearly constant factor makes the product a small copy of the other, whose effect it would else borrow.
    np.maximum(variances, observed[:, :, -1:] * (expected[-1:] / whole), out=variances)
    np.maximum(variances, observed[:, -1:] * (expected[:, -1:] / whole), out=variances)
    return np.asarray((totals**2 / np.maximum(variances, ROUNDING))[:, :-1, :-1])
