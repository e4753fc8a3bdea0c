"""Pairs in a large table: one cheap product over all rows finds candidates, and the full test judges those."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from ..._data.sharded.shards import Shard
from ..._data.sharded.table import LargeTable
from ..._utils.arrays import Booleans, Floats, Integers
from ..._utils.threads import in_turn
from ..scan.factors import Factors
from ..scan.pairs import MOST_DIMENSIONS, PairSearch, product_sums, step_between_rows, studentised, with_ones
from ..scan.regions import Regions
from .residuals import Leftover, Residuals
from .views import Errors

_VALUES_PER_CHUNK, _FEWEST_ROWS_PER_CHUNK = 2**17, 512
_ROWS_FOR_VARIANCES = 4096
_PRODUCTS_PER_ROW = 20_000  # So many cost little beside reading the row, however many rows there are.
_MOST_CANDIDATES, _MOST_CANDIDATES_OF_SOME_ROWS = 200, 40  # On some of the rows, noise fills any list.
_HOPELESS = 0.2  # A product whose p-value, times the number of its kind, is above this could not count.


@dataclass(frozen=True, kw_only=True)
class _Products:
    """What a shard sums: the regions' flags and then the partners, times the tested factors."""

    factors: Factors
    leftovers: dict[int, Leftover]
    main_views: list[int]
    regions: Regions | None
    partners: Integers
    tested: Integers

    def totals(self, step: int, shard: Shard, errors: list[Errors], fitted: list[Floats]) -> Floats:
        """Dimensions x left x right, over every `step`th row."""
        values, _, flags = self._of_rows(shard, errors, fitted)
        ends_in_tested = np.array_equal(self.partners[-len(self.tested) :], self.tested)
        totals = np.zeros((len(values), len(flags) + len(self.partners), len(self.tested)))
        for rows in self._chunks(shard.n_rows, step):
            left = self.factors.values(shard.binned, self.partners, rows)
            right = (
                left[-len(self.tested) :] if ends_in_tested else self.factors.values(shard.binned, self.tested, rows)
            )
            for total, dimension in zip(totals, values[:, rows], strict=True):
                weighted = (right * dimension).T
                total[: len(flags)] += flags[:, rows].astype(np.float32) @ weighted
                total[len(flags) :] += left @ weighted
        return totals

    def all_sums(self, shard: Shard, errors: list[Errors], fitted: list[Floats]) -> Floats:
        values, variance, flags = self._of_rows(shard, errors, fitted)
        sums = np.zeros((1 + 2 * len(values), len(flags) + len(self.partners) + 1, len(self.tested) + 1))
        for rows in self._chunks(shard.n_rows, 1):
            left = with_ones(flags[:, rows], self.factors.values(shard.binned, self.partners, rows))
            right = with_ones(self.factors.values(shard.binned, self.tested, rows))
            sums += product_sums(left, right, values[:, rows], variance[rows])
        return sums

    def _of_rows(self, shard: Shard, errors: list[Errors], fitted: list[Floats]) -> tuple[Floats, Floats, Booleans]:
        residuals = [leftover.residual(errors[number]) for number, leftover in self.leftovers.items()]
        flags = np.empty((0, shard.n_rows), bool)
        if self.regions is not None:
            own = np.vstack([fitted[number] for number in self.main_views])[:MOST_DIMENSIONS]
            flags = self.regions.flags(shard.binned, own)
        return np.vstack([own.values for own in residuals])[:MOST_DIMENSIONS], residuals[0].variance, flags

    def _chunks(self, n_rows: int, step: int) -> list[slice]:
        span = step * max(_VALUES_PER_CHUNK // max(len(self.partners), len(self.tested)), _FEWEST_ROWS_PER_CHUNK)
        return [slice(start, start + span, step) for start in range(0, n_rows, span)]


class LargePairSearch(PairSearch):
    """Triples and cells see only the sample. All products count as tried, so passing over some raises no error rate."""

    def __init__(
        self,
        table: LargeTable,
        sample: Shard,
        factors: Factors,
        columns: Integers,
        residuals: Residuals,
        *,
        main_views: list[int],
        regions: Regions | None,
    ) -> None:
        leftovers = {number: own for number, own in residuals.leftovers.items() if number in main_views}
        super().__init__(
            factors, sample.binned, columns, [own.of_sample(sample) for own in leftovers.values()], in_turn
        )
        self._table, self._residuals = table, residuals
        self._products = partial(
            _Products, factors=factors, leftovers=leftovers, main_views=main_views, regions=regions
        )

    def _squares(self, partners: Integers, regions: Booleans, values: Floats) -> Floats:
        products, tested = self._products(partners=partners, tested=self._tested), self._tested
        per_shard = self._residuals.errors, self._residuals.fitted
        n_products = (len(regions) + len(partners)) * len(tested)
        step = min(step_between_rows(self._table.n_rows, n_products), math.ceil(n_products / _PRODUCTS_PER_ROW))
        totals = self._table.shards.total(partial(products.totals, step), *per_shard, activity="Searching for pairs")
        # As they would be on all rows
        rough = (totals * step) ** 2 / self._table.n_rows / self._variances(partners, regions)
        most = _MOST_CANDIDATES if step == 1 else _MOST_CANDIDATES_OF_SOME_ROWS
        left, right = self._candidates(rough.max(axis=0), partners, len(regions), most)

        squares = np.zeros(totals.shape)
        if len(right):
            rows = np.union1d(left, np.arange(len(regions))).astype(np.int64)
            chosen = replace(products, partners=partners[rows[len(regions) :] - len(regions)], tested=tested[right])
            sums = self._table.shards.total(chosen.all_sums, *per_shard, activity="Confirming pairs")
            squares[:, rows[:, np.newaxis], right] = studentised(sums)
        return squares

    def _variances(self, partners: Integers, regions: Booleans) -> Floats:
        """Of each product in one row, by the sample, but no less than if its factors were independent."""
        rows = slice(None, None, len(self._variance) // _ROWS_FOR_VARIANCES + 1)
        left = np.vstack([regions[:, rows], self._factors.values(self._binned, partners, rows)])
        right = self._factors.values(self._binned, self._tested, rows)
        weights = self._variance[rows] / self._variance[rows].sum()
        least = np.r_[np.maximum(regions[:, rows] @ weights, 1e-4), np.ones(len(partners))]
        return np.asarray(np.maximum((left * left * weights) @ (right * right).T, least[:, np.newaxis]))

    def _candidates(self, rough: Floats, partners: Integers, n_regions: int, most: int) -> tuple[Integers, Integers]:
        """The rows and the columns of the most hopeful products."""
        owners = self._factors.owners
        is_open = np.r_[np.zeros(n_regions, bool), np.isin(partners, self._tested)]
        n_tests = np.where(is_open, is_open.sum() / 2, 1) * len(self._tested)
        margins = rough - special.chdtri(1, _HOPELESS / n_tests)[:, np.newaxis]
        margins[n_regions:][owners[partners, np.newaxis] == owners[self._tested]] = 0
        hopeful = np.flatnonzero(margins > 0)
        best = hopeful[np.argsort(-margins.ravel()[hopeful], kind="stable")[:most]]
        return np.unique(best // len(self._tested)), np.unique(best % len(self._tested))
