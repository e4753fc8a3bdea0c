"""One regression of every target on the same terms, over all rows of a table."""

from functools import partial
from typing import Any

import numpy as np

from ..._data.sharded.shards import Shard
from ..._data.sharded.table import ShardedTable
from ..._utils.arrays import Floats
from ..scan.residuals import Residuals, encode_all
from ..scan.targets import Errors, Target
from .terms import Rows, Term, constant, cross_products, orthonormalising

_MOST_NEWTON_STEPS = 25
_LARGEST_STEP = 3  # In any row's log rate
_SETTLED = 0.01  # What a further step would gain, in rows' worth


class Regression:
    """It starts from a constant. Its terms only grow."""

    residuals: Residuals

    def __init__(self, table: ShardedTable, targets: list[Target], offsets: Floats | None = None) -> None:
        """`offsets` is targets x rows of a fit to start from, in a table of one shard."""
        self._table, self._targets, self._offsets = table, targets, offsets
        self._encoded = table.shards.derive(partial(encode_all, targets))
        self._encoded_sample = encode_all(targets, table.fit_sample)
        self.terms: list[Term] = [constant]
        self.coefficients: Floats = np.zeros((len(targets), 1))
        self.rotation: Floats = np.empty((0, 0))  # It makes the terms orthonormal.
        self._first_variances: list[float] | None = None
        self._take_residuals()
        self._first_variances = self.residuals.variances

    def add(self, terms: list[Term]) -> None:
        """Fit all terms again by Newton's method, which takes one step unless the target's link is a logarithm."""
        if not terms and self.rotation.size:
            return
        self.terms = [*self.terms, *terms]
        self.coefficients = np.pad(self.coefficients, ((0, 0), (0, len(terms))))
        shards, is_additive = self._table.shards, self._targets[0].is_additive
        for number in range(_MOST_NEWTON_STEPS):
            sums = shards.total(partial(_normal_equations, self.terms), self.residuals.errors, activity="Fitting")
            gram, sizes, gradients, squares, mass = sums
            self.rotation = orthonormalising(gram, sizes)
            links = gradients @ self.rotation.T
            if number and (np.square(links).sum(axis=1) * mass <= _SETTLED * squares).all():
                break
            steps = links @ self.rotation
            if not is_additive:
                largest = shards.total(partial(_powers_of_rises, self.terms, steps[0])) ** (1 / 16)
                steps /= max(largest / _LARGEST_STEP, 1)
            self.coefficients = self.coefficients + steps
            before = np.array(self.residuals.variances)
            self._take_residuals()
            if is_additive and (self.residuals.variances > 1e-3 * before).all():  # Else rounding has spoilt the step.
                break

    def _take_residuals(self) -> None:
        predictor = partial(_predict, self.terms, self.coefficients.astype(np.float32), self._offsets)
        by_target = zip(self._targets, self._encoded_sample, predictor(self._table.fit_sample), strict=True)
        tuned = [target.tuned(encoded, fitted) for target, encoded, fitted in by_target]
        self.residuals = Residuals.of(self._table, self._encoded, tuned, predictor, self._first_variances)


def _predict(terms: list[Term], coefficients: Floats, offsets: Floats | None, shard: Shard) -> list[Floats]:
    fitted = coefficients @ Rows(shard).evaluate(terms)
    return list((fitted if offsets is None else fitted + offsets)[:, np.newaxis])


def _normal_equations(terms: list[Term], shard: Shard, errors: list[Errors]) -> list[Any]:
    rows, weights = Rows(shard), errors[0].weights
    matrix = rows.evaluate(terms)
    sizes = np.einsum("ij,ij,j->i", matrix, matrix, weights).astype(np.float64)
    matrix = rows.without_strata(matrix, weights)
    values = np.vstack([left.values for left in errors], dtype=np.float64)
    squares = np.square(values).sum(axis=1)
    return [cross_products(matrix, weights), sizes, values @ matrix.T, squares, weights.sum(dtype=np.float64)]


def _powers_of_rises(terms: list[Term], steps: Floats, shard: Shard) -> float:
    """Summed over the shards, its 16th root is near the largest rise in any row."""
    rows = Rows(shard)
    rises = rows.without_strata(steps[np.newaxis] @ rows.evaluate(terms), np.ones(rows.count))
    return float(np.sum(np.maximum(rises, 0, dtype=np.float64) ** 16))
