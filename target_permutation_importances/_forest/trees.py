"""Grow trees on binned data and add up their impurity decreases. No tree outlives its own growth."""

from typing import NamedTuple

import numpy as np

from .._data.binning import Binned
from .._utils.arrays import Array
from .._utils.jit import inlined, kernel, random_below, random_fraction, uncounted
from .histograms import (
    BINS,
    CELLS,
    LANES,
    MAX_TARGET_SUM,
    MAX_TREE_WEIGHT,
    carry,
    fill,
    pack,
    scan,
    target_of,
    weight_of,
)

# Keeps a tree's sums inside the packed cells, and its rows inside the processor's cache.
MAX_DRAWS = 60_000


class Bag(NamedTuple):
    """One tree's rows. `rows` and `packed` are kept so that each node is a slice."""

    draws: Array
    weights: Array
    inside: Array
    outside: Array
    rows: Array
    packed: Array  # targets x rows
    spare: Array
    goes_left: Array


class Search(NamedTuple):
    """Buffers for finding one node's split."""

    pool: Array  # the columns to draw from; a node's candidates are shuffled to the front
    lanes: Array
    cells: Array
    squares: Array
    gains: Array
    bins: Array
    n_bins: int


@inlined
def _draw_bag(bag: Bag, weights: Array, state: Array) -> tuple[int, int]:
    """Draw a bootstrap sample with whole-number weights; return the counts in and out of it."""
    n_rows = len(bag.draws)
    draws = bag.draws
    draws[:] = 0
    for _ in range(min(n_rows, MAX_DRAWS)):
        draws[random_below(state, n_rows)] += 1
    n_inside = n_outside = 0
    for row in range(n_rows):
        bag.inside[n_inside] = bag.outside[n_outside] = row
        bag.weights[n_inside] = draws[row]
        n_inside += draws[row] > 0
        n_outside += draws[row] == 0
    if len(weights) == 0:
        return n_inside, n_outside

    total = 0.0
    for i in range(n_inside):
        total += bag.weights[i] * weights[bag.inside[i]]
    # Carrying the remainder from row to row rounds without bias, and keeps the total in bounds.
    remainder, n_kept = random_fraction(state), 0
    for i in range(n_inside):
        remainder += bag.weights[i] * weights[bag.inside[i]] / total * (MAX_TREE_WEIGHT - 1)
        whole = int(remainder)
        remainder -= whole
        bag.inside[n_kept], bag.weights[n_kept] = bag.inside[i], whole
        n_kept += whole > 0
    return n_kept, n_outside


@inlined
def _pack_bag(bag: Bag, n_inside: int, targets: Array) -> float:
    """Turn the bag's targets into integers as large as the cells allow; return the factor used."""
    largest = 1e-30
    for target in range(len(targets)):
        total = 0.0
        for i in range(n_inside):
            total += bag.weights[i] * abs(targets[target, bag.inside[i]])
        largest = max(largest, total)
    scale = MAX_TARGET_SUM / largest
    for target in range(len(targets)):
        for i in range(n_inside):
            bag.packed[target, i] = pack(bag.weights[i], int(targets[target, bag.inside[i]] * scale))
    for i in range(n_inside):
        bag.rows[i] = bag.inside[i]
    return scale


@inlined
def _order_levels(binned: Binned, column: int, rows: Array, outside: Array, guide: Array, weights: Array) -> None:
    """Give a category column codes for `rows`, ordered by each level's mean in the out-of-bag rows.

    Equal means share a code, so that the numbering of the levels can never carry a signal.
    """
    slot = binned.level_slot[column]
    levels, n_levels = binned.levels[slot], binned.n_levels[slot]
    means, totals = np.zeros(n_levels), np.ones(n_levels)  # The extra unit pulls rare levels to the middle.
    for row in outside:
        weight = weights[row] if len(weights) else 1.0
        means[levels[row]] += weight * guide[row]
        totals[levels[row]] += weight
    low, high = np.inf, -np.inf
    for level in range(n_levels):
        means[level] /= totals[level]
        low, high = min(low, means[level]), max(high, means[level])
    for level in range(n_levels):
        rank = 0
        if n_levels <= BINS:
            for other in range(n_levels):
                rank += means[other] < means[level]
        elif high > low:
            rank = int((means[level] - low) / (high - low) * (BINS - 0.5))
        totals[level] = rank * LANES
    codes = binned.codes[column]
    for row in rows:
        codes[row] = totals[levels[row]]


