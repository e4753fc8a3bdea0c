"""A corner of two accepted columns, such as "old and a smoker", inside which other columns may matter."""

import itertools

import numpy as np

from ..._data.binned import BINS, Binned
from ..._utils.arrays import Booleans, Floats, Integers

_MOST_COLUMNS = 4
_MOST_ROWS = 20_000
_FEWEST_ROWS_INSIDE = 50


def best_corner(binned: Binned, columns: Integers, target: Floats) -> Booleans | None:
    """The rows of the corner that explains the most beyond its two columns' own effects, if any does."""
    rows = slice(None, None, len(target) // _MOST_ROWS + 1)
    centred = target[rows] - target[rows].mean()
    best_gain, best = 0.0, None
    for first, second in itertools.combinations(binned.codes[columns[:_MOST_COLUMNS]], 2):
        cells = first[rows].astype(np.intp) * BINS + second[rows]
        counts = np.bincount(cells, minlength=BINS**2).reshape(BINS, BINS)
        sums = np.bincount(cells, centred, BINS**2).astype(np.float64).reshape(BINS, BINS)
        by_themselves = sum((sums.sum(axis) ** 2 / np.maximum(counts.sum(axis), 1)).sum() for axis in (0, 1))
        for down, across in itertools.product((1, -1), repeat=2):
            explained = _explained_by_corners(counts[::down, ::across], sums[::down, ::across])
            if explained.max() - by_themselves > best_gain:
                best_gain = explained.max() - by_themselves
                last_row, last_column = divmod(int(explained.argmax()), BINS)
                is_inside = np.outer(np.arange(BINS) <= last_row, np.arange(BINS) <= last_column)[::down, ::across]
                best = is_inside[first, second]
    return best


def _explained_by_corners(counts: Integers, sums: Floats) -> Floats:
    """For each cell, the sum of squares that the rectangle from the first cell up to it explains."""
    inside, total = counts.cumsum(axis=0).cumsum(axis=1), counts.sum()
    is_large_enough = np.minimum(inside, total - inside) >= _FEWEST_ROWS_INSIDE
    squares = sums.cumsum(axis=0).cumsum(axis=1) ** 2
    return np.asarray(is_large_enough * squares * total / np.maximum(inside * (total - inside), 1))
