"""One fit's own copy of the binned columns, in which each tree orders the levels of the categories."""

from typing import NamedTuple

import numpy as np

from .._data.binned import BINS, Binned
from .._utils.arrays import Floats, Integers
from .._utils.jit import inlined, random_fraction
from .bagging import Rows
from .histograms import LANES


class Columns(NamedTuple):
    offsets: Integers  # uint8, columns x rows: codes times LANES. A category has none until a tree orders it.
    n_bins: Integers
    level_slot: Integers
    levels: Integers
    n_levels: Integers


def copy_columns(binned: Binned, columns: Integers) -> Columns:
    own = binned.take(columns)
    offsets = np.multiply(own.codes, np.uint8(LANES), out=own.codes)
    return Columns(offsets, own.n_bins, own.level_slot, own.levels, own.n_levels)


def take_rows(columns: Columns, rows: Integers) -> Columns:
    return columns._replace(
        offsets=np.take(columns.offsets, rows, axis=1), levels=np.take(columns.levels, rows, axis=1)
    )


@inlined
def set_guide(guide: Floats, rows: Rows, outside: Integers, state: Integers) -> None:
    """What levels are ordered by: the target, or with several, a random direction among them."""
    guide[:] = 0
    for target in range(len(rows.targets)):
        direction = random_fraction(state) - 0.5
        for row in outside:
            guide[row] += direction * rows.targets[target, row]


@inlined
def order_levels(
    columns: Columns, column: int, rows: Integers, outside: Integers, guide: Floats, weights: Floats
) -> None:
    """Give a category column offsets for `rows`, ordered by each level's mean in the out-of-bag rows.

    Equal means share a code, so that the numbering of the levels can never carry a signal.
    """
    slot = columns.level_slot[column]
    levels, n_levels = columns.levels[slot], columns.n_levels[slot]
    means, totals = np.zeros(n_levels), np.ones(n_levels)  # The extra unit pulls rare levels to the middle.
    for row in outside:
        weight = weights[row]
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
    offsets = columns.offsets[column]
    for row in rows:
        offsets[row] = totals[levels[row]]
