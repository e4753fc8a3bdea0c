"""The data behind the procedure: it holds the fit, and scans what that leaves."""

import numpy as np

from ..._utils.arrays import Floats, Integers
from .fit import AdditiveFit, Fit
from .interactions import InteractionSearch
from .procedure import Products, Scan
from .scanner import Scanner
from .totals import sum_all_rows


class TableSearch:
    def __init__(self, fit: Fit, scanner: Scanner, *, has_pairs: bool = False) -> None:
        self.has_pairs = has_pairs
        self._fit, self._scanner = fit, scanner
        self._found: Integers = np.empty(0, np.int64)  # Strongest first
        self._n_rounds = 1

        self._first = fit.residuals()
        self._first_adjustment = fit.adjustment()
        all_columns = np.arange(len(self._first.table.examples.binned.n_bins))
        self._first_totals = sum_all_rows(self._first, all_columns, "Scanning, round 1")
        self._interactions = None
        if has_pairs and self._first_totals:
            assert isinstance(fit, AdditiveFit)
            self._interactions = InteractionSearch(fit, next(iter(self._first_totals.values())))

    @property
    def unguarded_scores(self) -> Floats:
        """Per column that the guard has lowered: its score before that."""
        return np.where(self._scanner.was_lowered, self._scanner.unguarded_scores, -np.inf)

    def determined(self) -> Integers:
        """The columns of which the given ones leave nothing."""
        return np.flatnonzero(np.isfinite(self._scanner.unguarded_scores) & ~self._scanner.has_variance_left)

    def shares_explained(self) -> Floats:
        return self._scanner.shares_explained(self._first, self._first_totals, self._first_adjustment)

    def scan(self, columns: Integers) -> Scan | None:
        residuals = self._fit.residuals()
        if not residuals.scalings:
            return None
        if residuals is self._first:
            return self._scanner(columns, residuals, self._first_totals, self._first_adjustment)
        self._n_rounds += 1
        totals = sum_all_rows(residuals, columns, f"Scanning, round {self._n_rounds}")
        return self._scanner(columns, residuals, totals, self._fit.adjustment())

    def pairs(self, columns: Integers) -> list[Products]:
        return [] if self._interactions is None else self._interactions(columns, self._found)

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        before = self._fit.squared_errors()
        self._found = np.r_[self._found, columns]
        if self._interactions is not None:
            self._interactions.fit_corner(self._found)
        self._fit.add_columns(columns, self._found)
        if self._interactions is not None and partners is not None:
            self._interactions.fit_products(columns, partners)
        return min(now / was if was else 1 for now, was in zip(self._fit.squared_errors(), before, strict=True))
