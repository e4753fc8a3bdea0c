"""Draw the rows of one tree, and pack their weights and targets for the histograms."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Floats, Integers
from .._utils.jit import inlined, random_below, random_fraction, uncounted
from .histograms import MAX_TARGET_SUM, MAX_TREE_WEIGHT, pack

# Keeps a tree's sums inside the packed cells, and its rows inside the processor's cache.
MAX_DRAWS = 60_000


class Rows(NamedTuple):
    """What all trees draw from."""

    targets: Floats  # float32, dimensions x rows
    weights: Floats  # With mean 1
    is_weighted: bool


class Bag(NamedTuple):
    """One tree's rows. `rows` and `packed` are kept so that each node is a slice."""

    draws: Integers  # Per row of the data: how often it was drawn
    weights: Integers  # Per row in the bag
    inside: Integers
    outside: Integers
    rows: Integers  # `inside`, in the order of the nodes
    packed: Integers  # Dimensions x rows in the bag
    spare: Integers
    goes_left: Integers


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


@inlined
def draw_bag(bag: Bag, rows: Rows, state: Integers) -> tuple[int, int]:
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
    if not rows.is_weighted:
        return n_inside, n_outside

    total = 0.0
    for i in range(n_inside):
        total += bag.weights[i] * rows.weights[bag.inside[i]]
    # Carrying the remainder from row to row rounds without bias, and keeps the total in bounds.
    remainder, n_kept = random_fraction(state), 0
    for i in range(n_inside):
        remainder += bag.weights[i] * rows.weights[bag.inside[i]] / total * (MAX_TREE_WEIGHT - 1)
        whole = int(remainder)
        remainder -= whole
        bag.inside[n_kept], bag.weights[n_kept] = bag.inside[i], whole
        n_kept += whole > 0
    return n_kept, n_outside


@inlined
def pack_bag(bag: Bag, n_inside: int, targets: Floats) -> float:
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


@uncounted
def total_of(packed: Integers) -> int:
    total = 0
    for i in range(len(packed)):
        total += packed[i]
    return total
