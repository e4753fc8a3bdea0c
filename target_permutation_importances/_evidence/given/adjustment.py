"""What taking out the fit's terms does to the sums of a column's bins: their covariance, and that of the null's.

The errors have no part along the terms, so the sums themselves need no change. Their covariance follows from the cross
products of the bins' flags with the terms, which add up over shards.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard, Shards
from ..._utils.arrays import Floats, Integers
from ..scan.residuals import Residual, Residuals, Scaling
from ..scan.sums import Sheet, sheets_of_shard
from ..scan.targets import Errors
from .basis import Basis, CrossProducts
from .terms import Rows, Term

_VALUES_PER_PASS = 2**23


class Guard(NamedTuple):
    series: Shards[Floats]  # As `Neighbours.errors_around` gives them
    patterned: Integers  # Columns
    is_curved: bool


class AdjustedSums(NamedTuple):
    """Of some columns against one target, on the scale of its residual. A column of many levels has no covariances."""

    expected: Floats | None  # Columns x bins x bins, like the next: the covariance that the fit expects
    observed: Floats | None  # The one that the errors show
    missed: Floats | None  # With a guard: 2 x columns x bins of the sums of its series
    missed_deviation: float  # Of what they predict, as a share of that of the errors
    guard: Guard | None


class Adjustment:
    """The state of a fit on given columns, as the scan and the effects need it."""

    def __init__(self, residuals: Residuals, terms: list[Term], rotation: Floats, guard: Guard | None = None) -> None:
        self.residuals, self.terms, self._guard = residuals, terms, guard
        self.basis_of = partial(Basis, terms, rotation)
        # So many columns' cross products are held at once.
        self.most_columns = max(_VALUES_PER_PASS // (BINS * (len(terms) + BINS) * (1 + 2 * len(residuals.targets))), 16)

    def basis_in(self, sample: Shard) -> Basis:
        weights = self.residuals.errors_in(sample)[0].weights
        return self.basis_of(sample, weights, alone=sample.n_rows < self.residuals.table.n_rows)

    def of_columns(self, sheet_number: int, columns: Integers, skews: dict[int, float]) -> dict[int, AdjustedSums]:
        """By the target's number, for those that `skews` has, in one pass over all rows."""
        sheet_of = partial(_sheet_of, sheet_number, columns)
        residuals = self.residuals
        table, scalings = residuals.table, {number: residuals.scalings[number] for number in skews}
        work = partial(_sums, self.basis_of, sheet_of, scalings, skews)
        beside = [] if self._guard is None else [self._guard.series]
        products, n_taken, squares = table.shards.total(work, residuals.errors, *beside, activity="Adjusting")
        adjusted = {}
        for place, number in enumerate(scalings):
            steps = slice(2 * place, 2 * place + 2)
            deviation = float(np.sqrt(squares[2 * place] / table.n_rows)) if beside else 0
            if not isinstance(products, CrossProducts):
                adjusted[number] = AdjustedSums(None, None, products[steps] if beside else None, deviation, self._guard)
                continue
            adjusted[number] = AdjustedSums(
                expected=products.covariance(1 + 2 * place) * (table.n_rows / (table.n_rows - n_taken)),
                observed=products.covariance(2 + 2 * place),
                missed=products.beyond_terms(steps) if beside else None,
                missed_deviation=deviation,
                guard=self._guard,
            )
        return adjusted


def covariance_of_draws(basis: Basis, sheet: Sheet, residual: Residual) -> Floats:
    """Columns x bins x bins, of the sums of null draws in the rows of this basis."""
    products = basis.sums(sheet, [residual.variance], np.empty((0, len(residual.variance)), np.float32))
    return np.asarray(products.covariance(1) / (1 - basis.leverage.mean()))


def _sheet_of(number: int, columns: Integers, shard: Shard) -> Sheet:
    return sheets_of_shard(shard)[number].only(columns)


def _sums(
    basis_of: Callable[[Shard, Floats], Basis],
    sheet_of: Callable[[Shard], Sheet],
    scalings: dict[int, Scaling],
    skews: dict[int, float],
    shard: Shard,
    errors: list[Errors],
    predicted: Floats | None = None,
) -> list[Any]:
    sheet, weights = sheet_of(shard), errors[0].weights
    missed: Floats = np.empty((0, shard.n_rows), np.float32)
    if predicted is not None:
        missed = np.vstack([predicted[:, number] * scaling.whitening[0, 0] for number, scaling in scalings.items()])
        missed = Rows(shard).without_strata(missed, weights) * weights
    squares = np.square(missed).sum(axis=1, dtype=np.float64)
    if sheet.width > BINS:
        return [sheet.sum_by_bin(list(missed)) if len(missed) else 0, 0, squares]
    basis, variances = basis_of(shard, weights), []
    for number, scaling in scalings.items():
        residual = scaling(errors[number])
        values = residual.values[0]
        variances += [residual.variance, values * (values - skews[number]) / (1 - basis.leverage)]
    return [basis.sums(sheet, variances, missed), float(basis.leverage.sum(dtype=np.float64)), squares]