@uncounted
def _is_pure(packed: Array, start: int, stop: int) -> bool:
    for target in range(len(packed)):
        first = packed[target, start]
        for i in range(start + 1, stop):
            if target_of(packed[target, i]) * weight_of(first) != target_of(first) * weight_of(packed[target, i]):
                return False
    return True


@uncounted
def _total(packed: Array) -> int:
    total = 0
    for i in range(len(packed)):
        total += packed[i]
    return total


@uncounted
def _best_split(
    binned: Binned, bag: Bag, search: Search, start: int, stop: int, n_candidates: int, min_leaf: int
) -> tuple[float, int, int]:
    """The decrease in squared error, the column and the last code on the left, of a node's best split."""
    n_groups = len(search.squares)
    for lane in range(n_groups * LANES):  # Spare lanes repeat the last candidate.
        search.lanes[lane] = search.pool[min(lane, n_candidates - 1)]
    cells, rows, weight = search.cells, bag.rows[start:stop], 0
    for target in range(len(bag.packed)):
        packed = bag.packed[target][start:stop]
        total = _total(packed)
        weight = weight_of(total)
        mean = target_of(total) / weight
        for group in range(n_groups):
            squares, lane = search.squares[group], group * LANES
            fill(cells, binned.codes, search.lanes[lane:], rows, packed)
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
def _move_left(values: Array, goes_left: Array, spare: Array) -> int:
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
def _partition(binned: Binned, bag: Bag, start: int, stop: int, column: int, code: int) -> int:
    codes, rows = binned.codes[column], bag.rows[start:stop]
    for i in range(len(rows)):
        bag.goes_left[i] = codes[rows[i]] <= code
    for target in range(len(bag.packed)):
        _move_left(bag.packed[target][start:stop], bag.goes_left, bag.spare)
    return start + _move_left(rows, bag.goes_left, bag.spare)


# The fields of a node. A leaf has no child; a split's right child follows its left one.
_START, _STOP, _DEPTH, _CHILD, _COLUMN, _CODE = range(6)


@inlined
def _predict(binned: Binned, bag: Bag, nodes: Array, rows: Array, scale: float, sums: Array) -> None:
    """Add a tree's prediction for `rows` to `sums`, whose last row counts the predictions."""
    means = np.empty((len(nodes), len(bag.packed)))
    for node in range(len(nodes)):
        if nodes[node, _CHILD] == 0:
            for target in range(len(bag.packed)):
                total = _total(bag.packed[target][nodes[node, _START] : nodes[node, _STOP]])
                means[node, target] = target_of(total) / weight_of(total) / scale
    for row in rows:
        node = 0
        while nodes[node, _CHILD]:
            code = binned.codes[nodes[node, _COLUMN], row]
            node = nodes[node, _CHILD] + (code > nodes[node, _CODE])
        for target in range(len(bag.packed)):
            sums[target, row] += means[node, target]
        sums[-1, row] += 1


