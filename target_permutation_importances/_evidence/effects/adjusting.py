"""A column's effect with the given columns held fixed: the errors regressed on what the fit leaves of its bins."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard
from ..._utils.arrays import Floats, Integers
from ..given.adjustment import Adjustment
from ..given.basis import Basis, CrossProducts
from ..scan.sums import Sheet
from ..scan.targets import Errors
from .effect import Effect


class FineBins(NamedTuple):
    """Bins of one column, at most BINS, that are fitted and then averaged into the readable ones."""

    codes: Callable[[Shard], Integers]
    readable: Integers  # Of each fine bin
    values: Floats | None  # The column's real values in the table's even sample, if it has an order


class _Estimator(NamedTuple):
    """How one column's effects follow from the errors. Each table has a value for each fine bin."""

    codes: Callable[[Shard], Integers]
    slopes: Floats  # Fine bins x terms: what the terms explain of each bin's flag
    weighing: Floats  # Readable bins x tables, whose sums with the errors are the effects
    fitted: Floats  # Targets x tables of the fitted effects

    def scatter(self, basis: Basis, errors: list[Errors]) -> Floats:
        """Targets x readable x readable bins: the sandwich's covariance in these rows."""
        tables = np.vstack([self.weighing, self.fitted]).astype(np.float32)
        by_row = basis.without_strata(np.take(tables, self.codes(basis.shard), axis=1))
        by_row -= (tables @ self.slopes).astype(np.float32) @ basis.values
        weighing, fitted = np.split(by_row, [len(self.weighing)])
        left = np.vstack([own.values for own in errors]) - basis.weights * fitted
        return np.array([(weighing * (values * values / (1 - basis.leverage))) @ weighing.T for values in left], float)


def adjust_effects(
    effects: list[Effect], bins: list[FineBins], adjustment: Adjustment, units: Floats, *, is_ratio: bool
) -> list[Effect]:
    """`units` turns each target's errors per unit of weight into the scale of its effects."""
    residuals, shards = adjustment.residuals, adjustment.residuals.table.shards
    in_sample = adjustment.basis_in(residuals.table.even_sample())
    adjusted = []
    for first in range(0, len(effects), adjustment.most_columns):
        batch = slice(first, first + adjustment.most_columns)
        work = partial(_cross_products, adjustment.basis_of, [fine.codes for fine in bins[batch]])
        products = shards.total(work, residuals.errors)
        estimators, shifts = [], []
        for place, (fine, covariance) in enumerate(zip(bins[batch], products.covariance(0), strict=True)):
            weights, sums = products.series_by_bin[0, place], products.series_by_bin[1:, place]
            solver = _solver(covariance, weights, fine, in_sample)
            weighing = _averaging(weights, fine.readable, len(effects[first + place].rows)) @ solver
            estimators.append(_Estimator(fine.codes, products.mixed[0, place], weighing, sums @ solver.T))
            shifts.append(sums @ weighing.T)
        scatters = shards.total(partial(_scatters, adjustment.basis_of, estimators), residuals.errors)
        # The overall level is an estimate too, and all bins share its error.
        of_level = np.array(residuals.variances) * residuals.table.n_rows / weights.sum() ** 2 * (not is_ratio)
        for effect, shift, scatter in zip(effects[batch], shifts, scatters, strict=True):
            covariances = (scatter + of_level[:, np.newaxis, np.newaxis]) * units[:, np.newaxis, np.newaxis] ** 2
            adjusted.append(replace(effect, shifts=units[:, np.newaxis] * shift, covariances=covariances))
    return adjusted


def _cross_products(
    basis_of: Callable[[Shard, Floats], Basis],
    codes: list[Callable[[Shard], Integers]],
    shard: Shard,
    errors: list[Errors],
) -> CrossProducts:
    """Its series are the weights, and then each target's errors."""
    sheet = Sheet.of_codes(np.array([of_column(shard) for of_column in codes], np.uint8), BINS)
    series = np.vstack([errors[0].weights, *(own.values for own in errors)])
    return basis_of(shard, errors[0].weights).sums(sheet, [], series)


def _scatters(
    basis_of: Callable[[Shard, Floats], Basis], estimators: list[_Estimator], shard: Shard, errors: list[Errors]
) -> list[Floats]:
    basis = basis_of(shard, errors[0].weights)
    return [estimator.scatter(basis, errors) for estimator in estimators]


def _solver(products: Floats, weights: Floats, fine: FineBins, basis: Basis) -> Floats:
    """The matrix that turns the bins' sums of errors into their effects.

    A column also varies inside its bins, and the fit credits that to the given columns that go with it. So the bins'
    effects are taken to go on inside them, at the slope that they have from bin to bin.
    """
    if fine.values is not None:
        codes, is_finite = fine.codes(basis.shard), np.isfinite(fine.values)
        values = np.where(is_finite, fine.values, 0) / float(np.abs(fine.values[is_finite]).max(initial=0) or 1)
        sizes = np.bincount(codes, basis.weights * is_finite, BINS)
        means = np.bincount(codes, basis.weights * values, BINS) / np.maximum(sizes, 1e-30)
        inside = basis.remove((values - means[codes]) * is_finite)
        leaks = np.bincount(codes, basis.weights * inside, BINS) * weights.sum() / basis.weights.sum(dtype=np.float64)
        distances = means - means @ sizes / max(sizes.sum(), 1e-30)
        products = products + np.outer(leaks, sizes * distances / max(float(sizes @ distances**2), 1e-30))
    scales = (weights > 0) / np.sqrt(np.maximum(weights, 1e-30))
    left, singular, right = np.linalg.svd(products * np.outer(scales, scales))
    inverse = (right.T * (singular > 1e-4) / np.maximum(singular, 1e-4)) @ left.T
    return np.asarray(inverse * np.outer(scales, scales))


def _averaging(weights: Floats, readable: Integers, n_readable: int) -> Floats:
    """Readable x fine bins: from the fine bins' effects to each readable bin's distance from the overall mean."""
    members = np.zeros((n_readable, BINS))
    members[readable, np.arange(len(readable))] = weights[: len(readable)]
    sizes = members.sum(axis=1, keepdims=True)
    return np.asarray((members / np.maximum(sizes, 1e-30) - weights / weights.sum()) * (sizes > 0))
