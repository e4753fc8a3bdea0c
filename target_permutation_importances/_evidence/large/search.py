"""The data behind the procedure, as in `scan/search.py`, for a table in shards."""

import itertools
from functools import cached_property, partial

import numpy as np

from ..._data.sharded.shards import Shard
from ..._data.sharded.table import LargeTable
from ..._utils.arrays import Floats, Integers
from ..._utils.threads import in_turn
from ..scan import regions
from ..scan.factors import Factors
from ..scan.pairs import MOST_COLUMNS_FOR_ALL_PAIRS, MOST_DIMENSIONS, PairSearch, best_product
from ..scan.procedure import Products, Scan
from ..scan.search import columns_to_fit, pairs_to_fit
from ..scan.sums import sheets_of
from ..scan.targets import Residual
from .fit import SampleFit
from .pairs import LargePairSearch
from .residuals import Residuals, encode_all, take_residuals
from .scanner import LargeScanner
from .totals import Totals, sum_all_rows
from .views import View


class LargeSearch:
    has_pairs = True

    def __init__(self, table: LargeTable, sample: Shard, views: list[View], scanner: LargeScanner) -> None:
        self._table, self._sample, self._scanner = table, sample, scanner
        self._fits = [SampleFit(view, sample) for view in views]
        self._main_views = [number for number, view in enumerate(views) if not view.is_tail]
        self._encoded = table.shards.derive(partial(encode_all, views))
        self._found: Integers = np.empty(0, np.int64)  # Strongest first
        self._corner: regions.Corner | None = None
        self._n_rounds = 1

        residuals = self._take_residuals(None)
        self._latest: Residuals | None = residuals
        self._first_leftovers, self._first_variances = residuals.leftovers, residuals.variances
        self._first_totals = sum_all_rows(table.shards, residuals, "Scanning, round 1")

    def shares_explained(self) -> Floats:
        mains = [number for number in self._main_views if number in self._first_leftovers]
        shares = [self._scanner.shares_explained(self._first_leftovers[own], self._first_totals[own]) for own in mains]
        return np.asarray(np.mean(shares, axis=0)) if shares else self._scanner.nothing_explained()

    def scan(self, columns: Integers) -> Scan | None:
        residuals = self._residuals()
        if not residuals.leftovers:
            return None
        totals: dict[int, Totals] = self._first_totals
        if len(self._found):
            self._n_rounds += 1
            totals = sum_all_rows(self._table.shards, residuals, f"Scanning, round {self._n_rounds}")
        return self._scanner(columns, [(leftover, totals[number]) for number, leftover in residuals.leftovers.items()])

    def pairs(self, columns: Integers) -> list[Products]:
        residuals, binned = self._residuals(), self._sample.binned
        if not any(number in residuals.leftovers for number in self._main_views):
            return []
        marked_off, flags = None, np.empty((0, self._sample.n_rows), bool)
        if len(self._found):
            fitted = np.vstack([self._fits[own].finished()[1](binned) for own in self._main_views])[:MOST_DIMENSIONS]
            marked_off = regions.Regions.of(fitted, self._corner)
            flags = marked_off.flags(binned, fitted)
        of_residuals = LargePairSearch(
            self._table,
            self._sample,
            self._factors,
            columns,
            residuals,
            main_views=self._main_views,
            regions=marked_off,
        )
        products = of_residuals(self._found, flags, tries_all=len(binned.n_bins) <= MOST_COLUMNS_FOR_ALL_PAIRS)
        of_target = PairSearch(self._factors, binned, columns, self._first_in_sample, in_turn)
        return products + of_target.in_cells(regions.partitions(binned, self._ranked(self._found)))

    def explain(self, columns: Integers, partners: Integers | None = None) -> float:
        binned, main_fits = self._sample.binned, [self._fits[number] for number in self._main_views]
        before = [fit.squared_error for fit in main_fits]
        self._found, self._latest = np.r_[self._found, columns], None
        self._corner = regions.best_corner(binned, self._ranked(self._found), self._first_in_sample[0].values[0])
        if self._corner is not None:
            self._fits[0].add_term(*self._corner)
        for fit in self._fits:
            fit.add_columns(columns_to_fit(columns, self._found))
        for fit, pair in itertools.product(main_fits, pairs_to_fit(columns, partners)):
            best = best_product(self._factors, binned, pair, fit.errors.values)
            if best is not None and (table := self._factors.product_by_codes(best)) is not None:
                fit.add_term(pair[0], pair[1], table)
        return min(fit.squared_error / own if own else 1 for fit, own in zip(main_fits, before, strict=True))

    def _residuals(self) -> Residuals:
        if self._latest is None:
            self._latest = self._take_residuals(self._first_variances)
        return self._latest

    def _take_residuals(self, first_variances: list[float] | None) -> Residuals:
        fits = [fit.finished() for fit in self._fits]
        return take_residuals(self._table.shards, self._encoded, fits, first_variances)

    def _ranked(self, columns: Integers) -> Integers:
        return np.asarray(columns[self._sample.binned.level_slot[columns] < 0])

    @cached_property
    def _first_in_sample(self) -> list[Residual]:
        return [
            own.of_sample(self._sample) for number, own in self._first_leftovers.items() if number in self._main_views
        ]

    @cached_property
    def _factors(self) -> Factors:
        """A bin's variance is in units of an average row's, and stands in for its number of rows."""
        sheets, totals = sheets_of(self._sample.binned), next(iter(self._first_totals.values()))
        sizes = [(sheet, sums.mass, sums.variance) for sheet, sums in zip(sheets, totals.by_sheet, strict=True)]
        return Factors(self._sample.binned, sizes)
