"""Explain the target by the columns that were found, so that weaker ones show in what is left.

The fit is made on a sample, and kept as tables that any shard can look up. It may be as rough or as overfitted as it
likes. So long as it sees no irrelevant column, it can cost power, but cannot raise the error rate.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable
from ..._data.sparse_binning import SparseBinned
from ..._stats.contrasts import smooth_contrasts
from ..._utils.arrays import Array, Floats, Integers
from ..given.adjustment import Adjustment
from ..given.terms import Term
from .residuals import Residuals, encode_all
from .targets import Errors, Target

MOST_COLUMNS_FITTED = 200
_NOTHING = 1e-30
_ROWS_FOR_QUANTILES = 10_000


class Fit(Protocol):
    """What explains the targets so far."""

    @property
    def for_effects(self) -> Adjustment | None:
        """With given columns: their fit alone."""

    def residuals(self) -> Residuals: ...

    def adjustment(self) -> Adjustment | None:
        """What the fit does to the variances of the columns' sums, if anything."""

    def spare_terms(self) -> list[Term]:
        """Curves and products of the given columns, which a sharper test may yet need."""

    def add_columns(self, entering: Integers, found: Integers) -> None:
        """`found` has all columns of the fit, the entering ones too, strongest first."""

    def squared_errors(self) -> list[float]:
        """For each target that is no tail. Only their ratios to earlier ones have a meaning."""


class CellCoder(Protocol):
    """Something that gives each row a code, such as a column or a pair of them."""

    def __call__(self, shard: Shard) -> Integers: ...


@dataclass(frozen=True)
class ColumnCells:
    position: int

    def __call__(self, shard: Shard) -> Integers:
        return shard.binned.column(self.position)[0]


@dataclass(frozen=True)
class Formula:
    """An additive fit to one target."""

    n_dimensions: int
    tables: dict[CellCoder, Floats]  # Dimensions x cells
    links: tuple[tuple[Floats, Floats], ...] = ()  # Per dimension: edges of the fitted value, and a step between each

    def __call__(self, shard: Shard) -> Floats:
        fitted = np.zeros((self.n_dimensions, shard.n_rows), np.float32)
        for cells, table in self.tables.items():
            fitted += np.take(table, cells(shard), axis=1)
        return self.linked(fitted)

    def linked(self, fitted: Floats) -> Floats:
        """The sum of the tables, bent by the links in place."""
        for dimension, (edges, steps) in zip(fitted, self.links, strict=False):
            dimension += steps[np.searchsorted(edges, dimension)]
        return fitted