@kernel
def grow_trees(
    binned: Binned,
    bag: Bag,
    search: Search,
    targets: Array,
    weights: Array,
    n_trees: int,
    max_depth: int,
    n_candidates: int,
    min_leaf: int,
    state: Array,
    decreases: Array,
    predictions: Array,
) -> None:
    """Add each column's impurity decrease to `decreases`, and out-of-bag sums to `predictions`.

    `weights` and `predictions` are empty when they are not wanted.
    """
    n_columns, n_rows = len(search.pool), len(bag.draws)
    predicting, has_categories = predictions.size > 0, len(binned.levels) > 0
    nodes = np.zeros((2 * len(bag.rows), 6), np.int64)
    pending = np.zeros(len(bag.rows) + 1, np.int64)
    ordered_for = np.full(len(binned.levels), -1)
    guide = np.zeros(n_rows if has_categories else 0)
    all_rows = np.arange(n_rows if predicting else 0)
    for tree in range(n_trees):
        n_inside, n_outside = _draw_bag(bag, weights, state)
        scale = _pack_bag(bag, n_inside, targets)
        per_row = 1 / (scale * scale * weight_of(_total(bag.packed[0][:n_inside])))
        outside = bag.outside[:n_outside]
        if has_categories:  # Several targets order the levels along a random direction.
            guide[:] = 0
            for target in range(len(targets)):
                direction = random_fraction(state) - 0.5
                for row in outside:
                    guide[row] += direction * targets[target, row]

        nodes[0, _STOP] = n_inside
        n_nodes = n_pending = 1
        pending[0] = 0
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            start, stop, depth = nodes[node, _START], nodes[node, _STOP], nodes[node, _DEPTH]
            nodes[node, _CHILD] = 0
            if depth == max_depth or stop - start < 2 * min_leaf or _is_pure(bag.packed, start, stop):
                continue
            for i in range(n_candidates):
                j = i + np.int64(random_below(state, n_columns - i))
                column = search.pool[j]
                search.pool[j], search.pool[i] = search.pool[i], column
                slot = binned.level_slot[column] if has_categories else -1
                if slot >= 0 and ordered_for[slot] != tree:
                    ordered_for[slot] = tree
                    rows = all_rows if predicting else bag.inside[:n_inside]
                    _order_levels(binned, column, rows, outside, guide, weights)
            gain, column, code = _best_split(binned, bag, search, start, stop, n_candidates, min_leaf)
            if gain <= 0:
                continue
            decreases[column] += gain * per_row
            if depth + 1 == max_depth and not predicting:
                continue
            middle = _partition(binned, bag, start, stop, column, code)
            nodes[node, _CHILD], nodes[node, _COLUMN], nodes[node, _CODE] = n_nodes, column, code
            for first, last in ((start, middle), (middle, stop)):
                nodes[n_nodes, _START], nodes[n_nodes, _STOP], nodes[n_nodes, _DEPTH] = first, last, depth + 1
                pending[n_pending] = n_nodes
                n_nodes += 1
                n_pending += 1
        if predicting:
            _predict(binned, bag, nodes[:n_nodes], outside, scale, predictions)


def new_bag(n_rows: int, n_targets: int) -> Bag:
    most = min(n_rows, MAX_DRAWS) + 1
    return Bag(
        draws=np.empty(n_rows, np.uint16),
        weights=np.empty(most, np.int64),
        inside=np.empty(most, np.int64),
        outside=np.empty(n_rows + 1, np.int64),
        rows=np.empty(most, np.uint64),
        packed=np.empty((n_targets, most), np.int64),
        spare=np.empty(most, np.int64),
        goes_left=np.empty(most, np.uint8),
    )


def new_search(n_candidates: int, n_bins: int) -> Search:
    n_groups = -(-n_candidates // LANES)
    return Search(
        pool=np.empty(0, np.int64),
        lanes=np.empty(n_groups * LANES, np.uint64),
        cells=_aligned_zeros(1, np.int64)[0],
        squares=_aligned_zeros(n_groups, np.float32),
        gains=np.empty(n_groups * LANES, np.float32),
        bins=np.empty(n_groups * LANES, np.int32),
        n_bins=n_bins,
    )


def _aligned_zeros(n_groups: int, dtype: type) -> Array:
    """Histograms that start on a cache line, so that no vector straddles two."""
    size = n_groups * CELLS * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(n_groups, CELLS)
