"""Which curves and products the fit takes: a greedy choice on a sample of the rows."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from ..._data.binned import BINS
from ..._data.sharded.shards import Shard
from ..._stats.contrasts import smooth_contrasts, standardised
from ..._utils.arrays import Booleans, Floats, Integers
from ..scan.sums import sheets_of_shard
from ..scan.targets import Errors
from .terms import Rows, Term, cross_products, orthonormalising

_LEAST_NEW = 1e-4  # Of a term's sum of squares, beyond the terms before it
_MOST_COLUMNS_POOLED, _MOST_VALUES_POOLED = 200, 2**22


class Chooser:
    """Forward selection among the candidates, beyond the terms that the fit has.

    A term's gain is the variance that it explains beyond those before it, in rows' worth.
    """

    def __init__(self, rows: Rows, weights: Floats, kept: Sequence[Term], candidates: Sequence[Term]) -> None:
        self._rows, self._weights, self._candidates = rows, np.maximum(weights, 1e-30), candidates
        self.chosen: list[Term] = []
        basis, sizes = self._weighted(rows.evaluate(kept))
        gram = cross_products(basis, np.ones(1))
        self._basis = orthonormalising(gram, sizes).astype(np.float32) @ basis
        self._matrix, sizes = self._weighted(rows.evaluate(candidates))
        self._matrix /= np.sqrt(np.maximum(sizes, 1e-30))[:, np.newaxis]
        self._matrix -= self._matrix @ self._basis.T @ self._basis
        self._norms = np.einsum("ij,ij->i", self._matrix, self._matrix).astype(np.float64)

    def beyond_terms(self, series: Floats) -> Floats:
        """Series x rows, weighted and less what the terms so far explain."""
        weighted = self._weighted(series.astype(np.float32))[0]
        return np.asarray(weighted - weighted @ self._basis.T @ self._basis)

    def is_beyond_chance(self, series: Floats, level: float) -> Booleans:
        """Per candidate: it explains more of series x rows together than it would by chance at this level."""
        left = self.beyond_terms(series)
        squares = np.square(left).sum(axis=1, dtype=np.float64)
        gains = self._gains(self._matrix @ left.T, squares * self._design_effects(left))
        return np.asarray(gains > special.chdtri(len(series), level))

    def choose(self, series: Floats, *, levels: Floats | float, most: int) -> None:
        """Take the best candidate, as long as any is beyond chance at its level."""
        left = self.beyond_terms(series)
        links, squares = self._matrix @ left.T, np.square(left).sum(axis=1, dtype=np.float64)
        least_gains, design_effects = special.chdtri(len(series), levels), self._design_effects(left)
        for _ in range(most if len(series) else 0):
            margins = self._gains(links, squares * design_effects) / least_gains
            if margins[best := int(margins.argmax())] <= 1:
                return
            direction = self._matrix[best] - self._basis @ self._matrix[best] @ self._basis
            direction /= np.linalg.norm(direction)
            overlaps, slopes = self._matrix @ direction, left @ direction
            links -= np.outer(overlaps, slopes)
            squares -= slopes**2
            self._norms -= overlaps**2
            self._basis = np.vstack([self._basis, direction])
            self.chosen.append(self._candidates[best])

    def _design_effects(self, left: Floats) -> Floats:
        """Per series: how many times more a link varies than if the weights were precisions."""
        squares = np.square(left, dtype=np.float64)
        weighted = np.average(squares, axis=1, weights=self._weights)
        return np.asarray(np.maximum(weighted / np.maximum(squares.mean(axis=1), 1e-30), 1))

    def _gains(self, links: Floats, squares: Floats) -> Floats:
        variances = np.maximum(squares / max(self._rows.count - len(self._basis), 1), 1e-30)
        return np.asarray(links**2 @ (1 / variances) * (self._norms > _LEAST_NEW) / np.maximum(self._norms, _LEAST_NEW))

    def _weighted(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The matrix on the scale of least squares, and its sums of squares before the strata left it."""
        sizes = np.einsum("ij,ij,j->i", matrix, matrix, self._weights)
        matrix = self._rows.without_strata(matrix, self._weights)
        matrix *= np.sqrt(self._weights)
        return matrix, sizes


def likeliest_trends(sample: Shard, errors: Sequence[Errors], columns: Integers, rows: Rows) -> tuple[Integers, Floats]:
    """The columns that go most with the errors, and those x rows of their trends or their levels' effects."""
    found = []
    for sheet in (sheet.only(columns) for sheet in sheets_of_shard(sample) if sheet.width <= BINS):
        mass, *sums = sheet.sum_by_bin([errors[0].weights, *(left.values[0] for left in errors)])
        ranked = mass * (np.arange(sheet.width) >= sheet.has_missing[:, np.newaxis])
        of_levels = standardised(sums[0] / np.maximum(mass, 1e-30), mass, mass)
        tables = np.where(sheet.is_ordered[:, np.newaxis], smooth_contrasts(ranked, ranked)[0], of_levels)
        strengths = np.square((tables * sums).sum(axis=2)).max(axis=0)
        found += [(strengths[place], sheet, place, tables[place]) for place in range(len(tables))]
    found.sort(key=lambda column: -column[0])
    most = min(_MOST_VALUES_POOLED // rows.count, _MOST_COLUMNS_POOLED)
    trends = [table[sheet.dense_codes(place, sample.n_rows)[rows.rows]] for _, sheet, place, table in found[:most]]
    positions = np.array([sheet.columns[place] for _, sheet, place, _ in found[:most]], np.int64)
    return positions, np.array(trends, np.float32).reshape(-1, rows.count)
