"""The data behind the procedure: it holds the fits, and scans what they leave."""

from functools import cached_property

import numpy as np

from ..._data.binned import Binned
from ..._data.sparse_binning import SparseBinned
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import Spread
from . import regions
from .factors import Factors
from .fit import Fit
from .null import Null
from .pairs import MOST_COLUMNS_FOR_ALL_PAIRS, MOST_DIMENSIONS, PairSearch, best_product
from .procedure import NO_PARTNER, Products, Scan
from .scanner import Scanner
from .targets import Residual, Target

_MOST_COLUMNS_FITTED = 200
_MOST_PAIRS_FITTED = 10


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
        self._corner: Booleans | None = None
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
            flags = np.vstack([regions.low_and_high(fitted), *([] if self._corner is None else [self._corner])])
        tries_all = len(self._binned.n_bins) <= MOST_COLUMNS_FOR_ALL_PAIRS
        products = PairSearch(self._factors, columns, residuals, self._spread)(self._found, flags, tries_all=tries_all)
        # Against the target itself: the fit also explains away the relatives of the columns that it holds.
        of_target = PairSearch(self._factors, columns, self._first_residuals, self._spread)
        return products + of_target.in_cells(regions.partitions(self._binned, self._ranked(self._found)))

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        before = [fit.squared_error for fit in self._main_fits]
        self._found = np.r_[self._found, columns]
        if self.has_pairs and isinstance(self._binned, Binned):
            target = self._first_residuals[0].values[0]
            self._corner = regions.best_corner(self._binned, self._ranked(self._found), target)
        if self._corner is not None:
            self._fits[0].add_term(self._corner.astype(np.float32))
        for fit in self._fits:
            fit.add_columns(self._binned, np.r_[columns[:_MOST_COLUMNS_FITTED], self._found[:_MOST_COLUMNS_FITTED]])
        if partners is not None:
            pairs = np.column_stack([columns, partners])[partners != NO_PARTNER][:_MOST_PAIRS_FITTED]
            for fit in self._main_fits:
                for first, second in pairs.tolist():
                    fit.add_term(best_product(self._factors, first, second, fit.target.errors))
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
        return Factors(self._binned, self._first_residuals[0].mass, self._spread)
