"""For tall tables: means in fine cells of a given column, of a pair of them, and of the prediction so far.

A test's sensitivity grows with the rows, so its fit must get finer with them. Terms are too few for that, and both they
and the booster are fitted on a sample.
"""

import itertools
import math

import numpy as np
from scipy import special

from ..._utils.arrays import Floats, Integers
from .terms import GivenColumn

_ROWS_PER_CELL, _MOST_CELLS = 200, 1024
FEWEST_ROWS = 64 * _ROWS_PER_CELL  # Fewer cells would be no finer than the splines.
_MOST_PAIRED_COLUMNS = 16
_LEVEL_OF_A_GRID = 0.05
_N_SWEEPS = 3


def fitted(
    columns: list[GivenColumn], prediction: GivenColumn, values: Floats, weights: Floats, n_telling: int
) -> Floats | None:
    """What the grids explain of `values`, by backfitting; `None` if nothing.

    The strongest columns come first. The rows say as much as `n_telling` independent ones.
    """
    n_cells = min(n_telling // _ROWS_PER_CELL, _MOST_CELLS)
    side = math.isqrt(n_cells)
    coarse = [_steps(column, side) for column in columns[:_MOST_PAIRED_COLUMNS]]
    grids: list[tuple[Integers, ...]] = [(_steps(own, n_cells),) for own in [*columns, prediction] if own.is_ordered]
    grids += itertools.combinations(coarse, 2)

    left = values.astype(np.float64)
    for sweep in range(_N_SWEEPS):
        helpful = []
        for grid in grids:
            cells = grid[0] if len(grid) == 1 else grid[0] * side + grid[1]
            sums, sizes = np.bincount(cells, left * weights), np.bincount(cells, weights)
            means = sums / np.maximum(sizes, 1e-30)
            if sweep or sums @ means > _gain_by_chance(int(np.count_nonzero(sizes)), left, weights):
                left -= means[cells]
                helpful.append(grid)
        grids = helpful
    return np.asarray(values - left, np.float32) if grids else None


def _gain_by_chance(n_filled: int, left: Floats, weights: Floats) -> float:
    return float(special.chdtri(n_filled, _LEVEL_OF_A_GRID) * np.mean(left**2 * weights))


def _steps(column: GivenColumn, n_steps: int) -> Integers:
    """Even in ranks and in values at once, so that thin tails get steps too."""
    places = (column.ranks + (column.values - column.values.min()) / (np.ptp(column.values) or 1)) / 2
    return column.in_steps(n_steps, places)
