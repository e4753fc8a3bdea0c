"""Sets of rows that the columns found so far mark off, inside which other columns may matter."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..._data.binned import BINS, Binned
from ..._utils.arrays import Booleans, Floats, Integers

_MOST_COLUMNS_OF_CORNERS = 4
_MOST_ROWS = 20_000
_FEWEST_ROWS_INSIDE = 50
# Of each partition. Fine cells show more of an interaction, and coarse ones have more rows to show it with.
_HALVINGS = (4, 3, 3, 2, 2)
_MOST_COLUMNS_OF_CELLS = 30
_ROUNDING = 1e-5  # Rows with equal fits stay together, however their sums are rounded.
_MOST_LIKENESS = 0.7  # A column that is this correlated with an earlier one would leave cells empty.


class Corner(NamedTuple):
    first: int
    second: int
    is_inside: Booleans  # By the two columns' codes

    def __call__(self, binned: Binned) -> Booleans:
        return np.asarray(self.is_inside[binned.codes[self.first], binned.codes[self.second]])


class Regions(NamedTuple):
    """The fifth of the rows where each dimension's fitted values are lowest, the highest fifth, and a corner."""

    low: Floats
    high: Floats
    corner: Corner | None

    @classmethod
    def of(cls, fitted: Floats, corner: Corner | None) -> "Regions":
        low, high = np.quantile(fitted[:, _thinned(fitted.shape[1])], [0.2, 0.8], axis=1, keepdims=True)
        return cls(low + _ROUNDING, high - _ROUNDING, corner)

    def flags(self, binned: Binned, fitted: Floats) -> Booleans:
        corners = [] if self.corner is None else [self.corner(binned)]
        return np.vstack([fitted <= self.low, fitted >= self.high, *corners])


def partitions(binned: Binned, columns: Integers) -> list[Integers]:
    """Ways to cut the rows into cells, each by halving them along a few of the columns that differ enough."""
    n_rows = binned.codes.shape[1]
    most_halvings = int(math.log2(n_rows / _FEWEST_ROWS_INSIDE))
    sample = binned.codes[:, _thinned(n_rows)][columns[:_MOST_COLUMNS_OF_CELLS]]
    centred = sample - sample.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30)
    is_like = np.abs(centred @ centred.T) >= _MOST_LIKENESS

    middles = [np.abs(np.bincount(codes).cumsum() - len(codes) / 2).argmin() for codes in sample]
    found: dict[frozenset[int], Integers] = {}
    for number, n_halvings in enumerate(_HALVINGS):
        chosen: list[int] = []
        for place in np.roll(np.arange(len(sample)), -number * len(sample) // len(_HALVINGS)).tolist():
            if len(chosen) < min(n_halvings, most_halvings) and not is_like[place, chosen].any():
                chosen.append(place)
        if len(chosen) > 1:
            cells = np.zeros(n_rows, np.uint8)
            for place in chosen:
                cells = 2 * cells + (binned.codes[columns[place]] > middles[place])
            found[frozenset(chosen)] = cells
    return list(found.values())


def best_corner(binned: Binned, columns: Integers, target: Floats) -> Corner | None:
    """The corner, such as "old and a smoker", that explains the most beyond its columns' own effects."""
    rows = _thinned(len(target))
    centred = target[rows] - target[rows].mean()
    best_gain, best = 0.0, None
    for first, second in itertools.combinations(columns[:_MOST_COLUMNS_OF_CORNERS].tolist(), 2):
        cells = binned.codes[first, rows].astype(np.intp) * BINS + binned.codes[second, rows]
        counts = np.bincount(cells, minlength=BINS**2).reshape(BINS, BINS)
        sums = np.bincount(cells, centred, BINS**2).astype(np.float64).reshape(BINS, BINS)
        by_themselves = sum((sums.sum(axis) ** 2 / np.maximum(counts.sum(axis), 1)).sum() for axis in (0, 1))
        for down, across in itertools.product((1, -1), repeat=2):
            explained = _explained_by_corners(counts[::down, ::across], sums[::down, ::across])
            if explained.max() - by_themselves > best_gain:
                best_gain = explained.max() - by_themselves
                last_row, last_column = divmod(int(explained.argmax()), BINS)
                is_inside = np.outer(np.arange(BINS) <= last_row, np.arange(BINS) <= last_column)[::down, ::across]
                best = Corner(first, second, is_inside)
    return best


def _explained_by_corners(counts: Integers, sums: Floats) -> Floats:
    """For each cell, the sum of squares that the rectangle from the first cell up to it explains."""
    inside, total = counts.cumsum(axis=0).cumsum(axis=1), counts.sum()
    is_large_enough = np.minimum(inside, total - inside) >= _FEWEST_ROWS_INSIDE
    squares = sums.cumsum(axis=0).cumsum(axis=1) ** 2
    return np.asarray(is_large_enough * squares * total / np.maximum(inside * (total - inside), 1))


def _thinned(n_rows: int) -> slice:
    return slice(None, None, n_rows // _MOST_ROWS + 1)
