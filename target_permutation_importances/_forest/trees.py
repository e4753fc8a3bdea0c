"""Grow trees, and add up their impurity decreases. Each tree overwrites the one before."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Floats, Integers
from .._utils.jit import kernel, random_below
from .bagging import Bag, Rows, draw_bag, new_bag, pack_bag, total_of
from .columns import Columns, order_levels, set_guide
from .histograms import weight_of
from .splits import SplitSearch, best_split, is_pure, new_search, partition

# The fields of a node. A leaf has no child; a split's right child follows its left one.
START, STOP, DEPTH, CHILD, COLUMN, OFFSET = range(6)


class Limits(NamedTuple):
    max_depth: int  # -1 for no limit
    n_candidates: int
    min_leaf: int
    will_predict: bool  # Else the last level of splits is only scored, and out-of-bag rows get no offsets


class Workspace(NamedTuple):
    """All that growth writes to, apart from the offsets of categories."""

    bag: Bag
    search: SplitSearch
    nodes: Integers  # Nodes x fields
    state: Integers  # Of the random numbers
    decreases: Floats  # Per column, summed over the trees so far


def new_workspace(columns: Columns, rows: Rows, limits: Limits, state: Integers) -> Workspace:
    bag = new_bag(rows.targets.shape[1], len(rows.targets))
    return Workspace(
        bag=bag,
        search=new_search(limits.n_candidates, int(columns.n_bins.max())),
        nodes=np.zeros((2 * len(bag.rows), 6), np.int64),
        state=state,
        decreases=np.zeros(len(columns.offsets)),
    )


@kernel
def grow_trees(columns: Columns, rows: Rows, limits: Limits, space: Workspace, n_trees: int) -> tuple[int, int, float]:
    """Return the last tree's numbers of nodes and of out-of-bag rows, and the scale of its packed targets."""
    bag, search, nodes, state, decreases = space
    max_depth, n_candidates, min_leaf, will_predict = limits
    n_columns, n_rows = len(search.pool), len(bag.draws)
    has_categories = len(columns.levels) > 0
    pending = np.zeros(len(bag.rows) + 1, np.int64)
    ordered_for = np.full(len(columns.levels), -1)
    guide = np.zeros(n_rows if has_categories else 0)
    all_rows = np.arange(n_rows if will_predict and has_categories else 0)
    n_nodes, n_outside, scale = 0, 0, 1.0
    for tree in range(n_trees):
        n_inside, n_outside = draw_bag(bag, rows, state)
        scale = pack_bag(bag, n_inside, rows.targets)
        per_row = 1 / (scale * scale * weight_of(total_of(bag.packed[0][:n_inside])))
        outside = bag.outside[:n_outside]
        if has_categories:
            set_guide(guide, rows, outside, state)

        nodes[0, STOP] = n_inside
        n_nodes = n_pending = 1
        pending[0] = 0
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            start, stop, depth = nodes[node, START], nodes[node, STOP], nodes[node, DEPTH]
            nodes[node, CHILD] = 0
            if depth == max_depth or stop - start < 2 * min_leaf or is_pure(bag.packed, start, stop):
                continue
            for i in range(n_candidates):
                j = i + np.int64(random_below(state, n_columns - i))
                column = search.pool[j]
                search.pool[j], search.pool[i] = search.pool[i], column
                slot = columns.level_slot[column] if has_categories else -1
                if slot >= 0 and ordered_for[slot] != tree:
                    ordered_for[slot] = tree
                    coded = all_rows if will_predict else bag.inside[:n_inside]
                    order_levels(columns, column, coded, outside, guide, rows.weights)
            gain, column, offset = best_split(columns, bag, search, start, stop, n_candidates, min_leaf)
            if gain <= 0:
                continue
            decreases[column] += gain * per_row
            if depth + 1 == max_depth and not will_predict:
                continue
            middle = partition(columns, bag, start, stop, column, offset)
            nodes[node, CHILD], nodes[node, COLUMN], nodes[node, OFFSET] = n_nodes, column, offset
            for first, last in ((start, middle), (middle, stop)):
                nodes[n_nodes, START], nodes[n_nodes, STOP], nodes[n_nodes, DEPTH] = first, last, depth + 1
                pending[n_pending] = n_nodes
                n_nodes += 1
                n_pending += 1
    return n_nodes, n_outside, scale
