"""Nothing that a result stores or shows may describe only a few rows."""

import numpy as np

from .._utils.arrays import Array, Booleans, Floats, Integers

FEWEST_ROWS_SHOWN = 5


def hosts_of(is_large: Booleans) -> Integers:
    """For each cell of a grid, in flat order: the nearest large one, which holds its rows if it has only a few."""
    cells, large = np.argwhere(np.ones_like(is_large)), np.argwhere(is_large)
    distances = np.abs(cells[:, np.newaxis] - large).sum(axis=2)
    return np.asarray(np.flatnonzero(is_large)[distances.argmin(axis=1)])


def hosts_by_rows(rows: Array) -> Integers:
    """If no cell is large, the largest holds all rows."""
    is_large = rows >= FEWEST_ROWS_SHOWN
    is_large.flat[rows.argmax()] = True
    return hosts_of(is_large)


def edge_below(value: float, rising: Floats, *, is_date: bool) -> float:
    """An edge that splits these sorted values as `value` does, but is not the value of a few rows."""
    first, after = np.searchsorted(rising, value), np.searchsorted(rising, value, side="right")
    if after - first >= FEWEST_ROWS_SHOWN or first == 0 or not np.isfinite(value):
        return value
    below = float(rising[first - 1])
    low, high = (float(own) for own in rising[[len(rising) // 4, 3 * len(rising) // 4]])
    if 0 < high - low < np.inf:  # After a wide gap, it stays near the values above it.
        below = max(below, value - (high - low) / 10)
    below = below if np.isfinite(below) else min(value, 0) * 2 - 1
    middle = below / 2 + value / 2
    if is_date or not below < middle < value:
        return middle if middle > below else value
    roundings = (float(f"{middle:.{digits}e}") for digits in range(17))
    return next(edge for edge in roundings if below < edge < value)
