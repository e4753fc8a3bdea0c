"""Find one node's best split, and move its rows to the two sides."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Floats, Integers, aligned_zeros
from .._utils.jit import uncounted
from .bagging import Bag, total_of
from .columns import Columns
from .histograms import CELLS, LANES, carry, fill, scan, target_of, weight_of


class SplitSearch(NamedTuple):
    """Buffers for finding one node's split."""

    pool: Integers  # the columns to draw from; a node's candidates are shuffled to the front
    lanes: Integers
    cells: Integers
    squares: Floats
    gains: Floats
    bins: Integers
    n_bins: int


def new_search(n_candidates: int, n_bins: int) -> SplitSearch:
    n_groups = max(-(-n_candidates // LANES), 1)
    return SplitSearch(
        pool=np.empty(0, np.int64),
        lanes=np.empty(n_groups * LANES, np.uint64),
        cells=aligned_zeros(CELLS, np.int64),
        squares=aligned_zeros(n_groups * CELLS, np.float32).reshape(n_groups, CELLS),
        gains=np.empty(n_groups * LANES, np.float32),
        bins=np.empty(n_groups * LANES, np.int32),
        n_bins=n_bins,
    )


@uncounted
def best_split(
    columns: Columns, bag: Bag, search: SplitSearch, start: int, stop: int, n_candidates: int, min_leaf: int
) -> tuple[float, int, int]:
    """The decrease in squared error, the column and the last offset on the left, of a node's best split."""
    n_groups = len(search.squares)
    for lane in range(n_groups * LANES):  # Spare lanes repeat the last candidate.
        search.lanes[lane] = search.pool[min(lane, n_candidates - 1)]
    cells, rows, weight = search.cells, bag.rows[start:stop], 0
    for target in range(len(bag.packed)):
        packed = bag.packed[target][start:stop]
        total = total_of(packed)
        weight = weight_of(total)
        mean = target_of(total) / weight
        for group in range(n_groups):
            squares, lane = search.squares[group], group * LANES
            fill(cells, columns.offsets, search.lanes[lane:], rows, packed)
            if target < len(bag.packed) - 1:
                carry(cells, squares, search.n_bins, mean)
            else:
                gains, bins = search.gains[lane:], search.bins[lane:]
                scan(cells, squares, search.n_bins, mean, weight, min_leaf, len(rows) - min_leaf, gains, bins)
    best, gain = 0, search.gains[0]
    for lane in range(1, n_candidates):
        if search.gains[lane] > gain:
            best, gain = lane, search.gains[lane]
    return np.float64(gain) * weight, search.pool[best], search.bins[best] * LANES


@uncounted
def is_pure(packed: Integers, start: int, stop: int) -> bool:
    for target in range(len(packed)):
        first = packed[target, start]
        for i in range(start + 1, stop):
            if target_of(packed[target, i]) * weight_of(first) != target_of(first) * weight_of(packed[target, i]):
                return False
    return True


@uncounted
def _move_left(values: Integers, goes_left: Integers, spare: Integers) -> int:
    """Partition in place, keeping the order, with no branch to mispredict."""
    n_left = n_right = np.uint64(0)
    for i in range(len(values)):
        values[n_left] = spare[n_right] = values[i]
        left = np.uint64(goes_left[i])
        n_left += left
        n_right += np.uint64(1) - left
    right = values[n_left:]
    for i in range(len(right)):
        right[i] = spare[i]
    return np.int64(n_left)  # type: ignore[return-value]


@uncounted
def partition(columns: Columns, bag: Bag, start: int, stop: int, column: int, offset: int) -> int:
    offsets, rows = columns.offsets[column], bag.rows[start:stop]
    for i in range(len(rows)):
        bag.goes_left[i] = offsets[rows[i]] <= offset
    for target in range(len(bag.packed)):
        _move_left(bag.packed[target][start:stop], bag.goes_left, bag.spare)
    return start + _move_left(rows, bag.goes_left, bag.spare)
