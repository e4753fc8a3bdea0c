"""The data behind the procedure: it holds the fits, and scans what they leave."""

import itertools
from functools import cached_property

import numpy as np

from ..._data.binned import Binned
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Floats, Integers
from ..._utils.threads import Spread
from . import regions
from .factors import Factors, factors_of
from .fit import Fit
from .null import Null
from .pairs import MOST_COLUMNS_FOR_ALL_PAIRS, MOST_DIMENSIONS, PairSearch, best_product
from .procedure import NO_PARTNER, Products, Scan
from .scanner import Scanner
from .targets import Residual, Target

_MOST_COLUMNS_FITTED = 200
_MOST_PAIRS_FITTED = 10


def columns_to_fit(entering: Integers, found: Integers) -> Integers:
    """The new ones, and then all once more."""
    return np.asarray(np.r_[entering[:_MOST_COLUMNS_FITTED], found[:_MOST_COLUMNS_FITTED]])


def pairs_to_fit(columns: Integers, partners: Integers | None) -> list[list[int]]:
    if partners is None:
        return []
    return list(np.column_stack([columns, partners])[partners != NO_PARTNER][:_MOST_PAIRS_FITTED].tolist())


class BinSearch:
    def __init__(
        self, binned: Binned | SparseBinned, views: list[Target], null: Null, spread: Spread, *, has_pairs: bool
    ) -> None:
        self.has_pairs = has_pairs
        self._binned, self._spread = binned, spread
        self._scanner = Scanner(binned, null, spread)
        self._fits = [Fit(view) for view in views]
        self._main_fits = [fit for fit in self._fits if not fit.target.is_tail]
        self._found: Integers = np.empty(0, np.int64)  # Strongest first
        self._corner: regions.Corner | None = None
        self._residuals = self._take_residuals()
        self._first_residuals = self._main_residuals()

    def shares_explained(self) -> Floats:
        shares = [
            self._scanner.shares_explained(fit.target, residual)
            for fit, residual in self._residuals.items()
            if fit in self._main_fits
        ]
        return (
            np.asarray(np.mean(shares, axis=0))
            if shares
            else np.zeros((self._scanner.n_lanes_in_history, len(self._binned.n_bins)))
        )

    def scan(self, columns: Integers) -> Scan | None:
        return self._scanner(columns, list(self._residuals.values())) if self._residuals else None

    def pairs(self, columns: Integers) -> list[Products]:
        residuals = self._main_residuals()
        if not residuals or not isinstance(self._binned, Binned):
            return []
        flags = np.empty((0, len(residuals[0].mass)), bool)
        if len(self._found):
            fitted = np.vstack([fit.target.fitted for fit in self._main_fits])[:MOST_DIMENSIONS]
            flags = regions.Regions.of(fitted, self._corner).flags(self._binned, fitted)
        tries_all = len(self._binned.n_bins) <= MOST_COLUMNS_FOR_ALL_PAIRS
        of_residuals = PairSearch(self._factors, self._binned, columns, residuals, self._spread)
        products = of_residuals(self._found, flags, tries_all=tries_all)
        # Against the target itself: the fit also explains away the relatives of the columns that it holds.
        of_target = PairSearch(self._factors, self._binned, columns, self._first_residuals, self._spread)
        return products + of_target.in_cells(regions.partitions(self._binned, self._ranked(self._found)))

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        before = [fit.squared_error for fit in self._main_fits]
        self._found = np.r_[self._found, columns]
        if self.has_pairs and isinstance(self._binned, Binned):
            target = self._first_residuals[0].values[0]
            self._corner = regions.best_corner(self._binned, self._ranked(self._found), target)
            if self._corner is not None:
                self._fits[0].add_term(self._corner(self._binned).astype(np.float32))
        for fit in self._fits:
            fit.add_columns(self._binned, columns_to_fit(columns, self._found))
        for fit, pair in itertools.product(self._main_fits, pairs_to_fit(columns, partners)):
            assert isinstance(self._binned, Binned)
            if (best := best_product(self._factors, self._binned, pair, fit.target.errors)) is not None:
                fit.add_term(self._factors.values(self._binned, best).prod(axis=0))
        self._residuals = self._take_residuals()
        return min(fit.squared_error / max(own, 1e-300) for fit, own in zip(self._main_fits, before, strict=True))

    def _take_residuals(self) -> dict[Fit, Residual]:
        return {fit: residual for fit in self._fits if (residual := fit.residual()) is not None}

    def _main_residuals(self) -> list[Residual]:
        return [residual for fit, residual in self._residuals.items() if fit in self._main_fits]

    def _ranked(self, columns: Integers) -> Integers:
        return np.asarray(columns[self._binned.level_slot[columns] < 0])

    @cached_property
    def _factors(self) -> Factors:
        assert isinstance(self._binned, Binned)
        return factors_of(self._binned, self._first_residuals[0].mass, self._spread)
