"""The additive fit of `scan/fit.py`, made on a sample and kept as tables that any shard can look up."""

from dataclasses import dataclass, replace

import numpy as np

from ..._data.binned import BINS, Binned
from ..._data.sharded.shards import Shard
from ..._utils.arrays import Array, Floats, Integers
from ..scan.fit import bin_effects, describe_bins, link_of, noise_of, ranked_bins
from .views import Errors, View

_NOTHING = 1e-30


@dataclass(frozen=True)
class Formula:
    n_dimensions: int
    tables: dict[tuple[int, ...], Floats]  # For one column or two: dimensions x their cells
    links: tuple[tuple[Floats, Floats], ...] = ()  # Per dimension: edges of the fitted value, and a step between each

    def __call__(self, binned: Binned) -> Floats:
        fitted = np.zeros((self.n_dimensions, binned.codes.shape[1]), np.float32)
        for columns, table in self.tables.items():
            fitted += np.take(table, _cells(binned, columns), axis=1)
        for own, (edges, steps) in zip(fitted, self.links, strict=False):
            own += steps[np.searchsorted(edges, own)]
        return fitted


class SampleFit:
    def __init__(self, view: View, sample: Shard) -> None:
        self._view, self._binned, self._encoded = view, sample.binned, view.encode(sample)
        self._formula = Formula(len(self._encoded.values), {})
        self._fitted = self._formula(self._binned)
        self.errors: Errors = view.own_errors(self._encoded, self._fitted)

    @property
    def squared_error(self) -> float:
        return float(np.square(self.errors.values).sum(dtype=np.float64))

    def add_columns(self, columns: Integers) -> None:
        noise = noise_of(self.errors.values, self.errors.weights)
        for column in columns.tolist():
            codes, n_bins = self._binned.column(column)
            codes = codes.astype(np.intp)
            bins = describe_bins(codes, self.errors.weights, ranked_bins(self._binned, column, n_bins))
            sums = [np.bincount(codes, errors, n_bins) for errors in self.errors.values]
            self._add(
                (column,), np.array([bin_effects(own, *bins, size) for own, size in zip(sums, noise, strict=True)])
            )

    def add_term(self, first: int, second: int, term: Array) -> None:
        """Take out a straight line in a value for each combination of two columns' codes."""
        weights, term = self.errors.weights, term.ravel().astype(np.float64)
        cells = _cells(self._binned, (first, second))
        term -= term[cells] @ weights / max(weights.sum(dtype=np.float64), _NOTHING)
        slopes = self.errors.values @ term[cells] / max(float(term[cells] ** 2 @ weights), _NOTHING)
        self._add((first, second), np.outer(slopes, term))

    def finished(self) -> tuple[View, Formula]:
        formula = self._formula
        if formula.tables:
            noise = noise_of(self.errors.values, self.errors.weights)
            by_dimension = zip(self._fitted, self.errors.values, noise, strict=True)
            links = [link_of(fitted, errors, self.errors.weights, size) for fitted, errors, size in by_dimension]
            steps = [(edges.astype(np.float32), self._steps(effects)) for edges, _, effects in links]
            formula = replace(formula, links=tuple(steps))
        return self._view.tuned(self._encoded, formula(self._binned)), formula

    def _add(self, columns: tuple[int, ...], effects: Floats) -> None:
        if np.abs(effects).max() < 1e-6:  # Rounding, as where the sample has no event
            return
        tables, steps = self._formula.tables, self._steps(effects)
        self._formula = replace(self._formula, tables=tables | {columns: tables.get(columns, 0) + steps})
        self._fitted += np.take(steps, _cells(self._binned, columns), axis=1)
        self.errors = self._view.own_errors(self._encoded, self._fitted)

    def _steps(self, effects: Floats) -> Floats:
        return self._view.as_steps(effects).astype(np.float32)


def _cells(binned: Binned, columns: tuple[int, ...]) -> Integers:
    if len(columns) == 1:
        return binned.column(columns[0])[0]
    return np.asarray(binned.codes[columns[0]].astype(np.intp) * BINS + binned.codes[columns[1]])
