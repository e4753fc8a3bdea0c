"""For tall tables: the errors' means in fine cells of a given column, of a pair of them, or of the prediction so far.

A test's sensitivity grows with the rows, so its fit must get finer with them. Curves are too few for that, and are
chosen on a sample.
"""

import itertools
import math
from functools import partial

import numpy as np
from scipy import special

from ..._data.sharded.shards import Shard
from ..._utils.arrays import Floats
from ..scan.residuals import Residuals
from ..scan.sums import Sheet
from ..scan.targets import Errors
from .terms import Grid, Lookup, Rows, Steps, Term

_ROWS_PER_CELL, _MOST_CELLS = 200, 1024
FEWEST_ROWS = 64 * _ROWS_PER_CELL  # Fewer cells would be no finer than the curves.
_MOST_PAIRED_COLUMNS, _MOST_TAKEN = 16, 24
_GRIDS_AT_ONCE = 16
_LEVEL = 0.05  # For all grids together


def grids_of(places: list[Term], predictions: list[Term], n_rows: int) -> list[Grid]:
    """Each term runs from 0 to 1, and the strongest columns come first."""
    n_cells = min(n_rows // _ROWS_PER_CELL, _MOST_CELLS)
    sides = [Steps(term, math.isqrt(n_cells)) for term in places[:_MOST_PAIRED_COLUMNS]]
    singles = [Grid([Steps(term, n_cells)]) for term in [*predictions, *places]]
    return singles + [Grid(pair) for pair in itertools.combinations(sides, 2)]


def terms_of_cells(residuals: Residuals, grids: list[Grid]) -> list[Term]:
    """The cells' means, in the grids that explain more than chance would. No two of those share a column."""
    weights, *by_target = residuals.table.shards.total(partial(_sums_by_cell, grids), residuals.errors)
    terms: list[Term] = []
    for sums, squares in zip(by_target[::2], by_target[1::2], strict=True):
        n_filled = np.maximum(np.count_nonzero(squares, axis=1), 1)
        # A cell without events has tiny squares, so none counts as quieter than the whole.
        variances = np.maximum(squares, weights * squares[0].sum() / weights[0].sum())
        gains = (sums**2 / np.maximum(variances, 1e-300)).sum(axis=1)
        margins = gains - special.chdtri(n_filled, _LEVEL / len(grids))
        used: set[Term] = set()
        for number in np.argsort(-margins)[: np.count_nonzero(margins > 0)].tolist():
            if used.isdisjoint(places := {side.places for side in grids[number].sides}):
                used |= places
                means = sums[number] / (weights[number] + weights[number].mean() / _ROWS_PER_CELL)
                terms.append(Lookup(grids[number], (means / np.abs(means).max()).astype(np.float32)))
    return terms[:_MOST_TAKEN]


def _sums_by_cell(grids: list[Grid], shard: Shard, errors: list[Errors]) -> Floats:
    """The weights, then each target's errors and their squares, x grids x cells."""
    rows, width = Rows(shard), max(grid.size for grid in grids)
    per_row = [errors[0].weights, *(left.values[0] ** power for left in errors for power in (1, 2))]
    sums = []
    for first in range(0, len(grids), _GRIDS_AT_ONCE):
        codes = np.array([grid(rows) for grid in grids[first : first + _GRIDS_AT_ONCE]])
        sums.append(Sheet.of_codes(codes, width).sum_by_bin(per_row))
    return np.concatenate(sums, axis=1)
