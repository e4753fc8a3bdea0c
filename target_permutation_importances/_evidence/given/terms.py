"""The terms of a regression on the given columns. Each is a recipe that any shard can follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..._data.sharded.shards import Shard
from ..._utils.arrays import Array, Floats, Integers

Term: TypeAlias = Callable[["Rows"], Array]
_RIDGE = 1e-8  # Of a term's sum of squares. A term that the others determine then counts for nothing.


class Rows:
    """Some rows of a shard. `rows[term]` works out a term's values once."""

    def __init__(self, shard: Shard, rows: Integers | slice = slice(None)) -> None:
        self.shard, self.rows = shard, rows
        self.count = len(range(shard.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        self._known: dict[Term, Array] = {}

    def __getitem__(self, term: Term) -> Array:
        if term not in self._known:
            self._known[term] = term(self)
        return self._known[term]

    def evaluate(self, terms: Sequence[Term]) -> Floats:
        """Terms x rows. Only the parts that terms share are kept."""
        matrix = np.empty((len(terms), self.count), np.float32)
        for place, term in enumerate(terms):
            matrix[place] = self._known[term] if term in self._known else term(self)
        return matrix

    def without_strata(self, matrix: Floats, weights: Floats) -> Floats:
        strata = self.shard.strata
        return matrix if strata is None else strata.take(self.rows).remove(matrix, weights)


def orthonormalising(gram: Floats, sizes: Floats) -> Floats:
    """The matrix that makes terms with these cross products orthonormal. `sizes` has their own sums of squares."""
    scales = 1 / np.sqrt(np.maximum(sizes, 1e-30, dtype=np.float64))
    factor = np.linalg.cholesky(gram * np.outer(scales, scales) + _RIDGE * np.eye(len(gram)))
    return np.asarray(np.linalg.inv(factor) * scales)


def cross_products(matrix: Floats, weights: Floats) -> Floats:
    weighted = matrix * np.sqrt(weights, dtype=np.float64)
    return np.asarray(weighted @ weighted.T)


def constant(rows: Rows) -> Floats:
    return np.ones(rows.count, np.float32)


@dataclass(frozen=True, eq=False)
class Codes:
    """A column's bins or levels."""

    position: int

    def __call__(self, rows: Rows) -> Integers:
        return rows.shard.binned.column(self.position)[0][rows.rows].astype(np.intp)


@dataclass(frozen=True, eq=False)
class RemainderCodes:
    place: int  # Among the columns that have a remainder

    def __call__(self, rows: Rows) -> Integers:
        assert rows.shard.given is not None
        return np.asarray(rows.shard.given.remainders[self.place, rows.rows])


@dataclass(frozen=True, eq=False)
class Values:
    place: int  # Among the ordered given columns

    def __call__(self, rows: Rows) -> Floats:
        assert rows.shard.given is not None
        return np.asarray(rows.shard.given.values[self.place, rows.rows])


@dataclass(frozen=True, eq=False)
class Ranks:
    """From 0 to 1: a straight line in the values inside each bin."""

    codes: Term
    values: Term
    intercepts: Floats
    slopes: Floats

    def __call__(self, rows: Rows) -> Floats:
        codes = rows[self.codes]
        return np.asarray(np.clip(self.intercepts[codes] + self.slopes[codes] * rows[self.values], 0, 1))


@dataclass(frozen=True, eq=False)
class Lookup:
    codes: Term
    table: Floats

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(self.table[rows[self.codes]])


@dataclass(frozen=True, eq=False)
class Flag:
    codes: Term
    code: int

    def __call__(self, rows: Rows) -> Array:
        return np.asarray(rows[self.codes] == self.code)


@dataclass(frozen=True, eq=False)
class Hinge:
    of: Term
    knot: float

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(np.maximum(rows[self.of] - np.float32(self.knot), 0))


@dataclass(frozen=True, eq=False)
class Clipped:
    """To the range from 0 to 1."""

    of: Term

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(np.clip(rows[self.of], 0, 1))


@dataclass(frozen=True, eq=False)
class Sign:
    """1 in the upper half of a column, and -1 in the lower."""

    ranks: Term

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(np.sign(rows[self.ranks] - 0.5))


@dataclass(frozen=True, eq=False)
class Wave:
    ranks: Term
    number: int

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(np.cos(np.float32(self.number * np.pi) * rows[self.ranks]))


@dataclass(frozen=True, eq=False)
class Product:
    first: Term
    second: Term

    def __call__(self, rows: Rows) -> Floats:
        return np.asarray(rows[self.first] * rows[self.second])


@dataclass(frozen=True, eq=False)
class Combination:
    """Such as a fit's prediction."""

    terms: Sequence[Term]
    coefficients: Floats

    def __call__(self, rows: Rows) -> Floats:
        total = np.zeros(rows.count, np.float32)
        for term, coefficient in zip(self.terms, self.coefficients.astype(np.float32), strict=True):
            total += coefficient * rows[term]
        return total


@dataclass(frozen=True, eq=False)
class Steps:
    """A code for each of so many even steps of a term that runs from 0 to 1."""

    places: Term
    count: int

    def __call__(self, rows: Rows) -> Integers:
        return np.asarray(np.clip(rows[self.places] * self.count, 0, self.count - 1).astype(np.int32))


@dataclass(frozen=True, eq=False)
class Grid:
    """A code for each combination of some terms' steps."""

    sides: Sequence[Steps]

    @property
    def size(self) -> int:
        return int(np.prod([side.count for side in self.sides]))

    def __call__(self, rows: Rows) -> Integers:
        codes = rows[self.sides[0]]
        for side in self.sides[1:]:
            codes = codes * side.count + rows[side]
        return codes
