"""The given columns as terms of a regression: straight lines, splines and products, and a greedy choice among them."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.features import value_codes
from ..._utils.arrays import Floats, Integers

MOST_FLAGGED_LEVELS = 40  # A category with more is absorbed: each level's mean is taken out.
_FEW_VALUES = 8
_KNOTS_OF_RANKS, _KNOTS_OF_VALUES = np.arange(1, 16) / 16, np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
_COARSE_LEVELS = 6
_MOST_PRODUCTS, _MOST_COLUMNS_FOR_TRIPLES = 1800, 10
_LEAST_NEW = 1e-4  # Of a term's variance, beyond the terms before it

# A term's values in some rows
Term = Callable[[Integers | slice], Floats]


class GivenColumn(NamedTuple):
    codes: Integers  # In the order of the values, or with the commonest level first. A gap has the last code.
    is_ordered: bool
    has_gaps: bool
    values: Floats  # Standardised, and 0 in a gap or a category
    ranks: Floats  # From 0 to 1, and 0.5 in a gap

    @property
    def n_values(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def is_absorbed(self) -> bool:
        return not self.is_ordered and self.n_values > MOST_FLAGGED_LEVELS

    def in_steps(self, n_steps: int, places: Floats) -> Integers:
        """Its codes if they are few, else even steps of `places`, from 0 to 1. Gaps and rare levels have the last."""
        if self.n_values <= n_steps or not self.is_ordered:
            return np.minimum(self.codes, n_steps - 1).astype(np.uint16)
        is_gap = self.has_gaps & (self.codes == self.n_values - 1)
        return np.where(is_gap, n_steps - 1, places * (n_steps - 1)).astype(np.uint16)


def given_column(column: pd.Series) -> GivenColumn:
    codes, distinct, is_ordered = value_codes(column)
    is_gap = codes < 0
    sizes = np.bincount(codes[~is_gap], minlength=len(distinct))
    if not is_ordered:
        falling = np.argsort(-sizes, kind="stable")
        codes, sizes = np.append(np.argsort(falling), 0)[codes], sizes[falling]
    codes = np.where(is_gap, len(distinct), codes).astype(np.int32)
    ranks = np.append((sizes.cumsum() - sizes / 2) / max(sizes.sum(), 1), 0.5)
    values = np.zeros(len(ranks))
    if is_ordered and len(distinct) > 1:
        numbers = _as_numbers(distinct)
        numbers = (numbers - numbers[len(numbers) // 2]) / (np.abs(numbers).max() or 1)
        numbers -= np.average(numbers, weights=sizes)
        values[:-1] = numbers / (np.sqrt(np.average(numbers**2, weights=sizes)) or 1)
    return GivenColumn(
        codes, is_ordered, bool(is_gap.any()), values.astype(np.float32)[codes], ranks.astype(np.float32)[codes]
    )


def _as_numbers(distinct: pd.Index) -> Floats:
    """Sorted values at their distances, or in even steps if they have none."""
    if distinct.dtype.kind in "mM":
        return np.asarray((distinct - distinct[0]).total_seconds())
    numbers = pd.to_numeric(pd.Series(distinct.astype(object)), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    finite = numbers[np.isfinite(numbers)]
    if np.isnan(numbers).any() or len(finite) < 2:
        return np.arange(len(distinct), dtype=np.float64)
    return np.asarray(np.clip(numbers, finite[0], finite[-1]) / 2)


def required_terms(column: GivenColumn) -> list[Term]:
    """A straight line and a flag for the gaps, or a flag for each level but the commonest."""
    if column.is_absorbed:
        return []
    if not column.is_ordered:
        return [partial(_flag, column, code) for code in range(1, column.n_values)]
    return [column.values.__getitem__, *[partial(_flag, column, column.n_values - 1)] * column.has_gaps]


def spline_terms(columns: list[GivenColumn]) -> list[Term]:
    return [term for column in columns for term in _spline(column)]


def product_terms(columns: list[GivenColumn]) -> list[Term]:
    for n_coarse in (_COARSE_LEVELS, 3, 2, 1):
        pairs = itertools.combinations([_coarse(column)[:n_coarse] for column in columns], 2)
        products = [(left, right) for first, second in pairs for left in first for right in second]
        if len(products) <= _MOST_PRODUCTS:
            break
    # Neither pairs nor a greedy tree see a product of three.
    firsts = [term for column in columns for term in _coarse(column)[:1]]
    triples = itertools.combinations(firsts if len(firsts) <= _MOST_COLUMNS_FOR_TRIPLES else [], 3)
    products += [(first, partial(_product, second, third)) for first, second, third in triples]
    return [partial(_product, *pair) for pair in products[:_MOST_PRODUCTS]]


def bends_of(values: Floats) -> list[Term]:
    """Of a prediction."""
    knots = np.unique(np.quantile(values[:: len(values) // 20_000 + 1], _KNOTS_OF_VALUES[1:-1]))
    return [partial(_hinge, values, knot) for knot in knots.tolist()]


def evaluate(terms: list[Term], rows: Integers | slice, n_rows: int) -> Floats:
    """Terms x rows."""
    matrix = np.empty((len(terms), n_rows), np.float32)
    for own, term in zip(matrix, terms, strict=True):
        own[:] = term(rows)
    return matrix


def _spline(column: GivenColumn) -> list[Term]:
    if not column.is_ordered:
        return []
    if column.n_values <= _FEW_VALUES:
        return [partial(_flag, column, code) for code in range(column.n_values if column.n_values > 2 else 0)]
    value_knots = np.unique(np.quantile(column.values[:: len(column.values) // 20_000 + 1], _KNOTS_OF_VALUES))
    straight = column.values.__getitem__
    return [
        partial(_product, straight, straight),
        *(partial(_wave, column, number) for number in range(1, 7)),
        *(partial(_hinge, column.ranks, knot) for knot in (0, *_KNOTS_OF_RANKS.tolist())),
        *(partial(_hinge, column.values, knot) for knot in value_knots.tolist()),
    ]


def _coarse(column: GivenColumn) -> list[Term]:
    if not column.is_ordered:
        n_flags = 1 if column.n_values == 2 else min(column.n_values, _COARSE_LEVELS)
        return [partial(_flag, column, code) for code in range(n_flags)]
    shapes: list[Term] = [column.values.__getitem__, partial(_wave, column, 1), partial(_wave, column, 2)]
    return shapes[: column.n_values - 1]


def _flag(column: GivenColumn, code: int, rows: Integers | slice) -> Floats:
    return np.asarray(column.codes[rows] == code, np.float32)


def _wave(column: GivenColumn, number: int, rows: Integers | slice) -> Floats:
    return np.asarray(np.cos(np.float32(number * np.pi) * column.ranks[rows]))


def _hinge(values: Floats, knot: float, rows: Integers | slice) -> Floats:
    return np.asarray(np.maximum(values[rows] - knot, 0))


def _product(first: Term, second: Term, rows: Integers | slice) -> Floats:
    return first(rows) * second(rows)


class Chooser:
    """Forward selection among terms x rows, by the Cholesky factor of their Gram matrix.

    A term's gain is the variance that it explains beyond the kept terms, in rows' worth.
    """

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)
        self._gram = (self._matrix @ self._matrix.T).astype(np.float64)
        self._kept: list[int] = []
        self._factor = np.empty((0, len(matrix)))

    def keep(self, terms: Iterable[int]) -> None:
        for term in terms:
            if self._gram[term, term] - self._factor[:, term] @ self._factor[:, term] > _LEAST_NEW:
                self._kept.append(term)
                self._factor = np.vstack([self._factor, self._next_row(self._factor, term)])

    def gains(self, values: Floats) -> Floats:
        links, norms, left = self._beyond_kept(values)
        return _gains(links, norms, left / len(values))

    def choose(self, values: Floats, *, most: int, least_gains: Floats) -> list[int]:
        links, norms, left = self._beyond_kept(values)
        factor, size = np.vstack([self._factor, np.empty((most, len(links)))]), len(self._factor)
        chosen: list[int] = []
        while len(chosen) < min(most, len(links)):
            margins = _gains(links, norms, left / max(len(values) - size, 1)) / least_gains
            if margins[term := int(margins.argmax())] <= 1:
                break
            row, slope = self._next_row(factor[:size], term), links[term] / np.sqrt(norms[term])
            links, norms, left = links - row * slope, norms - row * row, left - slope * slope
            factor[size], size = row, size + 1
            chosen.append(term)
        return chosen

    def _next_row(self, factor: Floats, term: int) -> Floats:
        row = self._gram[term] - factor[:, term] @ factor
        return np.asarray(row / np.sqrt(row[term]))

    def _beyond_kept(self, values: Floats) -> tuple[Floats, Floats, float]:
        """Less what the kept terms explain: each term's sum with the values, its sum of squares, and theirs."""
        links = (self._matrix @ values.astype(np.float32)).astype(np.float64)
        slopes = np.linalg.solve(self._factor[:, self._kept].T, links[self._kept]) if self._kept else np.empty(0)
        left = float(np.square(values, dtype=np.float64).sum() - slopes @ slopes)
        return links - slopes @ self._factor, np.diag(self._gram) - (self._factor**2).sum(axis=0), left


def _gains(links: Floats, norms: Floats, variance: float) -> Floats:
    return np.asarray((norms > _LEAST_NEW) * links**2 / np.maximum(norms, _LEAST_NEW) / max(variance, 1e-30))