class Backfitting:
    """Improves one target's formula on a sample, a column at a time."""

    def __init__(self, target: Target, sample: Shard, offset: Floats | None = None) -> None:
        self.target, self._sample, self._encoded = target, sample, target.encode(sample)
        self.formula = Formula(len(self._encoded.values), {})
        self._fitted = self.formula(sample) if offset is None else offset.copy()
        self.errors: Errors = target.errors_alone(self._encoded, self._fitted)
        self._described: dict[int, tuple[Floats, Floats]] = {}  # By column: its bins

    @property
    def squared_error(self) -> float:
        return float(np.square(self.errors.values).sum(dtype=np.float64))

    def tables_of_columns(self) -> list[tuple[ColumnCells, Floats]]:
        return [(cells, table) for cells, table in self.formula.tables.items() if isinstance(cells, ColumnCells)]

    def add_columns(self, columns: Integers) -> None:
        """Take out of the errors what each column's bins still explain."""
        noise, binned = _noise_of(self.errors), self._sample.binned
        described = self._described
        for column in columns.tolist():
            codes, n_bins = binned.column(column)
            codes = codes.astype(np.intp)
            if column not in described or not self.target.is_additive:  # Expected events move with the fit.
                described[column] = _describe_bins(codes, self.errors.weights, _is_ranked(binned, column, n_bins))
            effects = [
                _bin_effects(np.bincount(codes, errors, n_bins), *described[column], dimension_noise)
                for errors, dimension_noise in zip(self.errors.values, noise, strict=True)
            ]
            self._add(ColumnCells(column), codes, np.array(effects))
        self._settle()

    def add_term(self, cells: CellCoder, term: Array) -> None:
        """Take out a straight line in `term`, which has a value for each cell."""
        weights, codes, term = self.errors.weights, cells(self._sample), term.ravel().astype(np.float64)
        term -= term[codes] @ weights / max(weights.sum(dtype=np.float64), _NOTHING)
        slopes = self.errors.values @ term[codes] / max(float(term[codes] ** 2 @ weights), _NOTHING)
        self._add(cells, codes, np.outer(slopes, term))

    def finished(self) -> tuple[Target, Formula]:
        """The formula with a curve in its own value, which stands in for a link function and some interactions."""
        formula = self.formula
        if formula.tables:
            by_dimension = zip(self._fitted, self.errors.values, _noise_of(self.errors), strict=True)
            formula = replace(formula, links=tuple(self._link(*dimension) for dimension in by_dimension))
        return self.target.tuned(self._encoded, formula.linked(self._fitted.copy())), formula

    def _link(self, fitted: Floats, errors: Floats, noise: float) -> tuple[Floats, Floats]:
        thinned = fitted[:: max(len(fitted) // _ROWS_FOR_QUANTILES, 1)]
        edges = np.quantile(thinned, np.linspace(0, 1, BINS + 1)[1:-1]).astype(np.float32)
        edges += 1e-5  # Rows with equal fits stay together, however their sums are rounded.
        codes = np.searchsorted(edges, fitted)
        bins = _describe_bins(codes, self.errors.weights, np.ones(BINS))
        effects = _bin_effects(np.bincount(codes, errors, BINS), *bins, noise)
        return edges, self.target.as_steps(effects).astype(np.float32)

    def _add(self, cells: CellCoder, codes: Integers, effects: Floats) -> None:
        if np.abs(effects).max() < 1e-6:  # Rounding, as where the sample has no event
            return
        tables, steps = self.formula.tables, self.target.as_steps(effects).astype(np.float32)
        self.formula = replace(self.formula, tables=tables | {cells: tables.get(cells, 0) + steps})
        by_row = np.take(steps, codes, axis=1)
        self._fitted += by_row
        if self.target.is_additive:
            self.errors.values[:] -= by_row * self.errors.weights
        else:
            self._settle()

    def _settle(self) -> None:
        self.errors = self.target.errors_alone(self._encoded, self._fitted)


class AdditiveFit:
    """The fit of a call without given columns. It starts from nothing."""

    for_effects = None

    def __init__(self, table: ShardedTable, targets: list[Target]) -> None:
        self._table = table
        self._encoded = table.shards.derive(partial(encode_all, targets))
        self._fits = [Backfitting(target, table.fit_sample) for target in targets]
        self.main_fits = [fit for fit in self._fits if not fit.target.is_tail]
        self._first_variances: list[float] | None = None
        self._latest: tuple[list[Formula], Residuals] | None = None

    def residuals(self) -> Residuals:
        formulas = [fit.formula for fit in self._fits]
        if self._latest is None or any(new is not old for new, old in zip(formulas, self._latest[0], strict=True)):
            targets, finished = zip(*(fit.finished() for fit in self._fits), strict=True)
            predictor = partial(_predict, finished)
            residuals = Residuals.of(self._table, self._encoded, list(targets), predictor, self._first_variances)
            self._first_variances = self._first_variances or residuals.variances
            self._latest = formulas, residuals
        return self._latest[1]

    def adjustment(self) -> None:
        """The irrelevant columns are independent of those in the fit."""

    def spare_terms(self) -> list[Term]:
        return []

    def add_columns(self, entering: Integers, found: Integers) -> None:
        for fit in self._fits:  # The new ones, and then all once more
            fit.add_columns(np.r_[entering[:MOST_COLUMNS_FITTED], found[:MOST_COLUMNS_FITTED]])

    def squared_errors(self) -> list[float]:
        return [fit.squared_error for fit in self.main_fits]


def _predict(formulas: tuple[Formula, ...], shard: Shard) -> list[Floats]:
    return [formula(shard) for formula in formulas]


def _noise_of(errors: Errors) -> Floats:
    """Per dimension: the variance of a sum of errors, for each unit of weight."""
    squares = np.square(errors.values).sum(axis=1, dtype=np.float64)
    return np.asarray(np.maximum(squares / max(errors.weights.sum(dtype=np.float64), _NOTHING), _NOTHING))


def _is_ranked(binned: Binned | SparseBinned, column: int, n_bins: int) -> Array:
    return np.asarray(binned.is_ordered[column] & (np.arange(n_bins) >= binned.has_missing[column]))


def _describe_bins(codes: Integers, mass: Floats, is_ranked: Array) -> tuple[Floats, Floats]:
    """The bins' mass, and N_SMOOTH x bins of smooth terms."""
    of_bins = np.bincount(codes, mass, len(is_ranked)).astype(np.float64)
    ranked = (of_bins * is_ranked)[np.newaxis]
    return of_bins, smooth_contrasts(ranked, ranked)[:, 0]


def _bin_effects(sums: Array, mass: Floats, smooth: Floats, noise: float) -> Floats:
    """Each bin's effect: smooth terms and what the bins add to them, shrunk as far as they look like noise."""
    terms = smooth @ sums
    shrunk = terms * np.maximum(1 - noise / np.maximum(terms**2, _NOTHING), 0)
    rest = sums / np.maximum(mass, _NOTHING) - terms @ smooth
    n_free = np.count_nonzero(mass) - np.count_nonzero(terms)
    signal = max(mass @ rest**2 - (n_free + np.sqrt(2 * n_free)) * noise, 0) / max(mass.sum(), _NOTHING)
    return np.asarray(shrunk @ smooth + rest * signal * mass / (signal * mass + noise))
